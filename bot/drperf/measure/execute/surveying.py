"""Finding out, within a pair, whether the change touches its benchmark."""

from collections.abc import Callable, Sequence

from drperf.impact.verdict import Impact, Reach
from drperf.measure.execute.turns import Turns
from drperf.measure.plan.attempts import Survey
from drperf.measure.plan.outcomes import Measured
from drperf.measure.workers.worker import Worker

_SHARED = Reach(True, "It may use a result of changed code, which an earlier benchmark left.")
_HITS_FOR_NEAR_ONES, _HITS_FOR_ALL = 2, 5


class Retries:
    """Benchmarks that seemed untouched in soiled workers, and what clean ones then showed.

    Where many share one changed fixture, each would otherwise cost a start of workers.
    """

    def __init__(self) -> None:
        self._waiting: set[str] = set()
        self._hits = self._misses = 0

    def note(self, name: str, reach: Reach | None) -> None:
        if reach is None:
            self._waiting.add(name)
        elif name in self._waiting and reach is not _SHARED:
            self._hits += reach.touched
            self._misses += not reach.touched

    def presumed(self, reach: Reach) -> Reach | None:
        """What to make of one that seems untouched in soiled workers, if not to try it again."""
        likely = reach.near and self._hits >= _HITS_FOR_NEAR_ONES
        return _SHARED if likely or self._hits >= max(_HITS_FOR_ALL, self._misses) else None


class Surveying:
    """For one pair, whose workers have opened the benchmark with the recorder on."""

    def __init__(self, impact: Impact, retries: Retries, survey: Survey) -> None:
        self._impact, self._retries, self._survey = impact, retries, survey
        self.has_sample = False
        self._alike = True  # the sides' footprints are of the same calls
        self._touched: Reach | None = None  # as it was found to be before it was timed

    def time(
        self, workers: Sequence[Worker], turns: Turns, take: Callable[[], Measured], *, alone: bool
    ) -> Measured:
        """Time it in full, briefly or not at all. A side that is `alone` gives no sample."""
        reach, untouched = self._look(workers), self._survey.untouched
        if not (reach.touched or _were_clean(workers)):
            return Measured({})
        slowed = any(worker.trail.benchmark.slowed for worker in workers)
        self.has_sample = not (alone or slowed) and (reach.touched or untouched != "skip")
        turns.brief = not (self.has_sample and (reach.touched or untouched == "measure"))
        follows = reach.near and all(w.opened.timed and not w.opened.once for w in workers)
        times = take() if self.has_sample or follows else Measured({})
        if follows:
            # As many calls as measuring in full would make, so that both meet the same rare ones.
            calls = turns.full_rounds(long=True) * turns.pace.calls
            for worker in workers:
                # Base can leave head's path only by a function that head lacks.
                if worker.side == "head" or self._impact.change.removes_functions:
                    worker.follow(calls)
                    self._alike = False
        return times

    def conclude(self, workers: Sequence[Worker], *, finished: bool = True) -> Reach | None:
        """`None` if it seems untouched, but an earlier benchmark may have done its work for it."""
        seen = {worker.side: worker.trail.seen for worker in workers}
        reach = self._impact.of(seen, compare=finished and self._alike)
        if reach.touched or self._touched:
            return reach if reach.touched else self._touched
        for worker in workers:
            worker.trail.clear()
        return reach if _were_clean(workers) else self._survey.known

    def _look(self, workers: Sequence[Worker]) -> Reach:
        reach = self._impact.of({worker.side: worker.trail.seen for worker in workers})
        presumed = None if _were_clean(workers) else self._retries.presumed(reach)
        self._touched = reach if reach.touched else presumed or self._touched
        return self._touched or self._survey.known or reach


def _were_clean(workers: Sequence[Worker]) -> bool:
    return all(worker.trail.was_clean for worker in workers)
