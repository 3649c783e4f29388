"""What a format's reader returns, and the helpers that readers share."""

import math
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from drperf.formats.document import Document
from drperf.limits import MAX_BENCHMARKS
from drperf.model import Failure, Reading
from drperf.text import one_line
from drperf.units.quantities import Quantity

NO_NUMBER = Failure(kind="error", message="The file has no usable number for it.")

_MOST_SAMPLES = 200
_LARGEST = 1e100
_QUARTILES_PER_DEVIATION = 1.349
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class Entry:
    """One benchmark on one side. With no figures and no reason for that, it has failed."""

    id: str
    figures: Sequence[tuple[Quantity, Reading | None]] = ()
    failure: Failure | None = None
    skipped: str | None = None  # the reason
    alias: str | None = None  # matches the other side where `id` does not
    version: str | None = None  # of the benchmark's own code


@dataclass(frozen=True)
class Results:
    document: Document
    entries: list[Entry]
    commit: str | None = None
    machine: str | None = None  # the processor, in the tool's words
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Format:
    tool: str
    recognises: Callable[[Document], bool]
    # A `ValueError`, or pydantic's, says what is wrong with the file.
    read: Callable[[Document], Results]


def require_few(benchmarks: float) -> None:
    if benchmarks > MAX_BENCHMARKS:
        raise ValueError(f"it has more than {MAX_BENCHMARKS:,} benchmarks")


def from_samples(values: Iterable[float | None] | None, scale: float = 1) -> Reading | None:
    samples = [value * scale for value in values or () if _is_number(value) and value is not None]
    if not samples:
        return None
    _require_sane(min(samples), max(samples))
    median = statistics.median(samples)
    if len(samples) > _MOST_SAMPLES:  # the middle of each of so many equal shares
        samples = statistics.quantiles(samples, n=2 * _MOST_SAMPLES, method="inclusive")[::2]
    return Reading(value=median, samples=tuple(samples))


def from_summary(
    value: float | None, spread: float | None = None, count: int | None = None, scale: float = 1
) -> Reading | None:
    if value is None or not _is_number(value):
        return None
    # Tools give one sample a deviation of 0, which is no sign of steadiness.
    if spread is None or not _is_number(spread) or count == 1:
        _require_sane(value * scale)
        return Reading(value=value * scale)
    _require_sane(value * scale, spread * scale)
    known = count if count and 1 < count < 10**12 else None
    return Reading(value=value * scale, spread=abs(spread) * scale, count=known)


def deviation(lower_quartile: float | None, upper_quartile: float | None) -> float | None:
    """The standard deviation that quartiles imply, which outliers leave alone."""
    if lower_quartile is None or upper_quartile is None:
        return None
    return (upper_quartile - lower_quartile) / _QUARTILES_PER_DEVIATION


def without_addresses(name: str) -> str:
    return _ADDRESS.sub("0x…", name)


def failure_from(message: str) -> Failure:
    oom = re.search(r"out.of.memory|bad_alloc|MemoryError|\bOOM\b", message, re.IGNORECASE)
    return Failure(kind="oom" if oom else "error", message=one_line(message, 1000))


def _is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _require_sane(*values: float) -> None:
    for value in values:
        if abs(value) > _LARGEST:
            raise ValueError(f"{value:.3g} is too large to be a measurement")
