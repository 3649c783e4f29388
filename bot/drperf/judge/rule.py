"""When the estimate of a change is enough for a verdict. Changes and limits are log ratios."""

import math

from drperf.judge.estimate import Estimate
from drperf.model import Verdict

FEWEST_PAIRS = 3
MOST_PAIRS = 40
FALSE_ALARM_RATE = 0.01  # at most, for a whole pull request
SERIES_LENGTH = 200  # commits of main, for which that rate holds for one benchmark
DOUBT_FACTOR = 5  # a pass must rule out this many times the threshold


def verdict_on(change: Estimate, limit: float, suite_size: int, pairs: int) -> Verdict:
    size, limit = rounded(abs(change.centre)), rounded(limit)
    if pairs < FEWEST_PAIRS:
        return "inconclusive"
    if size < limit:
        return "unchanged" if size + change.margin() < 2 * limit else "inconclusive"
    if size > change.margin(tail(suite_size)):
        return "worse" if change.centre > 0 else "better"
    return "inconclusive"


def rounded(log_ratio: float) -> float:
    """Drop the rounding error that could keep a change of exactly the threshold below it."""
    return round(log_ratio, 12)


def tail(suite_size: int) -> float:
    """One test's share of the false-alarm rate: every benchmark is tested after every pair."""
    return FALSE_ALARM_RATE / max(suite_size, 1) / (MOST_PAIRS - FEWEST_PAIRS + 1)


def is_clear(verdict: Verdict, change: Estimate, limit: float) -> bool:
    """Whether more pairs are unlikely to carry the estimate across the threshold."""
    return verdict != "inconclusive" and abs(abs(change.centre) - limit) > change.error


def interval(change: Estimate) -> tuple[float, float]:
    """The 95% interval of the ratio of head to base."""
    margin = min(change.margin(), 50)  # keeps absurd samples from overflowing
    return math.exp(change.centre - margin), math.exp(change.centre + margin)
