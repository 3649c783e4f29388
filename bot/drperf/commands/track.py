"""`drperf track`."""

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from drperf import pipeline
from drperf.commands.histories import open_store, warn
from drperf.commands.options import read_config
from drperf.commands.output import output_folder
from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.history import agenda, entries
from drperf.history.line import Line, read_line, require_place
from drperf.history.store import REF, Store
from drperf.history.timeline import Timeline, read_timeline
from drperf.judge import judge
from drperf.measure.progress import OneStage, Progress
from drperf.model import Run
from drperf.model.entry import Entry, Wanted
from drperf.report.files import write_report
from drperf.report.history.words import outcome_of, title_of
from drperf.report.progress_display import open_progress
from drperf.text import log_safe
from drperf.units import format_seconds
from drperf.workspace.git import Repository, open_repository
from drperf.workspace.git.revisions import find_commit
from drperf.workspace.interpreter import find_python
from drperf.workspace.project.suite import MissingPath, NoSuite


class _BudgetSpent(Exception):
    pass


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        config, repo = read_config(args), open_repository(args.repo)
        line = read_line(repo, find_commit(repo, args.revision), config.release_tags)
        first = require_place(repo, line, args.since) if args.since else line.tip
        find_python(config.python)  # or each commit would fail for it
        store = open_store(repo, args.name)
        if args.push:
            store.require_remote()
        is_complete = _Tracker(repo, store, line, config, out, args.push).track_from(first)
        if args.push:
            store.push()
        if any(out.iterdir()):
            print(f"Each comparison's report is in {log_safe(str(out))}", file=sys.stderr)
    return 0 if is_complete else 2


@dataclass
class _Tracker:
    repo: Repository
    store: Store
    line: Line
    config: Config
    out: Path
    pushes: bool

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.config.budget
        self._selection = entries.selection_of(self.config)
        self._has_measured = False
        self._failed: set[int] = set()  # commits that an earlier command could not track

    def track_from(self, first: int) -> bool:
        """Returns whether the last commit is tracked, and nothing was cut short."""
        tip = self.line.tip
        known = self._read(tip if first == tip else None)
        for remark in known.remarks():
            warn(remark)
        if known.strays and not known.made and self.repo.is_shallow():
            raise DrPerfError(
                f"this clone is too shallow to hold a tracked commit; {self.repo.how_to_deepen()}"
            )
        tried = {each.commit for each in known.made if each.is_empty and not each.is_anchor}
        self._failed = failed = tried - {tip, *known.tracked}
        places = range(first, tip + 1)
        try:
            is_complete = self._track_all([place for place in places if place not in failed], known)
        except _BudgetSpent:
            budget = format_seconds(self.config.budget)
            warn(f"the budget of {budget} ran out; run it again to go on")
            return False
        # These come last, or they might take the whole budget of every command.
        if again := failed.intersection(places):
            with contextlib.suppress(_BudgetSpent):
                self._track_all(range(min(again), tip + 1), self._read(None), is_retry=True)
        return is_complete

    def _track_all(self, places: Sequence[int], known: Timeline, *, is_retry: bool = False) -> bool:
        is_complete, follows_new = True, False
        for place in places:
            # One that was tracked across a range needs measuring again once that is filled.
            if follows_new or agenda.next_link(known, place, self._selection):
                follows_new, is_complete = self._track(place)
            elif place == self.line.tip and not is_retry:
                print(f"{self.line.sha(place)[:7]} is tracked already")
                is_complete = self._keep_up(place)
        return is_complete

    def _track(self, place: int) -> tuple[bool, bool]:
        """Whether the commit was added, and whether it has all of its evidence."""
        timeline = self._read(place)
        if (wanted := agenda.next_link(timeline, place, self._selection)) is None:
            return False, True
        is_last = place == self.line.tip
        try:
            entry = self._compare(wanted)
        except DrPerfError as error:
            if is_last:
                raise
            entry = entries.failed_entry(wanted, self._selection, str(error))
        if not entries.says_anything(entry):
            why = next(iter(entry.problems), "no benchmark ran")
            warn(f"{wanted.commit[:7]} was not tracked: {why}")
            if not (is_last or place in self._failed):
                self._store(timeline, entries.failed_entry(wanted, self._selection, why))
            return False, False
        self._store(timeline, entry)
        for problem in entry.problems:
            warn(f"{wanted.commit[:7]}: {problem}")
        return True, self._keep_up(place) and not entry.problems

    def _keep_up(self, place: int) -> bool:
        """Returns whether every benchmark has been reached at the commit."""
        timeline, is_complete = self._read(place), True
        for wanted in agenda.upkeep(timeline, place, self._selection):
            try:
                entry = self._compare(wanted)
            except DrPerfError as error:
                warn(f"cannot measure {title_of(wanted, self.line)}: {error}")
                entry = entries.failed_entry(wanted, self._selection, str(error))
            self._store(timeline, entry)
            statuses = {row.status for row in entry.benchmarks} or {"unmeasured"}
            is_complete &= entry.anchor or "unmeasured" not in statuses
        return is_complete

    def _read(self, place: int | None) -> Timeline:
        return read_timeline(self.store, self.line, self.config, recent_at=place)

    def _compare(self, wanted: Wanted) -> Entry:
        title = title_of(wanted, self.line)
        folder = self.out / f"{wanted.commit[:7]}-{wanted.base[:7]}"
        had_less_time, self._has_measured = self._has_measured, True
        if (left := self._deadline - time.monotonic()) <= 0 and had_less_time:
            raise _BudgetSpent
        config = self.config.model_copy(update={"budget": left}) if had_less_time else self.config
        try:
            with open_progress() as progress:
                measured = self._measure(wanted, config, folder, OneStage(progress, title))
        except DrPerfError:
            if time.monotonic() < self._deadline or not had_less_time:
                raise
            raise _BudgetSpent from None
        # The next command will give it more. One that had it all is kept as far as it got.
        if had_less_time and measured.problems and time.monotonic() > self._deadline:
            raise _BudgetSpent
        report = judge(measured, config.thresholds)
        write_report(report, folder, run=measured)
        entry = entries.entry_for(wanted, measured, report, self._selection, self.repo)
        if entries.says_anything(entry):
            print(log_safe(f"{title}: {outcome_of(wanted, report)}"), flush=True)
        return entry

    def _measure(self, wanted: Wanted, config: Config, folder: Path, progress: Progress) -> Run:
        asked = pipeline.Request(self.repo.path, None, None)
        try:
            return pipeline.measure_wanted(asked, wanted, config, folder, progress)
        except (NoSuite, MissingPath):  # an old commit, from before the benchmarks were written
            asked = replace(asked, suite_from=self.line.sha(self.line.tip))
            return pipeline.measure_wanted(asked, wanted, config, folder, progress)

    def _store(self, timeline: Timeline, entry: Entry) -> None:
        timeline.record(self.store, entry)
        try:
            if self.pushes:
                self.store.push()
        except DrPerfError as error:
            warn(f"{error}; {REF} has it here, and the push will be tried again at the end")
            self.pushes = False
