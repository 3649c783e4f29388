"""The verdicts on a first call and on a leak.

The pairs that time needs can only raise a suspicion, because their workers are shared, forked and
short-lived. A scrutiny, in processes that run nothing else, then confirms it or clears it.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from drperf.judge.estimate import estimate
from drperf.judge.finding import Finding, Need
from drperf.judge.rule import FEWEST_PAIRS, interval
from drperf.model import Cost, CostSample, Metric, Verdict

_VERDICTS: dict[int, Verdict] = {1: "worse", -1: "better", 0: "unchanged"}
_FAILED = "It did not run in a process of its own, so the change is unconfirmed."
# What makes every call slower makes the first slower by about as much, or by up to this multiple.
_COLD_CALL = 1.5
_MOSTLY = 0.6
_BEYOND_NOISE = 10  # times base's first call; fresh pages can make one several times as slow
# How first calls differ between processes. A short one is mostly page faults, and varies more.
_SPREAD, _SHORT_CALL_SPREAD = 0.1, 0.4
_SHORT_CALL, _INSTANT = 0.01, 1e-12  # seconds
# A cache that is still filling on base could hide a leak of head's. This many floors earn a look.
_WORTH_A_LOOK = 10
# However few the calls, this many floors of bytes come and go in a process's own bookkeeping.
_STRAY_FLOORS = 12
# What only the longest pairs kept must come to this many floors, since fewer pairs vouch for it.
_RARE_FLOORS = 64
_ABOUT_AS_LONG = 0.8  # a share of the most calls that a pair made


class _Pair(NamedTuple):
    base: Cost
    head: Cost

    @property
    def growth(self) -> float:
        return self.head.amount - self.base.amount

    def direction(self, threshold: float, floor: float) -> int:
        """1 or -1 if the change passes both limits, else 0. Later calls' change is left out."""
        margin = max(floor, threshold * min(self.base.amount, self.head.amount))
        shared = _COLD_CALL * (self.head.later - self.base.later)
        # Time that only moved between importing and the call, as by a lazy import, is no change.
        saved = self.base.before - self.head.before
        growth = self.growth - (saved if self.growth and saved / self.growth > _MOSTLY else 0)
        if self.growth > 0 and growth - max(shared, 0) > margin:
            return 1
        return -1 if self.growth < 0 and growth - min(shared, 0) < -margin else 0


def judge_first_call(samples: Sequence[CostSample], threshold: float, floor: float) -> Finding:
    usual, close = _pairs(samples, scrutiny=False), _pairs(samples, scrutiny=True)
    if not usual:
        return Finding(_one_sided(samples, "s"))
    seen = [pair.direction(threshold, floor) for pair in usual]
    # One pair is enough: only the first compiles, and only some run this benchmark first.
    if not close and 1 not in seen and _majority(seen) == 0:
        shown = _pairs([each for each in samples if not each.recorded], scrutiny=False)
        return Finding(_first_call(shown, "unchanged", threshold) if shown else None)
    found = [pair.direction(threshold, floor) for pair in close]
    verdict = _majority(found)
    if len(found) % 2 and not verdict:  # one more pair breaks a tie
        return Finding(_first_call(close, "unchanged", threshold))
    if verdict and (found == [verdict] * 2 or found.count(verdict) >= FEWEST_PAIRS):
        return Finding(_first_call(close, _VERDICTS[verdict], threshold))
    suspect = close or [pair for pair, way in zip(usual, seen, strict=True) if way]
    compiles = seen[0] == 1 and usual[0].head.amount > _BEYOND_NOISE * usual[0].base.amount
    quiet = not (close or compiles) and _majority(seen) != 1
    return _unconfirmed(samples, _first_call(suspect, "inconclusive", threshold), quiet=quiet)


