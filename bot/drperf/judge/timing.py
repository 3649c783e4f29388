"""The verdict on time. The unit of evidence is a pair of processes, never a block."""

import math
import operator
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from drperf.judge.estimate import MAD_TO_DEVIATION, MEDIAN_COST, Estimate, estimate
from drperf.judge.finding import Finding, Need
from drperf.judge.rule import (
    DOUBT_FACTOR,
    FEWEST_PAIRS,
    MOST_PAIRS,
    interval,
    is_clear,
    tail,
    verdict_on,
)
from drperf.model import Metric, TimeSample

# To meet a rare stall, a long pair makes the most of these calls that fit their seconds on a side.
CALLS_FOR_STALLS = {256: 0.25, 128: 0.5, 64: 1.5, 20: 12.0}

# The spread between processes that run the same code, even on a quiet machine.
_PROCESS_SPREAD = 0.015
# Stands in for the noise of a pair with too few blocks to show its own.
_SHORT_PAIR_SPREAD = 0.04
# A change in total time that the typical block does not share is due to rare calls.
_STALL_GAP = 0.04
_GLARING_GAP = math.log(1.5)
_MOST_PAIRS_FOR_STALLS = 8
_CHEAP_PAIR_SECONDS = 0.25
_EARLY_PAIRS = 5
# Sides that run one at a time meet different noise.
_ONE_AT_A_TIME_SPREAD = 0.04
SUSPECT_THRESHOLD = 0.5  # the least change that suspect samples can flag
_MOST_SUSPECT_PAIRS = 8
_SUSPECT = "The {} is suspect, because the GPU was throttled or shared."
_SPREAD_DOUBT = 1.2  # a spread found from a few pairs is itself uncertain
# A slow benchmark that shows no sign of a change is not worth more than this many seconds.
_COSTLY, _FEWEST_COSTLY_PAIRS = 60.0, 6
_RUINOUS = 180.0  # even with fewer pairs


class _Pair(NamedTuple):
    """A summary of one pair of processes."""

    typical: float  # the log ratio of head to base in the median block
    total: float  # the same over all blocks, in which rare stalls count
    noise: float  # the standard error of `typical`
    calls: int
    seconds: float  # of timed calls
    cost: float  # of the whole pair, where that is known
    server: int | None


@dataclass(frozen=True)
class Sensitivity:
    """How small a change in one benchmark's time a runner can detect."""

    seconds: float  # for one call
    spread: float  # between pairs
    floor: float  # the smallest change that would stand out from the noise
    detectable: float  # the smallest that would also get past the threshold


def judge_time(samples: Sequence[TimeSample], threshold: float, suite_size: int) -> Finding:
    """Suspect samples are left out, unless the others stay too few."""
    sound = [sample for sample in samples if not sample.suspicion]
    suspect = len(samples) - len(sound)
    if not suspect:
        return _judge(samples, threshold, suite_size)
    if len(sound) >= FEWEST_PAIRS:
        found = _judge(sound, threshold, suite_size)
        return found if suspect < MOST_PAIRS else Finding(found.metric)
    found = _judge(samples, max(threshold, SUSPECT_THRESHOLD), suite_size)
    return as_suspect(found, suspect, "time")


def as_suspect(found: Finding, suspect: int, what: str) -> Finding:
    """A finding from so many suspect pairs, and too few others."""
    if (metric := found.metric) is None:
        return found
    flagged = metric.verdict in ("worse", "better")
    doubted = {
        "verdict": metric.verdict if flagged else "inconclusive",
        "note": _SUSPECT.format(what),
    }
    needs: Need | None = "pair" if suspect < _MOST_SUSPECT_PAIRS else None
    return Finding(metric.model_copy(update=doubted), needs)


