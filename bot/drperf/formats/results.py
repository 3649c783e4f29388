"""What a format's reader returns, and the helpers that readers share."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from drperf.limits import MAX_BENCHMARKS
from drperf.model import Average, Failure, FailureKind, Reading
from drperf.text import one_line
from drperf.units.quantities import Quantity

_MOST_SAMPLES = 200
_FEWEST_FOR_AVERAGE = 8
_LARGEST = 1e100
_QUARTILES_PER_DEVIATION = 1.349
_OUT_OF_MEMORY = re.compile(
    r"out.of.memory|bad_alloc|MemoryError|can(no|')t allocate memory|(?<![a-z])OOM(?![a-z])",
    re.IGNORECASE,
)
_GPU = re.compile(r"\b(CUDA|HIP|GPU)\b")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class Entry:
    """One benchmark in one file. Unless it was skipped, it has failed without its first figure."""

    id: str
    figures: Sequence[tuple[Quantity, Reading | None]] = ()
    failure: Failure | None = None
    skipped: str | None = None  # the reason
    alias: str | None = None  # matches the other side where `id` does not
    version: str | None = None  # of the benchmark's own code
    memory_bound: Reading | None = None  # the most that it used, where the file has no figure


@dataclass(frozen=True)
class Results:
    """All that one file says."""

    entries: list[Entry]
    commit: object = None  # this and `machine` count only if they are text
    machine: object = None  # the processor, in the tool's words
    notes: tuple[str, ...] = ()


def require_few(benchmarks: float) -> None:
    if benchmarks > MAX_BENCHMARKS:
        raise ValueError(f"it has more than {MAX_BENCHMARKS:,} benchmarks")


def from_samples(values: Iterable[float | None] | None, scale: float = 1) -> Reading | None:
    samples = [value * scale for value in values or () if _is_number(value)]
    if not samples:
        return None
    _require_sane(min(samples), max(samples))
    median, average = statistics.median(samples), _average(samples)
    if len(samples) > _MOST_SAMPLES:  # keep evenly spaced quantiles
        samples = statistics.quantiles(samples, n=2 * _MOST_SAMPLES, method="inclusive")[::2]
    return Reading(value=median, samples=tuple(samples), average=average)


def from_summary(
    value: float | None, spread: float | None = None, count: int | None = None, scale: float = 1
) -> Reading | None:
    if not _is_number(value):
        return None
    # Tools give one sample a deviation of 0, which is no sign of steadiness.
    if not _is_number(spread) or count == 1:
        _require_sane(value * scale)
        return Reading(value=value * scale)
    _require_sane(value * scale, spread * scale)
    known = count if count and 1 < count < 10**12 else None
    return Reading(value=value * scale, spread=abs(spread) * scale, count=known)


def failure_from(message: str) -> Failure:
    """For a tool that keeps only the message."""
    kind: FailureKind = "oom" if _OUT_OF_MEMORY.search(message) else "error"
    on_gpu = kind == "oom" and _GPU.search(message)
    return Failure(kind=kind, message=one_line(message, 1000), device="gpu" if on_gpu else None)


def deviation(lower_quartile: float | None, upper_quartile: float | None) -> float | None:
    """The standard deviation that quartiles imply, which outliers leave alone."""
    if lower_quartile is None or upper_quartile is None:
        return None
    return (upper_quartile - lower_quartile) / _QUARTILES_PER_DEVIATION


def without_addresses(name: str) -> str:
    """A parameter such as `<Model at 0x7f01>` has another address in each run."""
    return _ADDRESS.sub("0x…", name)


def _average(samples: list[float]) -> Average | None:
    if len(samples) < _FEWEST_FOR_AVERAGE:
        return None
    kept = sorted(samples)[:-1]
    mean = statistics.fmean(kept)
    spread = math.dist(kept, [mean] * len(kept)) / math.sqrt(len(kept) - 1)
    return Average(mean=mean, spread=spread, count=len(kept))


def _is_number(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _require_sane(*values: float) -> None:
    for value in values:
        if abs(value) > _LARGEST:
            raise ValueError(f"{value:.3g} is too large to be a measurement")
