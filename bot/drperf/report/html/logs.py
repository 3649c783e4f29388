"""Failure logs. The code under test could write both the files and the names that lead to them."""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from drperf.text import one_line
from drperf.units import format_bytes

LONGEST_LOG = 64 * 2**10
ALL_LOGS = 4 * 2**20
_FOLDER = "logs"


class LogReader:
    """Gathers the ends of the logs that a page shows, up to `ALL_LOGS` bytes."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._room = ALL_LOGS
        self._indexes: dict[str, int | None] = {}
        self.texts: list[str] = []

    def include(self, name: str) -> int | None:
        """The log's place in `texts`. Many benchmarks can share one log."""
        if name not in self._indexes:
            self._indexes[name] = None
            if text := self._read(name):
                self._indexes[name] = len(self.texts)
                self.texts.append(text)
        return self._indexes[name]

    def _read(self, name: str) -> str | None:
        parts = PurePosixPath(name).parts
        if parts[:1] != (_FOLDER,) or ".." in parts or self._room <= 0:
            return None
        for folder in self._folders:
            try:
                end, left_out = _read_end(folder, parts, min(LONGEST_LOG, self._room))
            except (OSError, ValueError):
                continue
            self._room -= len(end)
            lines = [_visible(line) for line in end.decode(errors="replace").splitlines()]
            cut = [f"[The first {format_bytes(left_out)} are left out.]"] if left_out else []
            return "\n".join(cut + lines)
        return None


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


def _visible(line: str) -> str:
    # The bar keeps the indentation, which `one_line` would strip.
    return one_line("|" + line.replace("\t", "    "))[1:]
