"""The verdict on time. The unit of evidence is a pair of processes, never a block."""

import math
import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from drperf.judge.estimate import MAD_TO_DEVIATION, MEDIAN_COST, Estimate, estimate
from drperf.judge.finding import Finding, Need
from drperf.judge.rule import FEWEST_PAIRS, MOST_PAIRS, interval, is_clear, tail, verdict_on
from drperf.model import Metric, TimeSample

LONG_PAIR_CALLS = 20  # enough calls to meet a rare stall

# The spread between processes that run the same code, even on a quiet machine.
_PROCESS_SPREAD = 0.015
# Stands in for the noise of a pair with too few blocks to show its own.
_SHORT_PAIR_SPREAD = 0.04
# A change in total time that the typical block does not share is due to rare calls.
_STALL_GAP = 0.04
_MOST_PAIRS_FOR_STALLS = 8
_CHEAP_PAIR_SECONDS = 0.25
# Sides that run one at a time meet different noise.
_ONE_AT_A_TIME_SPREAD = 0.04
_SUSPECT_THRESHOLD = 0.5  # the least change that suspect samples can flag
_MOST_SUSPECT_PAIRS = 8
_SUSPECT = "The time is suspect, because the GPU was throttled or shared."
_SPREAD_DOUBT = 1.2  # a spread found from a few pairs is itself uncertain
# A slow benchmark that shows no sign of a change is not worth more than this many seconds.
_COSTLY, _FEWEST_COSTLY_PAIRS = 60.0, 6
_RUINOUS = 180.0  # however few its pairs


class _Pair(NamedTuple):
    """A summary of one pair of processes."""

    typical: float  # the log ratio of head to base in the median block
    total: float  # the same over all blocks, in which rare stalls count
    noise: float  # the standard error of `typical`
    calls: int
    seconds: float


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
    found = _judge(samples, max(threshold, _SUSPECT_THRESHOLD), suite_size)
    if (metric := found.metric) is None:
        return found
    flagged = metric.verdict in ("worse", "better")
    doubted = {"verdict": metric.verdict if flagged else "inconclusive", "note": _SUSPECT}
    needs: Need | None = "pair" if suspect < _MOST_SUSPECT_PAIRS else None
    return Finding(metric.model_copy(update=doubted), needs)


def _judge(samples: Sequence[TimeSample], threshold: float, suite_size: int) -> Finding:
    paired = [sample for sample in samples if sample.base and sample.head]
    if not paired:
        return Finding(_one_sided(samples), "long")
    pairs = [_summarise(sample) for sample in paired]
    limit = math.log1p(threshold)
    spread = _expected_spread(pairs)

    long = [pair for pair in pairs if pair.calls >= LONG_PAIR_CALLS] or pairs
    gap = estimate([pair.total - pair.typical for pair in long], _PROCESS_SPREAD)
    uneven = abs(gap.centre) >= max(_STALL_GAP, limit)
    stalls = uneven and abs(gap.centre) > gap.margin()
    values = [pair.total for pair in long] if stalls else [pair.typical for pair in pairs]
    change = estimate(values, spread)
    verdict = verdict_on(change, limit, suite_size, len(values))

    may_stall = uneven and not stalls and len(long) < _MOST_PAIRS_FOR_STALLS
    needs: Need | None = None
    if may_stall or not is_clear(verdict, change, limit):
        # Noise can hide a stall in one pair, so a second looks for it where that is cheap.
        second_look = len(pairs) == 1 and pairs[0].seconds < _CHEAP_PAIR_SECONDS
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
        note="Mean time: the change is mostly in occasional calls." if stalls else None,
    )
    return Finding(metric, None if _is_time_to_stop(pairs, change, limit) else needs)


def estimate_change(samples: Sequence[TimeSample]) -> Estimate:
    """The log ratio of head's typical time to base's."""
    pairs = [_summarise(sample) for sample in samples]
    return estimate([pair.typical for pair in pairs], _expected_spread(pairs))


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


def _is_time_to_stop(pairs: Sequence[_Pair], change: Estimate, limit: float) -> bool:
    seconds = sum(pair.seconds for pair in pairs)
    if seconds > _RUINOUS and abs(change.centre) < limit:
        return True
    costly = seconds > _COSTLY and len(pairs) >= _FEWEST_COSTLY_PAIRS
    return len(pairs) >= MOST_PAIRS or (costly and abs(change.centre) < change.margin())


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
    return _Pair(typical, total, noise, calls * len(ratios), calls * (base + head))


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
