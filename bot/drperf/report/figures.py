"""One metric of one benchmark, as the strings that every kind of report shows."""

import math
from dataclasses import dataclass

from drperf.judge.metrics import METRICS
from drperf.judge.parity import OVERHEAD
from drperf.model import Metric, Verdict
from drperf.text import one_line
from drperf.units import format_bytes, format_seconds

# From here up, a multiple is easier to picture than a percentage.
_MULTIPLE = 2


@dataclass(frozen=True)
class Figure:
    """A `Metric` as it is shown. A value that was not measured is an empty string."""

    metric: str
    label: str
    base: str
    head: str
    change: str
    interval: str
    verdict: Verdict | None  # `None` unless both sides were measured

    @property
    def side(self) -> str:
        """Where a figure that has only one side was measured."""
        return "head" if self.head else "base"


def figure(name: str, metric: Metric) -> Figure:
    ratio = metric.ratio
    return Figure(
        metric=name,
        label=label(name),
        base=format_value(metric.base, metric.unit),
        head=format_value(metric.head, metric.unit),
        change=_difference(metric) if ratio is None else format_change(ratio),
        interval=format_interval(ratio, metric.interval),
        verdict=metric.verdict if metric.has_verdict else None,
    )


def label(metric: str) -> str:
    """What reports call a metric: its declared label or, for a suite's own, its name."""
    if kind := METRICS.get(metric):
        return kind.label
    if kind := METRICS.get(metric.removesuffix(OVERHEAD)):
        return f"{kind.label.removeprefix('peak ')} overhead"
    return one_line(metric, 40)


def unit_of(metric: str) -> str:
    """The declared unit of a metric. One that this release does not know is taken for bytes."""
    return METRICS[metric].unit if metric in METRICS else "B"


def format_value(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s":
        return format_seconds(value)
    if unit == "B":
        return format_bytes(value)
    if unit == "×":
        return _multiple(value)
    number = f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"
    return f"{number} {one_line(unit, 20)}".strip()


def format_change(ratio: float) -> str:
    return _multiple(ratio) if ratio >= _MULTIPLE else _percent(ratio)


def format_interval(ratio: float | None, interval: tuple[float, float] | None) -> str:
    """In the form that `ratio` itself is given in."""
    multiple = ratio is not None and ratio >= _MULTIPLE
    return " to ".join(_multiple(end) if multiple else _percent(end) for end in interval or ())


def _difference(metric: Metric) -> str:
    """For a change that has no ratio, as when base kept nothing."""
    if metric.base is None or metric.head is None or metric.verdict == "unchanged":
        return ""
    moved = metric.head - metric.base
    if not (moved and math.isfinite(moved)):
        return ""
    return ("+" if moved > 0 else "−") + format_value(abs(moved), metric.unit)


def _multiple(ratio: float) -> str:
    return f"{ratio:,.0f}×" if 99.5 <= ratio < 1e6 else f"{ratio:#.3g}×"


def _percent(ratio: float) -> str:
    percent = (ratio - 1) * 100
    if abs(percent) < 0.05:
        return "0.0%"
    digits = 0 if abs(percent) >= 9.95 and not -100 < percent <= -99 else 1
    return f"{percent:+,.{digits}f}%".replace("-", "−")
