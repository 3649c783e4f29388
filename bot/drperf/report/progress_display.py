"""Progress on stderr: one live line in a terminal, plain lines in a log."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from drperf.measure.progress import Progress
from drperf.text import log_safe

_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 16


@contextmanager
def open_progress() -> Iterator[Progress]:
    if not is_terminal(sys.stderr):
        yield LogProgress(sys.stderr)
        return
    # No refresh thread: it would wake up inside timed blocks.
    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        yield LiveProgress(live)


def is_terminal(stream: TextIO) -> bool:
    """Whether `stream` can show colours and symbols."""
    unicode = (stream.encoding or "").lower().startswith("utf")
    return unicode and stream.isatty() and os.environ.get("TERM") != "dumb"


class LogProgress:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._start = time.monotonic()

    def stage(self, title: str, steps: int | None = None) -> None:
        self._write(log_safe(title))

    def step(self, subject: str) -> None:
        """A log leaves steps out, since they would flood it."""

    def event(self, message: str) -> None:
        self._write(f"  {log_safe(message)}")

    def _write(self, line: str) -> None:
        print(f"[{_minutes(time.monotonic() - self._start)}] {line}", file=self._stream, flush=True)


class LiveProgress:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._start = self._drawn = time.monotonic()
        self._title = self._subject = ""
        self._steps: int | None = None
        self._step = 0

    def stage(self, title: str, steps: int | None = None) -> None:
        self._title, self._steps, self._step, self._subject = title, steps, 0, ""
        self._draw()

    def step(self, subject: str) -> None:
        self._step += 1
        # A new subject may run for minutes, so the line must never be left naming the one before.
        changed, self._subject = subject != self._subject, subject
        if changed or time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self._draw()

    def event(self, message: str) -> None:
        self._live.console.print(Text.assemble(("• ", "yellow"), log_safe(message)))

    def _draw(self) -> None:
        self._drawn = time.monotonic()
        line = Text(no_wrap=True, overflow="ellipsis")
        line.append(f"{_minutes(self._drawn - self._start)} ", "dim")
        line.append(log_safe(self._title), "bold")
        if self._steps:
            step = min(self._step, self._steps)
            done = _BAR_WIDTH * step // self._steps
            line.append(f" {'━' * done}", "cyan").append("─" * (_BAR_WIDTH - done), "dim")
            line.append(f" {step}/{self._steps}")
        line.append(f" {log_safe(self._subject.partition('::')[2] or self._subject)}", "dim")
        self._live.update(line, refresh=True)


def _minutes(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
