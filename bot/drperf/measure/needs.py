"""What kind of sample a benchmark needs next, going by what the judge makes of those it has."""

from dataclasses import dataclass

from drperf.judge.finding import Finding, Need
from drperf.judge.memory import judge_memory
from drperf.judge.timing import judge_time
from drperf.judge.values import judge_values
from drperf.measure.rows import Row
from drperf.model import Thresholds

_COSTLY_LOOK = 60.0
_DEAREST_FIRST: tuple[Need, ...] = ("alone", "full_start", "pair")


@dataclass
class Needs:
    thresholds: Thresholds
    exact_pairs: int | None = None  # take this many, whatever they show
    suite_size: int = 1

    def are_met(self, row: Row) -> bool:
        values = (
            judge_values(samples, self.thresholds.of(row.id, name), self.suite_size).needs
            for name, samples in row.values.items()
        )
        # A memory figure that one pair found unchanged is not worth minutes more.
        memory = self.for_memory(row)
        costly = memory == "pair" and row.longest_look > _COSTLY_LOOK
        return not (self.for_time(row) or any(values) or (memory and not costly))

    def for_time(self, row: Row) -> Need | None:
        if not row.timed:
            return None
        need = self._judge_time(row).needs
        if self.exact_pairs:
            return (need or "pair") if len(row.time) < self.exact_pairs else None
        return need

    def for_memory(self, row: Row) -> Need | None:
        if row.pairs and not row.memory:
            return None  # this system does not report it
        needs = {judge_memory(row.memory, self.thresholds.of(row.id, "memory")).needs}
        if row.gpu_memory:
            threshold = self.thresholds.of(row.id, "gpu_memory")
            needs.add(judge_memory(row.gpu_memory, threshold, 2**20).needs)
        return next((need for need in _DEAREST_FIRST if need in needs), None)

    def has_changed(self, row: Row) -> bool:
        metric = self._judge_time(row).metric
        return metric is not None and metric.verdict in ("worse", "better")

    def to_be_alone(self, row: Row) -> bool:
        return row.schedule == "one_at_a_time" or self.for_memory(row) == "alone"

    def a_full_start(self, row: Row) -> bool:
        first = not row.pairs
        return first or row.needs_full_start or self.for_memory(row) in ("alone", "full_start")

    def a_long_pair(self, row: Row) -> bool:
        return self.for_time(row) == "long"

    def _judge_time(self, row: Row) -> Finding:
        return judge_time(row.time, self.thresholds.of(row.id, "time"), self.suite_size)
