"""Checking data from outside against a model, at a cost that bad data cannot multiply."""

from typing import Any

from pydantic import BaseModel, GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema

from drperf.text import one_line


def _fail_fast(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list) else ():
        _fail_fast(inner)


class Checked(BaseModel):
    """A model that reports only a list's first bad item: millions of errors take gigabytes."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _fail_fast(schema)
        return schema


def first_fault(invalid: ValidationError) -> str:
    """The first error as a line: the path of the bad value, and what is wrong with it."""
    error = invalid.errors()[0]
    where = one_line(".".join(map(str, error["loc"])), 120)
    why = "Input should be an object" if error["type"] == "model_type" else error["msg"]
    return ": ".join(filter(None, [where, why.removeprefix("Value error, ")]))
