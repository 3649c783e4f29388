"""Regressions that a maintainer has accepted, and how far each may go."""

from collections.abc import Container, Iterable, Sequence

from pydantic import ConfigDict

from drperf.judge.metrics import threshold_of
from drperf.model import Acceptance, Metric, Report, Result, Thresholds, conclude

# The share by which an accepted regression may grow, since no two runs measure it alike.
_SLACK = 0.1
_UNBOUNDED = 1e12
# With the failure's kind, this stands for a metric's name in the ceilings of a failing benchmark.
_FAILURE = "failure:"


class StoredAcceptance(Acceptance):
    """One `/perf accept`, with how far it reaches."""

    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our changes

    ceilings: dict[str, dict[str, float]]  # by benchmark and metric: the largest factor accepted


def accept(
    rows: Iterable[Result], thresholds: Thresholds, by: str, reason: str
) -> StoredAcceptance:
    ceilings = {
        row.id: {
            name: _ceiling(metric, threshold_of(thresholds, row.id, name)) if metric else 1
            for name, metric in _harms(row).items()
        }
        for row in rows
    }
    return StoredAcceptance(by=by, reason=reason, ceilings=ceilings)


def add_acceptance(
    stored: Sequence[StoredAcceptance], new: StoredAcceptance
) -> tuple[StoredAcceptance, ...]:
    """`stored` with `new`, which replaces any earlier acceptance of the same benchmarks."""
    return (*withdraw(stored, new.ceilings), new)


def withdraw(
    stored: Sequence[StoredAcceptance], rows: Container[str]
) -> tuple[StoredAcceptance, ...]:
    kept = []
    for terms in stored:
        if rest := {row: c for row, c in terms.ceilings.items() if row not in rows}:
            kept.append(terms.model_copy(update={"ceilings": rest}))
    return tuple(kept)


def apply_acceptances(report: Report, stored: Sequence[StoredAcceptance]) -> Report:
    by_row = {row: terms for terms in stored for row in terms.ceilings}
    rows = tuple(_apply(row, by_row.get(row.id)) for row in report.benchmarks)
    if rows == report.benchmarks:
        return report
    conclusion = conclude(rows, report.problems)
    return report.model_copy(update={"benchmarks": rows, "conclusion": conclusion})


def _apply(row: Result, terms: StoredAcceptance | None) -> Result:
    if terms is None or not row.flagged:
        return row
    ceilings = terms.ceilings[row.id]
    if all(
        name in ceilings and (metric is None or _bounds(metric)[0] <= ceilings[name])
        for name, metric in _harms(row).items()
    ):
        return row.model_copy(update={"accepted": Acceptance(by=terms.by, reason=terms.reason)})
    lapsed = f"The acceptance by `{terms.by}` has lapsed, because this has got worse since."
    return row.model_copy(update={"note": f"{lapsed} {row.note or ''}".strip()})


def _harms(row: Result) -> dict[str, Metric | None]:
    harms: dict[str, Metric | None] = {n: m for n, m in row.metrics.items() if m.verdict == "worse"}
    if row.status == "new_failure":
        harms[_FAILURE + (row.failure.kind if row.failure else "")] = None
    return harms


def _ceiling(metric: Metric, threshold: float) -> float:
    most = _bounds(metric)[1]
    return round(max(most * (1 + threshold), most + _SLACK * (most - 1)), 3)


def _bounds(metric: Metric) -> tuple[float, float]:
    """The least and the greatest factor by which `metric` is worse, whichever way worse is."""
    size = min(metric.magnitude, _UNBOUNDED)
    if not (metric.ratio and metric.interval and metric.interval[0] > 0):
        return size, size
    low, high = metric.interval
    least, most = (low, high) if metric.ratio >= 1 else (1 / high, 1 / low)
    return min(least, _UNBOUNDED), min(most, _UNBOUNDED)
