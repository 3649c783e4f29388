"""One metric of one benchmark on main: its levels, its steps and its drift. No I/O."""

import math
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drperf.history.entries import Z_95
from drperf.history.fit import Fit, Floats, Places
from drperf.judge.estimate import Estimate
from drperf.judge.rule import FEWEST_PAIRS, SERIES_LENGTH, verdict_on
from drperf.model import Direction, Verdict

_FREEDOM = 1000  # the stored errors already allow for the few pairs behind them
_WIDEST = 50  # a log ratio, beyond which `exp` could overflow
# What a comparison found.
UNDECIDED, LEVEL, CHANGED = 0, 1, 2


@dataclass
class Tally:
    """What the entries say of a series. Arrays, since a large history has millions of these."""

    unit: str
    better: Direction | None
    points: "array[float]" = field(default_factory=lambda: array("d"))
    links: "array[float]" = field(default_factory=lambda: array("d"))
    # By their start and end, the figures of the changes that have no ratio.
    jumps: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)

    def add_point(self, place: int, value: float = math.nan) -> None:
        self.points.fromlist([place, value])

    def add_link(
        self, start: int, end: int, ratio: float, error: float, found: int, anchor: bool
    ) -> None:
        self.links.fromlist([start, end, math.log(ratio), error, found, anchor])


class Shift(NamedTuple):
    """The change in level between two places on the line."""

    start: int
    end: int
    change: float  # a log ratio
    error: float
    verdict: Verdict
    has_gap: bool = False
    values: tuple[float, float] | None = None  # before and after, where there is no ratio

    @property
    def ratio(self) -> float:
        return ratio_of(self.change)

    @property
    def interval(self) -> tuple[float, float]:
        return ratio_of(self.change - Z_95 * self.error), ratio_of(self.change + Z_95 * self.error)


def ratio_of(change: float) -> float:
    return float(f"{math.exp(max(min(change, _WIDEST), -_WIDEST)):.5g}")


