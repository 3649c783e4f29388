"""A result file as text and JSON, and the base of the models that formats read it with."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, model_validator

from drperf.errors import DrPerfError
from drperf.model.validation import Checked
from drperf.storage import reading
from drperf.units import parse_number

_LOOKS_LIKE_JSON = re.compile(r'\s*+(\{|\[\s*+([\[\]{"\d]|$))')

# For files that people and their scripts write, which may quote a number.
Number = Annotated[
    float, BeforeValidator(lambda value: parse_number(value) if type(value) is str else value)
]


def _with_lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in table.items()} | dict(table)


class Shape(Checked):
    """An object in a result file, whose keys may be in any case."""

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return _with_lower_keys(value) if isinstance(value, dict) else value


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: Any  # `None` unless the text is JSON
    other: Path  # the file that this one is compared with

    @property
    def is_json(self) -> bool:
        return self.data is not None

    @cached_property
    def top(self) -> dict[str, Any]:
        """The outermost JSON object, if there is one."""
        return _with_lower_keys(self.data) if isinstance(self.data, dict) else {}

    def rows(self, key: str | None) -> list[Any]:
        """The list under `key`, or with no key the one at the top."""
        rows = self.top.get(key) if key else self.data
        return rows if isinstance(rows, list) else []

    def rows_have(self, key: str | None, *fields: str) -> bool:
        """Whether any row has one of `fields`."""
        return any(not row.keys().isdisjoint(fields) for row in self._objects(key))

    def count_named(self, key: str | None, *fields: str) -> int:
        """How many different names the rows have. A row's name is its first of `fields`."""
        names = (next(filter(None, map(row.get, fields)), "") for row in self._objects(key))
        return len(set(map(str, names)))

    def _objects(self, key: str | None) -> Iterator[dict[str, Any]]:
        return (_with_lower_keys(row) for row in self.rows(key) if isinstance(row, dict))


def load(path: Path, other: Path) -> Document:
    text = reading.text_of(reading.gunzipped(reading.read_bytes(path), path), path)
    if not text or text.isspace():
        raise DrPerfError(f"{path} is empty; the tool may have stopped before it wrote results")
    data = reading.parse_json(text, path) if _LOOKS_LIKE_JSON.match(text) else None
    return Document(path, text, data, other)
