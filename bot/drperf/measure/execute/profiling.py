"""Running a flagged benchmark under a tracer, to find the lines behind its change."""

import contextlib
import time
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from drperf.explain.counts import grown_counts
from drperf.explain.device import DeviceBlame
from drperf.explain.memory import memory_places
from drperf.explain.ranks import fullest_rank, on_rank, slow_rank
from drperf.explain.sources import Sources
from drperf.explain.time import TimeBlame, Trace
from drperf.explain.traces import DeviceActivity, Held, Tally
from drperf.judge.metrics import LEAKS, TIMES
from drperf.measure.execute.turns import Turns
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.outcomes import Profiled
from drperf.measure.stops import NotMeasured, OutOfSteps, WrongCode
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import Explanation, Metric, Place
from drperf.workspace.trees import Tree

_MOST_ROUNDS, _TRACING_TIME, _TRACED_BLOCK = 9, 0.15, 0.0005
_CALLS_FOR_STALLS = 64
_FOR_A_LOOP = 10  # times as long, which is little beside its start
_MOST_WATCHED_CALLS, _TIME_TO_WATCH = 20, 0.1  # on a device
_NO_KERNELS = "torch's profiler could not see the GPU's kernels."
_MOST_CALLS_FOR_LEAKS, _TIME_FOR_LEAKS = 20, 0.1
# Residence moves by pages, and by more for other reasons, so a flagged leak is let grow a while.
_BYTES_TO_PLACE, _TIME_TO_PLACE, _MOST_CALLS_TO_PLACE = 32 * 2**20, 2.0, 2000

Trees = tuple[Tree, ...]  # base's, then head's


class _Seen(NamedTuple):
    """What one side's worker, or one of its ranks, recorded of a slow benchmark."""

    traces: Sequence[Trace]
    had_helpers: bool
    activity: DeviceActivity | None
    tallies: Sequence[Tally]


class Profiler:
    def __init__(self, pool: Pool, changed_files: tuple[str, ...]) -> None:
        self._pool = pool
        self._changed_files = changed_files
        self._sources: dict[Trees, Sources] = {}

    def profile(self, profile: Profile, limits: Limits) -> Profiled:
        parts = reversed(profile.lineup.parts.values())
        base, head = trees = tuple(self._pool.workspace.tree(p.code, p.files) for p in parts)
        if trees not in self._sources:
            self._sources[trees] = Sources(base.checkout, head.checkout, self._changed_files)
        for _ in range(profile.tries):
            try:
                if profile.metric in TIMES and isinstance(profile.symptom, Metric):
                    return self._time(profile, profile.symptom, trees, limits)
                if profile.metric in LEAKS and isinstance(profile.symptom, Metric):
                    return self._leak(profile, profile.symptom, trees, limits)
                return self._memory(profile, trees, limits)
            except (NotMeasured, OutOfSteps, WrongCode):
                self._pool.stop()
        return Profiled(Explanation(note="It did not run under the profiler."))

    def _time(self, profile: Profile, metric: Metric, trees: Trees, limits: Limits) -> Profiled:
        together = profile.lineup.schedule == "together"
        ranks: list[list[_Seen]] = []
        for some in [trees] if together else [(tree,) for tree in trees]:
            # Blocking, so that a GPU kernel's time goes to the line that launched it.
            workers = self._pool.shared(some, profile.files, limits, blocking=True)
            ranks += _trace(workers, profile, metric)
        sources, by_rank = self._sources[trees], list(zip(*ranks, strict=False))
        rank = slow_rank(sources, [(base.traces, head.traces) for base, head in by_rank])
        base, head = sides = by_rank[rank or 0]
        unseen = base.had_helpers or head.had_helpers
        blame = TimeBlame(sources, list(zip(base.traces, head.traces, strict=False)))
        places = blame.places(metric) if profile.metric == "time" else ()
        ran_changed = any(sources.changed(key) == "function" for key in blame.ran)
        blind = any(not side.activity or side.activity.lost_kernels for side in sides)
        explanation = Explanation(
            # An unchanged line may only be waiting for the thread that ran the changed one.
            places=tuple(place for place in places if place.changed == "function" or not unseen),
            counts=grown_counts(base.tallies, head.tallies),
            ran_changed_code=ran_changed or (None if unseen else False),
            note=_NO_KERNELS if profile.metric == "gpu_time" and blind else None,
        )
        if base.activity and head.activity:
            on_device = DeviceBlame(sources, base.activity, head.activity)
            explanation = on_device.added_to(explanation, profile.metric, metric)
        explanation = explanation.model_copy(update={"places": on_rank(explanation.places, rank)})
        return Profiled(explanation, blame.stacks(metric) if profile.metric == "time" else ())

    def _memory(self, profile: Profile, trees: Trees, limits: Limits) -> Profiled:
        base, head, rank = fullest_rank(*(self._weigh(profile, tree, limits) for tree in trees))
        sources, symptom = self._sources[trees], profile.symptom
        if isinstance(symptom, Metric):
            added = (symptom.head or 0) - (symptom.base or 0)
            places = memory_places(sources, profile.metric, base, head, added, None)
        else:
            places = memory_places(sources, profile.metric, base, head, None, symptom)
        return _held_by(on_rank(places, rank), sources, head)

    def _leak(self, profile: Profile, metric: Metric, trees: Trees, limits: Limits) -> Profiled:
        """After enough calls, what they have kept is most of the growth of the peak."""
        per_call = max((metric.head or 0) - (metric.base or 0), 1)
        affordable = _TIME_TO_PLACE * profile.pace.calls / max(profile.pace.block, 1e-6)
        calls = max(3, int(min(_BYTES_TO_PLACE / per_call, affordable, _MOST_CALLS_TO_PLACE)))
        held = (self._weigh(profile, tree, limits, calls) for tree in trees)
        base, head, rank = fullest_rank(*held)
        sources, peak = self._sources[trees], LEAKS[profile.metric].peak
        places = tuple(
            place.model_copy(update={"metric": profile.metric, "added": place.share * per_call})
            for place in memory_places(sources, peak, base, head, calls * per_call, None)
        )
        return _held_by(on_rank(places, rank), sources, head)

    def _weigh(
        self, profile: Profile, tree: Tree, limits: Limits, calls: int = 0
    ) -> Sequence[Held]:
        """What one side holds after `calls`, or else after the few that a leak takes to show."""
        (worker,) = self._pool.start((tree,), profile.files, limits)
        with contextlib.suppress(NotMeasured):  # what it held until then is the answer
            worker.open(profile.name, weigh=True)
            repeats = worker.opened.timed and not worker.opened.once
            stop_at = time.monotonic() + _TIME_FOR_LEAKS
            with contextlib.suppress(OutOfSteps):
                for _ in range((calls or _MOST_CALLS_FOR_LEAKS) if repeats else 0):
                    if calls or time.monotonic() < stop_at:
                        worker.run(1)
            worker.close()
        return worker.held()


