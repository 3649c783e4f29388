"""Measuring a parity rule: on each side, its two benchmarks take turns as base and head do."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drperf.judge.parity import standing
from drperf.measure.execute.sampling import Sample, Sampler
from drperf.measure.outcomes import Crowded, NotMeasured, OutOfTime, Skipped
from drperf.measure.progress import Progress
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.model import PARITY_SUITE, Overhead, ParityRule, Side, Status
from drperf.workspace.trees import Tree, Workspace

_MOST_PAIRS = 24
_SHARE_OF_BUDGET = 1 / 12


def rule_id(rule: ParityRule) -> str:
    first, second = (name.partition("::")[2] or name for name in (rule.benchmark, rule.baseline))
    return f"{PARITY_SUITE}::{first} against {second}"


@dataclass(kw_only=True)
class _Contest(Row):
    """One tree plays both parts: the benchmark is its "head", and the baseline its "base"."""

    rule: ParityRule
    played_on: Tree

    def benchmark(self, side: Side) -> str:
        return self.rule.benchmark if side == "head" else self.rule.baseline

    def tree(self, workspace: Workspace, side: Side) -> Tree:
        return replace(self.played_on, side=side)

    @property
    def overhead(self) -> Overhead:
        return Overhead(
            time=tuple(self.time), memory=tuple(self.memory), gpu_memory=tuple(self.gpu_memory)
        )


class ParityCheck:
    def __init__(self, crew: Crew, sampler: Sampler, progress: Progress, suite_size: int) -> None:
        self._crew = crew
        self._sampler = sampler
        self._progress = progress
        self._suite_size = suite_size

    def run(self, row: Row, benchmarks: Sequence[Row]) -> None:
        """`benchmarks` are the rows of those two that this run has measured."""
        assert row.parity
        if stopped := [
            b for b in benchmarks if b.status not in ("compared", "added", "fixed", "flaky")
        ]:
            state = stopped[0].status.replace("_", " ")
            gone = stopped[0].status in ("removed", "unmeasured")
            row.close("unmeasured" if gone else "skipped", note=f"{stopped[0].id} is {state}.")
            return
        self._progress.stage(f"Checking {row.id}")
        workspace = self._crew.workspace
        own_files = any(benchmark.workload != "head" for benchmark in benchmarks)
        trees = (
            workspace.tree("head", "head"),
            workspace.tree("base", "base" if own_files else "head"),
        )
        for tree in trees:
            contest = _Contest(row.id, rule=row.parity, played_on=tree, schedule=row.schedule)
            try:
                self._play(contest)
            except NotMeasured as trouble:
                if tree.side == "head":
                    status: Status = "skipped" if isinstance(trouble, Skipped) else "unmeasured"
                    row.close(status, note="One of its benchmarks did not run.")
                    return
                if not any(benchmark.status in ("added", "fixed") for benchmark in benchmarks):
                    row.close("unmeasured", note="One of its benchmarks did not run on base.")
                    return
            else:
                row.overheads[tree.side] = contest.overhead
            finally:
                self._crew.stop()
        head = row.overheads["head"]
        missing = [name for name in row.parity.limits if not getattr(head, name)]
        row.note = f"There is no figure for {' or '.join(missing)}." if missing else None
        # A rule may be shared with runners that have a GPU.
        nothing = len(missing) == len(row.parity.limits)
        row.status = (
            "compared" if not nothing else "skipped" if missing == ["gpu_memory"] else "unmeasured"
        )
        row.closed = True

    def _play(self, contest: _Contest) -> None:
        needs = {"full_start"}
        while needs and contest.pairs < _MOST_PAIRS:
            full = "full_start" in needs or contest.needs_full_start
            try:
                sample = self._sample(contest, full=full)
            except (Crowded, NotMeasured):
                if not full:
                    contest.needs_full_start = True
                    continue
                if contest.schedule == "one_at_a_time":
                    raise
                contest.start_over()
                contest.schedule, needs = "one_at_a_time", {"full_start"}
                continue
            contest.pairs += 1
            contest.time += [sample.time] if sample.time else []
            if full:
                contest.add_peaks(sample.peaks, alone=True)
            limits = contest.rule.limits.items()
            found = (standing(contest.overhead, *limit, self._suite_size) for limit in limits)
            needs = {each.needs for each in found if each and each.needs}

    def _sample(self, contest: _Contest, *, full: bool) -> Sample:
        left = self._crew.limits.deadline - time.monotonic()
        if left < 0:
            raise OutOfTime
        self._crew.stop()
        self._crew.end_pass()
        names = (contest.rule.benchmark, contest.rule.baseline)
        files = None if full else sorted({name.partition("::")[0] for name in names})
        apart = contest.schedule == "one_at_a_time"
        contest.pace.begin_pair(long=False, apart=apart)
        if apart:
            return self._sampler.apart(contest, files, left * _SHARE_OF_BUDGET)
        workers = self._crew.start(*contest.trees(self._crew.workspace), files=files)
        return self._sampler.together(workers, contest, None, left * _SHARE_OF_BUDGET)
