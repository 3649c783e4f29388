"""The part of each log that a page shows, and the line at which it failed."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drperf.model import Failure
from drperf.storage.logs import read_log
from drperf.text import one_line, plural
from drperf.units import format_bytes

LONGEST_LOG = 64 * 2**10
ALL_LOGS = 4 * 2**20
_SHORTEST_LOG = 4 * 2**10
_SEARCHED = 2**20  # bytes at a log's end
_AFTER_FAILURE = 0.25  # of what is shown
_TELLING = 60  # characters of a message, whose end may have been cut or reworded
_LAST_WORDS = re.compile(r"Fatal Python error|^\S*(Error|Exception)\b|\berror\b", re.IGNORECASE)


class LogReader:
    """Gathers the logs that a page shows, up to `ALL_LOGS` bytes."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._room = ALL_LOGS
        self._places: dict[str, tuple[int, int] | None] = {}
        self.texts: list[str] = []

    def include(self, name: str | None, failure: Failure | None = None) -> dict[str, Any] | None:
        """Its place in `texts`, and the line to open it at. Many benchmarks can share one log."""
        if not name:
            return None
        if name not in self._places:
            self._places[name] = self._read(name, failure)
        index, line = self._places[name] or (None, None)
        return {"name": one_line(name, 200), "index": index, "line": line}

    def _read(self, name: str, failure: Failure | None) -> tuple[int, int] | None:
        found = read_log(self._folders, name, _SEARCHED) if self._room >= _SHORTEST_LOG else None
        if not found or not found[0].strip():
            return None
        raw, left_out = found[0].rstrip().splitlines(), found[1]
        at = _failing_line([line.decode(errors="replace") for line in raw], failure)
        size = min(LONGEST_LOG, self._room)
        end = at + 1 + _fitting(raw[at + 1 :], _AFTER_FAILURE * size)
        start = at - _fitting(raw[:at][::-1], size - sum(len(line) + 1 for line in raw[at:end]))
        end += _fitting(raw[end:], size - sum(len(line) + 1 for line in raw[start:end]))
        kept = [line[:size] for line in raw[start:end]]
        self._room -= sum(len(line) + 1 for line in kept)
        left_out += sum(len(line) + 1 for line in raw[:start])
        before = [f"[The first {format_bytes(left_out)} are left out.]"] if left_out else []
        after = [f"[The rest, {plural(len(raw) - end, 'line')}, is left out.]"] if raw[end:] else []
        lines = (_visible(line.decode(errors="replace")) for line in kept)
        self.texts.append("\n".join([*before, *lines, *after]))
        return len(self.texts) - 1, at - start + len(before)


def _failing_line(lines: Sequence[str], failure: Failure | None) -> int:
    """The last that has the failure's message, or else its place, or else any error."""
    signs = []
    if failure:
        message = re.sub(r"^Rank \d+: ", "", failure.message.partition("\n")[0])
        file, _, line = (failure.location or "").rpartition(":")
        signs += [re.compile(re.escape(message[:_TELLING]))] if message else []
        signs += [re.compile(re.escape(f'{file}", line {line}') + r"\b")] if file else []
    last_first = range(len(lines) - 1, -1, -1)
    found = (n for sign in (*signs, _LAST_WORDS) for n in last_first if sign.search(lines[n]))
    return next(found, len(lines) - 1)


def _fitting(lines: Sequence[bytes], room: float) -> int:
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return count
    return len(lines)


def _visible(line: str) -> str:
    # The bar keeps the indentation, which `one_line` would strip.
    return one_line("|" + line.replace("\t", "    "))[1:]
