"""An ordinary test as a benchmark. Each call gets fresh fixtures, and only the test is timed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..calls import Calls
from ..clock import Lap, Stopwatch


class WholeTest(Calls):
    costs = ("first_call",)  # no leak, since pytest keeps each call's report

    def __init__(self, item: Any, run: Callable[[Any], None], *, once: bool) -> None:
        """`run` takes the test through pytest's stages, and raises what went wrong."""
        super().__init__(item.runtest, once=once)
        self.round_size = 1
        self._item, self._run = item, run

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        item, lap = self._item, Lap()
        item.runtest = partial(stopwatch.time, lap, partial(type(item).runtest, item))
        try:
            for _ in range(count):
                self.made += 1
                self._run(item.parent)  # as the next item, so that wider fixtures are kept
        finally:
            del item.runtest
        self.results = [None]
        return lap, count
