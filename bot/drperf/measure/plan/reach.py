"""Whether the change touches a benchmark, and what the benchmark gets for that."""

from drperf.impact.verdict import Reach
from drperf.measure.plan.attempts import BaseCannotRun, Lineup, Survey
from drperf.measure.plan.history import AnyHistory, Collected, Policy
from drperf.measure.plan.outcomes import BadStart, Failed
from drperf.model import Measurement

NOT_TIMED = "The change does not touch it."

_UNEQUAL = Reach(True, "The sides cannot both run head's version of it.")


def reach_of(history: AnyHistory, lineup: Lineup) -> Reach | None:
    """`None` until it is known. A benchmark whose reach stays unknown is measured in full."""
    known = history.subject.reach if isinstance(history.subject, Collected) else None
    if known and known.touched:
        return known
    if isinstance(lineup.base, BaseCannotRun) or lineup.workload != "head":
        return _UNEQUAL
    return known or history.surveyed


def is_spared(history: AnyHistory, lineup: Lineup, policy: Policy) -> bool:
    reach = reach_of(history, lineup)
    return reach is not None and not reach.touched and policy.untouched != "measure"


def next_survey(history: AnyHistory, lineup: Lineup, policy: Policy) -> Survey | None:
    """None after one has failed, since the recorder may have been the cause."""
    ends = (end for pair, end in history.pairs if pair.survey and pair.lineup == lineup)
    failed = any(isinstance(end, Failed | BadStart) for end in ends)
    if not policy.surveys or failed or history.surveyed or history.passed():
        return None
    return Survey(policy.untouched, reach_of(history, lineup))


def with_reach(row: Measurement, history: AnyHistory, lineup: Lineup) -> Measurement:
    reach = reach_of(history, lineup)
    if row.status == "new_failure" and not (reach and reach.touched):
        reach = Reach(True)
    # A skipped row that is untouched is one that `untouched = "skip"` has spared.
    if reach is None or (row.status in ("skipped", "removed") and not reach.touched):
        return row
    return row.model_copy(update={"touched": reach.touched, "touched_by": reach.because})
