"""pyperf and pyperformance: the file that `--output` writes."""

import statistics

from pydantic import AliasChoices, Field

from drperf.formats.document import Document, Shape
from drperf.formats.results import Entry, Results, from_samples, require_few
from drperf.units.quantities import quantity_of

tool = "pyperf"

_FEWEST_PROCESSES = 3


class _Metadata(Shape):
    name: str | None = None
    unit: str | None = None
    cpu_model_name: str | None = None


class _Run(Shape):
    """One process. A calibration run has no values."""

    values: list[float] = Field(default=[], validation_alias=AliasChoices("values", "samples"))
    metadata: _Metadata = _Metadata()


class _Benchmark(Shape):
    runs: list[_Run]
    metadata: _Metadata = Field(
        default=_Metadata(), validation_alias=AliasChoices("metadata", "common_metadata")
    )


class _File(Shape):
    benchmarks: list[_Benchmark]
    metadata: _Metadata = _Metadata()


def recognises(document: Document) -> bool:
    return document.rows_have("benchmarks", "runs")


def read(document: Document) -> Results:
    require_few(len(document.rows("benchmarks")))
    file = _File.model_validate(document.data)
    entries = [_entry(benchmark, file.metadata) for benchmark in file.benchmarks]
    return Results(entries, machine=file.metadata.cpu_model_name)


def _entry(benchmark: _Benchmark, shared: _Metadata) -> Entry:
    # Whatever all runs or all benchmarks have in common moves up a level, even the name.
    levels = [*(run.metadata for run in benchmark.runs[:1]), benchmark.metadata, shared]
    name = next((level.name for level in levels if level.name), "")
    unit = next((level.unit for level in levels if level.unit), "second")
    quantity, scale = quantity_of("" if unit == "integer" else unit)
    processes = [run.values for run in benchmark.runs if run.values]
    # Values from one process agree with each other more than with the truth.
    if len(processes) < _FEWEST_PROCESSES:
        processes = [[value] for values in processes for value in values]
    reading = from_samples(map(statistics.median, processes), scale)
    # A process's median would hide its stalls.
    means = from_samples((sum(values) / len(values) for values in processes), scale)
    if reading and means:
        reading = reading.model_copy(update={"average": means.average})
    return Entry(name, [(quantity, reading)])
