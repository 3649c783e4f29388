"""What became of one benchmark, apart from its numbers."""

from typing import Literal, get_args

from pydantic import Field, field_validator

from drperf.model.explanation import Explanation
from drperf.model.past import OnMain
from drperf.model.record import Bytes, Record, Side
from drperf.model.settings import ParityRule, Schedule

Status = Literal[
    "compared",
    "added",
    "removed",
    "skipped",
    "unmeasured",
    "new_failure",
    "broken_on_base",
    "fixed",
    "flaky",
]
FailureKind = Literal["oom", "timeout", "crash", "error", "shm", "compiler", "disk", "driver"]
Workload = Literal["head", "base", "own"]
Labels = dict[str, int | float | str]

# What the ids of commands and of parity rules have in place of a file.
COMMAND_SUITE, PARITY_SUITE = "command", "parity"


class Failure(Record):
    """How a benchmark failed. Of the amounts of memory, it has whichever are known."""

    kind: FailureKind
    """The last four are the runner's faults. Read a kind that a later release adds as `error`."""
    message: str
    """One line, which for a failed build is followed by the end of its log."""
    in_build: bool = False
    """Building the project failed, so the benchmark never started."""
    location: str | None = None
    """The `path:line` of the innermost frame in the project's own code."""
    source: str | None = None
    """That line's code."""
    log: str | None = None
    """The full output, relative to the output folder."""
    rank: int | None = None
    """Of a script's several ranks, the one that failed first."""
    device: Literal["host", "gpu"] | None = None
    """Whose memory ran out, or whose kernel failed."""
    requested: Bytes | None = None
    """Bytes that the failed allocation asked for."""
    in_use: Bytes | None = None
    """Bytes that the process held."""
    available: Bytes | None = None
    """Bytes that were free."""
    capacity: Bytes | None = None
    """Bytes of the device, or of the memory limit."""

    @field_validator("kind", mode="before")
    @classmethod
    def _known_kind(cls, kind: object) -> object:
        return "error" if isinstance(kind, str) and kind not in get_args(FailureKind) else kind


class GpuLoad(Record):
    """The most that torch reserved on the card that head filled most."""

    base: Bytes | None
    """Bytes on base."""
    head: Bytes
    """Bytes on head."""
    capacity: Bytes = Field(gt=0)
    """The card's bytes."""


class Benchmark(Record):
    """What a run and its report both say of a benchmark."""

    id: str
    """Such as `benchmarks/test_model.py::test_step[large]`; no two are the same."""
    status: Status
    """Whether both sides ran it and, if not, why."""
    failure: Failure | None = None
    """How it failed, if it did."""
    base_failure: Failure | None = None
    """How base failed, where it did so too, but differently."""
    flakes: dict[Side, int] = Field(default_factory=dict)
    """By side, the pairs in which it failed although other processes passed."""
    note: str | None = None
    """Why it was skipped, added or left unmeasured."""
    workload: Workload = "head"
    """Whose benchmark files ran: head's on both sides, base's on both, or each side's own."""
    schedule: Schedule = "together"
    """Both sides resident and taking turns, or only one of them holding the benchmark's memory."""
    newly_skipped: bool = False
    """It is skipped on head, although the same files run on base's code."""
    edited: bool = False
    """The change edits the benchmark itself, or what its file sets up for it."""
    touched: bool | None = None
    """Whether the change can reach it; null where that was not worked out."""
    touched_by: str | None = None
    """For a touched benchmark, one sentence on how the change reaches it."""
    gpu_load: GpuLoad | None = None
    """How full the GPU was."""
    group: str | None = None
    """As the suite set it."""
    extra_info: dict[Side, Labels] = Field(default_factory=dict)
    """As the suite set it, by side."""
    parity: ParityRule | None = None
    """The rule that this row stands for, with full ids."""
    explanation: Explanation | None = None
    """For a flagged benchmark, or one that `torch.compile` treats differently on head."""
    history: OnMain | None = None
    """Null if main's history does not know it."""

    @property
    def logs(self) -> list[str]:
        holders = self.failure, self.base_failure, self.explanation
        return [each.log for each in holders if each and each.log]

    @property
    def is_untimed(self) -> bool:
        """Whether it was skipped only because the change cannot reach it."""
        return self.touched is False and self.status == "skipped"
