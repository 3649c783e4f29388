"""The costs that pairs read in passing, and whether one of them needs a closer look."""

from collections.abc import Sequence

from drperf.judge.metrics import COSTS, LEAKS, findings
from drperf.judge.surroundings import leaves_work
from drperf.measure.plan.attempts import Lineup, Scrutiny
from drperf.measure.plan.history import AnyHistory, Policy
from drperf.measure.plan.outcomes import Measured, Scrutinised
from drperf.model import CostSample, Side, Surroundings

_PAIRS_FOR_SURROUNDINGS = 5


def next_scrutiny(
    history: AnyHistory, lineup: Lineup, policy: Policy, *, spared: bool
) -> Scrutiny | None:
    costs = costs_of(history, lineup)
    found = findings(history.name, costs, policy.thresholds, policy.suite_size, spared=spared)
    wanted = {name: each.metric for name, each in found.items() if each.needs == "scrutiny"}
    if "first_call" in wanted:  # forked workers have the libraries that it may be importing
        return Scrutiny(history.name, lineup, ("first_call",), files=None)
    if not wanted:
        return None
    seen = [cost for name in wanted for s in costs[name] for cost in (s.base, s.head) if cost]
    return Scrutiny(
        history.name,
        lineup,
        tuple(wanted),
        files=None if history.needs_full_starts else (lineup.head.file,),
        calls=max(_calls_to_show(costs[name], LEAKS[name].floor) for name in wanted),
        kept=max(cost.amount for cost in seen),
        brief=all(metric and metric.verdict == "unchanged" for metric in wanted.values()),
    )


def _calls_to_show(samples: Sequence[CostSample], floor: float) -> int:
    """Calls among which one is sure to leak: a stretch without one would clear the benchmark."""
    pairs = [(each.base, each.head) for each in samples if each.base and each.head]
    always = all(max(base.amount, head.amount) > floor for base, head in pairs)
    calls = (min if always else max)(cost.calls for pair in pairs for cost in pair)
    return calls + calls // 4  # its period may have begun in the warm-up


def costs_of(history: AnyHistory, lineup: Lineup) -> dict[str, tuple[CostSample, ...]]:
    costs: dict[str, list[CostSample]] = {name: [] for name in COSTS}
    for _, measured in history.passed(lineup):
        for name in COSTS:
            if sample := _sample(measured, name):
                costs[name].append(sample)
    for attempt, outcome in history.steps:
        if isinstance(attempt, Scrutiny) and attempt.lineup == lineup:
            found = outcome.samples if isinstance(outcome, Scrutinised) else {}
            for name in attempt.metrics:
                costs[name].append(found.get(name, CostSample(scrutiny=True)))
    # Work that piles up behind the calls holds memory only until it is done.
    unknown = LEAKS if leaves_work(surroundings_of(history, lineup)) else {}
    return {name: tuple(found) for name, found in costs.items() if found and name not in unknown}


def surroundings_of(history: AnyHistory, lineup: Lineup) -> tuple[dict[Side, Surroundings], ...]:
    pairs = (measured.readouts for _, measured in history.passed(lineup)[:_PAIRS_FOR_SURROUNDINGS])
    return tuple({side: each.surroundings for side, each in pair.items()} for pair in pairs)


def _sample(measured: Measured, name: str) -> CostSample | None:
    readouts = measured.readouts
    costs = {side: each.costs[name] for side, each in readouts.items() if name in each.costs}
    if not costs:
        return None
    if name in LEAKS:  # memory that neither side uses, such as a GPU's, has no leak to report
        peaks = (each.probed.get(LEAKS[name].peak) for each in readouts.values())
        if not any(peak and peak.value for peak in peaks):
            return None
    recorded = name not in LEAKS and measured.reach is not None
    return CostSample(base=costs.get("base"), head=costs.get("head"), recorded=recorded)
