"""What is wrong with a run as a whole: a suite that is mostly broken, or a GPU in trouble."""

from collections import Counter
from collections.abc import Sequence

from drperf.model import Measurement, Suspicion
from drperf.text import one_line, plural
from drperf.units import format_bytes

_NEARLY_FULL = 0.85
_MOST_WARNINGS = 3
_CAUSES: dict[Suspicion, str] = {
    "throttling": "The GPU was throttled for heat or power",
    "contention": "Something else was using the GPU",
}


def broken_suite_problems(measurements: Sequence[Measurement], suite_size: int | None) -> list[str]:
    """A problem if most of the suite fails on both sides. `suite_size` counts every shard."""
    benchmarks = [each for each in measurements if not each.parity]
    total = max(suite_size or 0, len(benchmarks))
    causes = Counter(
        each.failure.message.partition("\n")[0]
        for each in benchmarks
        if each.status == "broken_on_base" and each.failure
    )
    if 2 * causes.total() <= total:
        return []
    ((cause, _),) = causes.most_common(1)
    if causes.total() == total:
        return [f"Nothing runs on either side: {cause}"]
    return [
        f"{causes.total():,} of {total:,} benchmarks fail on both sides, which is no fault of this "
        "change. Install what the runner lacks, or mend them on base. "
        f"The commonest error: {one_line(cause, 200)}"
    ]


def capacity_warnings(measurements: Sequence[Measurement]) -> list[str]:
    """A warning for each benchmark that nearly fills the GPU, the fullest first."""
    loads = [(each.gpu_load, each.id) for each in measurements if each.gpu_load]
    loads.sort(key=lambda each: (-each[0].head / each[0].capacity, each[1]))
    warnings = []
    for load, name in loads:
        if load.head >= _NEARLY_FULL * load.capacity:
            on_base = f", against {format_bytes(load.base)} on base" if load.base else ""
            warnings.append(
                f"{name} is close to running out of GPU memory: it reserves "
                f"{format_bytes(load.head)} of {format_bytes(load.capacity)} "
                f"({load.head / load.capacity:.0%}){on_base}."
            )
    if (rest := len(warnings) - _MOST_WARNINGS) > 1:
        warnings[_MOST_WARNINGS:] = [f"So are {rest:,} more benchmarks."]
    return warnings


def suspicion_warnings(measurements: Sequence[Measurement]) -> list[str]:
    """A warning for each reason why some of the GPU's times may be wrong."""
    counts = Counter(why for each in measurements for why in set(each.suspicions))
    return [
        f"{cause} while {plural(counts[why], 'benchmark')} ran. Those samples are suspect, and "
        "only a very large change is flagged from them."
        for why, cause in _CAUSES.items()
        if counts[why]
    ]
