"""The calls to make for a script's timing call."""

from __future__ import annotations

import ast
import itertools
import textwrap
from functools import partial
from typing import Any

from ..calls import Calls
from ..clock import Lap, Stopwatch
from ..exceptions import Skip
from .timing_calls import TimingCall

_BLOCK = """
def _drperf_block(_drperf_repeat, _drperf_finish):
{setup}
    for _ in _drperf_repeat(None, (yield)):
{statement}
    yield
"""


def calls_for(call: TimingCall) -> Calls:
    if call.timer is not None:
        if not hasattr(call.timer._timer, "inner"):
            raise Skip("C++ timers are not supported.")
        return _Statement(call.timer)
    function, grads = call.function, list(call.grads if call.grads is not None else ())

    def without_grads() -> Any:  # no round's set-up, for which the device would be waited for
        for tensor in grads:
            tensor.grad = None
        return function()

    return Calls(without_grads if grads else function)


class _Statement(Calls):
    """A `Timer`'s statement. Its set-up runs before each block and shares its variables with it."""

    def __init__(self, timer: Any) -> None:
        statement = timer._task_spec.stmt or "pass"
        self._plain = _compile_block(timer, statement)
        self._finishing = _compile_block(timer, _finishing(statement))
        super().__init__(self._plain)

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        may_be_lazy = self.finisher.saw_lazy or not self.made
        start = self._finishing if may_be_lazy else self._plain
        block, lap = start(itertools.repeat, self.finisher.finish), Lap()
        next(block)
        stopwatch.time(lap, partial(block.send, count))
        self.made += count
        self.results = [None]
        return lap, count


def _compile_block(timer: Any, statement: str) -> Any:
    source = _BLOCK.format(
        setup=textwrap.indent(timer._task_spec.setup or "pass", " " * 4),
        statement=textwrap.indent(statement, " " * 8),
    )
    scope: dict[str, Any] = {}
    exec(compile(source, "<drperf loop>", "exec"), timer._timer.inner.__globals__, scope)
    return scope["_drperf_block"]


def _finishing(statement: str) -> str:
    """`statement`, with the value of its last call passed to `Finisher.finish`."""
    tree = ast.parse(textwrap.dedent(statement))
    last = tree.body[-1] if tree.body else None
    if not (isinstance(last, (ast.Expr, ast.Assign)) and isinstance(last.value, ast.Call)):
        return statement
    targets = last.targets if isinstance(last, ast.Assign) else []
    if all(isinstance(target, ast.Name) for target in targets):  # unpacking consumes it already
        last.value = ast.Call(ast.Name("_drperf_finish", ast.Load()), [last.value], [])
    return ast.unparse(tree)
