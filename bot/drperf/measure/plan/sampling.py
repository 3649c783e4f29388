"""Which pair a sound benchmark needs next, going by what the judge makes of those it has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from drperf.judge.finding import Finding, Need
from drperf.judge.metrics import METRICS, PEAKS, TIMES, findings
from drperf.judge.rule import DOUBT_FACTOR, FEWEST_PAIRS
from drperf.measure.plan.attempts import BaseCannotRun, Lineup, Pair, Recompile, Scrutiny
from drperf.measure.plan.history import AnyHistory, Policy
from drperf.measure.plan.outcomes import Measured, Pace
from drperf.measure.plan.reach import is_spared, next_survey
from drperf.measure.plan.rows import sampled_row, samples_of, times_around_recompiling
from drperf.measure.plan.scrutiny import next_scrutiny
from drperf.model import Measurement

_COSTLY_PAIR = 60.0  # seconds
_FEWEST_DEAR_PAIRS = 6
_GROSS = 1.2  # a ratio that is all but sure to be flagged
_DEAREST_FIRST: tuple[Need, ...] = ("alone", "full_start", "pair")
_QUICK_GRACE, _QUICK_SLACK = 30.0, 10  # seconds, and a multiple of the longest pair


def next_sample(
    history: AnyHistory, lineup: Lineup, policy: Policy
) -> Pair | Recompile | Scrutiny | Measurement:
    passed, spared = history.passed(lineup), is_spared(history, lineup, policy)
    if not passed:
        first = pair_of(history, lineup, for_peaks="full_start", long=not spared)
        return replace(
            first, queued=True, brief=spared, survey=next_survey(history, lineup, policy)
        )
    if isinstance(lineup.base, BaseCannotRun):
        return sampled_row(history, lineup)  # head passes, and there is nothing to compare it with
    before, after = times_around_recompiling(history, lineup)
    samples = {**samples_of(passed), **dict.fromkeys(["time", *before], ()), **after}
    found = findings(history.name, samples, policy.thresholds, policy.suite_size, spared=spared)
    times = [found[name] for name in TIMES if name in found]
    time = found.pop("time")
    for_time = _for_time(time, len(samples["time"]), policy) if passed[-1][1].time else None
    for_time = "long" if _owes_long_pair(passed, time, spared) else for_time
    for_peaks = _for_peaks(found)
    for_values = any(each.needs for name, each in found.items() if name not in PEAKS)
    for_values &= not _figures_will_do(history, found, policy)
    # A peak that one pair found unchanged is not worth minutes more.
    peaks_will_do = for_peaks is None or (for_peaks == "pair" and _longest(history) > _COSTLY_PAIR)
    if for_time or for_values or not peaks_will_do:
        long = "long" in (for_time, *(each.needs for each in found.values()))
        long &= not (spared and len(passed) == 1)  # most suspicions go at a second look
        pair = pair_of(history, lineup, for_peaks=for_peaks, long=long)
        queued = bool(found["gpu_time"].needs) if "gpu_time" in found else not pair.pace.on_device
        in_sight = any(each.in_sight for each in times)
        # One that is noisy on main will need the further rounds, and need not show that first.
        is_hard = (
            in_sight
            or len(passed) >= FEWEST_PAIRS
            or bool(history.on_main and history.on_main.noise)
        )
        thorough = bool(for_time) and is_hard and not policy.exact_pairs
        return replace(pair, fresh_server=in_sight, queued=queued, thorough=thorough)
    changed = any(each.metric and each.metric.verdict in ("worse", "better") for each in times)
    if changed and not before and any(each.compiled for _, each in history.passed()):
        # One lucky choice by the autotuner would stand behind every pair so far.
        return Recompile(history.name)
    return next_scrutiny(history, lineup, policy, spared=spared) or sampled_row(history, lineup)


def pair_of(history: AnyHistory, lineup: Lineup, *, for_peaks: Need | None, long: bool) -> Pair:
    """The next pair of `lineup`. Its peaks of memory count only if something is needed of them."""
    passed = history.passed(lineup)
    latest = passed[-1][1] if passed else None
    full = for_peaks in ("alone", "full_start") or history.needs_full_starts
    own_processes = for_peaks == "alone" or lineup.schedule == "one_at_a_time"
    return Pair(
        history.name,
        lineup,
        files=None if full else tuple(sorted({part.file for part in lineup.parts.values()})),
        own_processes=own_processes,
        first=latest is None,
        pace=latest.pace if latest else Pace(),
        long=long,
        peaks=None if for_peaks is None else "alone" if own_processes else "shared",
        expects_gpu=bool(latest and latest.used_gpu),
        quick_timeout=_QUICK_GRACE + _QUICK_SLACK * _longest(history),
    )


def _owes_long_pair(passed: Sequence[tuple[Pair, Measured]], time: Finding, spared: bool) -> bool:
    """Head's being steady is not enough for a change: base may have had the stalls."""
    if not time.metric or any(pair.long and not each.brief for pair, each in passed):
        return False
    if spared or any(each.time and each.time.steady for _, each in passed):
        gross = not spared and len(passed) > 1 and time.metric.magnitude > _GROSS
        return gross or time.metric.verdict in ("worse", "better")
    return time.needs is not None or time.metric.verdict in ("worse", "better")


def _for_time(time: Finding, pairs: int, policy: Policy) -> Need | None:
    if policy.exact_pairs:
        return (time.needs or "pair") if pairs < policy.exact_pairs else None
    return time.needs


def _figures_will_do(history: AnyHistory, found: Mapping[str, Finding], policy: Policy) -> bool:
    """Whether more of a command's dear pairs are unlikely to change the conclusion."""
    passed = history.passed()
    if len(passed) < _FEWEST_DEAR_PAIRS or sum(each.seconds for _, each in passed) < _COSTLY_PAIR:
        return False
    own = {name: each for name, each in found.items() if name not in METRICS and each.metric}
    if any(each.needs for name, each in found.items() if name not in (*own, *PEAKS)):
        return False
    if any(f.metric and f.metric.verdict == "worse" and not f.needs for f in own.values()):
        return True
    for name, each in own.items():
        low, high = (each.metric and each.metric.interval) or (0, 0)
        most = 1 + DOUBT_FACTOR * policy.thresholds.of(history.name, name)
        if each.needs and not 1 / most < low < 1 < high < most:
            return False
    # A run in which nothing has a verdict is no pass.
    return any(each.metric and each.metric.verdict != "inconclusive" for each in own.values())


def _for_peaks(found: Mapping[str, Finding]) -> Need | None:
    needs = {each.needs for name, each in found.items() if name in PEAKS}
    return next((need for need in _DEAREST_FIRST if need in needs), None)


def _longest(history: AnyHistory) -> float:
    return max((found.seconds for _, found in history.passed()), default=0.0)
