"""A table of settings: its keys in any spelling, and one message for a mistake in it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, ValidationError, model_validator

from drperf.errors import DrPerfError
from drperf.model.validation import Checked
from drperf.spelling import keyword, suggest

_IN_PLAIN_WORDS = {
    "missing": "it is required",
    "string_type": "it must be text, in quotes",
    "tuple_type": "it must be a list",
    "model_type": "it must be a table",
}


class _KeyFault(ValueError):
    """A key that is unknown or repeated. The message starts with the key."""


class Table(Checked):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def spellings(cls) -> dict[str, str]:
        """The field for each key as the docs spell it."""
        return {keyword(field): field for field in cls.model_fields}

    @classmethod
    def read(cls, values: Mapping[str, object], prefix: str) -> Self:
        """The checked table. An error names the key after `prefix`: a file's name, or `--`."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        path = [keyword(part) for part in map(str, error["loc"]) if part.isidentifier()]
        why = _IN_PLAIN_WORDS.get(error["type"], error["msg"].removeprefix("Value error, "))
        if isinstance(error.get("ctx", {}).get("error"), _KeyFault):
            raise DrPerfError(prefix + ".".join([*path, why]))
        raise DrPerfError(f"{prefix}{'.'.join(path)}: {why}")

    @model_validator(mode="before")
    @classmethod
    def _by_field(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        fields, written = cls.spellings(), dict[str, str]()
        for key in table:
            if (field := fields.get(keyword(key))) is None:
                raise _KeyFault(f"{key[:80]} is not a setting; {cls._hint(keyword(key))}")
            if field in written:
                raise _KeyFault(f"{key} is given twice, also as {written[field]}; keep one")
            written[field] = key
        return {field: table[key] for field, key in written.items()}

    @classmethod
    def _hint(cls, key: str) -> str:
        return suggest(key, cls.spellings(), f"the keys are {', '.join(cls.spellings())}")


class Entry(Table):
    """One table of a list such as `[[overrides]]`, below which people put top-level keys."""

    top_level_keys: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def _hint(cls, key: str) -> str:
        if key in Entry.top_level_keys:
            return "move it above the first [[table]], since in TOML what follows one belongs to it"
        return super()._hint(key)
