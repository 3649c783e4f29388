"""Recording what a worker does around a benchmark's calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from . import heap, system
from .channel import Message
from .clock import Stopwatch, now

_FEWEST_CALLS = 4  # to tell a file that each call leaves open from one that is opened once


class Surroundings:
    """`found` has the keys of the model's `Surroundings`. The first stage is loading the suite."""

    def __init__(self) -> None:
        self.found: Message = {}
        self._of_imports: Message = {}
        self._stopwatch = Stopwatch()
        self._open_files = 0
        self.begin_stage()

    def loaded(self) -> None:
        self._of_imports = {"imports": self.seconds(), "import_peak": system.high_water_mark()}

    def begin_benchmark(self) -> None:
        self.found = {**self._of_imports, "unfinished": []}
        self.begin_stage()

    def begin_stage(self) -> None:
        self._began = self._net_time()

    def seconds(self) -> float:
        """Since the stage began, less the waits for a core."""
        return max(0.0, self._net_time() - self._began)

    def warmed_up(self) -> None:
        self._open_files = system.open_files()

    @contextmanager
    def counting_what_is_left(self, calls_made: int) -> Iterator[None]:
        """Goes around the first collection of garbage after the calls."""
        allocated = heap.allocated()
        yield
        self.found["garbage"] = max(0, allocated - heap.allocated())
        if calls_made >= _FEWEST_CALLS:
            self.found["files_left"] = max(0, system.open_files() - self._open_files) / calls_made

    def _net_time(self) -> float:
        return now() - self._stopwatch.queued()
