"""The verdict on another tool's numbers, from two runs that did not take turns.

Samples show the noise within a run, never the drift between two, so an allowance stands in for it.
"""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

from drperf.judge.directions import directed
from drperf.judge.estimate import MAD_TO_DEVIATION, MEDIAN_COST, Estimate, squares
from drperf.judge.rule import FALSE_ALARM_RATE, rounded
from drperf.judge.stalls import with_stalls
from drperf.model import Metric, Reading, Readings, Thresholds, Verdict

DRIFT = 0.15
SINGLE_VALUE_DRIFT = 0.25  # one timing carries its own noise too

_FEWEST_SAMPLES = 5  # for quartiles to mean anything
_QUARTILES_APART = 1.349  # standard deviations, in a normal distribution
# A standard deviation above this multiple of what the quartiles imply is due to stray samples.
_STRAYS = 1.5
# Quartiles tell the spread as well as a standard deviation would from this share of the samples.
_QUARTILES_WORTH = 0.4
_FEWEST_FOR_INTERVAL = 3
# The share of (base, head) pairs of samples that must agree with a change.
_AGREEMENT = 0.8
# A change too large for a few stray samples to be a reason for doubt.
_GROSS = math.log(1.7)
# Samples are held within these multiples of their median, so that each has a logarithm.
_LOWEST, _HIGHEST = 1e-3, 1e9
_LOG_LIMIT = 200  # keeps absurd figures from overflowing


@dataclass(frozen=True)
class _Noise:
    """The noise in one side's reading: standard deviations of the logarithms of its samples."""

    spread: float
    core: float  # of the samples nearest the median, so that it ignores almost half of them
    count: int | None
    freedom: float  # the degrees of freedom behind `spread`


def imported_metrics(
    benchmark: str, readings: Mapping[str, Readings], thresholds: Thresholds, suite_size: int
) -> dict[str, Metric]:
    """The verdict on each of a benchmark's figures."""
    metrics = {}
    for name, pair in readings.items():
        chosen = thresholds.is_chosen(benchmark, name)
        metric = judge_readings(pair, thresholds.of(benchmark, name), chosen, suite_size)
        known = None if pair.caveat else pair.better
        rules = () if pair.direction_given else thresholds.directions
        metric = directed(metric, known, benchmark, rules, only_figure=len(readings) == 1)
        metrics[name] = _unless_emptied(metric)
    return metrics


def _unless_emptied(metric: Metric) -> Metric:
    """A size that falls to nothing is more often a broken probe than a gain."""
    emptied = metric.unit == "B" and (metric.head or 0) <= 0 < (metric.base or 0)
    if emptied and metric.verdict == "better":
        return metric.model_copy(update={"verdict": "inconclusive"})
    return metric


def judge_readings(pair: Readings, threshold: float, chosen: bool, suite_size: int) -> Metric:
    """`chosen` says that the user set another threshold, which caps the allowance for drift."""
    base, head = pair.base, pair.head
    if base is None or head is None:
        return Metric(
            unit=pair.unit,
            base=base.value if base else None,
            head=head.value if head else None,
            better=pair.better,
        )
    ratio, interval = _ratio(base.value, head.value), None
    if ratio is None or ratio <= 0:
        moved = _moved_across_zero(base, head, pair.unit)
    else:
        noises = [noise for side in (base, head) if (noise := _noise(side))]
        allowance = (DRIFT if noises else SINGLE_VALUE_DRIFT) if pair.timed else 0
        drift = rounded(math.log1p(min(allowance, threshold) if chosen else allowance))
        size, limit = rounded(abs(math.log(ratio))), rounded(math.log1p(threshold))
        moved = _moved(base, head, noises, size, limit, drift, suite_size)
        margin = min(math.hypot(_margin(noises, 0.025), drift), _LOG_LIMIT)
        enough = min(len(base.samples), len(head.samples)) >= _FEWEST_FOR_INTERVAL
        # Stray samples that did not sway the verdict would make the interval contradict it.
        if enough and not (moved and margin >= size):
            interval = ratio * math.exp(-margin), ratio * math.exp(margin)
    if moved and abs(head.value - base.value) <= pair.floor:
        moved = None
    by_median = Metric(
        unit=pair.unit,
        base=base.value,
        head=head.value,
        ratio=ratio,
        interval=interval,
        verdict=_verdict(moved, (head.value > base.value) == pair.higher_is_better),
        better=pair.better,
    )
    return with_stalls(by_median, base, head, threshold) if pair.unit == "s" else by_median


def _verdict(moved: bool | None, for_the_better: bool) -> Verdict:
    if moved:
        return "better" if for_the_better else "worse"
    return "inconclusive" if moved is None else "unchanged"


def _ratio(base: float, head: float) -> float | None:
    """Head over base, unless base is zero or a change of sign would make that misleading."""
    if base == 0 or (head != 0 and (head < 0) != (base < 0)):
        return None
    ratio = abs(head / base)
    return ratio if ratio == 0 or abs(math.log(ratio)) < _LOG_LIMIT else None


