"""Raw numbers, as they were measured or read from another tool's file."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from drperf.model.record import Amount, Bytes, Direction, Record, Seconds, Side

# By metric: a tuple of `TimeSample` or of `MemorySample`, or else `ValueSamples`.
Samples = Mapping[str, Any]
Clock = Literal["net", "wall"]
Suspicion = Literal["throttling", "contention"]


class TimeSample(Record):
    """Times from one pair of new processes; `base[i]` and `head[i]` ran back to back."""

    base: tuple[Seconds, ...] = ()
    """Seconds per call in each block; empty if base could not run the benchmark."""
    head: tuple[Seconds, ...] = ()
    """The same for head."""
    calls_per_block: int = Field(default=1, ge=1, le=10**15)
    """The calls that were timed together."""
    clock: Clock = "wall"
    """`net` is wall time less the time spent waiting for a core."""
    alternated: bool = True
    """If false, one side ran all its blocks, and then the other."""
    suspicion: Suspicion | None = None
    """Why a GPU's times may be wrong."""
    long: bool = False
    """Both sides were asked for enough calls to meet a rare stall."""
    steady: bool = False
    """Head then made more calls by itself, enough to meet a rare stall, and had none."""
    in_steps: bool = False
    """The calls are a training loop's steps."""
    server: int | None = None
    """Pairs with the same number were forked from one process; null if they were not forked."""
    cost: float | None = Field(default=None, ge=0, le=1e9)
    """Seconds that the pair took, with set-up, warm-up and its share of starting the processes."""

    @model_validator(mode="after")
    def _sides_match(self) -> Self:
        if self.base and self.head and len(self.base) != len(self.head):
            raise ValueError("base and head must have the same number of blocks")
        return self


class GpuTimeSample(TimeSample):
    """The device's own times from one pair. A side that launched nothing has no blocks."""

    waited: tuple[Side, ...] = ()
    """The sides that have none because their call could not be queued ahead of the device."""


class MemorySample(Record):
    """Peak memory from one pair of processes."""

    base: Bytes | None = None
    """Bytes, or null if base could not run the benchmark."""
    head: Bytes | None = None
    """The same for head."""
    alone: bool = False
    """The processes ran no other benchmark."""
    quick: bool = False
    """The processes were forked or imported part of the suite, so only the difference holds."""
    drift: int = Field(default=0, ge=-(2**80), le=2**80)
    """How many more bytes head's process than base's still held from earlier benchmarks."""
    polled: bool = False
    """Child processes were involved, whose peak can only be sampled."""
    tuned: bool = False
    """cuDNN picked its algorithms by timing them, so equal code can take different workspaces."""


class ValueSamples(Record):
    """A quantity that the suite works out for itself, once in each process."""

    unit: str
    """`s`, `B` or the suite's own."""
    higher_is_better: bool = False
    """A fall is the regression."""
    direction_given: bool = False
    """`higher_is_better` came from the config or from a file, and not from the unit."""
    suspect: dict[int, Suspicion] = Field(default_factory=dict)
    """By place, the values that a command reported while its GPU was throttled or shared."""
    base: tuple[float, ...] = ()
    """One value from each of base's processes."""
    head: tuple[float, ...] = ()
    """The same for head."""

    @property
    def better(self) -> Direction:
        return "higher" if self.higher_is_better else "lower"


class Average(Record):
    """All of a reading's samples but the highest, which may be a cold start or a stray."""

    mean: Amount
    """Unlike the median, it counts stalls."""
    spread: Amount = Field(ge=0)
    """Their standard deviation."""
    count: int = Field(ge=1, le=10**12)
    """Their number."""


class Reading(Record):
    """What another tool's file says of one quantity on one side."""

    value: Amount
    """The median, where the file allows."""
    samples: tuple[Amount, ...] = ()
    """Thinned, where there are very many."""
    spread: Amount | None = Field(default=None, ge=0)
    """A standard deviation, for want of samples."""
    count: int | None = Field(default=None, ge=1, le=10**12)
    """The number of samples behind `spread`."""
    average: Average | None = None
    """From before the samples were thinned; null if they are too few to show recurring stalls."""


class Readings(Record):
    """One quantity from two runs that another tool made, one after the other."""

    unit: str
    """`s`, `B` or the tool's own."""
    higher_is_better: bool = False
    """A fall is the regression."""
    timed: bool = False
    """It is a time or a rate, which drifts with the machine's load."""
    floor: Amount = 0
    """A difference up to this, in `unit`, is never flagged."""
    caveat: str | None = None
    """Set where nothing says which way is better, so that `higher_is_better` does not count."""
    direction_given: bool = False
    """`higher_is_better` came from a flag or an input, which wins over the config."""
    base: Reading | None = None
    """Null if base's file lacks it."""
    head: Reading | None = None
    """Null if head's file lacks it."""

    @property
    def better(self) -> Direction:
        return "higher" if self.higher_is_better else "lower"


class Overhead(Record):
    """A parity rule's samples on one commit. Their `head` is the benchmark, `base` the baseline."""

    time: tuple[TimeSample, ...] = ()
    """One for each pair of processes."""
    memory: tuple[MemorySample, ...] = ()
    """Peaks on the host."""
    gpu_memory: tuple[MemorySample, ...] = ()
    """Peaks on the GPU."""
