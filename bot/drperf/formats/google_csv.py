"""Google Benchmark's CSV, read as the rows that its JSON would have."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from drperf.formats import google_benchmark
from drperf.formats.document import Document
from drperf.formats.results import Results, require_few

tool = google_benchmark.tool

_HEADER = re.compile(r'^"?name"?,"?iterations"?,"?real_time\b', re.MULTILINE)
_CORES = re.compile(r"^Run on \((\d{1,6}) X ", re.MULTILINE)
_LONGEST_PREAMBLE = 1_000_000
# The user's counters follow these, under any names. A failed row stops short of them.
_OWN_COLUMNS = 10
_ALWAYS_GIVEN = ("mean", "median", "stddev")
_STATISTICS = (*_ALWAYS_GIVEN, "cv")

_Cells = dict[str, str]  # a row's cells that are not empty, by column


def recognises(document: Document) -> bool:
    return not document.is_json and bool(_HEADER.search(document.text, 0, _LONGEST_PREAMBLE))


def read(document: Document) -> Results:
    header = _HEADER.search(document.text)
    assert header is not None
    preamble, table = document.text[: header.start()], document.text[header.start() :]
    rows = list(_with_aggregates_marked(list(_rows(table, preamble.count("\n")))))
    require_few(len({row["run_name"] for row in rows}))
    cores = _CORES.search(preamble)
    context = {"num_cpus": int(cores[1])} if cores else {}
    return google_benchmark.from_json({"benchmarks": rows, "context": context})


def _rows(table: str, lines_before: int) -> Iterator[_Cells]:
    lines = io.StringIO(table, newline=None)
    columns: list[str] = []
    number = lines_before
    for line in lines:
        number += 1
        if _HEADER.match(line):  # again, where several programs wrote to one file
            columns = [name.strip('"\n') for name in line.split(",")[:_OWN_COLUMNS]]
        # Any other line is something that a benchmark printed.
        elif line.startswith('"') or line.count(",") >= len(columns) - 1:
            reader = csv.reader(chain([line], lines), strict=True)  # a message may span lines
            try:
                cells = next(reader)
            except csv.Error as error:
                raise ValueError(f"line {number} is not CSV ({error}); it may be cut off") from None
            if len(cells) < len(columns):
                raise ValueError(
                    f"line {number} has {len(cells)} of {len(columns)} columns; "
                    "the file may be cut off"
                )
            number += reader.line_num - 1
            row = {"name": ""} | {k: v for k, v in zip(columns, cells, strict=False) if v}
            if not _is_fit(row):
                yield row


def _is_fit(row: _Cells) -> bool:
    """Whether the row is the complexity of a family of benchmarks, and so has no time."""
    is_unlike_a_run = "real_time" in row and row.get("iterations", "0") == "0"
    return is_unlike_a_run and row["name"].endswith(("_BigO", "_RMS"))


def _with_aggregates_marked(rows: list[_Cells]) -> Iterator[dict[str, Any]]:
    """Only a suffix marks an aggregate, and a benchmark's own name may end in `_mean` too."""
    uses = Counter(row["name"] for row in rows)
    iterations = {row["name"]: row.get("iterations") for row in rows}
    family, repetitions = None, None  # of the aggregates that are going by
    for row in rows:
        name, count = row["name"], row.get("iterations")
        stem, _, last = name.rpartition("_")
        is_whole_set = all(iterations.get(f"{stem}_{each}") == count for each in _ALWAYS_GIVEN)
        if last in _STATISTICS and (uses[stem] > 1 or (count and is_whole_set)):
            family, repetitions = stem, count
        # The user's own statistics follow the usual ones.
        elif not (family and name.startswith(f"{family}_") and count == repetitions):
            family = None
        if family:
            kind = {"run_name": family, "aggregate_name": name[len(family) + 1 :]}
            yield {**row, **kind, "run_type": "aggregate", "repetitions": count}
        else:
            yield {**row, "run_name": name, "run_type": "iteration", **_skip(row)}


def _skip(row: _Cells) -> dict[str, Any]:
    """A skipped benchmark is written as an error that did not occur."""
    if row.get("error_occurred", "").lower() != "false" or "real_time" in row:
        return {}
    return {"skipped": True, "skip_message": row.get("error_message", "")}
