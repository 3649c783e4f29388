"""Calling a benchmark's function many times, with as little of the harness as can be."""

from __future__ import annotations

import keyword
import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from . import collector, devices
from .clock import Lap, Stopwatch
from .lazy import Finisher, Function

_UNROLL = 10
_MOST_INLINE_ARGUMENTS = 16


class Calls:
    """One function with its arguments. `setup` and `teardown` surround a round, untimed."""

    costs: tuple[str, ...] | None = None  # the only ones that mean anything for it
    in_steps = False  # a training loop, which `run` cannot call
    steps_left: int | None = None  # where a loop's end is known

    def __init__(
        self,
        function: Function,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        setup: Function | None = None,
        teardown: Function | None = None,
        iterations: int = 1,
        warmup_rounds: int = 0,
        once: bool = False,
        returns_coroutine: bool = False,
    ) -> None:
        self.once = once  # call it only once: a second call might fail, or find its work done
        self.made = 0  # calls so far
        self._arguments = partial(_arguments, args, kwargs or {}, setup)
        self._teardown = teardown
        again = partial(_call_again, function, self._arguments)
        self.finisher = Finisher(function, again, returns_coroutine=returns_coroutine)
        self.round_size = iterations if setup or teardown else None  # calls in a round
        self.warmup_rounds = warmup_rounds
        self.outside_peak: int | None = None  # peak memory, if calls run in their own processes
        self.first_teardown = Lap()  # of the first round
        self.results: list[Any] = []  # the last call's result, if `keep` asked for it

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        """Make `count` calls, or `count` rounds if there are rounds. Returns the calls made."""
        lap = Lap()
        rounds, calls = (count, self.round_size) if self.round_size else (1, count)
        # JAX can wait only for arrays that are alive.
        always = devices.jax_has_started()
        for remaining in reversed(range(rounds)):
            self.results.clear()  # holding a result through the next call would double the peak
            self._run_round(stopwatch, lap, calls, keep=always or (keep and not remaining))
        return lap, rounds * calls

    def _run_round(self, stopwatch: Stopwatch, lap: Lap, calls: int, *, keep: bool) -> None:
        self.made += calls
        args, kwargs = self._arguments()
        function, finish = self.finisher.for_round()
        loop = _loop(len(args), tuple(kwargs))
        results = self.results if keep else None
        values = (*args, *kwargs.values())
        pid, collector.in_benchmark = os.getpid(), True
        try:
            stopwatch.time(lap, partial(loop, function, calls - keep, finish, results, values))
        finally:
            collector.in_benchmark = False
            _disarm.clear()
            if os.getpid() != pid:
                _leave_fork()
        if self._teardown is None:
            return
        if self.made == calls:
            Stopwatch().time(self.first_teardown, partial(self._teardown, *args, **kwargs))
        else:
            self._teardown(*args, **kwargs)


class CallsAsWritten(Calls):
    """Just the calls that pytest-benchmark's `pedantic` makes, all in a process's only block."""

    def __init__(self, *args: Any, rounds: int, iterations: int, **options: Any) -> None:
        super().__init__(*args, iterations=iterations, once=True, **options)
        self._rounds, self._iterations = rounds, iterations
        self._for_result = iterations > 1  # it then makes one more call
        self.total = (self.warmup_rounds + rounds) * iterations + self._for_result

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        lap = Lap()
        for counted_in in [*repeat(Lap(), self.warmup_rounds), *repeat(lap, self._rounds)]:
            self.results.clear()
            self._run_round(stopwatch, counted_in, self._iterations, keep=True)
        if self._for_result:
            self.results.clear()
            self._run_round(stopwatch, Lap(), 1, keep=True)
        return lap, self._rounds * self._iterations


def _arguments(args: Sequence[Any], kwargs: Mapping[str, Any], setup: Function | None) -> Any:
    """Set a round up, and return its `args` and `kwargs`."""
    if setup is None or not (made := setup()):
        return args, kwargs
    if args or kwargs:
        raise TypeError("pedantic() got `args` or `kwargs`, and `setup` returned them too")
    return made


def _call_again(function: Function, arguments: Function) -> Any:
    args, kwargs = arguments()
    return function(*args, **kwargs)


_loops: dict[tuple[int, tuple[str, ...]], Function] = {}
# In a forked child, this swaps the running loop's function for `_leave_fork`. Otherwise a child
# that returned to the loop would fork again, and each call would double the processes.
_disarm: list[Function] = []
os.register_at_fork(after_in_child=lambda: [disarm() for disarm in _disarm])


def _leave_fork(*args: object, **kwargs: object) -> None:
    """End a forked child of the benchmark, which must not go on as if it were the worker."""
    raised = sys.exc_info()[1]
    status = raised.code if isinstance(raised, SystemExit) else raised
    os._exit(status if isinstance(status, int) else int(status is not None))


def _loop(positional: int, names: tuple[str, ...]) -> Function:
    """A loop written for one signature. Unpacking `*args` would cost as much as a quick call."""
    if (positional, names) not in _loops:
        variables = [f"v{i}" for i in range(positional + len(names))]
        plain = all(name.isidentifier() and not keyword.iskeyword(name) for name in names)
        if plain and len(variables) <= _MOST_INLINE_ARGUMENTS:
            unpack = f"[{', '.join(variables)}] = values"
            named = [f"{name}=v{positional + i}" for i, name in enumerate(names)]
            call = f"function({', '.join(variables[:positional] + named)})"
        else:
            unpack = f"a, k = values[:{positional}], dict(zip(names, values[{positional}:]))"
            call = "function(*a, **k)"
        source = f"""
def loop(function, count, finish, results, values):
    def disarm():
        nonlocal function
        function = leave
    armed.append(disarm)
    {unpack}
    if count >= {_UNROLL}:
        for _ in repeat(None, count // {_UNROLL}):
            {"; ".join([call] * _UNROLL)}
        count %= {_UNROLL}
    while count:
        {call}
        count -= 1
    if results is not None:
        results.append(finish({call}))
"""
        scope: dict[str, Any] = {"repeat": repeat, "names": names}
        scope |= {"armed": _disarm, "leave": _leave_fork}
        exec(compile(source, "<drperf loop>", "exec"), scope)
        _loops[positional, names] = scope["loop"]
    return _loops[positional, names]
