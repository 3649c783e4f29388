"""asv: one commit's result file, in either version of the format."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from pydantic import Field, ValidationError

from drperf.errors import DrPerfError
from drperf.formats.document import Document, Shape, load
from drperf.formats.results import (
    Entry,
    Results,
    deviation,
    from_samples,
    from_summary,
    require_few,
    without_addresses,
)
from drperf.model import Failure
from drperf.model.validation import first_fault
from drperf.units.quantities import MEMORY, TIME, Quantity, quantity_of

tool = "asv"

_NEWEST = 2
_FAILED = Failure(
    kind="error",
    message="asv recorded a failure, and not whether it was an exception, a timeout or a kill.",
)
_BY_PREFIX = {
    ("time_", "timeraw_", "Time"): TIME,
    ("peakmem_", "PeakMem", "mem_", "Mem"): MEMORY,
}

# A list with a value for each case; `None` where no case has one.
_Numbers = list[float | None] | None


class _Row(Shape):
    result: _Numbers = None
    params: list[list[str]] | None = None
    version: str | int | float | None = None
    stats_q_25: _Numbers = None
    stats_q_75: _Numbers = None
    stats_repeat: list[int | None] | None = None
    samples: list[_Numbers] | None = None


class _File(Shape):
    results: dict[str, Any]
    result_columns: list[str] | None = None
    benchmark_version: dict[str, Any] = Field(default={})
    version: Any = None
    commit_hash: str | None = None
    params: dict[str, Any] = Field(default={})


def recognises(document: Document) -> bool:
    top = document.top
    return "result_columns" in top or ("commit_hash" in top and "results" in top)


def read(document: Document) -> Results:
    file = _File.model_validate(document.data)
    if isinstance(file.version, int) and file.version > _NEWEST:
        raise ValueError(
            f"it has version {file.version}, and drperf reads up to {_NEWEST}; upgrade drperf"
        )
    units = _units(document)
    entries: list[Entry] = []
    for name in file.results:
        row = _row(file, name)
        require_few(len(entries) + _count_cases(row))
        entries += _cases(name, row, *_quantity(name, units.get(name)))
    return Results(entries, file.commit_hash, file.params.get("cpu"))


def _count_cases(row: _Row) -> float:
    """As a float, since a product of millions of integers would take hours."""
    return math.prod(float(len(values)) for values in row.params or ())


def _row(file: _File, name: str) -> _Row:
    value = file.results[name]
    if file.result_columns is None:
        columns = _from_version_1(value) | {"version": file.benchmark_version.get(name)}
    elif isinstance(value, list | None):
        columns = dict(zip(file.result_columns, value or (), strict=False))  # rows may be short
    else:
        raise ValueError(f"results.{name} should be a list")
    try:
        return _Row.model_validate(columns)
    except ValidationError as invalid:
        raise ValueError(f"results.{name}: {first_fault(invalid)}") from None


def _from_version_1(value: Any) -> dict[str, Any]:
    row = value if isinstance(value, dict) else {"result": value}
    result, stats, samples = row.get("result"), row.get("stats"), row.get("samples")
    if result is not None and not isinstance(result, list):
        result, stats, samples = [result], [stats], [samples]
    columns = {"result": result, "params": row.get("params"), "samples": samples}
    if isinstance(stats, list):
        for key in ("q_25", "q_75", "repeat"):
            columns[f"stats_{key}"] = [s.get(key) if isinstance(s, dict) else None for s in stats]
    return columns


def _cases(name: str, row: _Row, quantity: Quantity, scale: float) -> Iterator[Entry]:
    cases = list(itertools.product(*row.params or ()))
    if row.result is not None and len(row.result) != len(cases):
        raise ValueError(f"{name} has {len(row.result)} results for {len(cases)} cases")
    for index, case in enumerate(cases):
        full = without_addresses(f"{name}({', '.join(case)})") if case else name
        value = _at(row.result, index)
        if value is None:
            yield Entry(full, failure=_FAILED)
        elif math.isnan(value):
            yield Entry(full, skipped="asv skipped it.")
        else:
            spread = deviation(_at(row.stats_q_25, index), _at(row.stats_q_75, index))
            reading = from_samples(_at(row.samples, index), scale) or from_summary(
                value, spread, _at(row.stats_repeat, index), scale
            )
            yield Entry(full, [(quantity, reading)], version=str(row.version or ""))


def _at(column: list[Any] | None, index: int) -> Any:
    return column[index] if column and index < len(column) else None


def _quantity(name: str, unit: str | None) -> tuple[Quantity, float]:
    """By the unit, where it is listed; otherwise by the prefix that tells asv what to measure."""
    if unit is not None:
        return quantity_of("" if unit == "unit" else unit)  # `unit` is asv's default
    function = name.rpartition(".")[2]
    by_name = next((q for prefixes, q in _BY_PREFIX.items() if function.startswith(prefixes)), None)
    return (by_name, 1) if by_name else quantity_of("")


def _units(document: Document) -> dict[str, str]:
    """Only benchmarks.json has units. asv keeps it one folder above the result files."""
    folders = [path.absolute().parent for path in (document.path, document.other)]
    units: dict[str, str] = {}
    for folder in (folders[0], folders[0].parent, folders[1], folders[1].parent):
        if not (path := folder / "benchmarks.json").is_file():
            continue
        try:
            listed = load(path, document.path).top
        except DrPerfError:
            continue  # the name is common enough to be another tool's file
        for name, benchmark in listed.items():
            if isinstance(benchmark, dict) and isinstance(benchmark.get("unit"), str):
                units.setdefault(name, benchmark["unit"])
    return units
