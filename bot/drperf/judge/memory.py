"""The verdict on peak memory, which repeats well but can be charged to the wrong benchmark."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from drperf.judge.finding import Finding, Need
from drperf.judge.rule import FEWEST_PAIRS
from drperf.model import MemorySample, Metric, Verdict

NOISE_FLOOR = 4 * 2**20
# The peak of child processes is sampled, so the true one can fall between two readings.
_POLLED_FLOOR, _POLLED_THRESHOLD = 16 * 2**20, 0.10

_MOST_PAIRS_ALONE = 8
_PAIRS_IF_TUNED = 8  # equal code then passes for changed at most 1 time in 6,000


class _Change(NamedTuple):
    base: int
    head: int
    margin: float  # the least difference that counts
    drift: int  # how much more head than base still held from earlier benchmarks

    @property
    def size(self) -> int:
        return self.head - self.base

    @property
    def direction(self) -> int:
        """1 or -1 if the change passes the margin both with and without the drift, else 0."""
        sizes = (self.size, self.size + self.drift)
        return 1 if min(sizes) > self.margin else -1 if max(sizes) < -self.margin else 0


def judge_memory(
    samples: Sequence[MemorySample], threshold: float, floor: float = NOISE_FLOOR
) -> Finding:
    shared = _changes([s for s in samples if not (s.alone or s.quick)], threshold, floor)
    quick = _changes([sample for sample in samples if sample.quick], threshold, floor)
    alone = _changes([sample for sample in samples if sample.alone], threshold, floor)
    if not shared and not alone:
        return Finding(_one_sided(samples), "full_start")
    if all(sample.tuned for sample in samples):
        verdict, needs = _judge_tuned(alone or shared, alone=bool(alone))
    else:
        verdict, needs = _judge_alone(alone) if alone else _judge_shared(shared, quick)
    changes = sorted(alone or shared, key=lambda c: (abs(c.size), c.base + c.head, c.size))
    shown = changes[(len(changes) - 1) // 2]
    metric = Metric(
        unit="B",
        base=shown.base,
        head=shown.head,
        ratio=shown.head / shown.base if shown.base else None,
        verdict=verdict,
        samples=len(changes),
    )
    # Earlier benchmarks' free memory can lower a peak, and less memory is no cause for alarm.
    return Finding(metric, needs, quiet=all(each.size <= each.margin for each in changes))


def _judge_shared(
    changes: Sequence[_Change], quick: Sequence[_Change]
) -> tuple[Verdict, Need | None]:
    """The verdict from processes that ran other benchmarks too.

    Pairs run the suite forwards and backwards, so they disagree about a cost that depends on the
    order. Quick pairs can clear a benchmark, but never flag one.
    """
    excesses = [abs(change.size) / change.margin for change in (*changes, *quick)]
    if max(excesses) <= 1:
        return "unchanged", None if len(excesses) >= FEWEST_PAIRS else "pair"
    if len(changes) < FEWEST_PAIRS:
        return "inconclusive", "full_start"
    if (verdict := _agreed(changes)) and _is_steady(changes):
        return verdict, None
    excesses = excesses[: len(changes)]
    if sum(excess > 1 for excess in excesses) <= 1 and max(excesses) < 3:
        return "unchanged", None
    return "inconclusive", "alone"


def _judge_alone(changes: Sequence[_Change]) -> tuple[Verdict, Need | None]:
    """The verdict from processes that ran no other benchmark."""
    if verdict := _agreed(changes):
        needed = FEWEST_PAIRS if _is_steady(changes) else _MOST_PAIRS_ALONE
        return (verdict, None) if len(changes) >= needed else ("inconclusive", "alone")
    within = sum(change.direction == 0 for change in changes)
    if 2 * within > len(changes):
        return "unchanged", None
    return "inconclusive", "alone" if len(changes) < FEWEST_PAIRS else None


def _judge_tuned(changes: Sequence[_Change], *, alone: bool) -> tuple[Verdict, Need | None]:
    """Each process draws its own peak, so all of one side's must lie beyond all of the other's."""
    crossed = [each._replace(base=other.base) for each in changes for other in changes]
    if verdict := _agreed(crossed):
        more: Need = "alone" if alone else "full_start"
        return (verdict, None) if len(changes) >= _PAIRS_IF_TUNED else ("inconclusive", more)
    if alone:
        return "unchanged", None
    if any(abs(change.size) > change.margin for change in changes):  # or it is the order's doing
        return "inconclusive", "alone"
    return "unchanged", None if len(changes) >= FEWEST_PAIRS else "pair"


def _agreed(changes: Sequence[_Change]) -> Verdict | None:
    directions = {change.direction for change in changes}
    return "worse" if directions == {1} else "better" if directions == {-1} else None


def _is_steady(changes: Sequence[_Change]) -> bool:
    sizes = [abs(change.size) for change in changes]
    margin = statistics.median(change.margin for change in changes)
    return max(sizes) - min(sizes) <= max(margin / 2, min(sizes) / 4)


def _changes(samples: Sequence[MemorySample], threshold: float, floor: float) -> list[_Change]:
    changes = []
    for sample in samples:
        if sample.base is None or sample.head is None:
            continue
        smaller = min(sample.base, sample.head)
        margin = max(floor, threshold * smaller)
        if sample.polled:
            margin = max(margin, _POLLED_FLOOR, _POLLED_THRESHOLD * smaller)
        changes.append(_Change(sample.base, sample.head, margin, sample.drift))
    return changes


def _one_sided(samples: Sequence[MemorySample]) -> Metric | None:
    base = max((sample.base for sample in samples if sample.base is not None), default=None)
    head = max((sample.head for sample in samples if sample.head is not None), default=None)
    return None if base is None and head is None else Metric(unit="B", base=base, head=head)
