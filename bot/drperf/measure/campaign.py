"""Measuring a workspace from start to end, however it ends."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from drperf.judge import judge
from drperf.measure.endings import (
    blame_runner,
    gpu_skips,
    note_spent_budget,
    runner_faults,
    why_incomplete,
)
from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.profiling import Explainer
from drperf.measure.execute.sampling import Sampler
from drperf.measure.looks import Looks, Start
from drperf.measure.needs import Needs
from drperf.measure.outcomes import OutOfTime, RunnerFault, WrongCode
from drperf.measure.parity import ParityCheck, rule_id
from drperf.measure.plan.rule_names import resolve
from drperf.measure.progress import Progress
from drperf.measure.recorder import UNFINISHED, Recorder
from drperf.measure.rows import Row
from drperf.measure.scheduler import Scheduler
from drperf.measure.triage import Triage
from drperf.measure.workers.limits import Limits
from drperf.measure.workers.pool import Crew
from drperf.model import Run
from drperf.storage import shards
from drperf.worker.naming import stable_ids
from drperf.workspace.trees import Workspace


class Campaign:
    def __init__(
        self,
        workspace: Workspace,
        blank: Run,
        out: Path,
        progress: Progress,
        started: float,
        exact_pairs: int | None = None,
    ) -> None:
        """`blank` is the run to fill, and `started` is when its budget began."""
        self._settings = settings = blank.settings
        self._shard = blank.shard
        self._progress = progress
        limits = Limits(settings.timeout, started + settings.budget, settings.memory_limit)
        self._crew = crew = Crew(workspace, settings, limits)
        self._guard = guard = GpuGuard(crew, settings, progress)
        self._recorder = Recorder(blank, out, started, crew, guard)
        self._needs = Needs(settings.thresholds, exact_pairs)
        self._triage = Triage(crew, guard, out, progress)
        self._sampler = sampler = Sampler(crew, guard, may_separate=settings.schedule != "together")
        self._looks = Looks(crew, guard, sampler, self._triage, self._needs)
        self._rows: list[Row] = []
        self._suite: Collection[str] = ()  # every shard's benchmarks

    def run(self, *, explain: bool, explain_budget: float | None) -> Run:
        problems = [UNFINISHED]
        try:
            self._measure()
            problems = [
                *self._runner_faults(),
                *why_incomplete(self._rows, self._needs.suite_size, self._settings),
            ]
            if explain:
                self._explain(self._recorder.save(self._rows, problems), explain_budget)
        except OutOfTime:
            faults = runner_faults(self._rows, self._guard.driver)
            problems = [*faults, note_spent_budget(self._rows, self._settings)]
        except RunnerFault as fault:
            problems = [str(fault)]
            blame_runner(self._rows)
        except WrongCode as error:
            problems = [str(error)]
            for row in self._rows:
                row.close("unmeasured", note="A side imported code from outside its checkout.")
        finally:
            self._crew.close()
            self._guard.release()
            run = self._recorder.save(self._rows, problems)
        return run

    def _measure(self) -> None:
        self._guard.claim()
        self._progress.stage(f"Collecting benchmarks with {self._crew.workspace.python}")
        one_at_a_time = self._settings.schedule == "one_at_a_time"
        if not one_at_a_time:
            tree = self._crew.workspace.tree
            self._looks.workers_for(Start((tree("head", "head"), tree("base", "head"))))
        self._rows = self._triage.enrol(self._choose)
        self._rows += self._parity_rows()
        for row in self._rows if one_at_a_time else ():
            row.schedule = "one_at_a_time"
        try:
            self._measure_rows()
        except OutOfTime:
            self._guard.require_present(thorough=True)
            raise
        self._guard.require_present(thorough=True)

    def _measure_rows(self) -> None:
        def checkpoint() -> None:
            self._recorder.checkpoint(self._rows)

        benchmarks = [row for row in self._rows if not row.parity]
        Scheduler(self._crew, self._looks, self._needs, self._progress, checkpoint).run(benchmarks)
        check = ParityCheck(self._crew, self._sampler, self._progress, self._needs.suite_size)
        for row in self._rows:
            if rule := row.parity:
                check.run(row, [b for b in benchmarks if b.id in (rule.benchmark, rule.baseline)])
                checkpoint()

    def _runner_faults(self) -> list[str]:
        """A suite skips its GPU benchmarks when the driver is too old, and says no more."""
        hidden = self._guard.unsuited_driver() if gpu_skips(self._rows) else None
        return [hidden] if hidden else runner_faults(self._rows, self._guard.driver)

    def _explain(self, run: Run, budget: float | None) -> None:
        results = judge(run, self._settings.thresholds).benchmarks
        try:
            Explainer(self._crew, self._progress).run(self._rows, results, run.duration, budget)
        except Exception as error:  # whatever went wrong, the verdict stands
            self._progress.event(f"Explaining failed: {type(error).__name__}: {error}")

    def _parity_rows(self) -> list[Row]:
        """A rule goes to the shard that has its benchmark."""
        unloaded = any(row.closed and "::" not in row.id for row in self._rows)
        filtered = bool(self._settings.keyword)
        ours = {row.id for row in self._rows}
        rows = []
        for written in self._settings.parity:
            rule = resolve(written, self._suite, partial_suite=filtered or unloaded)
            if rule and rule.benchmark in ours:
                rows.append(Row(rule_id(rule), parity=rule))
            elif not rule and not filtered:
                rows.append(Row(rule_id(written)))
                rows[-1].close(
                    "unmeasured", note="It names a benchmark that is missing or did not load."
                )
        ids = stable_ids((row.id for row in rows), str(self._crew.workspace.scratch))
        return [replace(row, id=name) for name, row in zip(ids, rows, strict=True)]

    def _choose(self, benchmarks: Collection[str]) -> Collection[str]:
        self._suite = benchmarks
        self._needs.suite_size = len(benchmarks)
        if self._shard is None:
            return set(benchmarks)
        chosen, shard = shards.split(benchmarks, self._shard.index, self._shard.count)
        self._recorder.amend(shard=shard, suite_size=len(benchmarks))
        return chosen
