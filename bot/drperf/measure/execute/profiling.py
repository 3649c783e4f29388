"""Running a flagged benchmark under a tracer, to find the lines behind its change."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from drperf.explain.compiled import compare_compiled
from drperf.explain.counts import grown_counts
from drperf.explain.device import DeviceBlame
from drperf.explain.memory import memory_places
from drperf.explain.ranks import fullest_rank, on_rank, slow_rank
from drperf.explain.slowdown import blame_slowdown
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import Compiled, CompileEvent, Held
from drperf.judge.metrics import LEAKS, TIMES
from drperf.measure.execute.logs import Logs
from drperf.measure.execute.tracing import Seen, trace
from drperf.measure.plan.attempts import Lineup, Profile
from drperf.measure.plan.outcomes import Failed, Measured, Profiled, Skipped
from drperf.measure.stops import NotMeasured, OutOfSteps, WrongCode
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits
from drperf.model import Explanation, Metric, Place, Side
from drperf.workspace.trees import Tree

_NO_KERNELS = "torch's profiler could not see the GPU's kernels."
_MOST_CALLS_FOR_LEAKS, _TIME_FOR_LEAKS = 20, 0.1
# Residence moves by pages, and by more for other reasons, so a flagged leak is let grow a while.
_BYTES_TO_PLACE, _TIME_TO_PLACE, _MOST_CALLS_TO_PLACE = 32 * 2**20, 2.0, 2000

Trees = tuple[Tree, ...]  # base's, then head's


class Profiler:
    def __init__(self, pool: Pool, changed_files: tuple[str, ...], logs: Logs) -> None:
        self._pool, self._logs = pool, logs
        self._changed_files = changed_files
        self._sources: dict[Trees, Sources] = {}

    def with_compile_changes(self, lineup: Lineup, found: Measured) -> Measured:
        """Turn a pair's records of `torch.compile` into how they differ."""
        records = {side: each.compiled or Compiled() for side, each in found.readouts.items()}
        changes, is_between_sides = None, len({part.code for part in lineup.parts.values()}) > 1
        if is_between_sides and any(record.own for record in records.values()):
            changes = compare_compiled(self._sources[self._trees(lineup)], **records)
        readouts = {side: replace(each, compiled=None) for side, each in found.readouts.items()}
        return replace(found, compile_changes=changes, readouts=readouts)

    def profile(self, profile: Profile, limits: Limits) -> Profiled:
        trees, why = self._trees(profile.lineup), Explanation()
        for _ in range(profile.tries):
            try:
                if profile.metric in TIMES and isinstance(profile.symptom, Metric):
                    return self._time(profile, profile.symptom, trees, limits)
                if profile.metric in LEAKS and isinstance(profile.symptom, Metric):
                    return self._leak(profile, profile.symptom, trees, limits)
                return self._memory(profile, trees, limits)
            except (NotMeasured, OutOfSteps, WrongCode) as stopped:
                why = self._why_not(profile, stopped)
                self._pool.stop()
        return Profiled(why)

    def _trees(self, lineup: Lineup) -> Trees:
        parts = reversed(lineup.parts.values())
        base, head = trees = tuple(self._pool.workspace.tree(p.code, p.files) for p in parts)
        if trees not in self._sources:
            self._sources[trees] = Sources(base.checkout, head.checkout, self._changed_files)
        return trees

    def _why_not(self, profile: Profile, stopped: Exception) -> Explanation:
        outcome, log = stopped.outcome if isinstance(stopped, NotMeasured) else None, None
        if isinstance(outcome, Failed):
            log = self._logs.keep(f"{profile.name} profiled", outcome).failure.log
            reason = f"On {outcome.side}: {outcome.failure.message}"
        elif isinstance(outcome, Skipped):
            reason = f"It is skipped on {outcome.side}: {outcome.reason}"
        else:
            reason = "Its loop ends too soon." if isinstance(stopped, OutOfSteps) else str(stopped)
        return Explanation(note=f"It did not run under the profiler. {reason}".strip(), log=log)

    def _time(self, profile: Profile, metric: Metric, trees: Trees, limits: Limits) -> Profiled:
        together = profile.lineup.schedule == "together"
        ranks: list[list[Seen]] = []
        for some in [trees] if together else [(tree,) for tree in trees]:
            # Blocking, so that a GPU kernel's time goes to the line that launched it.
            workers = self._pool.shared(some, profile.files, limits, blocking=True, traces=True)
            ranks += trace(workers, profile, metric)
            if any(worker.is_open for worker in workers):
                self._pool.stop()
        sources, by_rank = self._sources[trees], list(zip(*ranks, strict=False))
        own = [([t.own for t in b.traces], [t.own for t in h.traces]) for b, h in by_rank]
        rank = slow_rank(sources, own)
        base, head = sides = by_rank[rank or 0]
        unseen = base.had_helpers or head.had_helpers
        blame = partial(blame_slowdown, sources, time=metric, had_helpers=unseen)
        places, stacks, ran = blame(list(zip(base.traces, head.traces, strict=False)))
        inside: tuple[Place, ...] = ()
        if rounds := list(zip(base.uncompiled, head.uncompiled, strict=False)):
            # A compiled graph is one line to a tracer, and has other functions inlined.
            inside, _, ran_inside = blame(rounds, uncompiled=True)
            places, ran = inside or places, ran | ran_inside
        ran_changed = any(sources.changed(key) == "function" for key in ran)
        blind = any(not side.activity or side.activity.lost_kernels for side in sides)
        hidden = unseen or (head.compiled and not rounds)
        explanation = Explanation(
            places=places if profile.metric == "time" else (),
            counts=grown_counts(base.tallies, head.tallies),
            ran_changed_code=ran_changed or (None if hidden else False),
            note=_NO_KERNELS if profile.metric == "gpu_time" and blind else None,
        )
        if base.activity and head.activity:
            on_device = DeviceBlame(sources, base.activity, head.activity)
            explanation = on_device.added_to(explanation, profile.metric, metric)
        explanation = explanation.model_copy(update={"places": on_rank(explanation.places, rank)})
        changes = None
        if base.met_compiled_code or head.met_compiled_code:
            records = _split(sources, "base", base, ran), _split(sources, "head", head, ran)
            changes = compare_compiled(sources, *records)
        return Profiled(
            explanation,
            stacks if profile.metric == "time" else (),
            ran,
            changes,
            on_rank(inside, rank) if rounds and profile.metric == "time" else None,
        )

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


def _split(sources: Sources, side: Side, seen: Seen, ran: frozenset[Key]) -> Compiled:
    """A benchmark's own are those for the functions that it `ran`, whoever had them compiled."""
    own, others = list[CompileEvent](), list[CompileEvent]()
    for event in seen.compiled:
        (own if event.entry and sources.key(side, *event.entry) in ran else others).append(event)
    return Compiled(own=tuple(own), others=tuple(others))


def _held_by(places: tuple[Place, ...], sources: Sources, head: Held) -> Profiled:
    ran = (sources.key("head", file, line) for file, line in head.ran)
    ran_changed = any(sources.changed(key) == "function" for key in ran)
    return Profiled(Explanation(places=places, ran_changed_code=ran_changed or None))
