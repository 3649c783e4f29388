"""Taking one sample of a benchmark from both sides."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.room import require_room
from drperf.measure.execute.turns import take_turns
from drperf.measure.outcomes import Absent, Crowded, Failed, NotMeasured, Skipped
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.measure.workers.process import Ending
from drperf.measure.workers.worker import Peak, Worker
from drperf.model import Side, TimeSample


@dataclass(frozen=True)
class Sample:
    time: TimeSample | None  # a benchmark of memory or of a value has none
    peaks: dict[Side, Peak]

    @property
    def used_gpu(self) -> bool:
        return any(peak.gpu for peak in self.peaks.values())

    @property
    def started_gpu(self) -> bool:
        return any(peak.done.started_gpu for peak in self.peaks.values())


@dataclass(frozen=True)
class Sampler:
    crew: Crew
    guard: GpuGuard
    may_separate: bool  # the sides, where they would crowd each other

    def together(
        self, workers: Sequence[Worker], row: Row, following: str | None, allowance: float
    ) -> Sample:
        """Both sides hold the benchmark, and alternate blocks. `workers` start with head's."""
        # Head goes first the first time, because its failure makes base's answer unneeded.
        order = random.sample(workers, len(workers)) if row.pairs else workers
        try:
            self._require_room(workers)
            for worker in order:
                _open(worker, row, following)
                self._require_room(workers)
            time = self._time(workers, row, allowance)
            peaks = {worker.side: worker.close() for worker in order}
        except (Skipped, Absent) as trouble:
            if isinstance(trouble, Skipped) and trouble.side == "head" and len(workers) > 1:
                trouble.runs_on_base = _opens(workers[1], row, following)
            for worker in workers:
                if worker.is_open:
                    with contextlib.suppress(Skipped):
                        worker.close()
            raise
        return Sample(time, peaks)

    def apart(self, row: Row, files: Sequence[str] | None, allowance: float) -> Sample:
        """Each side in a new process that runs nothing else, with no other alive."""
        trees = row.trees(self.crew.workspace)
        times: dict[Side, TimeSample | None] = {}
        peaks: dict[Side, Peak] = {}
        for tree in random.sample(trees, len(trees)) if row.pairs else trees:
            (worker,) = self.crew.start(tree, files=files)
            _open(worker, row, None)
            # The first side's block could take the second for ever, so each finds its own.
            earlier = replace(row.pace)
            row.pace.calls = row.pace.calls if row.pairs else 0
            times[tree.side] = self._time([worker], row, allowance / len(trees))
            if earlier.calls and earlier.calls < row.pace.calls:
                row.pace.calls, row.pace.block = earlier.calls, earlier.block
            peaks[tree.side] = worker.close()
        self.crew.stop()
        base, head = times.get("base"), times["head"]
        if base is None or head is None:
            return Sample(head, peaks)
        blocks = min(len(base.base), len(head.head))
        joined = {
            "base": base.base[:blocks],
            "head": head.head[:blocks],
            "alternated": False,
            "suspicion": base.suspicion or head.suspicion,
        }
        return Sample(head.model_copy(update=joined), peaks)

    def _time(self, workers: Sequence[Worker], row: Row, allowance: float) -> TimeSample | None:
        if not all(worker.timed for worker in workers):
            return None
        before = self.guard.suspicion(workers)
        time = take_turns(workers, row.pace, allowance)
        return time.model_copy(update={"suspicion": self.guard.suspicion(workers) or before})

    def _require_room(self, workers: Sequence[Worker]) -> None:
        try:
            require_room(workers, exclusive=self.guard.exclusive)
        except Crowded:
            if self.may_separate:
                raise


def _open(worker: Worker, row: Row, following: str | None) -> None:
    worker.open(row.benchmark(worker.side), following)
    row.compiles |= worker.compiled
    # Its work goes on while the calling thread waits for a core, so only the wall clock is right.
    row.pace.parallel |= worker.gpu is not None
    if row.pace.parallel:
        worker.process.pause()


def _opens(worker: Worker, row: Row, following: str | None) -> bool:
    try:
        if not worker.is_open:
            worker.open(row.id, following)
    except Failed:
        worker.process.end(Ending("exit"))  # a failure may leave memory or a device unusable
    except NotMeasured:
        pass
    return worker.is_open
