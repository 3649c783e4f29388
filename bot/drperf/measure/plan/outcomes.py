"""What can come of an attempt. Rules go by these types and flags, and never by a message."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from drperf.explain.compiled import CompileChanges
from drperf.explain.sources import Key
from drperf.explain.traces import Compiled
from drperf.impact.verdict import Reach
from drperf.judge.metrics.kinds import Probed
from drperf.model import (
    Cost,
    CostSample,
    Direction,
    Explanation,
    Failure,
    FailureKind,
    GpuLoad,
    GpuTimeSample,
    Labels,
    Place,
    Side,
    Stack,
    Surroundings,
    Suspicion,
    TimeSample,
)

RUNNER_FAULTS: tuple[FailureKind, ...] = ("shm", "compiler", "disk", "driver")


@dataclass(frozen=True)
class Pace:
    """How to size a benchmark's blocks, as earlier pairs found out."""

    calls: int = 0  # in a block; 0 until known
    block: float = 0.0  # seconds that a block takes on the slower side, set-up included
    parallel: bool = False  # it uses other threads, so pinning would distort it
    on_device: bool = False  # which works on while the host does
    queued_calls: int = 0  # in a block of the device's own time; 0 until known


@dataclass(frozen=True)
class Readout:
    """What one process says of a benchmark that ran to its end."""

    probed: Mapping[str, Probed]  # by metric
    units: Mapping[str, str] = field(default_factory=dict)  # of the suite's own among those
    group: str | None = None
    extra_info: Labels = field(default_factory=dict)
    costs: Mapping[str, Cost] = field(default_factory=dict)  # by metric
    surroundings: Surroundings = field(default_factory=Surroundings)
    better: Mapping[str, Direction] = field(default_factory=dict)  # for some of the suite's own
    compiled: Compiled | None = None  # until the two sides' have been compared


@dataclass(frozen=True)
class Measured:
    """The benchmark passed on every side that ran it."""

    readouts: Mapping[Side, Readout]
    time: TimeSample | None = None  # a benchmark of memory or of a value has none
    pace: Pace = Pace()
    seconds: float = 0.0  # that the attempt took
    compiled: bool = False  # `torch.compile` was at work
    compile_changes: CompileChanges | None = None  # if either side compiled anything for it
    used_gpu: bool = False
    gpu_load: GpuLoad | None = None
    gpu_time: GpuTimeSample | None = None
    reach: Reach | None = None  # from a pair that took the footprints
    brief: bool = False  # base's calls, at least, were too few to meet a rare stall
    suspicion: Suspicion | None = None  # of a command's own figures

    def suspected(self, suspicion: Suspicion | None) -> "Measured":
        return replace(self.with_times(suspicion=suspicion), suspicion=suspicion)

    def with_times(self, **facts: object) -> "Measured":
        """A copy whose samples of time have these keys."""
        time, gpu_time = self.time, self.gpu_time
        return replace(
            self,
            time=time and time.model_copy(update=facts),
            gpu_time=gpu_time and gpu_time.model_copy(update=facts),
        )


@dataclass(frozen=True)
class Surveyed:
    """The benchmark passed and left its footprints, but was not timed."""

    reach: Reach | None  # `None` if an earlier benchmark ran changed code, and may have cached it


@dataclass(frozen=True)
class Failed:
    side: Side
    failure: Failure
    log: str = ""  # what the process printed, until that is written to a file
    blocks: tuple[int, ...] = ()  # the calls of each block that led up to it
    needs_gpu_room: bool = False  # the card was full, or takes one process and had it
    beside_stranger: bool = False  # a process that is not ours held the card
    seconds: float = 0.0  # that the attempt took
    streak: int = 1  # the processes in a row that failed so, which only loading a suite adds up
    on_base: "Failed | Measured | None" = None  # after head's plain error, in the same pair

    @property
    def is_runners_fault(self) -> bool:
        """No change to the project could mend it."""
        return self.failure.kind in RUNNER_FAULTS

    @property
    def signature(self) -> object:
        """Equal for two failures that a reader could not tell apart."""
        return self.failure.message.removeprefix(f"Rank {self.failure.rank}: ")

    @property
    def is_plain(self) -> bool:
        """An exception that leaves its process fit for other benchmarks."""
        return self.failure.kind == "error" and not (self.failure.device or self.needs_gpu_room)

    @property
    def is_alike_on_base(self) -> bool:
        return isinstance(self.on_base, Failed) and self.resembles(self.on_base)

    def resembles(self, other: "Failed") -> bool:
        """Whether the two seem to have one cause. A message can hold an address or a size."""
        ours, theirs = self.failure, other.failure
        same_line = ours.location is not None and ours.location == theirs.location
        return ours.kind == theirs.kind and (same_line or self.signature == other.signature)


@dataclass(frozen=True)
class Skipped:
    side: Side
    reason: str
    needs_gpu: bool = False
    runs_on_base: bool = False


@dataclass(frozen=True)
class Absent:
    """That side's suite has no such benchmark."""

    side: Side


@dataclass(frozen=True)
class NoRoom:
    """The sides cannot hold the benchmark at once."""

    because: str


@dataclass(frozen=True)
class BadStart:
    """After a quick start, a worker imported the wrong code or did without the GPU.

    Or the recorder of footprints kept a benchmark from starting a profiler of its own.
    """


@dataclass(frozen=True)
class Scrutinised:
    samples: Mapping[str, CostSample]  # by metric; none if a side failed


@dataclass(frozen=True)
class Profiled:
    explanation: Explanation
    stacks: tuple[Stack, ...] = ()
    ran: frozenset[Key] | None = None  # on head, if it was traced
    compile_changes: CompileChanges | None = None  # in the functions that it ran, whenever that was
    inside: tuple[Place, ...] | None = None  # from running compiled functions as they are written


# Why a side gave no measurement.
Trouble = Failed | Skipped | Absent
# `None` is the outcome of an attempt that has nothing to tell.
Outcome = Measured | Surveyed | Trouble | NoRoom | BadStart | Scrutinised | Profiled | None
