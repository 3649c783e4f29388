"""Why a benchmark's figures may not mean what they seem to. A caution changes no verdict."""

import math
import statistics
from collections.abc import Mapping

from drperf.judge.gpu_time import always_waiting
from drperf.judge.metrics import COSTS, PEAKS
from drperf.judge.surroundings import leaves_work
from drperf.model import Cost, Explanation, Measurement, Metric, Place
from drperf.text import one_line
from drperf.units import format_seconds
from drperf.worker.tracing.device_trace import WAITS

_PLAUSIBLE_GAIN = 10
_NOTABLE_FIRST_CALL = 0.001  # seconds
# Cold code alone can make a first call some thousands of times slower than a tiny later one.
_LOOKUP, _LOOKUP_IF_GROWN, _GROWN = 10_000, 1000, 1.5
# A gain that the first call contradicts may come from a cache, or from work done in place.
_LOOKUP_IF_CONTRADICTED = 5
_UNFINISHED = "Work goes on in a thread, process or task after the call returns, and is not timed."
_RECOMPILING = ("recompilation", "eager_fallback")
NEWLY_WAITS = "Unlike base, head waits for the GPU"


def cautions_about(measured: Measurement, metrics: Mapping[str, Metric]) -> tuple[str, ...]:
    if measured.parity:
        return ()
    # Each of the first two would explain a huge gain, and says more.
    caution = (
        (_UNFINISHED if leaves_work(measured.surroundings) else None)
        or _cached(measured, metrics)
        or _huge_gain(metrics)
        or _other_workload(measured, metrics)
    )
    others = _newly_flaky(measured), _newly_waits(measured, metrics), _compiles(measured, metrics)
    return tuple(filter(None, (caution, *others)))


def worth_a_caution(why: Explanation | None) -> tuple[Place, ...]:
    """What `torch.compile` newly does that can cost a real program more than it costs here."""
    if why is None:
        return ()
    # Where base compiles nothing, a break or a graph that is not replayed is no loss.
    is_new = any(each.name == "compiled graphs" and not each.base for each in why.counts)
    kinds = _RECOMPILING if is_new else (*_RECOMPILING, "graph_break", "cuda_graphs")
    return tuple(place for place in why.places if place.kind in kinds)


def _compiles(measured: Measurement, metrics: Mapping[str, Metric]) -> str | None:
    """For a row that is flagged, it is among the causes."""
    places = worth_a_caution(measured.explanation)
    if not places or any(metric.verdict == "worse" for metric in metrics.values()):
        return None
    where = one_line(f"{places[0].file}:{places[0].line}", 120)
    return (
        f"Under `torch.compile`, at `{where}`: {places[0].title}. {places[0].remark or ''}".strip()
    )


def _newly_waits(measured: Measurement, metrics: Mapping[str, Metric]) -> str | None:
    """Its cost is what the host could have done meanwhile, which a benchmark may leave out."""
    slower = "time" in metrics and metrics["time"].verdict == "worse"
    queued_on_base = all(sample.base for sample in measured.gpu_time)
    if slower or not queued_on_base or always_waiting(measured.gpu_time) != ["head"]:
        return None
    counts = measured.explanation.counts if measured.explanation else ()
    lines = (each.location for each in counts if each.name.startswith(WAITS) and each.location)
    where = next((f" at {one_line(line, 120)}" for line in lines), ", or fills its queue")
    return f"{NEWLY_WAITS}{where}. That can slow a training loop, even if it does not show here."


def _newly_flaky(measured: Measurement) -> str | None:
    if (on_head := measured.flakes.get("head", 0)) < 2 or measured.flakes.get("base"):
        return None
    return f"It failed {on_head} times on head and never on base, so it may be newly flaky."


def _huge_gain(metrics: Mapping[str, Metric]) -> str | None:
    gains = [
        metric.magnitude
        for name, metric in metrics.items()
        if metric.verdict == "better" and name not in PEAKS and name not in COSTS
    ]
    if any(
        m.verdict == "better" and m.unit == "s" and (m.head or 0) <= 0 for m in metrics.values()
    ):
        return "A time of zero or less is no gain: check how it is taken."
    gain = max(filter(math.isfinite, gains), default=1)
    if gain <= _PLAUSIBLE_GAIN:
        return None
    return f"A gain of {gain:,.0f}× is rarely real: check that it still does all of its work."


def _other_workload(measured: Measurement, metrics: Mapping[str, Metric]) -> str | None:
    """A suite's labels can show that a gain is only less work. Fractions there are results."""
    if "time" not in metrics or metrics["time"].verdict != "better":
        return None
    base, head = measured.extra_info.get("base", {}), measured.extra_info.get("head", {})
    for key in (key for key in base if key in head and base[key] != head[key]):
        if isinstance(base[key], int) and isinstance(head[key], int):
            change = f"{one_line(key, 60)} went from {base[key]:,} to {head[key]:,}"
            return f"Its label {change}, so it may be doing less work."
    return None


def _cached(measured: Measurement, metrics: Mapping[str, Metric]) -> str | None:
    """Says so if the timed calls seem only to look up what the first worked out."""
    if (metric := metrics.get("first_call")) is None or metric.verdict == "worse":
        return None
    pairs = [(s.base, s.head) for s in measured.costs.get("first_call", ()) if s.head]
    grown = sum(bool(base and head.amount > _GROWN * base.amount) for base, head in pairs)
    grew, factor, floor = 2 * grown > len(pairs), _LOOKUP, _NOTABLE_FIRST_CALL
    if grown == len(pairs):
        gained = "time" in metrics and metrics["time"].verdict == "better"
        factor, floor = (_LOOKUP_IF_CONTRADICTED, 0) if gained else (_LOOKUP_IF_GROWN, floor)
    cached = [(base, head) for base, head in pairs if _is_lookup(head, factor, floor)]
    # A cache that benchmarks share is filled by whichever runs first, so half will do.
    if len(cached) < max(2, len(pairs) / 2):
        return None
    first = format_seconds(statistics.median(head.amount for _, head in cached))
    later = format_seconds(statistics.median(head.later for _, head in cached))
    bases = [base.amount for base, _ in cached if base and grew]
    on_base = f", against {format_seconds(statistics.median(bases))} on base" if bases else ""
    return (
        f"Later calls ({later}) are far cheaper than the first ({first}{on_base}), "
        "so it may time only a cache, or work that is already done."
    )


def _is_lookup(cost: Cost, factor: float, floor: float) -> bool:
    return not cost.prepared and cost.amount > max(floor, factor * cost.later)
