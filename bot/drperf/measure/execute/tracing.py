"""Taking a slow benchmark's traces from workers that take turns."""

import contextlib
import time
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from drperf.explain.traces import CompileEvent, DeviceActivity, Tally, Traces
from drperf.measure.execute.turns import Turns
from drperf.measure.plan.attempts import Profile
from drperf.measure.stops import NotMeasured, OutOfSteps, OutOfTime
from drperf.measure.workers.replies import Traced
from drperf.measure.workers.worker import Worker
from drperf.model import Metric

_MOST_ROUNDS, _TRACING_TIME, _TRACED_BLOCK = 9, 0.15, 0.0005
_CALLS_FOR_STALLS = 64
_FOR_A_LOOP = 10  # times as long, which is little beside its start
_MOST_WATCHED_CALLS, _TIME_TO_WATCH = 20, 0.1  # on a device

_Rounds = Sequence[Sequence[Traced]]  # of one worker, each by rank


class Seen(NamedTuple):
    """What one side's worker, or one of its ranks, recorded of a slow benchmark."""

    traces: Sequence[Traces]
    uncompiled: Sequence[Traces]  # with compiled functions run as they are written
    had_helpers: bool
    met_compiled_code: bool
    activity: DeviceActivity | None
    tallies: Sequence[Tally]
    compiled: Sequence[CompileEvent]  # all that its process has


def trace(workers: Sequence[Worker], profile: Profile, metric: Metric) -> list[list[Seen]]:
    """By worker, and then by rank. Any worker that is still open afterwards must be stopped."""
    for worker in workers:
        worker.open(profile.name)
    once = any(worker.opened.once for worker in workers)
    traced = _rounds(workers, profile, metric, uncompiled=False)
    if not traced[0]:
        raise OutOfSteps
    with_children = [worker for worker in workers if worker.has_children]
    uncompiled: Sequence[_Rounds] = [()] * len(workers)
    activities: dict[Worker, Sequence[DeviceActivity | None]] = {}
    tallies: dict[Worker, Sequence[Sequence[Tally]]] = {}
    # What follows only adds to that. Uncompiled, a call may fail, or take far longer.
    with contextlib.suppress(NotMeasured, OutOfTime):
        for worker in workers if profile.pace.on_device and not once else ():
            with contextlib.suppress(OutOfSteps):
                activities[worker] = worker.watch_device(_calls_to_watch(profile, metric))
        if not once and any(each.can_uncompile for rounds in traced for each in rounds[-1]):
            uncompiled = _rounds(workers, profile, metric, uncompiled=True)
        with contextlib.suppress(OutOfSteps):  # one side's alone would all seem new
            tallies = {worker: worker.count_operators() for worker in workers if not once}
        for worker in workers:
            with contextlib.suppress(NotMeasured):
                worker.close()
    return [
        [
            Seen(
                [each.traces for each in own],
                [each.traces for each in as_written or ()],
                worker in with_children or any(each.unseen for each in own),
                any(each.met_compiled_code for each in own),
                activity,
                counts or (),
                worker.compiled,
            )
            for own, as_written, activity, counts in zip_longest(
                zip(*rounds, strict=False),
                zip(*plain, strict=False),
                activities.get(worker, ()),
                tallies.get(worker, ()),
            )
            if own
        ]
        for worker, rounds, plain in zip(workers, traced, uncompiled, strict=True)
    ]


def _rounds(
    workers: Sequence[Worker], profile: Profile, metric: Metric, *, uncompiled: bool
) -> list[_Rounds]:
    once = any(worker.opened.once for worker in workers)
    calls = max(1, min(profile.pace.calls, int(_TRACED_BLOCK / (metric.head or 1))))
    turns = Turns(profile.pace, long=True, alternating=True)
    if metric.note:  # the change is in occasional calls, and each trace must meet one
        calls = max(calls, min(turns.rounds * profile.pace.calls, _CALLS_FOR_STALLS))
    calls, core = 1 if once else calls, turns.core
    left = [each.opened.steps_left for each in workers if each.opened.steps_left is not None]
    calls = max(1, min([calls, *left]))
    rounds: list[list[Sequence[Traced]]] = []
    stop_at = time.monotonic() + _TRACING_TIME * (_FOR_A_LOOP if workers[0].opened.in_steps else 1)
    with contextlib.suppress(OutOfSteps):
        while len(rounds) < (1 if once else _MOST_ROUNDS):
            if rounds and time.monotonic() > stop_at:
                break
            rounds.append([worker.trace(calls, core, uncompiled=uncompiled) for worker in workers])
    return [[each[number] for each in rounds] for number in range(len(workers))]


def _calls_to_watch(profile: Profile, metric: Metric) -> int:
    affordable = int(_TIME_TO_WATCH * profile.pace.calls / max(profile.pace.block, 1e-6))
    # A wait on every few steps must be met too.
    return _MOST_WATCHED_CALLS if metric.note else max(2, min(affordable, _MOST_WATCHED_CALLS))
