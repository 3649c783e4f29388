"""Which undecided rows stand in the way of a pass, and what would settle them."""

import math
from collections.abc import Callable, Sequence

from drperf.judge.metrics import METRICS, PEAKS, TIMES
from drperf.judge.readings import DRIFT
from drperf.judge.rule import DOUBT_FACTOR, FEWEST_PAIRS, MOST_PAIRS
from drperf.model import Measurement, MemorySample, Metric, Readings, Result

_WIDER = "raise its threshold in `[[overrides]]`"
_NO_VERDICT = "No benchmark got a verdict."
_NO_SAMPLES = "It failed too often to be compared. Make it reliable, or run it again."


def doubt_about(
    row: Result, measured: Measurement, threshold_of: Callable[[str], float], *, spared: bool
) -> str | None:
    """Says so if a change for the worse of several times the threshold cannot be ruled out.

    Footprints rule one out for a `spared` row, unless its very figures show it.
    """
    if row.status not in ("compared", "flaky") or row.parity:
        return None
    if row.status == "flaky" and not row.has_verdict:
        return None if spared else _NO_SAMPLES
    for name, values in measured.values.items():
        if values.base and not values.head and name not in METRICS:
            return f"It no longer reports {name}. If that is meant, accept it."
    for name, metric in _undecided(row):
        peaks = measured.samples.get(name, ()) if name in PEAKS.keys() - measured.values else ()
        worst = _worst_peak(peaks) if peaks and metric.samples else _worst(metric)
        if spared and not peaks:
            worst = _worst(metric.model_copy(update={"interval": None, "samples": 0}))
        if worst >= _tolerated(metric, measured.readings.get(name), threshold_of(name)):
            return f"{_what_may_be(name, metric, worst)} {_remedy(row, metric)}"
    return None


def doubted_unless_any_is_decided(rows: Sequence[Result]) -> tuple[Result, ...]:
    """Where no row got a verdict, even a narrow interval is no reason to pass."""
    return tuple(map(_relieved if any(map(_is_decided, rows)) else _doubted, rows))


def _relieved(row: Result) -> Result:
    """A row may come from a smaller run, in which nothing was decided."""
    was_alone = row.doubt and row.doubt.startswith(_NO_VERDICT)
    return row.model_copy(update={"doubt": None}) if was_alone else row


def _doubted(row: Result) -> Result:
    if row.doubt or row.status not in ("compared", "flaky") or row.touched is False:
        return row
    for _, metric in _undecided(row):
        doubt = f"{_NO_VERDICT} {_remedy(row, metric)}"
        return row.model_copy(update={"doubt": doubt})
    return row


def _is_decided(row: Result) -> bool:
    """Memory is nearly always unchanged, which says nothing of the time or figure in question.

    Nor does the check of an untouched row say anything of those that the change touches.
    """
    verdicts = {name: metric.verdict for name, metric in row.metrics.items()}
    own = [verdict for name, verdict in verdicts.items() if name == "time" or name not in METRICS]
    decided = any(each != "inconclusive" for each in own or verdicts.values())
    only_checked = row.touched is False and all(
        m.samples < FEWEST_PAIRS for m in row.metrics.values()
    )
    return row.regressed or (decided and not only_checked)


def _undecided(row: Result) -> list[tuple[str, Metric]]:
    metrics = row.metrics.items()
    return [(name, m) for name, m in metrics if m.verdict == "inconclusive" and m.has_verdict]


def _tolerated(metric: Metric, imported: Readings | None, threshold: float) -> float:
    """The change for the worse that must be ruled out.

    For another tool's times, the allowance for drift stands in for the threshold, since every
    interval holds it. A large change in the figures themselves is still a doubt.
    """
    most = DOUBT_FACTOR * threshold
    if imported and imported.timed and _worst(metric.model_copy(update={"interval": None})) < most:
        return max(most, DOUBT_FACTOR * DRIFT)
    return most


def _worst(metric: Metric) -> float:
    """The largest change for the worse that the figures allow, as a fraction."""
    if metric.interval:
        low, high = metric.interval
    elif metric.better and 0 < metric.samples < FEWEST_PAIRS:
        return math.inf
    elif metric.ratio:
        low = high = metric.ratio
    else:  # a figure is zero or changed its sign, so only the direction is known
        rose = (metric.head or 0) > (metric.base or 0)
        harmless = metric.head == metric.base or metric.better == ("higher" if rose else "lower")
        return 0 if harmless else math.inf
    rise, fall = high - 1, 1 / low - 1
    return {"lower": rise, "higher": fall, None: max(rise, fall)}[metric.better]


def _worst_peak(samples: Sequence[MemorySample]) -> float:
    trusted = [s for s in samples if s.alone] or [s for s in samples if not s.quick]
    return max(((s.head or 0) / max(s.base or 0, 1) - 1 for s in trusted), default=0)


def _what_may_be(name: str, metric: Metric, worst: float) -> str:
    label = METRICS[name].label if name in METRICS else name
    if metric.better is None:
        return f"Its {label} changed, perhaps for the worse."
    if worst > 100:
        return f"Its {label} may be far worse."
    return f"Its {label} may be up to {f'{worst:.0%}' if worst < 1 else f'{worst + 1:.1f}×'} worse."


def _remedy(row: Result, metric: Metric) -> str:
    if metric.better is None:
        return "Set `better` for it in `[[overrides]]`."
    if row.status == "flaky":
        return "Its failures left too few samples. Make it reliable, or run it again."
    if not metric.samples:
        return f"Measure it again with more rounds, or {_WIDER}."
    if metric.samples < FEWEST_PAIRS:  # no threshold gets it a verdict
        return "Time ran out for it: make each call shorter, or raise `budget`."
    if metric.samples == metric.calls:
        return f"Each process makes one call: ask for more rounds if it can take them, or {_WIDER}."
    if metric.samples < MOST_PAIRS and any(row.metrics.get(name) is metric for name in TIMES):
        return f"Time ran out for it: make each call shorter, or {_WIDER}."
    return f"It is too noisy: make it steadier, run it on a quieter machine, or {_WIDER}."
