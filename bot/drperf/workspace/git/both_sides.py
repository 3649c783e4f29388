"""Checking out both sides, and saying what they lack."""

import json
from collections.abc import Sequence
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.storage.reading import decode
from drperf.workspace.git import Repository
from drperf.workspace.git.checkout import check_out, copy_uncommitted, mirror
from drperf.workspace.git.revisions import Revisions
from drperf.workspace.git.tags import deepen, lacks_tags

NO_TAGS = (
    "The clone is shallow and its history could not be fetched, so a version taken from git tags "
    "is wrong on both sides. `git fetch --unshallow --tags` mends that."
)
_LFS_ADVICE = "Check that git-lfs is installed, and that the server has them."


def check_out_sides(
    repo: Repository, revisions: Revisions, base: Path, head: Path, scratch: Path
) -> list[str]:
    """Returns notes for the report."""
    absent = [
        *(f.relative_to(base) for f in check_out(repo, revisions.base, base, scratch)),
        *(f.relative_to(head) for f in check_out(repo, revisions.head, head, scratch)),
    ]
    copy_uncommitted(repo, revisions.uncommitted, head, scratch)
    notes = _lfs_notes(sorted(set(map(str, absent))), revisions.changed)
    if pinned := revisions.pinned:
        for path in pinned.paths:
            mirror(pinned.checkout, base, path)
            mirror(pinned.checkout, head, path)
        notes.append(f"Both sides ran the benchmark files of {pinned.commit[:7]}.")
    for checkout in (base, head):
        _save_as_utf8(checkout / "pyproject.toml")
    shallow = any(lacks_tags(repo, commit) for commit in {revisions.base, revisions.head})
    if shallow and not deepen(repo, [base, head], scratch):
        notes.append(NO_TAGS)
    return notes


def _save_as_utf8(file: Path) -> None:
    """Our settings may be there in any encoding, but pytest and pip stop at a byte-order mark."""
    data = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
    if json.detect_encoding(data) != "utf-8":
        file.write_bytes(decode(data).encode(errors="replace"))


def _lfs_notes(absent: Sequence[str], changed: Sequence[str]) -> list[str]:
    """A file that both sides lack is no side's fault. One that differs could be taken for one."""
    unequal = [
        file for file in absent if file in changed and not file.startswith(("doc/", "docs/"))
    ]
    if unequal:
        raise DrPerfError(f"cannot fetch changed Git LFS files ({_list(unequal)}). {_LFS_ADVICE}")
    return (
        [f"Git LFS files could not be fetched ({_list(absent)}). {_LFS_ADVICE}"] if absent else []
    )


def _list(files: Sequence[str]) -> str:
    return ", ".join(files[:3]) + (f" and {len(files) - 3:,} more" if files[3:] else "")
