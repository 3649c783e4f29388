"""A parity rule's pairs. On head and then on base, its two benchmarks take turns in one tree.

In those pairs the limited benchmark stands where head does, and the baseline where base does.
"""

from dataclasses import replace

from drperf.judge.metrics import PEAKS
from drperf.judge.parity import standing
from drperf.measure.plan.attempts import Lineup, Pair, Part
from drperf.measure.plan.history import History, Policy, Rule, went_wrong_quickly
from drperf.measure.plan.outcomes import Measured, Outcome, Skipped
from drperf.measure.plan.reach import NOT_TIMED
from drperf.measure.plan.rows import samples_of
from drperf.measure.plan.sampling import pair_of
from drperf.measure.plan.triage import one_at_a_time
from drperf.model import Measurement, Overhead, ParityRule, Side, Status

_MOST_PAIRS = 24
_SIDES: tuple[Side, ...] = ("head", "base")


def next_for_rule(history: History[Rule], policy: Policy) -> Pair | Measurement:
    subject = history.subject
    if subject.rule is None:
        return rule_row(subject, note="It names a benchmark that is missing or did not load.")
    spared = [row for row in subject.rows if row.is_untimed]
    if spared and len(spared) == len(subject.rows):
        return rule_row(subject, "skipped", NOT_TIMED).model_copy(update={"touched": False})
    for row in subject.rows:
        if row not in spared and row.status not in ("compared", "added", "fixed", "flaky"):
            status: Status = "unmeasured" if row.status in ("removed", "unmeasured") else "skipped"
            return rule_row(subject, status, f"{row.id} is {row.status.replace('_', ' ')}.")
    overheads = {}
    for side in _SIDES:
        found = _next_on(side, history, subject.rule, policy)
        if isinstance(found, Pair):
            return found
        if isinstance(found, Overhead):
            overheads[side] = found
        elif side == "head":
            status = "skipped" if isinstance(found, Skipped) else "unmeasured"
            return rule_row(subject, status, "One of its benchmarks did not run.")
        elif not any(row.status in ("added", "fixed") for row in subject.rows):
            return rule_row(subject, note="One of its benchmarks did not run on base.")
    return _finished(subject, subject.rule, overheads)


def rule_row(subject: Rule, status: Status = "unmeasured", note: str | None = None) -> Measurement:
    return Measurement(
        id=subject.name, status=status, note=note, schedule=subject.schedule, parity=subject.rule
    )


def _next_on(
    side: Side, whole: History[Rule], rule: ParityRule, policy: Policy
) -> Pair | Overhead | Outcome:
    """The next pair on that side, all of its samples, or the outcome that stopped it."""
    history = History(whole.subject)
    for pair, outcome in whole.pairs:
        history = history.then(pair, outcome) if pair.lineup.head.code == side else history
    lineup = history.lineup if history.steps else _first_lineup(side, whole.subject, rule)
    for pair, outcome in history.pairs[-1:]:
        if not isinstance(outcome, Measured) and not went_wrong_quickly(pair, outcome):
            if lineup.schedule == "one_at_a_time":
                return outcome
            lineup = one_at_a_time(lineup, None)
    passed = history.passed(lineup)
    overhead = Overhead.model_validate(samples_of(passed))
    standings = [standing(overhead, *limit, policy.suite_size) for limit in rule.limits.items()]
    needs = {each.needs for each in standings if each and each.needs} if passed else {"full_start"}
    if not needs or len(passed) >= _MOST_PAIRS:
        return overhead
    for_peaks = "full_start" in needs
    pair = pair_of(history, lineup, for_peaks="full_start" if for_peaks else None, long=False)
    fresh = any(each and each.in_sight for each in standings)
    # No other row shares its workers.
    return replace(pair, peaks=None if pair.quick else "alone", fresh_server=fresh)


def _first_lineup(side: Side, subject: Rule, rule: ParityRule) -> Lineup:
    files = side if any(row.workload != "head" for row in subject.rows) else "head"
    limited, baseline = Part(rule.benchmark, side, files), Part(rule.baseline, side, files)
    return Lineup(limited, baseline, subject.schedule)


def _finished(subject: Rule, rule: ParityRule, overheads: dict[Side, Overhead]) -> Measurement:
    missing = [name for name in rule.limits if not getattr(overheads["head"], name)]
    note = f"There is no figure for {' or '.join(missing)}." if missing else None
    status: Status = "compared"
    if len(missing) == len(rule.limits):  # the config may be shared with runners that have a GPU
        on_gpu = all(name in PEAKS and PEAKS[name].device == "gpu" for name in missing)
        status = "skipped" if on_gpu else "unmeasured"
    return rule_row(subject, status, note).model_copy(update={"overheads": overheads})