def judge_leak(samples: Sequence[CostSample], threshold: float, floor: float) -> Finding:
    usual, close = _pairs(samples, scrutiny=False), _pairs(samples, scrutiny=True)
    if not usual:
        return Finding(_one_sided(samples, "B"))
    if close:  # bytes are counted exactly, so one long watch settles it
        return Finding(_leak(close, _VERDICTS[close[-1].direction(threshold, floor)], floor))
    floors = [floor * max(1, _STRAY_FLOORS / max(pair.head.calls, 1)) for pair in usual]
    if way := _majority([p.direction(threshold, f) for p, f in zip(usual, floors, strict=True)]):
        return _unconfirmed(samples, _leak(usual, "inconclusive", floor), quiet=way < 0)
    if rare := _kept_now_and_then(usual, threshold, floors):
        return _unconfirmed(samples, _leak(rare, "inconclusive", floor))
    both_grow = all(pair.head.amount > _WORTH_A_LOOK * floor for pair in usual)
    needs: Need | None = "scrutiny" if both_grow and not _has_failed(samples) else None
    return Finding(_leak(usual, "unchanged", max(floors)), needs)


def _kept_now_and_then(
    pairs: Sequence[_Pair], threshold: float, floors: Sequence[float]
) -> list[_Pair]:
    """The longest pairs, if head alone kept memory in them. Shorter ones can miss a rare leak."""
    if any(pair.base.amount > floor for pair, floor in zip(pairs, floors, strict=True)):
        return []
    floor, most = min(floors), max(pair.head.calls for pair in pairs)
    longest = [pair for pair in pairs if pair.head.calls > _ABOUT_AS_LONG * most]
    grown = [
        p
        for p in longest
        if p.direction(threshold, floor * max(1, _RARE_FLOORS / p.head.calls)) > 0
    ]
    return grown if 2 * len(grown) > len(longest) else []


def _pairs(samples: Sequence[CostSample], *, scrutiny: bool) -> list[_Pair]:
    return [_Pair(s.base, s.head) for s in samples if s.base and s.head and s.scrutiny == scrutiny]


def _majority(directions: Sequence[int]) -> int:
    return next((way for way in (1, -1) if 2 * directions.count(way) > len(directions)), 0)


def _has_failed(samples: Sequence[CostSample]) -> bool:
    return any(each.scrutiny and not (each.base and each.head) for each in samples)


def _unconfirmed(samples: Sequence[CostSample], metric: Metric, *, quiet: bool = False) -> Finding:
    if _has_failed(samples):
        return Finding(metric.model_copy(update={"note": _FAILED}))
    return Finding(metric, "scrutiny", quiet=quiet)


def _typical(pairs: Sequence[_Pair]) -> _Pair:
    return sorted(pairs, key=lambda pair: pair.growth)[(len(pairs) - 1) // 2]


def _first_call(pairs: Sequence[_Pair], verdict: Verdict, threshold: float) -> Metric:
    base, head = (cost.amount for cost in _typical(pairs))
    ratio = head / base if min(base, head) >= _INSTANT else None
    # Beside "unchanged", a change that is below the floor or is the time's own would mislead.
    misleads = verdict == "unchanged" and abs(head - base) > threshold * min(base, head)
    return Metric(
        unit="s",
        base=base,
        head=head,
        ratio=None if misleads else ratio,
        interval=_interval(pairs, ratio) if ratio and verdict != "unchanged" else None,
        verdict=verdict,
        samples=len(pairs),
    )


def _interval(pairs: Sequence[_Pair], ratio: float) -> tuple[float, float]:
    seconds = [[max(cost.amount, _INSTANT) for cost in pair] for pair in pairs]
    spread = _SPREAD if min(map(min, seconds)) > _SHORT_CALL else _SHORT_CALL_SPREAD
    change = estimate([math.log(head / base) for base, head in seconds], spread)
    return interval(replace(change, centre=math.log(ratio)))


def _leak(pairs: Sequence[_Pair], verdict: Verdict, floor: float) -> Metric:
    base, head = (round(cost.amount) if cost.amount > floor else 0 for cost in _typical(pairs))
    return Metric(
        unit="B",
        base=base,
        head=head,
        ratio=head / base if base else None,
        verdict=verdict,
        samples=len(pairs),
    )


def _one_sided(samples: Sequence[CostSample], unit: str) -> Metric | None:
    """A few calls cannot tell a leak from a cache, so only a first call is shown by itself."""
    head = [each.head.amount for each in samples if each.head and not each.recorded]
    if unit != "s" or not head:
        return None
    return Metric(unit=unit, base=None, head=statistics.median(head))