def _moved_across_zero(base: Reading, head: Reading, unit: str) -> bool | None:
    """As `_moved`, for two values that have no ratio."""
    if base.value == head.value:
        return False
    if unit == "s" and 0 in (base.value, head.value):
        return None  # below the clock's resolution, so the true time could be anything small
    noise = sum(map(_deviation, (base, head)))
    return True if abs(head.value - base.value) > noise else None


def _deviation(reading: Reading) -> float:
    if reading.samples:
        return math.sqrt(squares(reading.samples) / len(reading.samples))
    return reading.spread or 0


def _moved(
    base: Reading,
    head: Reading,
    noises: list[_Noise],
    size: float,
    limit: float,
    drift: float,
    suite_size: int,
) -> bool | None:
    """Whether the value changed; `None` if the figures neither confirm that nor rule it out.

    The `size` of the change, the threshold's `limit` and the allowed `drift` are log ratios.
    """
    if size < limit:
        is_precise = size + _margin(noises, 0.025) < max(2 * limit, math.log1p(SINGLE_VALUE_DRIFT))
        same = (base.value, base.spread, base.count) == (head.value, head.spread, head.count)
        same = same and sorted(base.samples) == sorted(head.samples)
        return False if is_precise or same else None
    if size <= drift and drift > limit:
        return None
    sampled = min(len(base.samples), len(head.samples)) > 1
    if sampled and _agreement(base, head) < _AGREEMENT:
        return None
    if size >= _GROSS and _is_plain(base, head, noises, size):
        return True
    if not sampled and size <= sum(noise.spread for noise in noises):
        return None
    # Chance so seldom makes a gross change that it need not share the rate with other rows.
    tail = FALSE_ALARM_RATE if size >= _GROSS else FALSE_ALARM_RATE / 2 / max(suite_size, 1)
    return True if size >= math.hypot(_margin(noises, tail), drift) else None


def _is_plain(base: Reading, head: Reading, noises: list[_Noise], size: float) -> bool:
    """Whether a gross change shows in the bulk of the samples, and in the lowest ones too."""
    widest = max((noise.core for noise in noises), default=0)
    if not (base.samples and head.samples):
        return size > widest
    # Noise only ever adds time, so each side's lowest sample is its cleanest.
    low, high = (min(side.samples) for side in sorted((base, head), key=lambda s: s.value))
    return size > 2 * widest and high >= low * math.exp(_GROSS / 2)


def _agreement(base: Reading, head: Reading) -> float:
    """The share of (base, head) pairs of samples that go the change's way. A tie is half."""
    low, high = (sorted(side.samples) for side in sorted((base, head), key=lambda s: s.value))
    halves = sum(bisect_left(low, sample) + bisect_right(low, sample) for sample in high)
    return halves / (2 * len(low) * len(high))


def _noise(reading: Reading) -> _Noise | None:
    """A reading's noise, or `None` if it is a single value."""
    if len(reading.samples) < 2:
        if reading.spread is None:
            return None
        relative = min(reading.spread / abs(reading.value), _HIGHEST)
        spread = math.sqrt(math.log1p(relative**2))
        return _Noise(spread, spread, reading.count, max((reading.count or 0) - 1, 1))
    scaled = sorted([sample / reading.value for sample in reading.samples])
    if scaled[0] < _LOWEST or scaled[-1] > _HIGHEST:
        scaled = [min(max(share, _LOWEST), _HIGHEST) for share in scaled]
    logs = list(map(math.log, scaled))
    core = MAD_TO_DEVIATION * statistics.median(map(abs, logs))
    count, freedom = len(logs), len(logs) - 1
    plain = _Noise(math.sqrt(squares(logs) / freedom), core, count, freedom)
    if count < _FEWEST_SAMPLES:
        return plain
    low, _, high = statistics.quantiles(logs, method="inclusive")
    spread = max(core, (high - low) / _QUARTILES_APART)
    if plain.spread <= _STRAYS * spread:
        return plain
    return _Noise(spread, core, count, _QUARTILES_WORTH * freedom)


def _margin(noises: list[_Noise], tail: float) -> float:
    """How far noise within the runs may move the log ratio, but for a chance of `tail`."""
    if not noises:
        return 0
    if len(noises) == 1 or not all(noise.count for noise in noises):
        # With no count to divide by, each side is as uncertain as one of its samples.
        return math.sqrt(2) * max(noise.spread for noise in noises)
    variances = [noise.spread**2 / (noise.count or 1) for noise in noises]
    if not (total := sum(variances)):
        return 0
    # Welch's degrees of freedom: many steady samples on one side say nothing of the other's spread.
    freedom = 1 / sum((v / total) ** 2 / n.freedom for v, n in zip(variances, noises, strict=True))
    return Estimate(0, MEDIAN_COST * math.sqrt(total), round(freedom)).margin(tail)
