"""Checking out base and head, with notes on what they lack."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.storage.reading import decode
from drperf.worker.suites import is_config
from drperf.workspace.files import mirror
from drperf.workspace.git import Repository
from drperf.workspace.git.clones import deepen, lacks_tags
from drperf.workspace.git.export import export_commit, export_uncommitted
from drperf.workspace.git.revisions import Revisions
from drperf.workspace.project.contents import find_contents
from drperf.workspace.project.layout import find_layout
from drperf.workspace.project.monorepo import find_projects
from drperf.workspace.project.suite import benchmark_files

NO_TAGS = (
    "The clone is shallow and its history could not be fetched, so a version taken from git tags "
    "is wrong on both sides. `git fetch --unshallow --tags` mends that."
)
_LFS_ADVICE = "Check that git-lfs is installed, and that the server has them."


@dataclass(frozen=True)
class Checkouts:
    origin: Path  # the user's own checkout
    scratch: Path
    revisions: Revisions
    base: Path
    head: Path
    changed: tuple[str, ...]  # the paths that differ between the two folders
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SharedSuite:
    """A third commit's benchmark files. Both sides get them, so a bisection's runs are alike."""

    commit: str
    checkout: Path
    paths: tuple[str, ...]  # those that either side does not have already


def check_out_suite(
    repo: Repository,
    revisions: Revisions,
    commit: str,
    scratch: Path,
    config: Config,
) -> SharedSuite:
    checkout = scratch / "suite"
    export_commit(repo, commit, checkout, scratch)
    contents, roots = find_contents([checkout], config), config.import_path
    layout = find_layout(checkout, roots, find_projects([checkout], contents.places, roots))
    differing = {*repo.changed(revisions.base, commit), *repo.changed(revisions.head, commit)}
    of_suite = benchmark_files(differing, contents.shared, layout, [checkout], contents.tests)
    paths = {*filter(is_config, differing), *of_suite}
    return SharedSuite(commit, checkout, tuple(sorted(paths)))


def check_out_sides(
    repo: Repository, revisions: Revisions, scratch: Path, shared: SharedSuite | None = None
) -> Checkouts:
    base, head = scratch / "base-base" / "code", scratch / "head-head" / "code"  # as `Tree` has it
    changed = tuple(path for path in revisions.changed if not (shared and path in shared.paths))
    absent = {
        str(file.relative_to(folder))
        for commit, folder in ((revisions.base, base), (revisions.head, head))
        for file in export_commit(repo, commit, folder, scratch)
    }
    export_uncommitted(repo, revisions.uncommitted, head, scratch)
    notes = [_lfs_note(sorted(absent), changed)] if absent else []
    if shared and shared.paths:
        for path in shared.paths:
            mirror(shared.checkout, base, path)
            mirror(shared.checkout, head, path)
        notes.append(f"Both sides ran the benchmark files of {shared.commit[:7]}.")
    for checkout in (base, head):
        _save_as_utf8(checkout / "pyproject.toml")
    # In a project with no settings of its own, pytest would take those of a folder above.
    (scratch / "pytest.ini").write_text("[pytest]\n")
    shallow = lacks_tags(repo, {revisions.base, revisions.head})
    if shallow and not deepen(repo, [base, head], scratch):
        notes.append(NO_TAGS)
    return Checkouts(repo.path, scratch, revisions, base, head, changed, tuple(notes))


def _save_as_utf8(pyproject: Path) -> None:
    """`[tool.drperf]` is read in any encoding, but pytest and pip stop at a byte-order mark."""
    data = pyproject.read_bytes() if pyproject.is_file() and not pyproject.is_symlink() else b""
    if json.detect_encoding(data) != "utf-8":
        pyproject.write_bytes(decode(data).encode(errors="replace"))


def _lfs_note(absent: Sequence[str], changed: Sequence[str]) -> str:
    """Refuses an absent file that the change touches, since its lack could be blamed on a side."""
    unequal = [
        file for file in absent if file in changed and not file.startswith(("doc/", "docs/"))
    ]
    if unequal:
        raise DrPerfError(f"cannot fetch changed Git LFS files ({_list(unequal)}). {_LFS_ADVICE}")
    return f"Git LFS files could not be fetched ({_list(absent)}). {_LFS_ADVICE}"


def _list(files: Sequence[str]) -> str:
    return ", ".join(files[:3]) + (f" and {len(files) - 3:,} more" if files[3:] else "")
