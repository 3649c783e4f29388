"""What to do next with a benchmark, given what has happened to it. No I/O and no clock."""

from drperf.measure.plan.attempts import Attempt, Check, Lineup, Pair
from drperf.measure.plan.history import AnyHistory, Policy, Rule
from drperf.measure.plan.outcomes import Failed
from drperf.measure.plan.parity import next_for_rule, rule_row
from drperf.measure.plan.profiles import with_profiles
from drperf.measure.plan.reach import NOT_TIMED, is_spared, with_reach
from drperf.measure.plan.rows import empty_row, sampled_row
from drperf.measure.plan.sampling import next_sample
from drperf.measure.plan.triage import triage
from drperf.model import Measurement


def next_step(history: AnyHistory, policy: Policy) -> Attempt | Measurement:
    """The attempt to run next or, once none is needed, the finished row."""
    if isinstance(history.subject, Rule):
        return next_for_rule(history, policy)
    decision = triage(history, policy)
    step: Attempt | Measurement
    if isinstance(decision, Lineup):
        if policy.untouched == "skip" and is_spared(history, decision, policy):
            return empty_row(history, "skipped", note=NOT_TIMED).model_copy(
                update={"touched": False}
            )
        step, lineup = next_sample(history, decision, policy), decision
    else:
        step, lineup = decision, history.lineup
    return _completed(step, history, lineup) if isinstance(step, Measurement) else step


def row_so_far(history: AnyHistory, upcoming: Attempt) -> Measurement:
    """The row of a benchmark whose run ends before `upcoming`."""
    if isinstance(history.subject, Rule):
        return rule_row(history.subject)
    lineup = upcoming.lineup if isinstance(upcoming, Pair) else history.lineup
    row, last = sampled_row(history, lineup), history.pairs[-1][1] if history.pairs else None
    if isinstance(upcoming, Check):
        row = row.model_copy(update={"status": "unmeasured", "failure": upcoming.failed.failure})
    elif row.status == "unmeasured" and isinstance(last, Failed):
        row = row.model_copy(update={"failure": last.failure})
    return _completed(row, history, lineup)


def _completed(row: Measurement, history: AnyHistory, lineup: Lineup) -> Measurement:
    row = with_profiles(with_reach(row, history, lineup), history)
    return row.model_copy(update={"history": history.on_main}) if history.on_main else row
