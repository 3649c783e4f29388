"""The rows that a maintainer has accepted."""

from collections.abc import Container, Iterable, Sequence
from functools import partial

from pydantic import ConfigDict

from drperf.github.state.ceilings import ceilings_for, is_within
from drperf.judge.metrics import threshold_of
from drperf.model import Acceptance, Report, Result, Thresholds, conclude


class StoredAcceptance(Acceptance):
    """One `/perf accept`, with how far it reaches."""

    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our changes

    ceilings: dict[str, dict[str, float]]  # by benchmark


def accept(
    rows: Iterable[Result], thresholds: Thresholds, by: str, reason: str
) -> StoredAcceptance:
    ceilings = {
        row.id: ceilings_for(row, partial(threshold_of, thresholds, row.id)) for row in rows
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


def needs_acceptance(row: Result) -> bool:
    """Whether `row` stands in the way of a pass, and a maintainer's word could clear it."""
    return row.flagged or bool(row.doubt and not row.accepted)


def _apply(row: Result, terms: StoredAcceptance | None) -> Result:
    if terms is None or not needs_acceptance(row):
        return row
    if is_within(row, terms.ceilings[row.id]):
        return row.model_copy(update={"accepted": Acceptance(by=terms.by, reason=terms.reason)})
    lapsed = f"The acceptance by `{terms.by}` has lapsed, because this has got worse since."
    return row.model_copy(update={"note": f"{lapsed} {row.note or ''}".strip()})
