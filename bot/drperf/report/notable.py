"""Which of a row's metrics deserve the reader's attention, and with what verdict."""

from drperf.judge.metrics import COSTS, METRICS
from drperf.model import Metric, Result, Thresholds
from drperf.report.reach import is_spot_checked

# Under a threshold, a smaller factor than this could be the runner's noise.
_BEYOND_NOISE = 1.05


def shown_metrics(result: Result) -> dict[str, Metric]:
    """The row's metrics, less the costs that did not move, which nearly every row has."""
    return {
        name: without_applause(result, metric)
        for name, metric in result.metrics.items()
        if name not in COSTS or _moved(name, metric)
    }


def without_applause(result: Result, metric: Metric) -> Metric:
    """A gain in a row with a caution may be no gain, so it is shown as `inconclusive`."""
    if result.cautions and metric.verdict == "better":
        return metric.model_copy(update={"verdict": "inconclusive"})
    return metric


def is_unjudged(metric: Metric) -> bool:
    """Whether it has no verdict because nothing says which way is better."""
    return metric.better is None and metric.verdict == "inconclusive" and metric.has_verdict


def under_threshold(result: Result, thresholds: Thresholds) -> dict[str, Metric]:
    """The metrics that clearly changed, and are `unchanged` only by a raised threshold."""
    if is_spot_checked(result):
        return {}
    usual = Thresholds.model_fields["default"].default
    return {
        name: metric
        for name, metric in result.metrics.items()
        if metric.verdict == "unchanged"
        and name not in COSTS
        and _is_beyond_noise(metric)
        and _passes_floor(name, metric)
        and thresholds.of(result.id, name) > usual
    }


def went_wrong_way(metric: Metric) -> bool:
    rose = (metric.head or 0) > (metric.base or 0)
    return metric.better == ("lower" if rose else "higher")


def _moved(name: str, metric: Metric) -> bool:
    if metric.verdict == "inconclusive":
        return metric.has_verdict and _passes_floor(name, metric) and went_wrong_way(metric)
    return metric.verdict != "unchanged"


def _passes_floor(name: str, metric: Metric) -> bool:
    floor = METRICS[name].floor if name in METRICS else 0
    return abs((metric.head or 0) - (metric.base or 0)) > floor


def _is_beyond_noise(metric: Metric) -> bool:
    if metric.ratio is None or metric.unit == "×":
        return False
    low, high = metric.interval or (metric.ratio, metric.ratio)
    return low > _BEYOND_NOISE or high < 1 / _BEYOND_NOISE
