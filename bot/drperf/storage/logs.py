"""Reading a run's logs. The code under test could write both the files and the names of them."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from drperf.storage import is_among, write_text

LOGS = "logs"
_LONGEST_COPY = 32 * 2**20


def read_log(folders: Sequence[Path], name: str, size: int) -> tuple[bytes, int] | None:
    """Its last `size` bytes and how many come before them, from the first folder that has it."""
    parts = PurePosixPath(name).parts
    for folder in folders if parts[:1] == (LOGS,) and ".." not in parts else ():
        try:
            return _read_end(folder, parts, size)
        except (OSError, ValueError):
            continue
    return None


def copy_logs(names: Iterable[str], folders: Sequence[Path], out: Path) -> None:
    others = [folder for folder in folders if not is_among(out, [folder])]
    for name in dict.fromkeys(names):
        is_there = len(others) < len(folders) and read_log([out], name, 0)
        if not is_there and (found := read_log(others, name, _LONGEST_COPY)):
            write_text(out / name, found[0].decode(errors="replace"))


def _read_end(folder: Path, parts: Sequence[str], size: int) -> tuple[bytes, int]:
    """A plain file's last `size` bytes, and how many come before them.

    A link could lead to a secret and a pipe could wait for ever, so both are refused.
    """
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        for part in parts:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            descriptor = os.open(part, flags, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise ValueError("not a plain file")
        start = max(status.st_size - size, 0)
        return os.pread(descriptor, size, start), start
