"""Measuring a training loop. It waits at the end of a step until its side has a turn."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from .. import collector
from ..calls import Calls
from ..clock import Lap
from ..exceptions import TOO_FEW_STEPS, ScriptFailed
from ..session import Session
from ..turns import Dialogue, OutOfSteps, Turn
from .program import Program


class _Steps(Calls):
    in_steps = True
    costs: tuple[str, ...] = ("leak", "gpu_leak")  # the first call is part of the start-up


class Loop:
    """The start-up runs to the end of the first step, so only later ones are ever timed."""

    def __init__(self, session: Session, program: Program, tidy: Callable[[], None]) -> None:
        self._session, self._tidy = session, tidy
        self._calls = _Steps(lambda: None)
        self._dialogue: Dialogue[None] | None = None
        self._turn: Turn | None = None
        self._left = 0  # of the turn
        self._memo = program.memo("steps")
        # Stopping short of a known end keeps the model alive for the probes of memory.
        self._total = int(self._memo.read_text() or 0) if self._memo.exists() else 0

    @property
    def has_begun(self) -> bool:
        return self._dialogue is not None

    def on_step(self, frame: FrameType) -> None:
        self._calls.made += 1
        self._left -= 1
        if self._left > 0:
            return
        lap, turn = self._end_turn()
        if self._total:
            self._calls.steps_left = max(0, self._total - self._calls.made)
        if self._dialogue is None:
            self._session.heavy_imports.remove()
            self._dialogue = self._session.dialogue(self._calls)
        self._turn = turn = self._next_turn((lap, turn.calls) if turn else None)
        self._left, collector.in_benchmark = turn.calls, True
        turn.stopwatch.start()
        turn.stopwatch.adopt(frame)

    def on_end(self) -> NoReturn:
        """The script has run to its end, in the middle of a turn."""
        self._end_turn()
        self._memo.write_text(str(self._calls.made))
        self._calls.steps_left, self._calls.costs = 0, ()
        self._next_turn(OutOfSteps())
        raise AssertionError("no turn is given to a loop that has ended")

    def _end_turn(self) -> tuple[Lap, Turn | None]:
        lap, turn, self._turn = Lap(), self._turn, None
        if turn:
            turn.stopwatch.stop(lap)
        collector.in_benchmark = False
        return lap, turn

    def _next_turn(self, made: tuple[Lap, int] | OutOfSteps | None) -> Turn:
        """The next one that there are steps for. After the last, the process has done its job."""
        assert self._dialogue
        try:
            while True:
                if isinstance(made, OutOfSteps):
                    turn = self._dialogue.throw(made)
                else:
                    turn = self._dialogue.send(made) if made else next(self._dialogue)
                if (left := self._calls.steps_left) is None or turn.calls <= left:
                    return turn
                made = OutOfSteps()
        except OutOfSteps:  # in the warm-up
            self._session.end_here(ScriptFailed(TOO_FEW_STEPS))
        except StopIteration:
            self._tidy()
            self._session.end_here()
