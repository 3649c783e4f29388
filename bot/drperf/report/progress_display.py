"""Progress on stderr: one live line in a terminal, plain lines in a log."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from drperf.measure.progress import Progress
from drperf.report.heartbeat import repeating
from drperf.text import log_safe, one_line, plural

REMINDER_SECONDS = 20.0
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 16
_LONGEST_SUBJECT = 200


@contextmanager
def open_progress() -> Iterator[Progress]:
    if not is_terminal(sys.stderr):
        log = LogProgress(sys.stderr)
        with repeating(log.remind, REMINDER_SECONDS):
            yield log
        return
    # Rich's own refresh would wake up inside every timed block.
    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        line = LiveProgress(live)
        with repeating(line.draw, REMINDER_SECONDS):
            yield line


def is_terminal(stream: TextIO) -> bool:
    """Whether `stream` can show colours and symbols."""
    unicode = (stream.encoding or "").lower().startswith("utf")
    return unicode and stream.isatty() and os.environ.get("TERM") != "dumb"


@dataclass(frozen=True)
class _Outlook:
    left: int = 0
    end: float | None = None  # on the monotonic clock

    @classmethod
    def from_now(cls, left: int, seconds: float | None) -> "_Outlook":
        if seconds is None or not math.isfinite(seconds):
            return cls(left)
        return cls(left, time.monotonic() + seconds)

    def estimate(self) -> str:
        if self.end is None:
            return ""
        remaining = self.end - time.monotonic()
        if remaining < 0:
            return "past the estimate"
        return f"about {_minutes(max(remaining, 1))} to go"


class LogProgress:
    """A line for each stage and event. Steps would flood a log, so only `remind` names one."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._start = time.monotonic()
        self._place = "Starting", ""  # one value, since another thread reads it
        self._outlook = _Outlook()
        self._writing = threading.Lock()

    def stage(self, title: str, steps: int | None = None) -> None:
        self._place = title, ""
        self._write(log_safe(title))

    def step(self, subject: str) -> None:
        self._place = self._place[0], subject

    def outlook(self, left: int, seconds: float | None) -> None:
        self._outlook = _Outlook.from_now(left, seconds)

    def event(self, message: str) -> None:
        self._write(f"  {log_safe(message)}")

    def remind(self) -> None:
        """Say where the run is, and how much of it is left."""
        (title, subject), outlook = self._place, self._outlook
        at = f", at {one_line(subject, _LONGEST_SUBJECT)}" if subject else ""
        left = f"{plural(outlook.left, 'benchmark')} left, " if outlook.left else ""
        self._write(f"  {log_safe(f'{title}{at}')} ({left}{outlook.estimate() or 'no estimate'})")

    def _write(self, line: str) -> None:
        with self._writing:
            elapsed = _minutes(time.monotonic() - self._start)
            print(f"[{elapsed}] {line}", file=self._stream, flush=True)


class LiveProgress:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._start = self._drawn = time.monotonic()
        self._title = self._subject = ""
        self._steps: int | None = None
        self._step = 0
        self._outlook = _Outlook()
        self._drawing = threading.Lock()

    def stage(self, title: str, steps: int | None = None) -> None:
        self._title, self._steps, self._step, self._subject = title, steps, 0, ""
        self.draw()

    def step(self, subject: str) -> None:
        self._step += 1
        # A new subject may run for minutes, so the line must never be left naming the one before.
        changed, self._subject = subject != self._subject, subject
        if changed:
            self.draw()
        else:
            self._draw_if_due()

    def outlook(self, left: int, seconds: float | None) -> None:
        self._outlook = _Outlook.from_now(left, seconds)
        self._draw_if_due()

    def event(self, message: str) -> None:
        self._live.console.print(Text.assemble(("• ", "yellow"), log_safe(message)))

    def draw(self) -> None:
        with self._drawing:
            self._drawn = time.monotonic()
            self._live.update(self._line(), refresh=True)

    def _draw_if_due(self) -> None:
        if time.monotonic() - self._drawn >= _REDRAW_SECONDS:
            self.draw()

    def _line(self) -> Text:
        line = Text(no_wrap=True, overflow="ellipsis")
        line.append(f"{_minutes(self._drawn - self._start)} ", "dim")
        line.append(log_safe(self._title), "bold")
        if steps := self._steps:
            step = min(self._step, steps)
            done = _BAR_WIDTH * step // steps
            line.append(f" {'━' * done}", "cyan").append("─" * (_BAR_WIDTH - done), "dim")
            line.append(f" {step}/{steps}")
        line.append(f" {log_safe(self._subject.partition('::')[2] or self._subject)}", "dim")
        left = f"{self._outlook.left:,} left" if self._outlook.left else ""
        if ahead := ", ".join(filter(None, [left, self._outlook.estimate()])):
            # The name gives way, since its start says enough.
            line.truncate(max(self._live.console.width - len(ahead) - 3, 1), overflow="ellipsis")
            line.append(f" ({ahead})")
        return line


def _minutes(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
