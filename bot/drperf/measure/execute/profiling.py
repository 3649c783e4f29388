"""Running a flagged benchmark under a tracer, to find the lines behind its change."""

import contextlib
import time
from collections.abc import Sequence

from drperf.explain.counts import grown_counts
from drperf.explain.memory import memory_places
from drperf.explain.sources import Sources
from drperf.explain.time import TimeBlame, Trace
from drperf.explain.traces import Held, Tally
from drperf.measure.execute.turns import Turns
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.outcomes import Profiled
from drperf.measure.stops import NotMeasured, WrongCode
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import Explanation, Metric
from drperf.workspace.trees import Tree

_MOST_ROUNDS, _TRACING_TIME, _TRACED_BLOCK = 9, 0.15, 0.0005
_CALLS_FOR_STALLS = 64
_MOST_CALLS_FOR_LEAKS, _TIME_FOR_LEAKS = 20, 0.1

Trees = tuple[Tree, ...]  # base's, then head's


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
        try:
            if profile.metric == "time" and isinstance(profile.symptom, Metric):
                return self._time(profile, profile.symptom, trees, limits)
            return self._memory(profile, trees, limits)
        except (NotMeasured, WrongCode):
            self._pool.stop()
            return Profiled(Explanation(note="It did not run under the profiler."))

    def _time(self, profile: Profile, metric: Metric, trees: Trees, limits: Limits) -> Profiled:
        together = profile.lineup.schedule == "together"
        traces, tallies, unseen = [], [], False
        for some in [trees] if together else [(tree,) for tree in trees]:
            # Blocking, so that a GPU kernel's time goes to the line that launched it.
            workers = self._pool.shared(some, profile.files, limits, blocking=True)
            more_traces, more_tallies = _trace(workers, profile, metric)
            traces += more_traces
            tallies += more_tallies
            unseen |= any(worker.had_helpers for worker in workers)
        sources = self._sources[trees]
        blame = TimeBlame(sources, list(zip(*traces, strict=False)))
        places = blame.places(metric)
        ran_changed = any(sources.changed(key) == "function" for key in blame.ran)
        explanation = Explanation(
            # An unchanged line may only be waiting for the thread that ran the changed one.
            places=tuple(place for place in places if place.changed == "function" or not unseen),
            counts=grown_counts(*tallies),
            ran_changed_code=ran_changed or (None if unseen else False),
        )
        return Profiled(explanation, blame.stacks(metric))

    def _memory(self, profile: Profile, trees: Trees, limits: Limits) -> Profiled:
        base, head = (self._weigh(profile, tree, limits) for tree in trees)
        sources, symptom = self._sources[trees], profile.symptom
        if isinstance(symptom, Metric):
            added = (symptom.head or 0) - (symptom.base or 0)
            places = memory_places(sources, profile.metric, base, head, added, None)
        else:
            places = memory_places(sources, profile.metric, base, head, None, symptom)
        ran = (sources.key("head", file, line) for file, line in head.ran)
        ran_changed = any(sources.changed(key) == "function" for key in ran)
        return Profiled(Explanation(places=places, ran_changed_code=ran_changed or None))

    def _weigh(self, profile: Profile, tree: Tree, limits: Limits) -> Held:
        """What one side holds, after a few calls, since a leak takes those to show."""
        (worker,) = self._pool.start((tree,), profile.files, limits)
        with contextlib.suppress(NotMeasured):  # what it held until then is the answer
            worker.open(profile.name, weigh=True)
            repeats = worker.opened.timed and not worker.opened.once
            stop_at = time.monotonic() + _TIME_FOR_LEAKS
            for _ in range(_MOST_CALLS_FOR_LEAKS if repeats else 0):
                if time.monotonic() < stop_at:
                    worker.run(1)
            worker.close()
        return worker.held()


def _trace(
    workers: Sequence[Worker], profile: Profile, metric: Metric
) -> tuple[list[list[Trace]], list[Sequence[Tally]]]:
    """Each worker's traces, and its counts of what torch did."""
    for worker in workers:
        worker.open(profile.name)
    once = any(worker.opened.once for worker in workers)
    calls = max(1, min(profile.pace.calls, int(_TRACED_BLOCK / (metric.head or 1))))
    turns = Turns(profile.pace, long=True, alternating=True)
    if metric.note:  # the change is in occasional calls, and each trace must meet one
        calls = max(calls, min(turns.rounds * profile.pace.calls, _CALLS_FOR_STALLS))
    calls, core = 1 if once else calls, turns.core
    traces: list[list[Trace]] = [[] for _ in workers]
    stop_at = time.monotonic() + _TRACING_TIME
    for done in range(1 if once else _MOST_ROUNDS):
        if done and time.monotonic() > stop_at:
            break
        for worker, own in zip(workers, traces, strict=True):
            own.append(worker.trace(calls, core))
    if len(traces[0]) > 3:  # the first pays for Python's setting up the tracing
        traces = [own[1:] for own in traces]
    tallies = [() if once else w.count_operators(compiled=profile.compiled) for w in workers]
    for worker in workers:
        with contextlib.suppress(NotMeasured):
            worker.close()
    return traces, list(tallies)
