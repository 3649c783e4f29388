"""run.json: all that was measured, from which the verdicts can be worked out again."""

from collections import Counter
from typing import Self

from pydantic import Field, field_validator

from drperf.model.benchmark import Benchmark
from drperf.model.comparison import Comparison
from drperf.model.costs import COST_NAMES, CostSample, Surroundings
from drperf.model.explanation import Stack
from drperf.model.past import Walk
from drperf.model.record import Side
from drperf.model.samples import (
    GpuTimeSample,
    MemorySample,
    Overhead,
    Readings,
    Samples,
    Suspicion,
    TimeSample,
    ValueSamples,
)

_WITH_OWN_KEY = ("time", "gpu_time", "memory", "gpu_memory")


class Measurement(Benchmark):
    """A benchmark with its samples."""

    time: tuple[TimeSample, ...] = ()
    """One for each pair of processes."""
    gpu_time: tuple[GpuTimeSample, ...] = ()
    """One for each pair in which the device's own time was taken."""
    memory: tuple[MemorySample, ...] = ()
    """Peaks on the host."""
    gpu_memory: tuple[MemorySample, ...] = ()
    """Peaks on the GPU."""
    readings: dict[str, Readings] = Field(default_factory=dict)
    """Another tool's figures, by metric."""
    values: dict[str, ValueSamples] = Field(default_factory=dict)
    """The suite's own figures, by metric."""
    costs: dict[str, tuple[CostSample, ...]] = Field(default_factory=dict)
    """First calls and leaks, by metric."""
    surroundings: tuple[dict[Side, Surroundings], ...] = ()
    """For each of the first pairs of processes, by side."""
    overheads: dict[Side, Overhead] = Field(default_factory=dict)
    """For a parity rule, by side."""
    stacks: tuple[Stack, ...] = ()
    """For a flame graph."""

    @field_validator("costs")
    @classmethod
    def _known_costs(cls, costs: dict[str, object]) -> dict[str, object]:
        """Others are a later release's, and would be taken for samples of another shape."""
        return {name: found for name, found in costs.items() if name in COST_NAMES}

    @property
    def samples(self) -> Samples:
        """By metric, the samples that Dr. Perf took itself, as opposed to `readings`."""
        own = {name: values for name in _WITH_OWN_KEY if (values := getattr(self, name))}
        return own | self.costs | self.values

    @property
    def suspicions(self) -> list[Suspicion | None]:
        """For each pair, why its time or its own figures may be wrong."""
        if self.time or not self.values:
            return [pair.suspicion for pair in self.time]
        values = next(iter(self.values.values()))
        return [values.suspect.get(place) for place in range(len(values.head))]

    def with_samples(self, samples: Samples) -> Self:
        """A copy with these samples. Metrics that have no key of their own go under `values`."""
        own = {name: samples[name] for name in _WITH_OWN_KEY if name in samples}
        values = {name: found for name, found in samples.items() if name not in own}
        return self.model_copy(update={**own, "values": values})


class Run(Comparison):
    """Raw samples, outcomes and facts about the machine, with no verdicts."""

    benchmarks: tuple[Measurement, ...]
    """Every benchmark and parity rule that was selected."""
    footprints: tuple[Walk, ...] = ()
    """Head's, in a run that is made for the history of main."""

    @field_validator("benchmarks")
    @classmethod
    def _ids_differ(cls, benchmarks: tuple[Measurement, ...]) -> tuple[Measurement, ...]:
        for name, uses in Counter(each.id for each in benchmarks).most_common(1):
            if uses > 1:
                raise ValueError(f"{uses} of them have the id {name[:200]!r}")
        return benchmarks
