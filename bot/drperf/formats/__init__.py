"""Reading two result files of another tool, for `drperf diff` and the action."""

import re
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from drperf.errors import DrPerfError
from drperf.formats import (
    asv,
    autograd_table,
    custom_json,
    google_benchmark,
    google_csv,
    hyperfine,
    pyperf,
    pytest_benchmark,
    userbenchmark,
)
from drperf.formats.document import Document, load
from drperf.formats.pairing import Choices, File, pair_up
from drperf.formats.results import Entry, Results, require_few
from drperf.model import Run
from drperf.model.validation import first_fault
from drperf.text import one_line


class Format(Protocol):
    """A module that reads one tool's files."""

    tool: str

    def recognises(self, document: Document) -> bool: ...

    def read(self, document: Document) -> Results:
        """Raises a `ValueError` that says what is wrong with the file."""


# The first that recognises a file reads it.
FORMATS: list[Format] = [
    pytest_benchmark,
    asv,
    pyperf,
    hyperfine,
    google_benchmark,
    google_csv,
    userbenchmark,
    custom_json,
    autograd_table,
]
_JSON_LINE = re.compile(r'^(\[\s*+)?\{\s*+"', re.MULTILINE)


def read_run(base_file: Path, head_file: Path, choices: Choices | None = None) -> Run:
    """Two result files of one tool, as a run that is ready to be judged."""
    base = _read(load(base_file, other=head_file))
    head = _read(load(head_file, other=base_file))
    if base.tool != head.tool:
        raise DrPerfError(
            f"the files have different formats: {base_file} is from {base.tool}, "
            f"and {head_file} is from {head.tool}"
        )
    return pair_up(base, head, choices or Choices())


def read_entries(file: Path) -> list[Entry]:
    """The benchmarks in a file that a command has written."""
    return _read(load(file, other=file)).results.entries


def _read(document: Document) -> File:
    kind = next((kind for kind in FORMATS if kind.recognises(document)), None)
    if kind is None:
        raise DrPerfError(f"{document.path} {_what_it_is(document)}")
    expected = f"{document.path} is not a valid result of {kind.tool}"
    try:
        results = kind.read(document)
        require_few(len(results.entries))
    except ValidationError as invalid:
        raise DrPerfError(f"{expected}: {first_fault(invalid)}") from None
    except ValueError as error:
        raise DrPerfError(f"{expected}: {one_line(str(error), 300)}") from None
    if not results.entries:
        raise DrPerfError(f"{document.path} holds no benchmarks; did {kind.tool} run any?")
    return File(document, kind.tool, results)


def _what_it_is(document: Document) -> str:
    """Files that people give by mistake get a word on where the right one is."""
    top = document.top
    if {"format", "base", "head"} <= top.keys():
        return "is Dr. Perf's own file; give a run.json to `drperf report`"
    if top.get("benchmarks") == [] or top.get("results") in ([], {}):
        return "holds no benchmarks"
    if any(isinstance(value, dict) and "param_names" in value for value in top.values()):
        return "is asv's list of benchmarks; give a result file from the machine's folder"
    if not document.is_json and (start := _JSON_LINE.search(document.text, 0, 100_000)):
        line = document.text.count("\n", 0, start.start()) + 1
        return f"has other text before the JSON at line {line}; keep only the JSON"
    tools = ", ".join(dict.fromkeys(kind.tool for kind in FORMATS))
    shape = "JSON" if document.is_json else "text"
    return f"is {shape} of no format that drperf diff reads; those are {tools}"
