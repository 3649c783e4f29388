"""Reading and writing the files of an output folder.

pydantic is imported only where a record is read or written: the action imports this package for
every event, and ignores most events without loading anything heavy.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from drperf.errors import DrPerfError
from drperf.limits import MAX_BENCHMARKS
from drperf.storage import janitor, reading

if TYPE_CHECKING:
    from pydantic import BaseModel

RUN_FILE = "run.json"
REPORT_FILE = "report.json"
COMMENT_FILE = "comment.md"
HTML_FILE = "report.html"
REPORT_FILES = (REPORT_FILE, COMMENT_FILE, HTML_FILE)

FORMAT = 1

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# For reading a file in another letter case: fields whose values are lowered too, and fields whose
# keys are names that must stay as they are.
_WORDS = ("status", "kind", "verdict", "conclusion", "workload", "schedule", "clock", "device")
_COMMITS = ("base", "head")
_NAMED_BY_SUITE = ("extra_info", "packages", "files", "functions")
_BY_METRIC = ("metrics", "readings", "values")
_OTHER_CASE = re.compile(
    rf'"(?:[a-z_]*+[A-Z]\w*+"\s*:|(?:{"|".join((*_WORDS, *_COMMITS))})"\s*:\s*"[^"A-Z]*+[A-Z])'
)

Stored = TypeVar("Stored", bound="BaseModel")


def write_text(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a reader or a crash never finds half a file."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        janitor.watch(partial)
        try:
            partial.write_text(text, encoding="utf-8", errors="backslashreplace")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
            janitor.forget(partial)
    except OSError as error:
        raise DrPerfError(f"cannot write {path}: {error.strerror}") from None


def require_writable(folder: Path) -> None:
    """Make `folder` and try it out, so that a run fails before the measuring and not after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise DrPerfError(f"cannot write to the folder {folder}: {reason}") from None


def is_among(path: Path, others: Iterable[Path]) -> bool:
    return os.path.realpath(path) in map(os.path.realpath, others)


def require_spared(inputs: Iterable[Path], folder: Path, written: Iterable[str]) -> None:
    outputs = [folder / name for name in written]
    for path in inputs:
        if is_among(path, outputs):
            raise DrPerfError(f"the results would overwrite {path}; give --out another folder")


def remove_results(folder: Path, kept: Iterable[Path] = ()) -> None:
    """Remove an earlier run's results. Call it only once the input is known to be good."""
    for file in (folder / name for name in (*REPORT_FILES, RUN_FILE)):
        if not is_among(file, kept):
            file.unlink(missing_ok=True)


def write_record(path: Path, record: "BaseModel", *, indent: int | None = 2) -> None:
    from pydantic_core import PydanticSerializationError

    try:
        text = record.model_dump_json(indent=indent)
    except PydanticSerializationError:  # a file's name that is not UTF-8
        text = json.dumps(record.model_dump(), indent=indent, ensure_ascii=False)
        text = text.encode(errors="replace").decode()
    write_text(path, text + "\n")


def read_record(path: Path, kind: type[Stored]) -> Stored:
    """Load and validate a versioned JSON file that anyone may have written."""
    from pydantic import ValidationError

    from drperf.model.validation import first_fault

    document = _read_json(path)
    expected = f"{path} is not a Dr. Perf {kind.__name__.lower()} file"
    if not isinstance(document, dict) or "format" not in document:
        raise DrPerfError(
            f"{expected}: it has no format number; another tool's results go to `drperf diff`"
        )
    if type(number := document["format"]) in (int, float) and number > FORMAT:
        raise DrPerfError(
            f"{path} has format {number}, and this version reads up to {FORMAT}; upgrade drperf"
        )
    if "conclusion" in document and "conclusion" not in kind.model_fields:
        raise DrPerfError(f"{expected}: it is a report; give the {RUN_FILE} beside it")
    if isinstance(rows := document.get("benchmarks"), list) and len(rows) > MAX_BENCHMARKS:
        raise DrPerfError(f"{path} has more than {MAX_BENCHMARKS:,} benchmarks")
    try:
        return kind.model_validate(document)
    except ValidationError as invalid:
        raise DrPerfError(f"{expected}: {first_fault(invalid)}") from None


def _read_json(path: Path) -> object:
    text = reading.text_of(reading.read_bytes(path), path)
    if not text or text.isspace():
        raise DrPerfError(f"{path} is empty")
    document = reading.parse_json(text, path)
    if _OTHER_CASE.search(text):
        document = _in_lower_case(document)
    if _SURROGATE.search(text):
        try:
            json.dumps(document, ensure_ascii=False).encode()
        except UnicodeEncodeError:  # half a pair, which could not be written out again
            raise DrPerfError(f"{path} holds text that is not valid Unicode") from None
    return document


def _in_lower_case(value: object, field: str = "") -> object:
    """Lower the keys. Unknown ones are ignored, so `Time` would otherwise be lost in silence."""
    if isinstance(value, list):
        return [_in_lower_case(item) for item in value]
    if isinstance(value, dict) and field not in _NAMED_BY_SUITE:
        if field in _BY_METRIC:
            return {name: _in_lower_case(item) for name, item in value.items()}
        return {key.lower(): _in_lower_case(item, key.lower()) for key, item in value.items()}
    return value.lower() if isinstance(value, str) and field in (*_WORDS, *_COMMITS) else value
