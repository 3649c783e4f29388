"""What to do next with a benchmark, given what has happened to it. No I/O and no clock."""

from drperf.measure.plan.attempts import Attempt, Check, Lineup, Pair
from drperf.measure.plan.history import AnyHistory, Policy, Rule
from drperf.measure.plan.parity import next_for_rule, rule_row
from drperf.measure.plan.profiles import with_profiles
from drperf.measure.plan.rows import sampled_row
from drperf.measure.plan.sampling import next_sample
from drperf.measure.plan.triage import triage
from drperf.model import Measurement


def next_step(history: AnyHistory, policy: Policy) -> Attempt | Measurement:
    """The attempt to run next or, once none is needed, the finished row."""
    if isinstance(history.subject, Rule):
        return next_for_rule(history, policy)
    decision = triage(history, policy)
    step = next_sample(history, decision, policy) if isinstance(decision, Lineup) else decision
    return with_profiles(step, history) if isinstance(step, Measurement) else step


def row_so_far(history: AnyHistory, upcoming: Attempt) -> Measurement:
    """The row of a benchmark whose run ends before `upcoming`."""
    if isinstance(history.subject, Rule):
        return rule_row(history.subject)
    row = sampled_row(history, upcoming.lineup if isinstance(upcoming, Pair) else history.lineup)
    if isinstance(upcoming, Check):
        return row.model_copy(update={"status": "unmeasured", "failure": upcoming.failed.failure})
    return row
