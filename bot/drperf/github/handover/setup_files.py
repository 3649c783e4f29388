"""The files that the set-up command runs in. They are base's, since its result is cached."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.workspace.git import Repository
from drperf.workspace.git.lfs import WITHOUT_FILTER


def export_files(code: Path, base: str, pathspecs: Sequence[str], destination: Path) -> None:
    """Write base's files to `destination`: all of them, or those that `pathspecs` match."""
    destination.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        git = Repository(code, {"GIT_INDEX_FILE": f"{scratch}/index"})
        # The LFS filter would try to download, with no token, and fail the checkout.
        checkout = (*WITHOUT_FILTER, f"--work-tree={destination}", "checkout", base)
        try:
            git.run(*checkout, "--", *pathspecs or ["."])
        except DrPerfError as error:
            raise DrPerfError(f"setup-files must match files in {base[:7]}: {error}") from None
