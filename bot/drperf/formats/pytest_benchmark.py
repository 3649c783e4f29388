"""pytest-benchmark: `--benchmark-json`, or `--benchmark-save`, which keeps no samples."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import AliasChoices, Field

from drperf.formats.document import Document, Shape
from drperf.formats.results import (
    Entry,
    Results,
    deviation,
    from_samples,
    from_summary,
    require_few,
    without_addresses,
)
from drperf.model import Reading
from drperf.text import one_line
from drperf.units.quantities import TIME, Quantity, quantity_of

tool = "pytest-benchmark"

_KEEPS_FAILURES = (
    "pytest-benchmark keeps a test that failed after it was timed, so a speed-up counts only if "
    "pytest passed."
)
# A match's group is the unit, as in `peak_memory_mb` and `mem_bytes_per_second`.
_MEMORY_KEY = re.compile(
    r"(?=.*(?:peak|mem|alloc|reserved|rss))"
    r"(?:.*(bytes.*)|(?!.*(?:free|avail|saved|bandwidth|bw)).*[\W_]([kmg]i?b)\W?$)",
    re.IGNORECASE,
)
_MEMORY_FLOOR = 2**20  # allocators round by this much


class _Stats(Shape):
    data: list[float | None] | None = None
    median: float | None = Field(validation_alias=AliasChoices("median", "mean"))
    q1: float | None = None
    q3: float | None = None
    stddev: float | None = None
    rounds: int | None = None


class _Benchmark(Shape):
    fullname: str = Field(validation_alias=AliasChoices("fullname", "name"))
    stats: _Stats
    extra_info: dict[str, Any] | None = None


class _File(Shape):
    benchmarks: list[_Benchmark]
    commit_info: dict[str, Any] | None = None
    machine_info: dict[str, Any] | None = None


def recognises(document: Document) -> bool:
    return "machine_info" in document.top or document.rows_have("benchmarks", "stats", "fullname")


def read(document: Document) -> Results:
    require_few(len(document.rows("benchmarks")))
    file = _File.model_validate(document.data)
    entries = [
        Entry(row.fullname, list(_figures(row)), alias=without_addresses(row.fullname))
        for row in file.benchmarks
    ]
    commit, cpu = (file.commit_info or {}).get("id"), (file.machine_info or {}).get("cpu")
    brand = cpu.get("brand_raw") or cpu.get("brand") if isinstance(cpu, dict) else None
    return Results(entries, commit, brand, notes=(_KEEPS_FAILURES,))


def _figures(row: _Benchmark) -> Iterator[tuple[Quantity, Reading | None]]:
    stats = row.stats
    spread = deviation(stats.q1, stats.q3) or stats.stddev
    yield TIME, from_samples(stats.data) or from_summary(stats.median, spread, stats.rounds)
    # Only memory counts. Other keys may be settings, such as a batch size, with no better or worse.
    for key, value in (row.extra_info or {}).items():
        name = one_line(key, 60)
        if isinstance(value, str) and re.fullmatch(r"\d{1,20}(\.\d*)?", value):
            value = float(value)
        if (
            (found := _MEMORY_KEY.match(name))
            and type(value) in (int, float)
            and abs(value) < 2**80
        ):
            rate, scale = quantity_of(found[1] or found[2].upper())
            if rate.better == "higher":
                yield replace(rate, metric=name), from_summary(value, scale=scale)
            else:
                size = from_summary(value, scale=scale if found[2] else 1)
                yield Quantity(name, "B", floor=_MEMORY_FLOOR), size