class Series:
    def __init__(
        self, tally: Tally, threshold: float, drift_threshold: float, floor: float, tests: int
    ) -> None:
        """A difference up to `floor` never counts, and `tests` series share one rate of alarms."""
        self.unit, self.better, self._tests = tally.unit, tally.better, tests
        self._jumps = sorted(tally.jumps.items())
        points = np.array(tally.points).reshape(-1, 2)
        # Where several comparisons have a point, the first that read a value gives it.
        points = points[np.argsort(np.isnan(points[:, 1]), kind="stable")]
        places, chosen = np.unique(points[:, 0], return_index=True)
        self.places: Places = places.astype(np.int64)
        self.values: Floats = points[chosen, 1]
        links = np.array(tally.links).reshape(-1, 6).T
        self._starts, self._ends = links[:2].astype(np.int64)
        self._changes, self._errors, self._found, self._is_anchor = *links[2:5], links[5] > 0
        self._known = np.unique(np.concatenate([self.places, self._starts, self._ends]))
        read = self.values[~np.isnan(self.values)]
        self.latest: float | None = float(read[-1]) if len(read) else None
        least = floor / abs(self.latest) if self.latest else 0
        self._limit = math.log1p(max(threshold, least))
        self.drift_limit = math.log1p(max(threshold, drift_threshold, least))

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self._known, self._starts, self._ends, self._changes, self._errors)

    @cached_property
    def levels(self) -> Floats:
        """For each point, the logarithm of its level relative to the first."""
        levels = self._fit.levels(self.places)
        return np.asarray(np.clip(levels - levels[0], -_WIDEST, _WIDEST))

    @cached_property
    def gaps(self) -> list[tuple[int, int]]:
        """Neighbouring points that no chain of comparisons joins."""
        parts, places = self._fit.parts(self.places), self.places.tolist()
        return [(places[i], places[i + 1]) for i in np.flatnonzero(np.diff(parts))]

    def drift(self, since: int, excused: Collection[int] = ()) -> Shift | None:
        """From the first known commit at or after `since` to the last point.

        Steps for the worse that end at `excused` do not count, for as long as they last.
        """
        end, known = int(self.places[-1]), self._known
        if not len(earlier := known[(known >= since) & (known < end)]):
            return None
        start = int(earlier[0])
        change, error = self._fit.between(start, end)
        less = self._excused_change(start, excused) if excused else 0
        change -= less
        estimate = Estimate(change, error, _FREEDOM)
        verdict = verdict_on(estimate, self.drift_limit, self._tests, FEWEST_PAIRS)
        # Once confirmed, it must not come and go with the errors that later commits add.
        still_shows = abs(change) >= max(self.drift_limit, Z_95 * error) and not less
        has_gap = len(set(self._fit.parts(np.array([start, end])).tolist())) > 1
        if verdict in ("worse", "better") or (
            still_shows and self.was_seen_to_differ(start, change)
        ):
            verdict = self._direction(change)
        elif has_gap:
            verdict = "inconclusive"
        jumps = [each for (_, at), each in self._jumps if at > start and at not in excused]
        values = (jumps[0][0], jumps[-1][1]) if jumps and jumps[0][0] != jumps[-1][1] else None
        if values and verdict != "worse":
            verdict = self._direction(values[1] - values[0])
        return Shift(start, end, change, error, verdict, has_gap, values)

    def _excused_change(self, start: int, excused: Collection[int]) -> float:
        """A later step for the better uses the excuse up, as when the change is reverted."""
        left = 0.0
        for step in (step for step in self.steps if step.start >= start):
            if step.verdict == "better":
                left = max(left - abs(step.change), 0)
            elif step.end in excused:
                left += abs(step.change)
        return -left if self.better == "higher" else left

    @cached_property
    def steps(self) -> list[Shift]:
        """Each in the narrowest span that shows it. A direct verdict beats an inferred one."""
        spans = list(zip(self._starts.tolist(), self._ends.tolist(), strict=True))
        # Later anchors that were never tracked would only cut a measured span in two.
        stops = np.union1d(
            self.places, self._starts[~self._is_anchor | (self._starts < self.places[0])]
        )
        neighbours = list(pairwise(stops.tolist()))
        is_link = ~self._is_anchor | (self._ends == self.places[0])
        changed = {spans[i] for i in np.flatnonzero((self._found == CHANGED) & is_link)}
        level = {spans[i] for i in np.flatnonzero(self._found == LEVEL)}
        is_large = np.abs(np.diff(self._fit.levels(stops))) >= self._limit
        is_large &= np.diff(self._fit.parts(stops)) == 0
        inferred = {neighbours[i] for i in np.flatnonzero(is_large)} - changed - level
        steps = [step for span in inferred for step in self._inferred(*span)]
        for start, end in sorted(changed - level, key=lambda span: (span[1] - span[0], span)):
            inner = stops[(stops >= start) & (stops <= end)].tolist()
            is_gradual = len(inner) > 2 and set(pairwise(inner)) <= set(spans)
            if not is_gradual and not any(start < s.end and s.start < end for s in steps):
                steps.extend(self._confirmed(start, end))
        for (start, end), (before, after) in self._jumps:
            if not any(
                start <= a and b <= end and (a, b) != (start, end) for (a, b), _ in self._jumps
            ):
                steps.append(
                    Shift(start, end, 0, 0, self._direction(after - before), True, (before, after))
                )
        return sorted(steps, key=lambda step: (step.start, step.end))

    def measured_since_compared_with(self, anchor: int) -> int:
        """The comparisons that have added to the error of the drift since `anchor`."""
        latest = self._ends[self._starts == anchor].max(initial=anchor)
        return int(np.sum((self._ends > latest) & (self._errors > 0)))

    def was_seen_to_differ(self, anchor: int, change: float) -> bool:
        """Whether one comparison with `anchor` has confirmed a drift in that direction."""
        is_large = self._changes * np.sign(change) >= self.drift_limit
        return bool(np.any((self._starts == anchor) & (self._found == CHANGED) & is_large))

    def _confirmed(self, start: int, end: int) -> Iterator[Shift]:
        """Unless the other comparisons take most of it back."""
        measured = self._changes[(self._starts == start) & (self._ends == end)].mean()
        change, error = self._fit.between(start, end)
        if change * measured > measured**2 / 2:
            yield Shift(start, end, change, error, self._direction(change))

    def _inferred(self, start: int, end: int) -> Iterator[Shift]:
        change, error = self._fit.between(start, end)
        estimate, tests = Estimate(change, error, _FREEDOM), max(self._tests, SERIES_LENGTH)
        if verdict_on(estimate, self._limit, tests, FEWEST_PAIRS) in ("worse", "better"):
            yield Shift(start, end, change, error, self._direction(change))

    def _direction(self, change: float) -> Verdict:
        if self.better is None:
            return "inconclusive"
        return "worse" if (change > 0) == (self.better == "lower") else "better"
