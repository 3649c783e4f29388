"""pytorch/benchmark: the `metrics-*.json` of a userbenchmark, which maps names to values.

The file has no units. The tables here hold what that project's own code writes under each name.
"""

import re
from dataclasses import replace
from typing import Any

from pydantic import Field

from drperf.formats.document import Document, Shape
from drperf.formats.results import (
    Entry,
    Results,
    failure_from,
    from_samples,
    from_summary,
    require_few,
)
from drperf.units.quantities import RESIDENT_MEMORY, TIME, Quantity, quantity_of, throughput

tool = "pytorch/benchmark"

_Meaning = tuple[Quantity, float]  # with the factor that takes a value to the quantity's unit

_SECONDS, _MILLISECONDS = (TIME, 1), (TIME, 1e-3)
_COUNT = Quantity("value", ""), 1
_CHECK = Quantity("passed", "", better="higher")
_GPU_MEMORY = replace(RESIDENT_MEMORY, metric="gpu_memory")

# By the end of a name: the metrics that the project gathers from a model, in any userbenchmark.
_SHARED: dict[str, _Meaning] = {
    "latency|latencies|ttfb|latency_ms|latency_ms_per_batch": _MILLISECONDS,
    "throughputs?": (throughput("samples/s"), 1),
    "cmem|cpu_peak_mem": (RESIDENT_MEMORY, 1e9),
    "gmem|gpu_peak_mem": (_GPU_MEMORY, 2**30),
    "pt2_compilation_time": _SECONDS,
    "pt2_graph_breaks|model_flops": _COUNT,
}
# By userbenchmark, the names that only it has. An empty pattern is every name.
_OWN: dict[str, dict[str, _Meaning]] = {
    "optim": {"": _SECONDS},
    "functorch": {"": _MILLISECONDS},
    "nvfuser": {"": _MILLISECONDS},
    "release-test": {
        "latency": _SECONDS,
        "cpu_memory": (RESIDENT_MEMORY, 2**20),
        "gpu_memory": (_GPU_MEMORY, 2**20),
    },
    "distributed": {
        "latency_median|iter|(fwd|bwd|opt)_mean": _MILLISECONDS,
        "max_memory": (_GPU_MEMORY, 1),
    },
    "instruction-count": {"t_median": _SECONDS, "count_median": quantity_of("instructions")},
    "cuda-compare": {"speedup": (Quantity("value", "", better="higher", timed=True), 1)},
    **{
        name: {"score": (Quantity("value", "", better="higher", timed=True), 1)}
        for name in ("torch-nightly", "rocm-test")
    },
}
# Statistics of a figure that has a row already.
_LEFT_OUT = {
    "distributed": re.compile(r".*_stdev"),
    "instruction-count": re.compile(r".*_(t|count)_(min|max|mean|stddev|p?\d\d)"),
}
_SKIPS = {
    "skip": "It was skipped.",
    "skip_by_dryrun": "It was a dry run.",
    "not_implemented": "The model does not implement it.",
}
_SAMPLES_OF = {"latency": "iter_latencies", "throughput": "iter_throughputs"}
_GPU_MEMORY_OF_A_CPU = re.compile(r"device=cpu, .*metric=gpu_peak_mem$")  # always "failed"


class _File(Shape):
    name: str = ""
    environ: dict[str, Any] = Field(default={})
    metrics: dict[str, Any]


def recognises(document: Document) -> bool:
    top = document.top
    return isinstance(top.get("metrics"), dict) and not top.keys().isdisjoint({"name", "environ"})


def read(document: Document) -> Results:
    file = _File.model_validate(document.data)
    require_few(len(file.metrics))
    left_out = _LEFT_OUT.get(file.name)
    entries = [
        _entry(name, value, _meaning(file.name, name))
        for name, value in _with_samples(file.metrics).items()
        if not (left_out and left_out.fullmatch(name))
        and not (isinstance(value, str) and _GPU_MEMORY_OF_A_CPU.search(name[-1000:]))
    ]
    return Results(entries, file.environ.get("pytorch_git_version"), file.environ.get("device"))


def _with_samples(metrics: dict[str, Any]) -> dict[str, Any]:
    """The metrics, with each list of samples in the place of the figure that sums it up."""
    merged = dict(metrics)
    for name, value in metrics.items():
        for figure, samples in _SAMPLES_OF.items():
            if name.endswith(figure) and not isinstance(value, str):
                merged[name] = merged.pop(name.removesuffix(figure) + samples, None) or value
    return merged


def _meaning(userbenchmark: str, name: str) -> _Meaning:
    for ending, meaning in (*_OWN.get(userbenchmark, {}).items(), *_SHARED.items()):
        if not ending or re.search(rf"(?<![^_.=-])({ending})$", name[-100:]):
            return meaning
    return quantity_of("")


def _entry(name: str, value: Any, meaning: _Meaning) -> Entry:
    quantity, scale = meaning
    if isinstance(value, bool):
        return _check(name, value, "The check did not pass.")
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _from_words(name, value)
    values = value if isinstance(value, list) else [value]
    if not all(each is None or isinstance(each, int | float) for each in values):
        raise ValueError(f"metrics.{name} should be a number, a list of numbers or a message")
    if any(isinstance(each, int) and abs(each) > 10**100 for each in values):
        raise ValueError(f"metrics.{name} is too large to be a measurement")
    if value == -1 and (quantity.better or name.endswith("_maxdelta")):
        return Entry(name, failure=failure_from("It has -1, which stands for no result."))
    reading = from_samples(value, scale) if value is values else from_summary(value, scale=scale)
    return Entry(name, [(quantity, reading)])


def _from_words(name: str, words: str) -> Entry:
    """In place of a number stands a skip, the result of a check, or an exception's message."""
    if words in _SKIPS:
        return Entry(name, skipped=_SKIPS[words])
    if name.endswith("metric=memleak") and words in ("True", "False"):
        return _check(name, words == "False", "It leaked GPU memory.")
    return _check(name, words == "pass", words.strip() or "It raised an exception with no message.")


def _check(name: str, passed: bool, otherwise: str) -> Entry:
    if passed:
        return Entry(name, [(_CHECK, from_summary(1))])
    return Entry(name, failure=failure_from(otherwise))
