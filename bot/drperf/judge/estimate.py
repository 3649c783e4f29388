"""The centre of a few heavy-tailed numbers, and how far it can be trusted.

The judge's lists are so short that scipy's trimmed mean and its error would take a hundred times
as long as these, and `statistics.pvariance` forty times as long as `squares`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from drperf.judge.student import critical_value

MAD_TO_DEVIATION = 1.48  # turns a median deviation into a standard one
MEDIAN_COST = 1.25  # a median's standard error, as a multiple of a mean's

_TRIM = 0.2
# The expected spread counts as this many observations, so that three pairs that agree by luck
# do not pass for a precise result.
_PRIOR_WEIGHT = 2


@dataclass(frozen=True)
class Estimate:
    centre: float
    error: float  # the standard error of the centre
    freedom: int  # degrees of freedom

    def margin(self, tail: float = 0.025) -> float:
        """How far the truth may lie to one side of the centre, but for a chance of `tail`."""
        return critical_value(self.freedom, tail) * self.error


def estimate(values: Sequence[float], expected_spread: float) -> Estimate:
    """A trimmed mean, with Tukey and McLaughlin's error, drawn towards `expected_spread`."""
    count = len(values)
    cut = int(_TRIM * count)
    kept = sorted(values)[cut : count - cut]
    winsorised = kept + [kept[0], kept[-1]] * cut
    freedom = len(kept) - 1 + _PRIOR_WEIGHT
    variance = (squares(winsorised) + _PRIOR_WEIGHT * expected_spread**2) / freedom
    return Estimate(math.fsum(kept) / len(kept), math.sqrt(variance / len(kept)), freedom)


def squares(values: Sequence[float]) -> float:
    """The sum of squared distances from the mean."""
    return math.dist(values, [math.fsum(values) / len(values)] * len(values)) ** 2
