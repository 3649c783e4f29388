"""The ordinary tests that a run measures, of all that `tests` names. Any may be left out."""

import math
from collections.abc import Iterator, Sequence, Set

from drperf.impact.change import Change
from drperf.impact.sampling import Nearness
from drperf.judge import judge_row
from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.ledger import Ledger
from drperf.measure.plan.outcomes import Absent
from drperf.measure.plan.subjects import Suite
from drperf.model import Measurement, Settings, Shard
from drperf.text import plural
from drperf.worker.suites.files import files, is_test_file
from drperf.worker.suites.pytest_kind import defines_benchmarks
from drperf.workspace.trees import Workspace

# For each second of the budget. Every full start collects the files anew.
_BYTES, _TESTS = 1000, 1
_FEWEST_BYTES, _FEWEST_TESTS = 100_000, 20
_A_SIGN = 2  # times the threshold


class SampleOfTests:
    def __init__(self, workspace: Workspace, change: Change, settings: Settings) -> None:
        self.distances: dict[str, float] = {}  # of those that were chosen
        self._nearness, self._budget = Nearness(change), settings.budget
        self._lost_touched = False
        self._collected = self._unloaded = self._dropped = 0
        top, tests = workspace.tree("head", "head").checkout, workspace.contents.tests
        found = (
            path for each in tests if "::" not in each for path in files(top, is_test_file, each)
        )
        sizes = {
            str(p): (top / p).lstat().st_size for p in found if not defines_benchmarks(top / p)
        }
        # What `-k` asks for may be in any file.
        most = math.inf if settings.keyword else max(_BYTES * self._budget, _FEWEST_BYTES)
        self.unsampled = self._nearness.files_beyond(sizes, most)
        self._files = sizes.keys()

    @property
    def is_whole(self) -> bool:
        return not (self.unsampled or self._dropped)

    def choose(self, suite: Suite) -> list[str]:
        """The suite's names, with the nearest of its tests in place of all."""
        names, tests = suite.names(), suite.tests
        on_head = [test for test in tests if not isinstance(suite.head.obstacle(test), Absent)]
        ranked = list(self._nearness.of_tests(on_head).items())
        self.distances = dict(ranked[: max(int(_TESTS * self._budget), _FEWEST_TESTS)])
        self._collected, self._dropped = len(ranked), len(ranked) - len(self.distances)
        self._unloaded = len(suite.head.errors.keys() & suite.base.errors.keys() & self._files)
        return [*(name for name in names if name not in tests), *self.distances]

    def drop(self, ledger: Ledger, names: Sequence[str]) -> None:
        self._dropped += len(names)
        for name in names:
            self._lost_touched |= bool(ledger.row(name).touched)
            ledger.remove(name)

    def cut_short(self, ledger: Ledger, slow: Set[str]) -> bool:
        """At the budget's end, drop those that have shown nothing. Returns whether that will do."""
        unfinished = ledger.unfinished()
        if not unfinished <= self.distances.keys():
            return False
        idle = [
            name for name in unfinished - slow if not _has_shown_something(ledger.row(name), ledger)
        ]
        if len(idle) == len(ledger.histories):
            return False
        self.drop(ledger, idle)
        return all(ledger.row(name).status != "unmeasured" for name in ledger.unfinished())

    def problems(self, rows: Sequence[Measurement]) -> Iterator[str]:
        if self._lost_touched and not any(row.touched and row.time for row in rows):
            yield "The budget did not reach any of the tests that the change touches."

    def warnings(self, rows: Sequence[Measurement], shard: Shard | None) -> Iterator[str]:
        if not self.is_whole:
            taken = sum(row.id in self.distances for row in rows)
            by = f" by shard {shard.index}/{shard.count}" if shard else ""
            files = f", and {plural(len(self.unsampled), 'further test file')} not collected"
            yield (
                f"The tests were sampled to fit the budget: {taken:,} of "
                f"{self._collected:,} were taken{by}, nearest to the change first"
                f"{files if self.unsampled else ''}. A larger `budget` takes more."
            )
        if self._unloaded:
            yield (
                f"{plural(self._unloaded, 'test file')} could not be imported on either side. "
                "`drperf list` says why."
            )


def _has_shown_something(row: Measurement, ledger: Ledger) -> bool:
    policy = ledger.policy
    if row.failure or len(row.time) >= FEWEST_PAIRS:
        return True
    metrics = judge_row(row, policy.thresholds, policy.suite_size, policy.untouched).metrics
    return any(
        metric.verdict in ("worse", "better", "inconclusive")
        and (metric.ratio or 1) > 1 + _A_SIGN * policy.thresholds.of(row.id, name)
        for name, metric in metrics.items()
    )
