"""Whether one benchmark stays within its allowance of another, and whose fault it is if not."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from drperf.judge.estimate import Estimate
from drperf.judge.finding import Need
from drperf.judge.metrics import PEAKS
from drperf.judge.rule import FEWEST_PAIRS, MOST_PAIRS, tail
from drperf.judge.timing import estimate_change
from drperf.model import (
    Allowance,
    MemorySample,
    Metric,
    Overhead,
    ParityRule,
    Side,
    TimeSample,
    Verdict,
)
from drperf.units import format_bytes, format_seconds

OVERHEAD = "_overhead"  # a limit on `time` is reported as the metric `time_overhead`
_MOST_MEMORY_PAIRS = 6

_State = Literal["kept", "broken", "open"]


@dataclass(frozen=True)
class Standing:
    """Whether one side keeps one of a rule's limits; "open" is too close to call."""

    state: _State
    baseline: float  # its seconds per call, or its bytes
    change: Estimate  # the log ratio of the benchmark to the baseline
    pairs: int
    needs: Need | None
    in_sight: bool = False  # as in `Finding`

    @property
    def ratio(self) -> float:
        return math.exp(self.change.centre)


def standing(samples: Overhead, metric: str, limit: Allowance, suite_size: int) -> Standing | None:
    """What one side's samples say of one limit, or `None` if none are of that metric."""
    if metric in PEAKS:
        return _in_memory(getattr(samples, metric), limit, PEAKS[metric].floor)
    return _in_time(getattr(samples, metric), limit, suite_size)


def judge_parity(
    rule: ParityRule, sides: dict[Side, Overhead], suite_size: int
) -> tuple[dict[str, Metric], bool]:
    """A metric for each limit, and whether some limit is broken on base as well."""
    metrics, already_broken = {}, False
    for name, limit in rule.limits.items():
        base, head = (
            standing(sides.get(side, Overhead()), name, limit, suite_size)
            for side in ("base", "head")
        )
        if head is not None:
            verdict = _verdict(base, head, suite_size)
            already_broken |= head.state == "broken" and verdict != "worse"
            metrics[name + OVERHEAD] = Metric(
                unit="×",
                base=base.ratio if base else None,
                head=head.ratio,
                ratio=head.ratio / base.ratio if base else None,
                verdict=verdict,
                samples=head.pairs,
                note=_note(name, limit, base, head),
            )
    return metrics, already_broken


def _verdict(base: Standing | None, head: Standing, suite_size: int) -> Verdict:
    if head.state == "kept":
        return "better" if base and base.state == "broken" else "unchanged"
    if head.state == "open" or (base and base.state == "broken"):
        return "inconclusive"
    if base is None or base.state == "kept":
        return "worse"
    # Base is too near the limit to call, so the change itself must be beyond doubt.
    error = math.hypot(base.change.error, head.change.error)
    growth = Estimate(head.change.centre - base.change.centre, error, head.change.freedom)
    return "worse" if growth.centre > growth.margin(tail(suite_size)) else "inconclusive"


def _in_time(samples: Sequence[TimeSample], limit: Allowance, suite_size: int) -> Standing | None:
    pairs = [pair for pair in samples if pair.base and pair.head and not pair.suspicion]
    if not pairs:
        return None
    baseline = statistics.median(statistics.median(pair.base) for pair in pairs)
    allowed = math.log(limit.most(baseline) / baseline)
    change, count = estimate_change(pairs, by_server=False)
    if in_sight := change.centre > allowed:
        change, count = estimate_change(pairs, by_server=True)
    excess = change.centre - allowed
    state: _State = "open"
    if count >= FEWEST_PAIRS and excess > change.margin(tail(suite_size)):
        state = "broken"
    elif count >= FEWEST_PAIRS and -excess > change.margin():
        state = "kept"
    more = state == "open" and len(samples) < MOST_PAIRS // 2
    return Standing(state, baseline, change, len(pairs), "pair" if more else None, in_sight)


def _in_memory(samples: Sequence[MemorySample], limit: Allowance, floor: float) -> Standing | None:
    pairs = [(s.base, s.head) for s in samples if s.base and s.head is not None]
    if not pairs:
        return None
    over = [head - limit.most(base) > floor for base, head in pairs]
    state: _State = "kept" if 2 * sum(over) < len(over) else "open"
    if all(over) and len(over) >= FEWEST_PAIRS:
        state = "broken"
    baseline, peak = (statistics.median(column) for column in zip(*pairs, strict=True))
    change = Estimate(math.log(max(peak, 1) / baseline), floor / baseline / 10, len(pairs))
    more = state == "open" and len(pairs) < _MOST_MEMORY_PAIRS
    return Standing(state, baseline, change, len(pairs), "full_start" if more else None)


def _note(metric: str, limit: Allowance, base: Standing | None, head: Standing) -> str:
    show = format_bytes if metric in PEAKS else format_seconds
    allowed = f"{limit.ratio:.3g}×" if limit.amount is None else f"{show(limit.amount)} more"
    sides = [(name, side) for name, side in (("Base", base), ("Head", head)) if side]
    words = {"kept": "keeps it", "broken": "breaks it", "open": "is too close to call"}
    return f"The limit is {allowed}. " + " ".join(
        f"{name} {words[side.state]}: {show(side.baseline * side.ratio)} against "
        f"{show(side.baseline)}."
        for name, side in sides
    )
