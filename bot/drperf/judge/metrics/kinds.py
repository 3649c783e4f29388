"""The ways in which a metric is sampled and judged. A metric's declaration picks one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from drperf.judge.checking import as_checked, check_time
from drperf.judge.costs import judge_first_call, judge_leak
from drperf.judge.finding import Finding
from drperf.judge.gpu_time import judge_gpu_time
from drperf.judge.memory import judge_memory
from drperf.judge.timing import judge_time
from drperf.judge.values import judge_values
from drperf.model import (
    CostSample,
    GpuTimeSample,
    MemorySample,
    Side,
    Thresholds,
    TimeSample,
    ValueSamples,
)


class Probed(NamedTuple):
    """What a metric's probe found in one process."""

    value: float
    leftovers: int = 0  # bytes held from earlier benchmarks, and not part of `value`
    polled: bool = False  # the true peak may have fallen between two readings
    tuned: bool = False  # an autotuner chose the algorithms, and so their workspaces


@dataclass(frozen=True)
class MetricKind(ABC):
    name: str  # in report.json and in the config
    label: str  # in the comment
    unit: str
    floor: float = 0  # a difference up to this, in `unit`, is never flagged
    higher_is_better: bool = False
    long_label: str = ""  # in the config's schema, where `label` says too little

    def threshold(self, thresholds: Thresholds, benchmark: str) -> float:
        return thresholds.of(benchmark, self.name)

    def add(self, samples: Any, pair: Mapping[Side, Probed], *, alone: bool, quick: bool) -> Any:
        """`samples`, which is `None` at first, with what its probe found in one more pair."""
        return samples

    @abstractmethod
    def judge(self, samples: Any, threshold: float, suite_size: int) -> Finding:
        """The verdict so far, and whether more pairs are needed."""

    def check(self, samples: Any, threshold: float, suite_size: int) -> Finding:
        """The same for a benchmark that the change does not touch."""
        return as_checked(self.judge(samples, threshold, suite_size))


class TimeMetric(MetricKind):
    """Many blocks of calls in each process. The controller times them in turns, with no probe."""

    def judge(self, samples: tuple[TimeSample, ...], threshold: float, suite_size: int) -> Finding:
        return judge_time(samples, threshold, suite_size)

    def check(self, samples: tuple[TimeSample, ...], threshold: float, suite_size: int) -> Finding:
        return check_time(samples, threshold, suite_size)


class GpuTimeMetric(MetricKind):
    """Blocks of calls too, which are queued ahead of the device and timed on it."""

    def judge(
        self, samples: tuple[GpuTimeSample, ...], threshold: float, suite_size: int
    ) -> Finding:
        return judge_gpu_time(samples, threshold, suite_size, self.floor)


class ValueMetric(MetricKind):
    """One number from each process. run.json has it under `values`."""

    def add(
        self, samples: ValueSamples | None, pair: Mapping[Side, Probed], *, alone: bool, quick: bool
    ) -> ValueSamples:
        samples = samples or ValueSamples(unit=self.unit, higher_is_better=self.higher_is_better)
        grown = {str(side): (*getattr(samples, side), found.value) for side, found in pair.items()}
        return samples.model_copy(update=grown)

    def judge(self, samples: ValueSamples, threshold: float, suite_size: int) -> Finding:
        return judge_values(samples, threshold, suite_size, self.floor)


@dataclass(frozen=True, kw_only=True)
class PeakMetric(MetricKind):
    """The most memory that each process held, which earlier benchmarks in it can distort."""

    device: Literal["host", "gpu"]  # as in an out-of-memory `Failure`
    counts_imports: bool = False  # so a process that was started quickly reads low

    def add(
        self,
        samples: tuple[MemorySample, ...] | None,
        pair: Mapping[Side, Probed],
        *,
        alone: bool,
        quick: bool,
    ) -> tuple[MemorySample, ...] | None:
        if not any(found.value for found in pair.values()):
            return samples
        base, head = pair.get("base"), pair.get("head")
        sample = MemorySample(
            base=int(base.value) if base else None,
            head=int(head.value) if head else None,
            alone=alone,
            quick=quick and self.counts_imports,
            drift=head.leftovers - base.leftovers if base and head else 0,
            polled=any(found.polled for found in pair.values()),
            tuned=any(found.tuned for found in pair.values()),
        )
        return (*(samples or ()), sample)

    def judge(
        self, samples: tuple[MemorySample, ...], threshold: float, suite_size: int
    ) -> Finding:
        return judge_memory(samples, threshold, self.floor)


@dataclass(frozen=True, kw_only=True)
class CostMetric(MetricKind):
    """A cost that every pair reads in passing, and that only a scrutiny can confirm."""

    default_threshold: float

    def threshold(self, thresholds: Thresholds, benchmark: str) -> float:
        """Only a rule that names this metric applies. Those for every metric are meant for time."""
        named = tuple(rule for rule in thresholds.rules if rule.metric == self.name)
        return Thresholds(default=self.default_threshold, rules=named).of(benchmark, self.name)


class FirstCallMetric(CostMetric):
    def judge(self, samples: tuple[CostSample, ...], threshold: float, suite_size: int) -> Finding:
        return judge_first_call(samples, threshold, self.floor)


@dataclass(frozen=True, kw_only=True)
class LeakMetric(CostMetric):
    peak: str  # the metric of the memory that leaks

    def judge(self, samples: tuple[CostSample, ...], threshold: float, suite_size: int) -> Finding:
        return judge_leak(samples, threshold, self.floor)
