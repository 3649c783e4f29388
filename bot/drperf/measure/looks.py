"""A look is one attempt at a sample of one benchmark. It is recorded, triaged or tried anew."""

import time
from dataclasses import dataclass

from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.sampling import Sample, Sampler
from drperf.measure.needs import Needs
from drperf.measure.outcomes import Crowded, Failed, NotMeasured, WrongCode
from drperf.measure.rows import Row
from drperf.measure.triage import Triage
from drperf.measure.workers.pool import Crew
from drperf.measure.workers.worker import Worker
from drperf.workspace.trees import Tree

_MOST_QUICK_TROUBLES = 2
# A benchmark that hangs only after a quick start must not cost the whole timeout.
_QUICK_GRACE, _QUICK_SLACK = 30.0, 10


@dataclass(frozen=True)
class Start:
    """How a pair begins. A quick start imports only `files`, and may fork."""

    trees: tuple[Tree, ...]
    files: tuple[str, ...] | None = None


class Looks:
    def __init__(
        self, crew: Crew, guard: GpuGuard, sampler: Sampler, triage: Triage, needs: Needs
    ) -> None:
        self._crew = crew
        self._guard = guard
        self._sampler = sampler
        self._triage = triage
        self._needs = needs
        self._workers: list[Worker] = []
        self._started: Start | None = None
        self._quick_troubles = 0

    def workers_for(self, start: Start) -> list[Worker]:
        if start != self._started or any(worker.process.ending for worker in self._workers):
            self._started = None
            self._workers = self._crew.start(*start.trees, files=start.files)
            self._started = start
        return self._workers

    def look_at(self, row: Row, start: Start, following: str | None, allowance: float) -> None:
        alone = self._needs.to_be_alone(row)
        if alone:
            full = self._needs.a_full_start(row)
            start = Start(start.trees, None if full else (row.file,))
        if self._quick_troubles >= _MOST_QUICK_TROUBLES:
            start = Start(start.trees)
        quick = start.files is not None
        try:
            sample = self._sample(row, start, following, allowance, alone=alone)
        except Crowded as crowded:
            self._crew.stop()
            self._triage.separate(row, str(crowded))
        except (NotMeasured, WrongCode) as trouble:
            if quick or alone or isinstance(trouble, Failed):
                self._crew.stop()
            if quick:
                self._distrust_quick_start(row)
            elif isinstance(trouble, WrongCode):
                raise
            else:
                self._triage.settle(row, trouble)
        else:
            self._accept(row, sample, alone=alone, quick=quick)

    def end_pass(self) -> None:
        self._crew.end_pass()
        self._guard.look_for_strangers()

    def _sample(
        self, row: Row, start: Start, following: str | None, allowance: float, *, alone: bool
    ) -> Sample:
        limits = self._crew.limits
        workers = [] if alone else self.workers_for(start)
        timeout, began = limits.timeout, time.monotonic()
        if start.files is not None:
            timeout = min(timeout, _QUICK_GRACE + _QUICK_SLACK * row.longest_look)
        row.pace.begin_pair(long=self._needs.a_long_pair(row), apart=alone)
        try:
            with limits.changed(timeout=timeout):
                if alone:
                    return self._sampler.apart(row, start.files, allowance)
                return self._sampler.together(workers, row, following, allowance)
        finally:
            row.longest_look = max(row.longest_look, time.monotonic() - began)

    def _distrust_quick_start(self, row: Row) -> None:
        """It may depend on another file's import, or on not being forked."""
        row.needs_full_start = True
        self._quick_troubles += 1

    def _accept(self, row: Row, sample: Sample, *, alone: bool, quick: bool) -> None:
        if self._guard.must_wait:
            self._guard.wait_until_free()
        if row.used_gpu and not sample.started_gpu:  # suites fall back to the CPU without a word
            if quick:
                self._crew.stop()
                self._distrust_quick_start(row)
                return
            self._guard.require_present(thorough=True)
        row.used_gpu = sample.used_gpu
        self._record(row, sample, alone=alone, quick=quick)

    def _record(self, row: Row, sample: Sample, *, alone: bool, quick: bool) -> None:
        if row.once_head_passes == "compare_on_base_files":
            row.once_head_passes = None
            row.start_over()
            return
        if self._needs.for_memory(row):
            row.add_peaks(sample.peaks, alone=alone, quick=quick)
        row.add_values(sample.peaks)
        row.pairs, row.timed = row.pairs + 1, sample.time is not None
        # A sample taken alone for its memory is far noisier in time than the others.
        if sample.time and (not alone or row.schedule == "one_at_a_time"):
            row.time.append(sample.time)
        if row.once_head_passes:
            row.status = "added" if row.once_head_passes == "close_as_added" else "fixed"
            row.closed = True
            return
        if row.status == "unmeasured":
            row.status = "compared"
        row.closed = self._needs.are_met(row)
        if (
            row.closed
            and row.compiles
            and not row.before_recompiling
            and self._needs.has_changed(row)
        ):
            # One lucky choice by the autotuner would stand behind every pair so far.
            row.before_recompiling, row.time, row.closed = row.time, [], False
            self._crew.forget_compiled_code()