def _judge(samples: Sequence[TimeSample], threshold: float, suite_size: int) -> Finding:
    paired = [sample for sample in samples if sample.base and sample.head]
    if not paired:
        return Finding(_one_sided(samples), "long")
    pairs = [_summarise(sample) for sample in paired]
    limit = math.log1p(threshold)
    spread = _expected_spread(pairs)

    # Short pairs are often uneven by chance, which a steady head need not be cleared of.
    steady = any(each.steady for each in paired) and not any(each.long for each in paired)
    long = pairs if steady else _longest(pairs)
    stalls, may_stall = _stalls(pairs, long, limit, in_steps=paired[0].in_steps)
    judged, values = (
        (long, [p.total for p in long]) if stalls else (pairs, [p.typical for p in pairs])
    )
    change = estimate(values, spread)
    # New fork servers are dear, and most early signs of a change are gone after one more pair.
    errors = 2 if len(pairs) < FEWEST_PAIRS else 1 if len(pairs) < _EARLY_PAIRS else 0
    in_sight = abs(change.centre) >= limit + errors * change.error
    if abs(change.centre) >= limit:
        values = _one_for_each_server(judged, values)
        change = estimate(values, spread)
    verdict = verdict_on(change, limit, suite_size, len(values))
    may_stall &= not steady or _has_glaring_gap(pairs)

    needs: Need | None = None
    if may_stall or not is_clear(verdict, change, limit):
        # Noise can hide a stall in one pair, so a second looks for it where that is cheap.
        second_look = not steady and len(pairs) == 1 and pairs[0].seconds < _CHEAP_PAIR_SECONDS
        needs = "long" if may_stall or stalls or second_look else "pair"
    average = statistics.fmean if stalls else statistics.median
    base = statistics.median(average(sample.base) for sample in paired)
    metric = Metric(
        unit="s",
        base=base,
        head=base * math.exp(change.centre),
        ratio=math.exp(change.centre),
        interval=interval(change) if len(pairs) > 1 else None,
        verdict=verdict,
        samples=len(pairs),
        calls=sum(pair.calls for pair in pairs),
        note="Mean time: the change is mostly in occasional calls." if stalls else None,
    )
    stop = _is_time_to_stop(pairs, change, threshold, suite_size)
    return Finding(metric, None if stop else needs, in_sight, _is_quiet(pairs, change, limit))


def _is_quiet(pairs: Sequence[_Pair], judged: Estimate, limit: float) -> bool:
    """A few pairs are often past the threshold by chance, so they are allowed their noise."""
    change = estimate([pair.typical for pair in pairs], _expected_spread(pairs))
    allowed = min(limit + 2 * change.error, DOUBT_FACTOR * limit)
    head_stalls = judged.centre >= allowed or pairs[-1].total - pairs[-1].typical > _GLARING_GAP
    return abs(change.centre) < allowed and not head_stalls


def _longest(pairs: Sequence[_Pair]) -> list[_Pair]:
    """Those that made enough calls to meet a stall, which shorter ones would dilute."""
    most = max(pair.calls for pair in pairs)
    enough = max((calls for calls in CALLS_FOR_STALLS if calls <= most), default=0)
    return [pair for pair in pairs if pair.calls >= enough]


def _stalls(
    pairs: Sequence[_Pair], long: Sequence[_Pair], limit: float, *, in_steps: bool
) -> tuple[bool, bool]:
    """Whether the change lies in occasional calls and, if not, whether it still might."""
    gap = estimate([pair.total - pair.typical for pair in long], _PROCESS_SPREAD)
    # Validation between epochs is a stall on both sides, which must not dilute a slower step.
    uneven = (gap.centre if in_steps else abs(gap.centre)) >= max(_STALL_GAP, limit)
    looked_enough = len(long) >= _MOST_PAIRS_FOR_STALLS
    too_large_to_ignore = looked_enough and abs(gap.centre) > DOUBT_FACTOR * limit
    if uneven and (abs(gap.centre) > gap.margin() or too_large_to_ignore):
        return True, False
    glimpsed = _has_glaring_gap(pairs)
    return False, (uneven and not looked_enough) or (glimpsed and len(long) < FEWEST_PAIRS)


def _has_glaring_gap(pairs: Sequence[_Pair]) -> bool:
    return any(abs(pair.total - pair.typical) > _GLARING_GAP for pair in pairs)


def _one_for_each_server(pairs: Sequence[_Pair], values: Sequence[float]) -> list[float]:
    """Pairs from one fork server share its hash seed and layout, so they count as one."""
    groups = defaultdict(list)
    for place, (pair, value) in enumerate(zip(pairs, values, strict=True)):
        groups[pair.server, place if pair.server is None else None].append(value)
    return [statistics.median(group) for group in groups.values()]


def estimate_change(samples: Sequence[TimeSample], *, by_server: bool) -> tuple[Estimate, int]:
    """The log ratio of head's typical time to base's, and the pairs or servers behind it."""
    pairs = [_summarise(sample) for sample in samples]
    values = [pair.typical for pair in pairs]
    values = _one_for_each_server(pairs, values) if by_server else values
    return estimate(values, _expected_spread(pairs)), len(values)


