"""Measuring a workspace from start to end. However it ends, run.json has what was measured."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from drperf.impact import impact_on
from drperf.impact.verdict import Reach
from drperf.impact.walks import untouched_by, visits_of
from drperf.measure import endings
from drperf.measure.briefing import Briefing, setup_of
from drperf.measure.execute import Executor
from drperf.measure.flags import Flags
from drperf.measure.ledger import Ledger
from drperf.measure.ordinary_tests import SampleOfTests
from drperf.measure.plan.history import Collected, History, Policy, Rule
from drperf.measure.plan.outcomes import Absent
from drperf.measure.plan.subjects import Suite, rules_for
from drperf.measure.progress import Progress
from drperf.measure.queue import Queue
from drperf.measure.recorder import Recorder
from drperf.measure.scheduler import Scheduler
from drperf.measure.stops import OutOfTime, RunnerFault, WrongCode
from drperf.model import COMMAND_SUITE, Coverage, Run, Schedule, Walk
from drperf.storage import RUN_FILE, shards
from drperf.text import plural
from drperf.worker.naming import stable_ids
from drperf.workspace.trees import Workspace

_EDITED = Reach(True, "The change edits the benchmark.")
_ADDED = Reach(True, "The change adds the benchmark.")


class Measuring:
    def __init__(
        self,
        workspace: Workspace,
        blank: Run,
        out: Path,
        progress: Progress,
        started: float,
        briefing: Briefing,
    ) -> None:
        """`blank` is the run to fill, and `started` is when its budget began."""
        self._workspace = workspace
        self._settings = settings = blank.settings
        self._progress = progress
        deadline = started + settings.budget
        self._ledger = ledger = Ledger(Policy(settings.thresholds))
        self._impact = impact = impact_on(workspace)
        self._executor = executor = Executor(workspace, settings, deadline, out, progress, impact)
        self._briefing, self._on_main = briefing, dict(briefing.past.rows)
        self._surveys = impact.needs_footprints or briefing.keeps_footprints
        self._walks = executor.keep_footprints() if briefing.keeps_footprints else []
        self._tests = SampleOfTests(workspace, impact.change, settings)
        executor.orders.unsampled = self._tests.unsampled
        self._flags = Flags(executor, ledger, progress, started, deadline)
        self._recorder = Recorder(blank, out / RUN_FILE, started, ledger, executor)
        self._scheduler = Scheduler(
            executor, ledger, self._flags, progress, deadline, self._recorder.save_if_due
        )
        executor.pool.on_long_wait = self._recorder.save_if_due  # the benchmark may never end

    def run(self, exact_pairs: int | None, *, explain: bool, explain_budget: float | None) -> Run:
        ledger, recorder, rows = self._ledger, self._recorder, None
        self._flags.explains, self._flags.allowed = explain, explain_budget
        try:
            recorder.problems = self._measure(exact_pairs)
            recorder.blank = recorder.blank.model_copy(update={"coverage": self._coverage()})
            recorder.save(ledger.rows())
            self._flags.explain_the_rest()
        except OutOfTime:
            self._flags.explain_the_rest()  # which can only say that there was no time
            budget = self._settings.budget
            rows, spent = endings.after_spent_budget(ledger.rows(), ledger.unfinished(), budget)
            recorder.problems = [*endings.runner_faults(rows, self._executor.gpu.driver), spent]
        except RunnerFault as fault:
            rows = endings.after_runner_fault(ledger.rows(), ledger.unfinished())
            recorder.problems = [str(fault)]
        except WrongCode as error:
            rows, recorder.problems = endings.after_wrong_code(ledger.rows()), [str(error)]
        finally:
            self._executor.close()
            rows = rows or ledger.rows()
            notes = endings.run_as_written(rows, self._executor.orders.run_as_written)
            blank = recorder.blank
            warnings = (*blank.warnings, *self._tests.warnings(rows, blank.shard))
            said = {"notes": (*blank.notes, *notes), "warnings": warnings}
            recorder.blank = blank.model_copy(update=said | {"footprints": self._footprints()})
            run = recorder.save(rows)
        return run

    def _measure(self, exact_pairs: int | None) -> list[str]:
        """Returns the reasons why evidence is missing."""
        gpu = self._executor.gpu
        gpu.claim()
        self._progress.stage(f"Collecting benchmarks with {self._workspace.python}")
        schedule = self._settings.schedule or "together"
        suite = self._executor.collect(together=schedule == "together", record=self._surveys)
        suite_size, benchmarks, rules = self._enter(suite, schedule, exact_pairs)
        self._scheduler.queue = self._queue(benchmarks)
        self._scheduler.drop = partial(self._tests.drop, self._ledger)
        try:
            self._scheduler.measure(benchmarks)
            for rule in rules:
                self._check_rule(rule)
        except OutOfTime:
            gpu.require_present(thorough=True)
            if not self._tests.cut_short(self._ledger, self._scheduler.queue.slow):
                raise
        gpu.require_present(thorough=not endings.all_ran_on_a_gpu(self._ledger))
        # With no other rows, the failure is the run's problem already.
        unstarted = self._settings.pytest_args and suite.never_starts and suite_size > 1
        return [*self._problems(suite_size), *([endings.NEVER_STARTED] if unstarted else [])]

    def _enter(
        self, suite: Suite, schedule: Schedule, exact_pairs: int | None
    ) -> tuple[int, list[str], list[Rule]]:
        """Enter this shard's share in the ledger. Returns the whole suite's size, and the share."""
        settings = self._settings
        blank = self._recorder.blank.model_copy(update={"left_out": tuple(suite.left_out)})
        self._recorder.blank = blank
        names, only = self._tests.choose(suite), self._briefing.only
        names = names if only is None else [name for name in names if name in only]
        chosen = set(names)
        if blank.shard:
            chosen, shard = shards.split(names, blank.shard.index, blank.shard.count)
            self._recorder.blank = blank.model_copy(
                update={"shard": shard, "suite_size": len(names)}
            )
        self._ledger.policy = Policy(
            settings.thresholds,
            max(len(names), settings.series_length),
            exact_pairs,
            settings.budget,
            settings.untouched,
            surveys=self._surveys,
        )
        ours = [suite.collected(name, schedule) for name in names if name in chosen]
        self._recorder.edited = edited = self._edited(ours)
        known = dict.fromkeys(self._untouched_on_main(), Reach(False))
        known |= dict.fromkeys(edited, _EDITED)
        for subject in self._executor.with_causes(ours):
            reach, on_main = (
                known.get(subject.name, self._impact.known),
                self._on_main.get(subject.name),
            )
            is_added = isinstance(subject.on_base, Absent) and not subject.on_head
            reach = _ADDED if is_added else reach
            self._ledger.enter(History(replace(subject, reach=reach, on_main=on_main)))
        parity = settings.parity if only is None else ()
        found = list(rules_for(parity, names, ours, filtered=bool(settings.keyword)))
        ids = stable_ids((name for name, _ in found), str(self._workspace.scratch))
        rules = [Rule(name, rule, schedule) for name, (_, rule) in zip(ids, found, strict=True)]
        for rule in rules:
            self._ledger.enter(History(rule))
        return len(names), [subject.name for subject in ours], rules

    def _edited(self, ours: list[Collected]) -> set[str]:
        """A benchmark that only one side has is added or removed, and not edited."""
        edits, changed = self._workspace.edits, self._workspace.changed_files
        on_both = (s.name for s in ours if Absent not in (type(s.on_base), type(s.on_head)))
        commands = edits.of_commands(self._settings.commands, changed)
        return {name for name in on_both if name in commands or name in edits}

    def _untouched_on_main(self) -> set[str]:
        """Only `skip` gains by them: a short check takes its own footprints in passing."""
        walks, imports = self._briefing.past.footprints, self._executor.imports
        if not walks or self._settings.untouched != "skip" or len(imports) < 2:
            return set()
        setup = setup_of(self._settings, self._executor.machine())
        spared = untouched_by(self._impact, [w for w in walks if w.setup == setup], imports)
        if spared:
            count = plural(len(spared), "benchmark")
            self._progress.event(f"The footprints in main's history spare {count}.")
        return spared

    def _footprints(self) -> tuple[Walk, ...]:
        if not self._walks:
            return ()
        setup, change = setup_of(self._settings, self._executor.machine()), self._impact.change
        return tuple(Walk(setup=setup, visits=visits_of(change, w)) for w in self._walks if w)

    def _check_rule(self, rule: Rule) -> None:
        named = (rule.rule.benchmark, rule.rule.baseline) if rule.rule else ()
        rows = tuple(self._ledger.row(name) for name in self._ledger.histories if name in named)
        self._ledger.enter(History(replace(rule, rows=rows)))
        if self._ledger.upcoming([rule.name]):
            self._progress.stage(f"Checking {rule.name}")
            self._scheduler.measure([rule.name], quiet=True)

    def _problems(self, suite_size: int) -> list[str]:
        settings, gpu, rows = self._settings, self._executor.gpu, self._ledger.rows()
        # Benchmarks that were spared have no samples to show that they would have used the GPU.
        spared = any(row.is_untimed for row in rows)
        may_use_gpu = spared and (self._executor.pool.used_gpu or not self._ledger.policy.surveys)
        skipped = [] if may_use_gpu else endings.skipped_for_a_gpu(self._ledger)
        # A suite skips its GPU benchmarks when the driver is too old, and says no more.
        old_driver = gpu.unsuited_driver() if skipped else None
        faults = [old_driver] if old_driver else endings.runner_faults(rows, gpu.driver)
        faults += self._tests.problems(rows)
        if not suite_size:
            return [
                *faults,
                endings.nothing_selected(self._workspace.contents.names, settings.keyword),
            ]
        if settings.gpu and skipped:
            why = skipped[0].note
            return [*faults, f"A GPU was asked for, but every GPU benchmark was skipped: {why}"]
        return [*faults, *endings.suspect_throughout(rows), *endings.misconfigured(rows, settings)]

    def _queue(self, benchmarks: list[str]) -> Queue:
        imports, kinds = self._executor.imports.get("head"), self._executor.orders.kinds
        distances = (
            self._impact.distances(imports, benchmarks) if imports and imports.functions else {}
        )
        known = (name for name in benchmarks if self._ledger.histories[name].subject.reach)
        scripts = {file for file, kind in kinds.items() if kind == "scripts"}
        tests = self._tests.distances
        return Queue(distances | dict.fromkeys(known, 0) | tests, scripts, optional=tests.keys())

    def _coverage(self) -> Coverage | None:
        """None where a function may only seem uncovered, for want of a benchmark's footprint."""
        coverage, histories = self._impact.coverage(), self._ledger.histories.values()
        ran = [
            h for h in histories if isinstance(h.subject, Collected) and (h.passed() or h.surveyed)
        ]
        in_python = [h for h in ran if not h.name.startswith(f"{COMMAND_SUITE}::")]
        is_whole = bool(in_python) == bool(ran) and all(history.surveyed for history in ran)
        is_whole &= self._tests.is_whole and all(
            row.status != "unmeasured" for row in self._ledger.rows()
        )
        return coverage if is_whole or not coverage.uncovered else None
