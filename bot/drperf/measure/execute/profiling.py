"""A pass of its own over the flagged benchmarks, to learn why. It never changes a verdict."""

import contextlib
import time
from collections.abc import Sequence

from drperf.explain.counts import grown_counts
from drperf.explain.memory import memory_places
from drperf.explain.sources import Sources
from drperf.explain.time import TimeBlame, Trace
from drperf.explain.traces import Held, Tally
from drperf.judge.timing import LONG_PAIR_CALLS
from drperf.measure.outcomes import NotMeasured, OutOfTime, WrongCode
from drperf.measure.progress import Progress
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.measure.workers.worker import Worker
from drperf.model import COMMAND_SUITE, Explanation, Metric, Result
from drperf.text import plural
from drperf.workspace.trees import Tree

_SHARE_OF_RUN = 0.25
# The worst of each kind is explained even where that takes more than a short run's share.
_LEAST_PATIENCE = 30.0
_MOST_ROUNDS, _TRACING_TIME, _TRACED_BLOCK = 9, 0.15, 0.0005
_MOST_CALLS_FOR_LEAKS, _TIME_FOR_LEAKS = 20, 0.1
_NO_TIME = "There was no time left to profile it; `explain-budget` allows more."


class Explainer:
    def __init__(self, crew: Crew, progress: Progress) -> None:
        self._crew = crew
        self._progress = progress
        self._workers: list[Worker] = []
        self._files: list[str] = []
        self._sources: dict[tuple[Tree, ...], Sources] = {}

    def run(
        self, rows: Sequence[Row], results: Sequence[Result], spent: float, allowed: float | None
    ) -> None:
        """`results` are the verdicts on `rows`, which took `spent` seconds."""
        jobs = _worst_first(rows, results)
        if not jobs:
            return
        self._progress.stage(f"Explaining {plural(len(jobs), 'change')}", len(jobs))
        self._files = sorted({row.file for row, _, _ in jobs})
        limits, start = self._crew.limits, time.monotonic()
        usual = _SHARE_OF_RUN * spent if allowed is None else allowed
        for_the_worst = max(usual, _LEAST_PATIENCE) if allowed is None else allowed
        kinds_seen = set()
        for row, name, metric in jobs:
            self._progress.step(row.id)
            kind = name, metric is None  # running out of memory is a kind of its own
            patience = usual if kind in kinds_seen else for_the_worst
            kinds_seen.add(kind)
            with limits.changed(deadline=min(limits.deadline, start + patience)):
                row.explanation = _joined(row.explanation, self._attempt(row, name, metric))
        self._crew.stop()

    def _attempt(self, row: Row, name: str, metric: Metric | None) -> Explanation:
        try:
            if time.monotonic() > self._crew.limits.deadline:
                raise OutOfTime
            if name == "time" and metric:
                return self._explain_time(row, metric)
            return self._explain_memory(row, name, metric)
        except OutOfTime:
            self._crew.stop()
            return Explanation(note=_NO_TIME)
        except (NotMeasured, WrongCode):
            self._crew.stop()
            return Explanation(note="It did not run under the profiler.")

    def _explain_time(self, row: Row, metric: Metric) -> Explanation:
        trees = row.trees(self._crew.workspace)[::-1]
        if row.schedule == "together":
            traces, tallies = self._trace(self._start(row, trees), row, metric)
        else:
            apart = [self._trace(self._start(row, (tree,)), row, metric) for tree in trees]
            traces, tallies = [t[0] for t, _ in apart], [t[0] for _, t in apart]
        sources = self._sources_of(row)
        blame = TimeBlame(sources, list(zip(*traces, strict=False)))
        row.stacks = blame.stacks(metric)
        places = blame.places(metric)
        ran_changed = any(sources.changed(key) == "function" for key in blame.ran)
        unseen = any(worker.had_helpers for worker in self._workers)
        return Explanation(
            # An unchanged line may only be waiting for the thread that ran the changed one.
            places=tuple(place for place in places if place.changed == "function" or not unseen),
            counts=grown_counts(*tallies),
            ran_changed_code=ran_changed or (None if unseen else False),
        )

    def _trace(
        self, workers: Sequence[Worker], row: Row, metric: Metric
    ) -> tuple[list[list[Trace]], list[Sequence[Tally]]]:
        for worker in workers:
            worker.open(row.id)
        once = any(worker.once for worker in workers)
        calls = max(1, min(row.pace.calls, int(_TRACED_BLOCK / (metric.head or 1))))
        calls = 1 if once else max(calls, LONG_PAIR_CALLS) if metric.note else calls
        core = None if row.pace.parallel else row.pace.core
        traces: list[list[Trace]] = [[] for _ in workers]
        stop_at = time.monotonic() + _TRACING_TIME
        for done in range(1 if once else _MOST_ROUNDS):
            if done and time.monotonic() > stop_at:
                break
            for worker, own in zip(workers, traces, strict=True):
                own.append(worker.trace(calls, core))
        if len(traces[0]) > 3:  # the first pays for Python's setting up the tracing
            traces = [own[1:] for own in traces]
        tallies = [() if once else w.count_operators(compiled=row.compiles) for w in workers]
        for worker in workers:
            with contextlib.suppress(NotMeasured):
                worker.close()
        return traces, list(tallies)

    def _explain_memory(self, row: Row, name: str, metric: Metric | None) -> Explanation:
        head_tree, base_tree = row.trees(self._crew.workspace)
        base, head = self._weigh(base_tree, row), self._weigh(head_tree, row)
        sources = self._sources_of(row)
        added = (metric.head or 0) - (metric.base or 0) if metric else None
        ran = (sources.key("head", file, line) for file, line in head.ran)
        return Explanation(
            places=memory_places(sources, name, base, head, added, None if metric else row.failure),
            ran_changed_code=any(sources.changed(key) == "function" for key in ran) or None,
        )

    def _weigh(self, tree: Tree, row: Row) -> Held:
        """By itself, and for a few calls, since a leak takes those to show."""
        (worker,) = self._crew.start(tree, files=None if row.needs_full_start else [row.file])
        with contextlib.suppress(NotMeasured):  # what it held until then is the answer
            worker.open(row.id, weigh=True)
            stop_at = time.monotonic() + _TIME_FOR_LEAKS
            for _ in range(_MOST_CALLS_FOR_LEAKS if worker.timed and not worker.once else 0):
                if time.monotonic() < stop_at:
                    worker.run(1)
            worker.close()
        return worker.held()

    def _start(self, row: Row, trees: tuple[Tree, ...]) -> list[Worker]:
        """On a GPU, launches block, so that a kernel's time goes to the line that launched it."""
        alive = all(not worker.process.ending for worker in self._workers)
        if not alive or tuple(worker.tree for worker in self._workers) != trees:
            files = None if row.needs_full_start else self._files
            self._workers = self._crew.start(*trees, files=files, debug=True)
        return self._workers

    def _sources_of(self, row: Row) -> Sources:
        head, base = trees = row.trees(self._crew.workspace)
        if trees not in self._sources:
            changed = self._crew.workspace.changed_files
            self._sources[trees] = Sources(base.checkout, head.checkout, changed)
        return self._sources[trees]


def _worst_first(
    rows: Sequence[Row], results: Sequence[Result]
) -> list[tuple[Row, str, Metric | None]]:
    """Each metric that got worse, and each new out-of-memory failure, which has no figure."""
    jobs: list[tuple[Row, str, Metric | None]] = []
    for row, result in zip(rows, results, strict=True):
        if row.file == COMMAND_SUITE or row.head_only:
            continue
        if row.status == "new_failure" and row.failure and row.failure.kind == "oom":
            jobs.append((row, "gpu_memory" if row.failure.device == "gpu" else "memory", None))
        for name in ("time", "memory", "gpu_memory"):
            if (metric := result.metrics.get(name)) and metric.verdict == "worse":
                jobs.append((row, name, metric))
    return sorted(jobs, key=lambda j: (j[1] != "time", -j[2].magnitude if j[2] else -1e99))


def _joined(first: Explanation | None, second: Explanation) -> Explanation:
    if first is None:
        return second
    return Explanation(
        places=(*first.places, *second.places),
        counts=first.counts or second.counts,
        ran_changed_code=second.ran_changed_code or first.ran_changed_code,
        note=first.note and second.note,
    )
