"""The verdicts on a benchmark that the change does not touch. Its footprints are the evidence."""

from collections.abc import Sequence

from drperf.judge.finding import Finding
from drperf.judge.rule import DOUBT_FACTOR
from drperf.judge.timing import judge_time
from drperf.model import TimeSample


def as_checked(found: Finding) -> Finding:
    """A metric with no sign of a change is settled. Any other keeps the usual rules."""
    metric = found.metric
    if metric is None or not metric.has_verdict or metric.verdict == "unchanged":
        return Finding(metric)
    if not found.quiet or metric.verdict != "inconclusive":
        return found
    if found.needs == "scrutiny":  # its figures are those of the one odd pair
        return Finding(None)
    return Finding(metric.model_copy(update={"verdict": "unchanged"}))


def check_time(samples: Sequence[TimeSample], threshold: float, suite_size: int) -> Finding:
    """A gross change shows in most pairs. If it does not, one within the threshold settles it."""
    found = as_checked(judge_time(samples, threshold, suite_size))
    if not (samples[1:] and found.metric and found.metric.verdict == "inconclusive"):
        return found
    gross = 1 + DOUBT_FACTOR * threshold
    if 2 * sum(sum(each.head) > gross * sum(each.base) for each in samples) > len(samples):
        return found
    alone = as_checked(judge_time(samples[-1:], threshold, suite_size))
    is_level = alone.metric and alone.metric.magnitude < 1 + threshold
    return alone if is_level and not alone.needs else found
