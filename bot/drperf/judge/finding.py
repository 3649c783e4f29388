"""What a set of samples shows, and what would make it clearer."""

from dataclasses import dataclass
from typing import Literal

from drperf.model import Metric

# The kind of pair of processes that should be measured next.
Need = Literal[
    "pair",  # any
    "long",  # one that makes enough calls to meet a rare stall
    "full_start",  # one that is not forked, and imports the whole suite
    "alone",  # one that runs no other benchmark
    "scrutiny",  # one that is not timed, and only confirms a first call or a leak
]


@dataclass(frozen=True)
class Finding:
    metric: Metric | None  # `None` when nothing was measured
    needs: Need | None = None  # `None` when measuring can stop
    in_sight: bool = False  # a change is, which only pairs with their own fork server can confirm
    quiet: bool = False  # there is no sign of a change, although there may be too few pairs to say
