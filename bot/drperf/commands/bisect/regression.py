"""The one regression that a search follows, and whether a comparison shows it."""

import math
from dataclasses import dataclass

from drperf.commands.bisect.answer import Mark
from drperf.judge.metrics import exhausted_by
from drperf.model import Failure, Report, Result
from drperf.report.failures import kind_of
from drperf.report.figures import figure, label
from drperf.report.groups import group_results

FAILS_ON_BASE = ("added", "fixed", "broken_on_base")
# Any other failure means that the commit does not run, which is stepped over.
_FOLLOWED_FAILURES = ("oom", "timeout")
# Where only failing matters, a wide threshold ends the timing soon.
_WIDE = 1.0


@dataclass(frozen=True)
class Regression:
    benchmark: str
    metric: str  # or the kind of failure
    failure: Failure | None = None
    size: float = math.inf  # the factor between the ends

    @property
    def title(self) -> str:
        return kind_of(self.failure).title.lower() if self.failure else label(self.metric)

    def search_threshold(self, threshold: float) -> float:
        """Half of the change between the ends, so that a lesser change on the way is not blamed."""
        if self.failure:
            return _WIDE
        return max(threshold, math.sqrt(self.size) - 1) if math.isfinite(self.size) else threshold

    def row_in(self, report: Report) -> Result | None:
        return next((row for row in report.benchmarks if row.id == self.benchmark), None)

    def mark(self, report: Report) -> tuple[Mark, str]:
        """Whether the head of `report` has this regression, and the figures or the reason."""
        if (row := self.row_in(report)) is None:
            return "does_not_run", next(iter(report.problems), "the benchmark is not there")
        why = row.failure.message if row.failure else row.note or row.status.replace("_", " ")
        if row.status in FAILS_ON_BASE:
            return "no_baseline", why
        if row.status == "new_failure":
            return "bad" if row.failure and self._includes(row.failure) else "does_not_run", why
        if row.status in ("skipped", "removed"):
            return "does_not_run", why
        if self.failure and row.status == "compared":
            return "good", "it runs"
        if self.failure or (metric := row.metrics.get(self.metric)) is None:
            return "inconclusive", next(iter(report.problems), why)
        shown = figure(self.metric, metric)
        detail = f"{shown.label} {shown.base} -> {shown.head}"
        detail += f", {shown.change}" if shown.change else ""
        detail += f" ({shown.interval})" if shown.interval else ""
        if metric.verdict == "inconclusive":
            return "inconclusive", detail
        return "bad" if metric.verdict == "worse" else "good", detail

    def _includes(self, failure: Failure) -> bool:
        if self.failure:
            return failure.kind == self.failure.kind
        # Running out of memory is growth too.
        return failure.kind == "oom" and exhausted_by(failure).name == self.metric


def find_regressions(report: Report) -> list[Regression]:
    """The worst first."""
    groups = group_results(report)
    failures = [
        Regression(row.id, row.failure.kind, row.failure)
        for row in groups["new_failure"]
        if row.failure and row.failure.kind in _FOLLOWED_FAILURES
    ]
    changes = [
        Regression(row.id, name, size=metric.magnitude)
        for row in groups["regressed"]
        for name, metric in row.metrics.items()
        if metric.verdict == "worse"
    ]
    return failures + sorted(changes, key=lambda change: -change.size)
