"""What is known so far about one benchmark."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from drperf.judge.metrics import suites_own
from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.execute.turns import Pace
from drperf.measure.workers.replies import Card, GpuUse
from drperf.measure.workers.worker import Peak
from drperf.model import (
    Explanation,
    Failure,
    GpuLoad,
    Labels,
    Measurement,
    MemorySample,
    Overhead,
    ParityRule,
    Schedule,
    Side,
    Stack,
    Status,
    TimeSample,
    ValueSamples,
    Workload,
)
from drperf.workspace.trees import Tree, Workspace

# For a benchmark that base cannot run with head's files. Head must first show that it can.
NextStep = Literal["compare_on_base_files", "close_as_added", "close_as_fixed"]


@dataclass
class Row:
    """The fields up to the gap end up in run.json. Those after it steer the measuring."""

    id: str
    status: Status = "unmeasured"
    failure: Failure | None = None
    note: str | None = None
    workload: Workload = "head"
    schedule: Schedule = "together"
    newly_skipped: bool = False
    time: list[TimeSample] = field(default_factory=list)
    memory: list[MemorySample] = field(default_factory=list)
    gpu_memory: list[MemorySample] = field(default_factory=list)
    gpu_load: GpuLoad | None = None
    values: dict[str, ValueSamples] = field(default_factory=dict)
    group: str | None = None
    extra_info: dict[Side, Labels] = field(default_factory=dict)
    parity: ParityRule | None = None
    explanation: Explanation | None = None
    stacks: tuple[Stack, ...] = ()
    overheads: dict[Side, Overhead] = field(default_factory=dict)

    pairs: int = 0
    timed: bool = True
    closed: bool = False  # it needs no more samples, or can give none
    once_head_passes: NextStep | None = None  # while this is set, only head runs it
    unconfirmed_failures: int = 0
    needs_full_start: bool = False  # it had trouble after a quick one
    longest_look: float = 0.0  # seconds, for one pair
    why_apart: str | None = None
    used_gpu: bool = False
    compiles: bool = False
    before_recompiling: list[TimeSample] | None = None
    pace: Pace = field(default_factory=Pace)

    @property
    def head_only(self) -> bool:
        return self.once_head_passes is not None

    @property
    def file(self) -> str:
        return self.id.partition("::")[0]

    def benchmark(self, side: Side) -> str:
        return self.id

    def tree(self, workspace: Workspace, side: Side) -> Tree:
        return workspace.tree(side, side if self.workload == "own" else self.workload)

    def trees(self, workspace: Workspace) -> tuple[Tree, ...]:
        if self.head_only:
            return (workspace.tree("head", "head"),)
        return self.tree(workspace, "head"), self.tree(workspace, "base")

    def add_peaks(self, peaks: Mapping[Side, Peak], *, alone: bool, quick: bool = False) -> None:
        base, head = peaks.get("base"), peaks.get("head")
        if any(peak.size for peak in peaks.values()):
            sample = MemorySample(
                base=base.size if base else None,
                head=head.size if head else None,
                alone=alone,
                quick=quick,
                drift=head.leftovers - base.leftovers if base and head else 0,
                polled=any(peak.polled for peak in peaks.values()),
            )
            self.memory.append(sample)
        uses = {side: peak.gpu for side, peak in peaks.items()}
        if any(use and use.allocated for use in uses.values()):
            self._add_gpu_peaks(uses, alone=alone)

    def add_values(self, peaks: Mapping[Side, Peak]) -> None:
        for side, done in ((side, peak.done) for side, peak in peaks.items()):
            self.group = self.group or done.group
            if done.extra_info:
                self.extra_info.setdefault(side, done.extra_info)
            for name, found in done.values.items():
                samples = self.values.get(name) or suites_own(name, found.unit).add(
                    None, {}, alone=False, quick=False
                )
                values = (*getattr(samples, side), found.value)
                self.values[name] = samples.model_copy(update={side: values})

    def _add_gpu_peaks(self, uses: Mapping[Side, GpuUse | None], *, alone: bool) -> None:
        """A side that ran without the GPU took none of its memory."""
        sizes = {side: (use and use.allocated) or 0 for side, use in uses.items()}
        held = {side: use.leftovers if use else 0 for side, use in uses.items()}
        drift = held["head"] - held["base"] if len(held) == 2 else 0
        self.gpu_memory.append(
            MemorySample(base=sizes.get("base"), head=sizes.get("head"), alone=alone, drift=drift)
        )
        base, head = (_fullest(uses.get(side)) for side in ("base", "head"))
        if head and not (self.gpu_load and self.gpu_load.head >= head.reserved):
            self.gpu_load = GpuLoad(
                base=base.reserved if base else None, head=head.reserved, capacity=head.capacity
            )

    def start_over(self) -> None:
        """Drop the samples, which were of something other than what runs next."""
        self.time, self.memory, self.pace = [], [], Pace()
        self.gpu_memory, self.gpu_load, self.used_gpu = [], None, False
        self.values, self.extra_info, self.overheads, self.pairs = {}, {}, {}, 0
        self.before_recompiling = None

    def close(
        self, status: Status, failure: Failure | None = None, note: str | None = None
    ) -> None:
        """End the row with no comparison."""
        self.start_over()
        self.status, self.failure, self.note, self.closed = status, failure, note, True

    def freeze(self) -> Measurement:
        too_few = len(self.time) < FEWEST_PAIRS
        return Measurement(
            id=self.id,
            status=self.status,
            failure=self.failure,
            note=self.note,
            workload=self.workload,
            schedule=self.schedule,
            newly_skipped=self.newly_skipped,
            time=tuple(
                self.before_recompiling if too_few and self.before_recompiling else self.time
            ),
            memory=tuple(self.memory),
            gpu_memory=tuple(self.gpu_memory),
            gpu_load=self.gpu_load,
            values=self.values,
            group=self.group,
            parity=self.parity,
            explanation=self.explanation,
            stacks=self.stacks,
            overheads=self.overheads,
            extra_info=self.extra_info,
        )


def _fullest(use: GpuUse | None) -> Card | None:
    return max(use.cards if use else (), key=lambda c: c.reserved / c.capacity, default=None)
