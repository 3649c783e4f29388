"""From a history to its row in run.json."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from drperf.judge.metrics import METRICS, PEAKS, TIMES, suites_own
from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.plan.attempts import BaseCannotRun, Lineup, Pair, Recompile
from drperf.measure.plan.history import AnyHistory
from drperf.measure.plan.outcomes import Failed, Measured, Readout, Skipped, Trouble
from drperf.measure.plan.scrutiny import costs_of, surroundings_of
from drperf.model import Failure, Measurement, Samples, Side, Status, TimeSample, ValueSamples

Times = dict[str, tuple[TimeSample, ...]]  # by metric


def empty_row(
    history: AnyHistory, status: Status, failure: Failure | None = None, note: str | None = None
) -> Measurement:
    """The row of a benchmark that ends with no comparison."""
    lineup = history.lineup
    readouts = (each for _, found in history.passed() for each in found.readouts.values())
    return Measurement(
        id=history.name,
        status=status,
        failure=failure,
        note=note,
        workload=lineup.workload,
        schedule=lineup.schedule,
        group=next((each.group for each in readouts if each.group), None),
    )


def sampled_row(history: AnyHistory, lineup: Lineup) -> Measurement:
    """The row that the pairs of `lineup` make."""
    passed = history.passed(lineup)
    status: Status = "compared" if passed else "unmeasured"
    failure = note = None
    if passed and isinstance(base := lineup.base, BaseCannotRun):
        if isinstance(base.with_own_files, Failed):
            status, failure = "fixed", base.with_own_files.failure
        else:
            status, note = "added", said_of_base(base.trouble)
    if flakes := [failed for where, failed in history.flakes if where == lineup]:
        status = status if status in ("added", "fixed") else "flaky"
        failure = flakes[-1].failure
        note = _said_of_flakes(flakes, len(passed))
    loads = [found.gpu_load for pair, found in passed if pair.peaks and found.gpu_load]
    readouts = [each for _, found in passed[::-1] for each in found.readouts.items()]
    facts = {
        "workload": lineup.workload,
        "schedule": lineup.schedule,
        "flakes": dict(Counter(each.side for each in flakes)),
        "gpu_load": max(loads, key=lambda load: load.head, default=None),
        "extra_info": {side: each.extra_info for side, each in readouts if each.extra_info},
        "costs": costs_of(history, lineup),
        "surroundings": surroundings_of(history, lineup),
    }
    samples = dict(samples_of(passed))
    before, after = times_around_recompiling(history, lineup)
    for name in before:
        samples[name] = after[name] if len(after.get(name, ())) >= FEWEST_PAIRS else before[name]
    return empty_row(history, status, failure, note).model_copy(update=facts).with_samples(samples)


def samples_of(passed: Sequence[tuple[Pair, Measured]]) -> Samples:
    samples: dict[str, Any] = _times(passed)
    for pair, found in passed:
        samples = with_readouts(samples, found.readouts, peaks=pair.peaks, quick=pair.quick)
        for name in {name for each in found.readouts.values() for name in each.units}:
            samples[name] = _with_facts(samples[name], name, found)
    return samples


def _with_facts(values: ValueSamples, name: str, latest: Measured) -> ValueSamples:
    facts: dict[str, object] = {}
    for better in filter(None, (each.better.get(name) for each in latest.readouts.values())):
        facts |= {"higher_is_better": better == "higher", "direction_given": True}
    if latest.suspicion:
        facts["suspect"] = {**values.suspect, len(values.head) - 1: latest.suspicion}
    return values.model_copy(update=facts)


def with_readouts(
    samples: Samples, readouts: Mapping[Side, Readout], *, peaks: str | None, quick: bool = False
) -> dict[str, Any]:
    """`samples` and one more of each metric that the readouts have. `peaks` is as in `Pair`."""
    kinds = {name: kind for name, kind in METRICS.items() if peaks or name not in PEAKS}
    for readout in readouts.values():
        kinds |= {name: suites_own(name, unit) for name, unit in readout.units.items()}
    grown = dict(samples)
    for name, kind in kinds.items():
        probed = {side: each.probed[name] for side, each in readouts.items() if name in each.probed}
        alone = peaks == "alone"
        if probed and (more := kind.add(samples.get(name), probed, alone=alone, quick=quick)):
            grown[name] = more
    return grown


def times_around_recompiling(history: AnyHistory, lineup: Lineup) -> tuple[Times, Times]:
    """The times from before it and from after. Without recompiling, all count as after."""
    before: list[tuple[Pair, Measured]] = []
    after: list[tuple[Pair, Measured]] = []
    for attempt, outcome in history.steps:
        if isinstance(attempt, Recompile):
            before, after = before + after, []
        elif isinstance(attempt, Pair) and isinstance(outcome, Measured):
            after += [(attempt, outcome)] if attempt.lineup == lineup else []
    return _times(before), _times(after)


def said_of_base(trouble: Trouble) -> str | None:
    if isinstance(trouble, Failed):
        return f"On base: {trouble.failure.message}"
    return f"Skipped on base: {trouble.reason}" if isinstance(trouble, Skipped) else None


def _said_of_flakes(flakes: Sequence[Failed], passed: int) -> str:
    if len(flakes) == 1:
        return f"It failed on {flakes[0].side}, then passed in a fresh process."
    sides = [each.side for each in flakes]
    head, base = (f"{sides.count(side) or 'none'} on {side}" for side in ("head", "base"))
    return f"It failed in {len(sides)} of {len(sides) + passed} pairs: {head} and {base}."


def _times(passed: Iterable[tuple[Pair, Measured]]) -> Times:
    """Sides that did not take turns are far noisier, so those count only where all are so."""
    counted = [
        found
        for pair, found in passed
        if not pair.own_processes or pair.lineup.schedule == "one_at_a_time"
    ]
    times = {name: tuple(filter(None, (getattr(each, name) for each in counted))) for name in TIMES}
    return {name: samples for name, samples in times.items() if samples}
