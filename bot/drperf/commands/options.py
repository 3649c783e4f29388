"""From the flags that several commands share to a config and an output folder."""

import contextlib
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from drperf import storage
from drperf.config import Config, folder_reader, has_hidden_table, load_config
from drperf.errors import DrPerfError
from drperf.storage.scratch import held
from drperf.workspace.git import open_repository


def read_config(args: Namespace) -> Config:
    """The working tree's config, under the flags."""
    top = open_repository(args.repo).path
    config = load_config(folder_reader(top))
    if has_hidden_table(folder_reader(top)):
        print("drperf: using drperf.toml, and ignoring pyproject.toml's settings", file=sys.stderr)
    if config.python and ("/" in config.python or (top / config.python / "bin").is_dir()):
        python = top / os.path.expanduser(config.python)  # noqa: PTH111
        config = config.with_flags({"python": str(python)})
    flags = {key: getattr(args, key, None) for key in Config.model_fields}
    if flags["suite"]:
        flags["suite"] = [_in_repository(path, args.repo, top) for path in args.suite]
    return config.with_flags(flags)


@contextlib.contextmanager
def output_folder(args: Namespace) -> Iterator[Path]:
    """This command's alone. Not in the checkout unless asked, since a run leaves that as it was."""
    is_new = not (args.out and os.path.lexists(args.out))
    out = Path(args.out or tempfile.mkdtemp(prefix="drperf-results-"))
    storage.require_writable(out)
    with held(out) as ours:
        if not ours:
            raise DrPerfError(f"another run is writing to {out}; give this one its own --out")
        try:
            yield out
        finally:
            if is_new:
                with contextlib.suppress(OSError):
                    out.rmdir()  # only if nothing came of the command


def _in_repository(suite: str, start: Path, top: Path) -> str:
    """A path as the shell completed it, or else one from the repository's top."""
    path, separator, test = suite.partition("::")
    for folder in (start, Path()):
        full = Path(os.path.realpath(folder / path))
        if full.is_relative_to(top) and (full.exists() or Path(path).is_absolute()):
            return f"{full.relative_to(top)}{separator}{test}"
    return suite
