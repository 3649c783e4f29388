"""Both sides' samples of one metric, placed on one axis."""

import math
from collections.abc import Sequence
from typing import Any

from drperf.judge.metrics import COSTS, PEAKS
from drperf.judge.parity import OVERHEAD
from drperf.model import Measurement, MemorySample, Metric, Overhead, Side, ValueSamples
from drperf.report.figures import format_value

Series = dict[Side, list[float]]

_STEPS = 1000  # along the axis
_SIDES: tuple[Side, Side] = ("base", "head")
_TICKS = (0, 250, 500, 750, 1000)
_LOG_FROM = 10  # the axis is logarithmic where the samples span more than this factor
# The least share of the samples' size that an axis spans, so that a tiny change looks tiny.
_NARROWEST = 0.1
_HUGE = 1e100  # a suite's own values have no bound, and could overflow the axis


def plot_samples(
    measured: Measurement, name: str, metric: Metric, most: int
) -> dict[str, Any] | None:
    """At most `most` dots a side, in the order taken, the extremes among them.

    Each side's mark is the figure that the report gives, whichever statistic that is.
    """
    series = {side: values for side, values in _series(measured, name).items() if values}
    if not series:
        return None
    figures = ((side, getattr(metric, side)) for side in series)
    marks = {side: _bounded(figure) for side, figure in figures if figure is not None}
    ends = [*map(min, series.values()), *map(max, series.values()), *marks.values()]
    axis, unit = _Axis(min(ends), max(ends)), metric.unit
    lanes = [
        {
            "side": side,
            "count": len(values),
            "dots": [axis.place(value) for value in _thin(values, most)],
            "mark": axis.place(marks[side]) if side in marks else None,
        }
        for side, values in series.items()
    ]
    ticks = [format_value(axis.value_at(step), unit) for step in _TICKS]
    return {"lanes": lanes, "ticks": ticks, "log": axis.logarithmic}


class _Axis:
    def __init__(self, low: float, high: float) -> None:
        self.logarithmic = low > 0 and high > _LOG_FROM * low
        if self.logarithmic:
            self._start, self._length = math.log(low), math.log(high) - math.log(low)
        else:
            self._length = max(high - low, _NARROWEST * max(abs(low), abs(high))) or 1
            self._start = (low + high - self._length) / 2

    def place(self, value: float) -> int:
        position = math.log(value) if self.logarithmic else value
        return round((position - self._start) / self._length * _STEPS)

    def value_at(self, step: int) -> float:
        position = self._start + self._length * step / _STEPS
        return math.exp(position) if self.logarithmic else position


def _series(measured: Measurement, metric: str) -> Series:
    if pair := measured.readings.get(metric):
        sides = ((side, getattr(pair, side)) for side in _SIDES)
        return {side: list(reading.samples) for side, reading in sides if reading}
    if measured.parity:
        name, overheads = metric.removesuffix(OVERHEAD), measured.overheads
        return {side: _ratios(overheads[side], name) for side in _SIDES if side in overheads}
    samples = measured.samples.get(metric, ())
    if isinstance(samples, ValueSamples):
        return {s: list(map(_bounded, getattr(samples, s))) for s in _SIDES}
    if metric in PEAKS:
        return _peaks(samples)
    if metric in COSTS:
        used = [each for each in samples if each.scrutiny and each.head] or samples
        return {side: [cost.amount for s in used if (cost := getattr(s, side))] for side in _SIDES}
    return {side: [time for pair in samples for time in getattr(pair, side)] for side in _SIDES}


def _bounded(value: float) -> float:
    return min(max(value, -_HUGE), _HUGE)


def _peaks(samples: Sequence[MemorySample]) -> Series:
    """The peaks that the verdict rests on. A quick pair's are not the whole process's."""
    used = [s for s in samples if s.alone] or [s for s in samples if not s.quick] or samples
    return {side: [p for s in used if (p := getattr(s, side)) is not None] for side in _SIDES}


def _ratios(overhead: Overhead, metric: str) -> list[float]:
    """A parity rule's benchmark over its baseline, in each pair or each block."""
    pairs = getattr(overhead, metric)
    if metric in PEAKS:
        return [pair.head / pair.base for pair in pairs if pair.base and pair.head is not None]
    return [h / b for pair in pairs for b, h in zip(pair.base, pair.head, strict=False)]


def _thin(values: list[float], most: int) -> list[float]:
    if len(values) <= most:
        return values
    spread = (i * len(values) // (most - 2) for i in range(most - 2))
    kept = {*spread, values.index(min(values)), values.index(max(values))}
    return [values[i] for i in sorted(kept)]
