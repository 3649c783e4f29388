"""Finding out, within a pair, whether the change touches its benchmark."""

from collections.abc import Callable, Sequence

from drperf.impact.verdict import Impact, Reach
from drperf.measure.execute.turns import Turns
from drperf.measure.plan.attempts import Survey
from drperf.measure.plan.outcomes import Measured
from drperf.measure.workers.worker import Worker


class Surveying:
    """For one pair, whose workers have opened the benchmark with the recorder on."""

    def __init__(self, impact: Impact, survey: Survey) -> None:
        self._impact, self._survey = impact, survey
        self.has_sample = False
        self._alike = True  # the sides' footprints are of the same calls
        self._first: Reach | None = None

    def time(
        self, workers: Sequence[Worker], turns: Turns, take: Callable[[], Measured], *, alone: bool
    ) -> Measured:
        """Time it in full, briefly or not at all. A side that is `alone` gives no sample."""
        reach, untouched = self._look(workers), self._survey.untouched
        if not (reach.touched or all(worker.trail.was_clean for worker in workers)):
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
        reach = self._impact.of(
            {w.side: w.trail.seen for w in workers}, compare=finished and self._alike
        )
        if self._first and self._first.touched and not reach.touched:
            reach = self._first
        for worker in () if reach.touched else workers:
            worker.trail.clear()
        if reach.touched or all(worker.trail.was_clean for worker in workers):
            return reach
        return self._survey.known

    def _look(self, workers: Sequence[Worker]) -> Reach:
        reach = self._impact.of({worker.side: worker.trail.seen for worker in workers})
        self._first = reach
        return reach if reach.touched else self._survey.known or reach
