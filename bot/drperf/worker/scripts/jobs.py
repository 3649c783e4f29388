"""What a run of a script is for: its steps, one timing call, or finding out which it has.

Any of these may be passed on to ranks: those of `processes`, or those that the script spawns.
"""

from __future__ import annotations

import contextlib
import os
import random
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from ..channel import Message
from ..exceptions import ScriptFailed
from ..session import Session
from .call_names import describe_call
from .litter import Litter
from .patching import after_import, replace_everywhere
from .program import Program, seed
from .ranks import Ranks, free_port
from .relay import relay
from .step_ends import StepEnds
from .steps import Loop
from .text import makes_timing_calls
from .timing_calls import TimingCall, listening
from .walk import measure_here

# Steps that a script may make and still be one of timing calls: if its text shows any, and if not.
_STEPS_BEFORE_TIMING = {True: 100, False: 10}
STEPS: Message = {"for": "steps"}


class _Found(BaseException):
    """A survey has seen enough."""


def measure_apart(session: Session, program: Program, place: int) -> None:
    """For a script of timing calls that cannot run twice in one process."""
    measure(session, program, {"for": "call", "call": place, "spawn": 0, "afresh": True})


def measure(session: Session, program: Program, job: Message) -> None:
    """The runner of a loop, or of a timing call that ranks make."""
    session.spend()
    litter = Litter(program)
    try:
        if program.processes > 1 or job.get("afresh"):
            with started(program, job) as ranks:
                relay(session, ranks, litter.clear)
        else:
            Job(session, program, job, litter.clear).run()
    finally:
        litter.clear()
    raise ScriptFailed(_why_nothing(program, job))


def survey(program: Program) -> Message:
    """What the script does, from a run in other processes."""
    litter = Litter(program)
    try:
        with started(program, _surveying(program)) as ranks:
            found = ranks.replies()[0]
    finally:
        litter.clear()
    if not any(found[key] for key in ("calls", "is_local", "steps")):
        raise ScriptFailed(_why_nothing(program, STEPS))
    return found


def _surveying(program: Program) -> Message:
    shows_any = program.file is None or makes_timing_calls(program.file)
    return {"for": "survey", "steps": _STEPS_BEFORE_TIMING[shows_any]}


@contextlib.contextmanager
def started(program: Program, job: Message) -> Iterator[Ranks]:
    with Ranks(program, program.processes, job) as ranks:
        ranks.start(as_torchrun=program.processes > 1, afresh=job.get("afresh", False))
        yield ranks


def _why_nothing(program: Program, job: Message) -> str:
    if job != STEPS:
        return "The script did not reach this timing call."
    if program.step:
        return f"The script ends, and {program.step} has never returned.{program.last_words()}"
    return (
        "The script ends with no timing call and no step of an optimizer. Name the function that "
        f"ends a step as `step`, or put the script under `commands`.{program.last_words()}"
    )


class Job:
    """One run of the script, or of the function that it spawns, in this process."""

    def __init__(
        self, session: Session, program: Program, job: Message, tidy: Callable[[], None]
    ) -> None:
        self._session, self._program, self._job, self._tidy = session, program, job, tidy
        self._loop = Loop(session, program, tidy) if job["for"] == "steps" else None
        self._calls: list[Message] = []
        self._steps = self._spawns = self._own_calls = 0
        self._is_local = False  # it makes its timing calls in one process

    def run(self, spawned: Any = None) -> Message:
        """Returns what a survey finds. Any other job returns only if it was never reached."""
        job, ends = self._job, StepEnds(self._program, self._on_step)
        self._session.heavy_imports.install()
        ends.install()
        seed(job.get("rank", 0))
        _use_port(job.get("port") or free_port(), job.get("ranks", 1))
        if job.get("afresh"):  # as it was when the script was listed
            random.seed(0)
        if spawned is None and not job.get("afresh"):
            after_import("torch.multiprocessing.spawn", self._catch_spawns)
        with listening(None if self._loop else self._on_call), contextlib.suppress(_Found):
            if spawned is None:
                self._program.run(ends.edit_main)
            else:
                function, args = spawned
                ends.wrap_in_main(getattr(function, "__globals__", {}))
                with self._program.explaining_its_end():
                    function(job["rank"], *args)
        if self._loop and self._loop.has_begun:
            self._loop.on_end()
        return {"calls": self._calls, "is_local": self._is_local, "steps": self._steps}

    def _on_step(self, frame: FrameType) -> None:
        if self._loop:
            self._loop.on_step(frame)
            return
        self._steps += 1
        if self._job["for"] == "survey" and self._steps >= self._job["steps"] and not self._calls:
            raise _Found

    def _on_call(self, call: TimingCall) -> None:
        place, self._own_calls = self._own_calls, self._own_calls + 1
        if self._job["for"] != "survey":
            if self._job["call"] == place and not self._job["spawn"]:
                self._session.heavy_imports.remove()
                measure_here(self._session, call)
                self._tidy()
                self._session.end_here()
        elif self._job["ranks"] == 1 and not (self._calls or self._job.get("spawned")):
            self._is_local = True
            raise _Found
        else:
            described = describe_call(call, self._program.file)
            self._calls.append({**described, "job": {"for": "call", "call": place, "spawn": 0}})

    def _catch_spawns(self, module: ModuleType) -> None:
        start, pid = module.start_processes, os.getpid()

        def start_processes(
            fn: Any, args: Any = (), nprocs: int = 1, join: bool = True, *more: Any, **options: Any
        ) -> Any:
            if os.getpid() != pid or (self._loop and self._loop.has_begun):
                return start(fn, args, nprocs, join, *more, **options)
            if self._program.processes > 1:
                raise ScriptFailed("The script spawns its own ranks, so leave out `processes`.")
            options |= dict(zip(("daemon", "start_method"), more))
            context = self._spawn(
                nprocs, lambda each: each.start_through(start, fn, args, **options)
            )
            return None if join else context

        replace_everywhere(module, "start_processes", start_processes)

    def _spawn(self, count: int, start: Callable[[Ranks], Any]) -> Any:
        self._spawns += 1
        is_wanted = bool(self._loop) or self._job.get("spawn") == self._spawns
        job = {
            **(self._job if is_wanted else _surveying(self._program)),
            "spawn": 0,
            "spawned": True,
        }
        with Ranks(self._program, count, job) as ranks:
            context = start(ranks)
            if is_wanted:
                relay(self._session, ranks, self._tidy)
            else:
                self._add(ranks.replies()[0])
            while not context.join():
                pass
        return context

    def _add(self, found: Message) -> None:
        self._steps += found["steps"]
        self._calls += [{**c, "job": {**c["job"], "spawn": self._spawns}} for c in found["calls"]]
        if self._job["for"] == "survey" and found["steps"] and not self._calls:
            raise _Found


def _use_port(port: int, ranks: int) -> None:
    """Scripts name a fixed one, and both sides run at once."""

    def patch(module: ModuleType) -> None:
        if create := getattr(module, "_create_c10d_store", None):

            def on_our_port(
                host: str, named: int, rank: int, size: int, *more: Any, **kw: Any
            ) -> Any:
                return create(host, port if size == ranks else named, rank, size, *more, **kw)

            vars(module)["_create_c10d_store"] = on_our_port

    after_import("torch.distributed.rendezvous", patch)
