"""The verdict on a quantity that has one value in each process, such as a suite's own score."""

import math
import statistics
from collections.abc import Sequence

from drperf.judge.estimate import estimate
from drperf.judge.finding import Finding
from drperf.judge.rule import FEWEST_PAIRS, MOST_PAIRS, interval, is_clear, verdict_on
from drperf.judge.timing import SUSPECT_THRESHOLD, as_suspect
from drperf.model import Metric, ValueSamples, Verdict

_EXPECTED_SPREAD = 0.015
_OPPOSITE: dict[Verdict, Verdict] = {"worse": "better", "better": "worse"}


def judge_values(
    samples: ValueSamples, threshold: float, suite_size: int, floor: float = 0
) -> Finding:
    """Suspect values are left out, unless the others stay too few."""
    if not samples.suspect:
        return _judge(samples, threshold, suite_size, floor)
    sound = {
        side: tuple(v for at, v in enumerate(getattr(samples, side)) if at not in samples.suspect)
        for side in ("base", "head")
    }
    if len(sound["head"]) >= FEWEST_PAIRS:
        found = _judge(samples.model_copy(update=sound), threshold, suite_size, floor)
        return found if len(samples.suspect) < MOST_PAIRS else Finding(found.metric)
    found = _judge(samples, max(threshold, SUSPECT_THRESHOLD), suite_size, floor)
    return as_suspect(found, len(samples.suspect), "figure")


def _judge(samples: ValueSamples, threshold: float, suite_size: int, floor: float) -> Finding:
    base, head = (_median(side) if side else None for side in (samples.base, samples.head))
    if base is None or head is None:
        return Finding(Metric(unit=samples.unit, base=base, head=head, better=samples.better))
    changes, limit = _changes(samples.base, samples.head), math.log1p(threshold)
    # A count, or a size, is the same every time and needs no statistics.
    exact = len(set(samples.base)) == len(set(samples.head)) == 1
    change = estimate(changes, 0 if exact else _EXPECTED_SPREAD)
    verdict = verdict_on(change, limit, suite_size, len(changes))
    settled = len(changes) >= FEWEST_PAIRS and (exact or is_clear(verdict, change, limit))
    if floor and abs(head - base) <= floor and len(changes) >= FEWEST_PAIRS:
        verdict, settled = "unchanged", True
    has_ratio = min(*samples.base, *samples.head) > 0
    metric = Metric(
        unit=samples.unit,
        base=base,
        head=head,
        ratio=math.exp(change.centre) if has_ratio else None,
        interval=interval(change) if has_ratio and not exact else None,
        verdict=_OPPOSITE.get(verdict, verdict) if samples.higher_is_better else verdict,
        better=samples.better,
        samples=len(changes),
    )
    quiet = abs(change.centre) < limit or abs(head - base) <= floor
    return Finding(metric, None if settled or len(changes) >= MOST_PAIRS else "pair", quiet=quiet)


def _median(values: Sequence[float]) -> float:
    """Exact, because a suite's values have no bound and `statistics.median` could overflow."""
    return statistics.mean([statistics.median_low(values), statistics.median_high(values)])


def _changes(base: Sequence[float], head: Sequence[float]) -> list[float]:
    """Log ratios or, where a value is not positive, differences on the same scale."""
    pairs = list(zip(base, head, strict=False))
    if min(*base, *head) > 0:
        return [max(-50, min(50, math.log(after) - math.log(before))) for before, after in pairs]
    scale = max(map(abs, (*base, *head))) or 1
    return [after / scale - before / scale for before, after in pairs]
