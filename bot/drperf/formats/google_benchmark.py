"""Google Benchmark: `--benchmark_out`, or `--benchmark_format=json`."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from drperf.formats.document import Document, Shape
from drperf.formats.results import (
    Entry,
    Results,
    failure_from,
    from_samples,
    from_summary,
    require_few,
)
from drperf.model import Reading
from drperf.model.validation import Checked
from drperf.spelling import plain, quoted
from drperf.units import SECONDS
from drperf.units.quantities import MEMORY, TIME, throughput

tool = "Google Benchmark"

# Before version 1.5, only the name marks an aggregate.
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.DOTALL)
# Parts of a name that say how long to measure, not what.
_EFFORT = re.compile(r"/(repeats|iterations|min_time|min_warmup_time):[\d.]+")
_ITEMS = replace(throughput("items/s"), derived=True)
_BYTES = replace(throughput("B/s"), derived=True)


def _time_unit(text: str) -> str:
    if (unit := plain(text[:40])) not in SECONDS:
        raise ValueError(f"{quoted(text)} is not a unit of time")
    return unit


class _Row(Checked):
    """Not a `Shape`: here a key in another case is one of the user's own counters."""

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    repetitions: int | None = None
    real_time: float | None = None
    time_unit: Annotated[str, AfterValidator(_time_unit)] = "ns"
    items_per_second: float | None = None
    bytes_per_second: float | None = None
    max_bytes_used: float | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""

    @property
    def seconds(self) -> float | None:
        return self.real_time and self.real_time * SECONDS[self.time_unit]

    @property
    def place(self) -> tuple[str, str]:
        """The benchmark that the row is about, and its aggregate if it is one."""
        found = None if self.run_type == "iteration" else _AGGREGATE.fullmatch(self.name)
        name, aggregate = (found[1], found[2]) if found else (self.name, "")
        other = "other" if self.run_type == "aggregate" else ""
        return self.run_name or name, self.aggregate_name or aggregate or other


class _File(Shape):
    benchmarks: list[_Row]
    context: dict[str, Any] = Field(default={})


def recognises(document: Document) -> bool:
    is_whole = {"context", "benchmarks"} <= document.top.keys()
    return is_whole or document.rows_have("benchmarks", "real_time", "error_occurred")


def read(document: Document) -> Results:
    require_few(document.count_named("benchmarks", "run_name", "name"))
    return from_json(document.data)


def from_json(data: Any) -> Results:
    file = _File.model_validate(data)
    groups: dict[str, list[_Row]] = {}
    for row in file.benchmarks:
        name, aggregate = row.place
        if aggregate not in ("BigO", "RMS"):  # fits over a family, which have no time
            groups.setdefault(name, []).append(row)
    entries = [_entry(name, rows) for name, rows in groups.items()]
    cores = file.context.get("num_cpus")
    return Results(entries, machine=f"{cores} CPUs" if isinstance(cores, int) else None)


def _entry(name: str, rows: list[_Row]) -> Entry:
    entry = Entry(name, alias=_EFFORT.sub("", name))
    # A failed or skipped row has a time of zero, and the process exits as if all were well.
    if failed := next((row for row in rows if row.error_occurred), None):
        return replace(entry, failure=failure_from(failed.error_message or "It reported an error."))
    if not (ran := [row for row in rows if not row.skipped]):
        return replace(entry, skipped=rows[0].skip_message.strip() or "It skipped itself.")
    if not (time := _reading(ran, lambda row: row.seconds)):
        return entry
    figures = [
        (TIME, time),
        (_ITEMS, _reading(ran, lambda row: row.items_per_second)),
        (_BYTES, _reading(ran, lambda row: row.bytes_per_second)),
        (MEMORY, _reading(ran, lambda row: row.max_bytes_used)),
    ]
    return replace(entry, figures=figures)


def _reading(rows: list[_Row], field: Callable[[_Row], float | None]) -> Reading | None:
    if samples := from_samples(field(row) for row in rows if not row.place[1]):
        return samples
    aggregates = {row.place[1]: field(row) for row in rows}
    centre = aggregates.get("median", aggregates.get("mean"))
    return from_summary(centre, aggregates.get("stddev"), rows[0].repetitions)
