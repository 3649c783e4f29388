"""Copying and listing the files of a checkout, whose links a pull request may have written."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path


def mirror(source: Path, target: Path, path: str) -> None:
    """Make `target/path` what `source/path` is, be that a file, a link, a folder or nothing."""
    original, copy = source / path, target / path
    exists = original.is_symlink() or original.exists()
    # A link or a file may stand where the other side has a folder; never write through it.
    for parent in reversed(Path(path).parents[:-1]):
        if (target / parent).is_symlink() or (target / parent).is_file():
            if not exists:
                return
            (target / parent).unlink()
    remove(copy)
    if not exists:
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir() and not original.is_symlink():
        shutil.copytree(original, copy, symlinks=True)
    else:
        # An editor's or another run's file can come and go.
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(original, copy, follow_symlinks=False)


def remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.is_dir():
        shutil.rmtree(path)


def list_files(top: Path) -> Iterator[str]:
    """The files and links under `top`, relative to it, without git's or Python's own."""
    for parent, folders, files in os.walk(top):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        here = Path(parent).relative_to(top)
        yield from (str(here / name) for name in (*files, *links))
