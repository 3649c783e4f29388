"""A script's timing calls, each of which is a benchmark.

To measure one, the script is run as far as that call, so that it finds the state that it would.
It goes on from there if a later one is asked for next.
"""

from __future__ import annotations

import contextlib
import copy
import os
import random
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from ..channel import Message
from ..clock import Stopwatch
from ..naming import stable_ids
from ..session import Session
from .call_names import Named, describe_call, ids_for
from .call_subjects import inputs_of
from .litter import Litter
from .program import Program, seed
from .residue import Residue, keep_random_state
from .timed import calls_for
from .timing_calls import TimingCall, listening

Apart = Callable[[Session, Program, int], None]  # measures the call at a place, in a new process


class _NotReached(Exception):
    """This run of the script went otherwise than its first."""


class _Leave(BaseException):
    """Ends a script that has no more to give. Scripts turn an `Exception` into NaN, and go on."""


def offer_timing_calls(program: Program, session: Session, apart: Apart) -> None:
    """Run the script to its end with nothing timed, and add its benchmarks to `session.found`."""
    found, calls_once = session.found, program.memo("calls-once")
    calls, end = _list(program)
    if isinstance(end, Exception) and calls and not calls_once.exists():
        calls_once.touch()  # it may check a result that what it times should have left
        more, later_end = _list(program)
        if len(more) > len(calls) or not isinstance(later_end, BaseException):
            calls, end = more, later_end
        else:
            calls_once.unlink()
    if isinstance(end, BaseException):
        found.errors[program.title] = end
        if calls:  # those still run, and nobody knows what else there was
            found.errors[f"{program.title}::(the rest of the script)"] = end
    elif end and not calls:  # as after catching an ImportError
        found.skips[program.title] = "The script exits before it runs a timer."
    named = full_ids(program, calls)
    positions = {name: each.place for name, each in named.items()}
    for name, each in named.items():
        runner = partial(_measure, session, program, positions, each.place, apart)
        found.offer(name, runner, session.orders.keyword, each.key)


def full_ids(program: Program, calls: list[Message]) -> dict[str, Named]:
    named = ids_for(calls)
    names = stable_ids((f"{program.title}::{name}" for name in named), program.orders.checkout)
    keys = stable_ids(
        (program.title + each.key for each in named.values()), program.orders.checkout
    )
    return {name: Named(each.place, key) for name, each, key in zip(names, named.values(), keys)}


def measure_here(session: Session, call: TimingCall) -> None:
    torch = sys.modules["torch"]
    if call.timer is not None:
        torch.set_num_threads(call.timer._task_spec.num_threads)
    session.measure(calls_for(call))


def _list(program: Program) -> tuple[list[Message], BaseException | bool]:
    """Its calls, and its error or else whether it left by `sys.exit`."""
    calls: list[Message] = []
    file = program.file
    try:
        return calls, _run(program, lambda call: calls.append(describe_call(call, file)))
    except BaseException as error:
        return calls, error
    finally:
        os.chdir(program.orders.checkout)


def _measure(
    session: Session, program: Program, positions: dict[str, int], position: int, apart: Apart
) -> None:
    try:
        while (again := _Walk(session, positions, position).through(program)) is not None:
            position = again
            os.chdir(session.orders.checkout)
            session.probes.tell("begin")
            session.surroundings.begin_benchmark()
        return
    except _NotReached:  # as when it registers an operator, which a process can do only once
        os.chdir(session.orders.checkout)
    session.probes.tell("begin")
    apart(session, program, position)


class _Walk:
    """One run of a script, which measures one call and then each later one that is asked for."""

    def __init__(self, session: Session, positions: dict[str, int], wanted: int) -> None:
        self._session = session
        self._positions = positions
        self._wanted = wanted
        self._position = -1
        self._over = False
        self._resuming = False  # it has measured a call, and is on its way to the wanted one
        self._residue = Residue()
        self._set_up = 0.0  # the script's own seconds, up to the last measured call
        # Kept as they are now, because what the script goes on to hold is each call's own.
        self._probes = copy.deepcopy(session.probes)

    def through(self, program: Program) -> int | None:
        """Returns the position of a call for which the script must start again, if any."""
        try:
            _run(program, self._on_call)
        except _Leave:
            pass
        except BaseException as error:
            if not self._resuming:  # or else an earlier statement may be to blame
                if self._position < self._wanted:
                    raise _NotReached from error
                raise
        if self._resuming:
            return self._wanted
        if not self._over:
            raise _NotReached
        return None

    def _on_call(self, call: TimingCall) -> None:
        self._position += 1
        if self._position == self._wanted and not self._over:
            self._over = self._residue.spoils(inputs_of(call)) or not self._measure_and_go_on(call)
        if self._over:
            raise _Leave

    def _measure_and_go_on(self, call: TimingCall) -> bool:
        session, self._resuming = self._session, False
        earlier, self._set_up = self._set_up, self._set_up + session.surroundings.seconds()
        session.probes.tell("forget_peak")
        with self._residue.watching(inputs_of(call)), contextlib.ExitStack() as undo:
            undo.callback(os.chdir, Path.cwd())
            _keep_settings(undo)
            keep_random_state(undo)
            measure_here(session, call)
            session.surroundings.found["set_up"] += earlier
            session.discount_peak(self._residue.resident)
            following = session.go_on(lambda name: self._positions.get(name, -1) > self._position)
        if following is None:
            return False
        self._wanted, self._resuming = self._positions[following], True
        session.probes = copy.deepcopy(self._probes)
        return not self._residue.spoils_all


def _run(program: Program, on_call: Callable[[TimingCall], object]) -> bool:
    """Returns whether it ended by calling `sys.exit`."""
    calls_once = program.memo("calls-once").exists()

    def listener(call: TimingCall) -> None:
        on_call(call)
        if calls_once:
            calls_for(call).run(Stopwatch(), 1)

    with contextlib.ExitStack() as undo, listening(listener):
        _as_if_alone(undo)
        undo.callback(Litter(program).clear)
        seed(0)
        random.seed(0)
        return program.run()


def _as_if_alone(undo: contextlib.ExitStack) -> None:
    """Undo what a script sets for the whole process."""
    torch = import_module("torch")
    _keep_settings(undo)
    undo.callback(torch.multiprocessing.set_start_method, None, force=True)
    undo.callback(_leave_process_group)
    if hasattr(torch, "get_default_device") and torch.get_default_device().type == "cpu":
        undo.callback(torch.set_default_device, None)
    set_interop = torch.set_num_interop_threads

    def set_interop_once(count: int) -> None:
        with contextlib.suppress(RuntimeError):
            set_interop(count)

    undo.callback(setattr, torch, "set_num_interop_threads", set_interop)
    vars(torch)["set_num_interop_threads"] = set_interop_once


def _leave_process_group() -> None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()


def _keep_settings(undo: contextlib.ExitStack) -> None:
    torch = sys.modules["torch"]
    undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    undo.callback(torch.set_num_threads, torch.get_num_threads())
