"""Following the project's own lines. Anything else counts as the line that called it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..clock import Lap, Stopwatch
from ..compiling.dynamo import ENTERS_COMPILED_CODE, hide_from_dynamo


class Tracer:
    def __init__(self, checkout: str) -> None:
        self.prefix = f"{checkout}/"
        self._on_event = self.on_event  # bound once, as it is returned for every line
        self._is_hidden = False
        self.met_compiled_code = False

    def __enter__(self) -> None:
        self._previous = sys.gettrace()
        self._hide()
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._previous)

    def adopt(self, innermost: FrameType | None) -> None:
        """Follow the calls that are under way, as if they had just been made."""
        running = []
        while innermost is not None:
            running.append(innermost)
            innermost = innermost.f_back
        for frame in reversed(running):
            frame.f_trace = self._on_call(frame, "call", None)

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        """Gets the `call`, `line` and `return` of each project frame, and returns `_on_event`."""
        raise NotImplementedError

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if frame.f_code.co_filename.startswith(self.prefix):
            return self._on_event(frame, event, arg)
        if "_dynamo" in frame.f_code.co_filename:
            self.met_compiled_code |= frame.f_code.co_name == ENTERS_COMPILED_CODE
            if not self._is_hidden:
                self._hide()
        return None

    def _hide(self) -> None:
        self._is_hidden = hide_from_dynamo(Tracer._on_call.__code__, type(self).on_event.__code__)


class Watching(Stopwatch):
    """Enters `watcher` around the work that would be timed, and not around its set-up."""

    def __init__(self, watcher: Any) -> None:
        super().__init__()
        self._watcher = watcher

    def time(self, lap: Lap, work: Callable[[], object]) -> None:
        super().start()
        with self._watcher:
            work()
        super().stop(lap)

    def start(self) -> None:
        super().start()
        self._watcher.__enter__()

    def adopt(self, frame: FrameType) -> None:
        if isinstance(self._watcher, Tracer):
            self._watcher.adopt(frame)

    def stop(self, lap: Lap) -> None:
        self._watcher.__exit__(None, None, None)
        super().stop(lap)


def project_lines(frame: FrameType | None, prefix: str) -> tuple[tuple[str, int], ...]:
    """The project's part of a stack, outermost first."""
    lines = []
    while frame is not None:
        if frame.f_code.co_filename.startswith(prefix):
            lines.append((frame.f_code.co_filename[len(prefix) :], frame.f_lineno or 1))
        frame = frame.f_back
    return tuple(reversed(lines))
