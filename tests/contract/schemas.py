"""The JSON Schemas in schemas/, made from the models. Run this file to write them anew."""

import ast
import inspect
import json
from functools import partial
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from drperf.config import Config
from drperf.model import Report, Run
from drperf.model.entry import Entry
from drperf.model.history import History
from drperf.spelling import keyword

FOLDER = Path(__file__).parents[2] / "schemas"


class Described(GenerateJsonSchema):
    """Takes a field's description from the string below it.

    pydantic can do so too, but by parsing the source whenever drperf starts.
    """

    def field_title_should_be_set(self, schema):
        return False

    def model_schema(self, schema):
        result = super().model_schema(schema)
        for name, text in _field_docstrings(schema["cls"]).items():
            result["properties"][name]["description"] = text
        return result


def _field_docstrings(model):
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for field, below in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = below.value.value
    return found


def stored_file(model, title):
    schema = model.model_json_schema(schema_generator=Described)
    schema["required"] = ["format", *schema.get("required", ())]
    # The one list of values that may grow within a format.
    if failure := schema["$defs"].get("Failure"):
        failure["properties"]["kind"]["examples"] = failure["properties"]["kind"].pop("enum")
    return {"$schema": Described.schema_dialect, **schema, "title": title}


def config_file():
    schema = Config.model_json_schema(schema_generator=Described)
    for table in (schema, *schema["$defs"].values()):
        table["properties"] = {keyword(key): _toml(v) for key, v in table["properties"].items()}
    heading = {"properties": {"drperf": {"$ref": "#"}}, "type": "object"}
    schema["properties"]["tool"] = {"description": "The heading from pyproject.toml.", **heading}
    return {"$schema": Described.schema_dialect, **schema, "title": "Dr. Perf drperf.toml"}


def _toml(field):
    """TOML has no null."""
    field = {key: value for key, value in field.items() if value is not None}
    kinds = [kind for kind in field.pop("anyOf", [{}]) if kind != {"type": "null"}]
    return field | ({"anyOf": kinds} if kinds[1:] else kinds[0])


# By the name of the file, less `.schema.json`.
SCHEMAS = {
    "config": config_file,
    "run": partial(stored_file, Run, "Dr. Perf run.json"),
    "report": partial(stored_file, Report, "Dr. Perf report.json"),
    "history": partial(stored_file, History, "Dr. Perf history.json"),
    "history-entry": partial(stored_file, Entry, "Dr. Perf file in refs/drperf/history"),
}


def path_of(name):
    return FOLDER / f"{name}.schema.json"


if __name__ == "__main__":
    for name, make in SCHEMAS.items():
        text = json.dumps(make(), indent=2, ensure_ascii=False)
        path_of(name).write_text(f"{text}\n", encoding="utf-8")