def sensitivity(
    samples: Sequence[TimeSample], threshold: float, suite_size: int
) -> Sensitivity | None:
    """What `judge_time` could detect, going by samples of the same code on both sides."""
    pairs = [_summarise(sample) for sample in samples if sample.base and sample.head]
    if len(pairs) < FEWEST_PAIRS:
        return None
    noise = estimate([pair.typical for pair in pairs], _expected_spread(pairs))
    spread = noise.error * math.sqrt(len(pairs))
    affordable = int(_COSTLY / statistics.fmean(pair.seconds for pair in pairs))
    count = min(MOST_PAIRS, max(_FEWEST_COSTLY_PAIRS, affordable))
    cautious = spread + _SPREAD_DOUBT * spread / math.sqrt(len(pairs))
    best = Estimate(0, cautious / math.sqrt(count), noise.freedom * count // len(pairs))
    floor = best.margin(tail(suite_size)) + best.margin(0.05)
    # A change near the threshold can be cleared by the first few pairs.
    past_threshold = math.log1p(threshold) + cautious / math.sqrt(FEWEST_PAIRS)
    return Sensitivity(
        seconds=statistics.median(seconds for sample in samples for seconds in sample.base),
        spread=spread,
        floor=math.expm1(min(floor, 50)),
        detectable=math.expm1(min(max(floor, past_threshold), 50)),
    )


def _is_time_to_stop(
    pairs: Sequence[_Pair], change: Estimate, threshold: float, suite_size: int
) -> bool:
    # Stopping here would make the run incomplete, which is worth more time to avoid.
    too_wide = len(pairs) == 1 or interval(change)[1] >= 1 + DOUBT_FACTOR * threshold
    in_doubt = suite_size == 1 or too_wide
    if in_doubt and len(pairs) < FEWEST_PAIRS:
        return False
    if not too_wide and _is_dear_and_quiet(pairs, change, threshold, in_doubt=in_doubt):
        return True
    seconds = sum(pair.seconds for pair in pairs)
    if seconds > _RUINOUS and abs(change.centre) < math.log1p(threshold):
        return True
    hints_at_nothing = len(pairs) >= _FEWEST_COSTLY_PAIRS and abs(change.centre) < change.margin()
    costly = seconds > (_RUINOUS if in_doubt else _COSTLY)
    return len(pairs) >= MOST_PAIRS or (costly and hints_at_nothing)


def _is_dear_and_quiet(
    pairs: Sequence[_Pair], change: Estimate, threshold: float, *, in_doubt: bool
) -> bool:
    """Whether whole pairs have cost too much to go on for a change that is unlikely to be there."""
    if len(pairs) < FEWEST_PAIRS or change.centre + change.error >= math.log1p(threshold):
        return False
    enough = _COSTLY if len(pairs) >= _FEWEST_COSTLY_PAIRS and not in_doubt else _RUINOUS
    # What only the first pair pays for, such as filling a compiler's cache, is no reason to stop.
    spent = len(pairs) * statistics.median(pair.cost for pair in pairs)
    return spent > enough and change.centre > -math.log1p(threshold)


def _summarise(sample: TimeSample) -> _Pair:
    ratios = list(map(operator.sub, map(math.log, sample.head), map(math.log, sample.base)))
    typical = statistics.median(ratios)
    scatter = MAD_TO_DEVIATION * MEDIAN_COST * statistics.median([abs(r - typical) for r in ratios])
    noise = (scatter if len(ratios) >= 5 else _SHORT_PAIR_SPREAD) / math.sqrt(len(ratios))
    if not sample.alternated:
        typical = math.log(_quick_block(sample.head)) - math.log(_quick_block(sample.base))
        noise = _ONE_AT_A_TIME_SPREAD
    base, head, calls = sum(sample.base), sum(sample.head), sample.calls_per_block
    total = math.log(head) - math.log(base)
    timed = calls * (base + head)
    return _Pair(typical, total, noise, calls * len(ratios), timed, sample.cost or 0, sample.server)


def _quick_block(times: Sequence[float]) -> float:
    """The first decile. Noise only ever adds time, so two sides' quick blocks are most alike."""
    return statistics.quantiles(times, n=10, method="inclusive")[0] if times[1:] else times[0]


def _expected_spread(pairs: Sequence[_Pair]) -> float:
    return math.hypot(_PROCESS_SPREAD, statistics.median(pair.noise for pair in pairs))


def _one_sided(samples: Sequence[TimeSample]) -> Metric | None:
    base = [seconds for sample in samples for seconds in sample.base]
    head = [seconds for sample in samples for seconds in sample.head]
    if not base and not head:
        return None
    return Metric(
        unit="s",
        base=statistics.median(base) if base else None,
        head=statistics.median(head) if head else None,
    )
