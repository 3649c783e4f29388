"""What Dr. Perf measures. Each module here that has a `METRIC` declares one metric."""

import pkgutil
from importlib import import_module

from drperf.judge.directions import directed
from drperf.judge.finding import Finding
from drperf.judge.metrics.kinds import CostMetric, LeakMetric, MetricKind, PeakMetric, ValueMetric
from drperf.model import Failure, Samples, Thresholds, ValueSamples
from drperf.units.quantities import quantity_of

TIMES = ("time", "gpu_time")
_FIRST = (*TIMES, "memory", "gpu_memory")  # reports show any others after these, by name
_UNITS = {"seconds": "s", "second": "s", "sec": "s", "bytes": "B", "byte": "B", "unit": ""}


def _declared() -> dict[str, MetricKind]:
    names = dict.fromkeys([*_FIRST, *(module.name for module in pkgutil.iter_modules(__path__))])
    modules = (import_module(f"{__name__}.{name}") for name in names)
    return {each.METRIC.name: each.METRIC for each in modules if hasattr(each, "METRIC")}


METRICS = _declared()
PEAKS = {name: kind for name, kind in METRICS.items() if isinstance(kind, PeakMetric)}
COSTS = {name: kind for name, kind in METRICS.items() if isinstance(kind, CostMetric)}
LEAKS = {name: kind for name, kind in METRICS.items() if isinstance(kind, LeakMetric)}


def threshold_of(thresholds: Thresholds, benchmark: str, metric: str) -> float:
    """The threshold that a metric is judged by. Some have a default of their own."""
    kind = METRICS.get(metric)
    return kind.threshold(thresholds, benchmark) if kind else thresholds.of(benchmark, metric)


def exhausted_by(failure: Failure) -> PeakMetric:
    """The memory that an out-of-memory failure ran out of."""
    return next(kind for kind in PEAKS.values() if kind.device == (failure.device or "host"))


def suites_own(name: str, unit: str) -> ValueMetric:
    """A figure that the suite works out itself."""
    higher = quantity_of(unit)[0].better == "higher"
    return ValueMetric(name, name, _UNITS.get(unit.strip().lower(), unit), higher_is_better=higher)


def findings(
    benchmark: str,
    samples: Samples,
    thresholds: Thresholds,
    suite_size: int,
    *,
    spared: bool = False,
) -> dict[str, Finding]:
    """What each metric's samples show. A benchmark is `spared` if it only needs a check."""
    found = {}
    own = [name for name, values in samples.items() if _is_suites_own(name, values)]
    only_figure = len(own) == 1 and not samples.get("time")
    for name, values in samples.items():
        kind = suites_own(name, values.unit) if name in own else METRICS[name]
        judge = kind.check if spared else kind.judge
        tests = suite_size * (len(own) if name in own else 1)  # each may be a false alarm
        found[name] = judge(values, kind.threshold(thresholds, benchmark), tests)
        if name in own and (metric := found[name].metric):
            is_known = values.higher_is_better or values.direction_given
            known = values.better if is_known else quantity_of(values.unit)[0].better
            shown = directed(
                metric, known, benchmark, thresholds.directions, only_figure=only_figure
            )
            # More pairs would not tell whether a confirmed change is for the worse.
            unjudged = shown.better is None and metric.verdict in ("worse", "better")
            found[name] = Finding(shown, None if unjudged else found[name].needs)
    return found


def _is_suites_own(name: str, values: object) -> bool:
    return isinstance(values, ValueSamples) and not isinstance(METRICS.get(name), ValueMetric)
