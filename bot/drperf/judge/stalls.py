"""Recurring stalls in another tool's samples, which raise the total and leave the median alone.

A busy machine makes stalls too, and runs that did not take turns cannot tell whose they are. So
they put a time in doubt, and never flag it.
"""

import math

from drperf.model import Average, Metric, Reading

_GROWTH = 2  # of the mean, over and above the median's
# Equal stalls are about the root of their number in standard errors, so a few never reach this.
_STANDARD_ERRORS = 2
# Waiting for a core makes stalls of up to about this many seconds, and this much growth.
_BUSY_STALL, _BUSY_GROWTH = 0.03, 10
_MEAN = "Mean time: the change is mostly in occasional calls."


def with_stalls(by_median: Metric, base: Reading, head: Reading, threshold: float) -> Metric:
    """`by_median`, unless head's stalls make its total far worse than the median says."""
    old, new, ratio = base.average, head.average, by_median.ratio
    if not (old and new and ratio and old.mean > 0) or by_median.verdict == "worse":
        return by_median
    growth, is_gain = new.mean / old.mean, by_median.verdict == "better"
    least = max(_GROWTH * ratio, 1 if is_gain else 1 + threshold)
    if not least <= growth < math.inf or not _recur(old, new, ratio):
        return by_median
    if growth >= _BUSY_GROWTH * ratio or _are_long(new, head.value):
        return Metric(unit=by_median.unit, base=old.mean, head=new.mean, ratio=growth, note=_MEAN)
    note = f"Short stalls, which a busy machine also makes, took the mean time to {growth:.1f}×."
    no_gain = {"verdict": "inconclusive", "interval": None} if is_gain else {}
    return by_median.model_copy(update={"note": note, **no_gain})


def _recur(base: Average, head: Average, ratio: float) -> bool:
    """Whether head's mean is surely above what the medians' `ratio` would make of base's."""
    old, new = (side.spread / math.sqrt(side.count) for side in (base, head))
    return head.mean - ratio * base.mean > _STANDARD_ERRORS * math.hypot(ratio * old, new)


def _are_long(samples: Average, median: float) -> bool:
    """Stalls of one length give a variance of `excess * (length - excess)`."""
    excess = samples.mean - median
    return samples.spread * samples.spread > excess * (_BUSY_STALL - excess)
