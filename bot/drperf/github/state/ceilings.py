"""How far an acceptance of one row reaches, and whether a later result of that row is within it."""

from collections.abc import Callable, Mapping

from drperf.model import Metric, Result
from drperf.report.notable import shown_metrics

# By a metric's name, the largest factor that is accepted. The prefixes below make other keys.
Ceilings = Mapping[str, float]

_FAILURE = "failure:"  # and the kind of a new failure
_AMOUNT = "amount:"  # and a metric that has no ratio: the largest difference, in its unit
_DOUBT = "doubt:"  # by itself, or before any other key; it never covers a confirmed harm

# The share by which an accepted regression may grow, since no two runs measure it alike.
_SLACK = 0.1
_UNBOUNDED = 1e12
_LARGEST_AMOUNT = 1e100  # a suite's own values have no bound, and JSON has no infinity


def ceilings_for(row: Result, threshold: Callable[[str], float]) -> dict[str, float]:
    """What accepting `row` allows. `threshold` gives that of a metric."""
    found = dict.fromkeys(_failure(row) if row.status == "new_failure" else (), 1.0)
    for name, metric in _worse(row).items():
        found |= _ceiling(name, metric, _bounds(metric)[1], threshold(name))
    if row.doubt:
        doubted = dict.fromkeys(["", *(_failure(row) if row.failure else ())], 1.0)
        for name, metric in _undecided(row).items():
            most = max(_harm(metric, ratio) for ratio in metric.interval or [metric.ratio])
            doubted |= _ceiling(name, metric, most, threshold(name))
        found |= {_DOUBT + key: ceiling for key, ceiling in doubted.items()}
    return found


def is_within(row: Result, ceilings: Ceilings) -> bool:
    if row.status == "new_failure" and not _failure(row) <= ceilings.keys():
        return False
    harms = _worse(row).items()
    if not all(_fits(name, metric, _bounds(metric)[0], ceilings) for name, metric in harms):
        return False
    return not row.doubt or _is_doubt_within(row, ceilings)


def _is_doubt_within(row: Result, ceilings: Ceilings) -> bool:
    """An accepted regression also covers a doubt about that metric.

    The estimate is held against the ceiling, since so wide an interval would fit under any.
    """
    allowed = dict(ceilings)
    allowed |= {k.removeprefix(_DOUBT): v for k, v in ceilings.items() if k.startswith(_DOUBT)}
    if row.failure and not _failure(row) <= allowed.keys():
        return False
    fitting = {
        name: _fits(name, metric, _harm(metric, metric.ratio), allowed)
        for name, metric in _undecided(row).items()
    }
    if _DOUBT not in ceilings:
        return bool(fitting) and all(fitting.values())
    return all(fits or _looks_harmless(row.metrics[name]) for name, fits in fitting.items())


def _failure(row: Result) -> set[str]:
    return {_FAILURE + (row.failure.kind if row.failure else "")}


def _worse(row: Result) -> dict[str, Metric]:
    return {name: metric for name, metric in row.metrics.items() if metric.verdict == "worse"}


def _undecided(row: Result) -> dict[str, Metric]:
    metrics = shown_metrics(row).items()
    return {name: m for name, m in metrics if m.verdict == "inconclusive" and m.has_verdict}


def _ceiling(name: str, metric: Metric, most: float, threshold: float) -> dict[str, float]:
    if not _has_ratio(metric):
        return {_AMOUNT + name: _difference(metric) * (1 + max(min(threshold, 1), _SLACK))}
    return {name: round(max(most * (1 + threshold), most + _SLACK * (most - 1)), 3)}


def _fits(name: str, metric: Metric, factor: float, ceilings: Ceilings) -> bool:
    if _AMOUNT + name in ceilings:
        return _difference(metric) <= ceilings[_AMOUNT + name]
    return name in ceilings and factor <= ceilings[name]


def _looks_harmless(metric: Metric) -> bool:
    return _harm(metric, metric.ratio) <= 1


def _has_ratio(metric: Metric) -> bool:
    return metric.ratio is not None and metric.ratio > 0


def _difference(metric: Metric) -> float:
    return min(abs((metric.head or 0) - (metric.base or 0)), _LARGEST_AMOUNT)


def _harm(metric: Metric, ratio: float | None) -> float:
    """The factor by which `metric` would be worse at `ratio`; below 1 if it would be better."""
    if ratio is None or ratio <= 0:
        return _UNBOUNDED
    factors = {"lower": ratio, "higher": 1 / ratio, None: max(ratio, 1 / ratio)}
    return min(factors[metric.better], _UNBOUNDED)


def _bounds(metric: Metric) -> tuple[float, float]:
    """The least and the greatest factor by which `metric` is worse, whichever way worse is."""
    size = min(metric.magnitude, _UNBOUNDED)
    if not (metric.ratio and metric.interval and metric.interval[0] > 0):
        return size, size
    low, high = metric.interval
    least, most = (low, high) if metric.ratio >= 1 else (1 / high, 1 / low)
    return min(least, _UNBOUNDED), min(most, _UNBOUNDED)
