"""How the worker gets calls made: it yields a `Turn`, and is sent what came of it.

Most benchmarks are functions, which `drive` calls. A training loop cannot be called: it calls us
after each step, and `scripts/steps.py` takes the same dialogue forward from there.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .calls import Calls
from .clock import Lap, Stopwatch
from .shuffling import at_depth

Result = TypeVar("Result")


class Turn(NamedTuple):
    stopwatch: Stopwatch
    calls: int
    keep: bool = True  # the last call's result
    depth: int = 0  # how much further down the C stack


class OutOfSteps(Exception):
    """Thrown into a dialogue whose loop has too few steps left for the turn."""


Dialogue = Generator[Turn, tuple[Lap, int], Result]  # each turn gets its lap, and the calls made


def drive(dialogue: Dialogue[Result], calls: Calls) -> Result:
    made: Any = None
    with closing(dialogue):
        while True:
            try:
                turn = dialogue.send(made)
            except StopIteration as end:
                result: Result = end.value
                return result
            block = partial(calls.run, turn.stopwatch, turn.calls, keep=turn.keep)
            made = at_depth(turn.depth, block) if turn.depth else block()
            del turn, block  # a stopwatch holds a file open