def _held_by(places: tuple[Place, ...], sources: Sources, head: Held) -> Profiled:
    ran = (sources.key("head", file, line) for file, line in head.ran)
    ran_changed = any(sources.changed(key) == "function" for key in ran)
    return Profiled(Explanation(places=places, ran_changed_code=ran_changed or None))


def _trace(workers: Sequence[Worker], profile: Profile, metric: Metric) -> list[list[_Seen]]:
    """By worker, and then by rank."""
    for worker in workers:
        worker.open(profile.name)
    once = any(worker.opened.once for worker in workers)
    calls = max(1, min(profile.pace.calls, int(_TRACED_BLOCK / (metric.head or 1))))
    turns = Turns(profile.pace, long=True, alternating=True)
    if metric.note:  # the change is in occasional calls, and each trace must meet one
        calls = max(calls, min(turns.rounds * profile.pace.calls, _CALLS_FOR_STALLS))
    calls, core = 1 if once else calls, turns.core
    left = [each.opened.steps_left for each in workers if each.opened.steps_left is not None]
    calls = max(1, min([calls, *left]))
    rounds: list[list[Sequence[Trace]]] = []
    stop_at = time.monotonic() + _TRACING_TIME * (_FOR_A_LOOP if workers[0].opened.in_steps else 1)
    with contextlib.suppress(OutOfSteps):
        while len(rounds) < (1 if once else _MOST_ROUNDS):
            if rounds and time.monotonic() > stop_at:
                break
            rounds.append([worker.trace(calls, core) for worker in workers])
    if not rounds:
        raise OutOfSteps
    if len(rounds) > 3:  # the first pays for Python's setting up the tracing
        del rounds[0]
    by_worker = zip(workers, zip(*rounds, strict=True), strict=True)
    return [_seen_by(worker, own, profile, metric, once=once) for worker, own in by_worker]


def _seen_by(
    worker: Worker,
    rounds: Sequence[Sequence[Trace]],
    profile: Profile,
    metric: Metric,
    *,
    once: bool,
) -> list[_Seen]:
    activities: Sequence[DeviceActivity | None] = ()
    tallies: Sequence[Sequence[Tally]] = ()
    with contextlib.suppress(OutOfSteps):
        if profile.pace.on_device and not once:
            activities = worker.watch_device(_calls_to_watch(profile, metric))
        tallies = () if once else worker.count_operators(compiled=profile.compiled)
    with contextlib.suppress(NotMeasured):
        worker.close()
    return [
        _Seen(traces or (), worker.had_helpers, activity, counts or ())
        for traces, activity, counts in zip_longest(zip(*rounds, strict=False), activities, tallies)
    ]


def _calls_to_watch(profile: Profile, metric: Metric) -> int:
    affordable = int(_TIME_TO_WATCH * profile.pace.calls / max(profile.pace.block, 1e-6))
    # A wait on every few steps must be met too.
    return _MOST_WATCHED_CALLS if metric.note else max(2, min(affordable, _MOST_WATCHED_CALLS))
