"""PyTorch's functional autograd benchmark: a Markdown table of mean seconds and their variance."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from drperf.formats.document import Document
from drperf.formats.results import Entry, Results, from_summary, require_few
from drperf.text import one_line
from drperf.units import parse_number
from drperf.units.quantities import TIME

tool = "PyTorch's autograd benchmark"

_TABLE_LINE = re.compile(r"^[^\n|]*+\|.*", re.MULTILINE)
_LONGEST_LINE = 10_000
_MOST_LINES_BEFORE = 10_000  # the header; without a limit, refusing a large text file is slow
_RULE = re.compile(r"[\s|:-]*")


def recognises(document: Document) -> bool:
    first = islice(_table_lines(document), _MOST_LINES_BEFORE)
    return not document.is_json and any(_is_header(line) for _, line in first)


def read(document: Document) -> Results:
    entries, header = [], ""
    for number, line in _table_lines(document):
        if _is_header(line):
            header = line.lower()
            if "speedup" in _cells(header):
                raise ValueError("it is the output of compare.py; give the two tables behind it")
            if "mean" not in _cells(header):
                raise ValueError(f"line {number} has no column named mean")
        elif header and not _RULE.fullmatch(line):
            entries.append(_entry(header, line, number))
            require_few(len(entries))
    return Results(entries)


def _entry(header: str, line: str, number: int) -> Entry:
    columns, cells = _cells(header), _cells(line)
    if len(cells) != len(columns):
        raise ValueError(
            f"line {number} has {len(cells)} of {len(columns)} columns; the file may be cut off"
        )
    if header.endswith("|") and not line.endswith("|"):
        raise ValueError(f"line {number} has no closing |; the file may be cut off")
    row = dict(zip(columns, cells, strict=True))
    mean, variance = (_number(row, column, number) for column in ("mean", "var"))
    spread = math.sqrt(variance) if variance >= 0 else None
    return Entry(f"{row['model']}/{row['task']}", [(TIME, from_summary(mean, spread))])


def _number(row: dict[str, str], column: str, line: int) -> float:
    try:
        return parse_number(row.get(column) or "nan")
    except ValueError as error:
        raise ValueError(f"line {line}: the {column} {error}") from None


def _table_lines(document: Document) -> Iterator[tuple[int, str]]:
    number, counted = 1, 0
    for line in _TABLE_LINE.finditer(document.text):
        number, counted = number + document.text.count("\n", counted, line.start()), line.start()
        yield number, one_line(line[0][:_LONGEST_LINE])


def _is_header(line: str) -> bool:
    return {"model", "task"} <= set(_cells(line.lower()))


def _cells(line: str) -> list[str]:
    inner = line.removeprefix("|").removesuffix("|")
    return [cell.strip().strip("*`").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]
