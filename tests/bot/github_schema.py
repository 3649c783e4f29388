"""GitHub's published OpenAPI description, as the fake's routes and as a check on what it says."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator, validators

EXTRACT = Path(__file__).with_name("github_schema.json")
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def _extract():
    return json.loads(EXTRACT.read_text())


def route(method, path):
    """The id of the operation at `path` and its parameters, or `(None, {})`."""
    for name, operation in _extract()["operations"].items():
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation["path"])
        if operation["method"] == method and (match := re.fullmatch(pattern, path)):
            return name, match.groupdict()
    return None, {}


def resource(kind, /, **fields):
    """An object of the named schema: `fields`, and a blank for each other required one."""
    return _blank(_extract()["schemas"][kind]) | fields


def check_request(operation, document):
    if schema := _extract()["operations"][operation]["request"]:
        _validate(document, schema)


def check_reply(operation, status, document):
    replies = _extract()["operations"][operation]["replies"]
    if status >= 400 and str(status) not in replies:
        # Any operation can answer 401, 403 or 404, and few say so.
        _validate(document, {"$ref": "#/schemas/basic-error"})
    elif schema := replies[str(status)]:
        _validate(document, schema)


def _blank(schema):
    if "$ref" in schema:
        return _blank(_extract()["schemas"][schema["$ref"].rpartition("/")[2]])
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: _blank(schema["properties"][name]) for name in schema.get("required", ())}
    return _BLANKS[schema["type"]]


def _validate(document, schema):
    _Validator(_strict(schema)).validate(document)


def _named(validator, reference, document, schema):
    yield from _errors(reference.rpartition("/")[2], json.dumps(document))


@cache
def _errors(name, text):
    """Cached, because the same users, repositories and comments are in reply after reply."""
    return list(_Validator(_strict_schemas()[name]).iter_errors(json.loads(text)))


_Validator = validators.extend(Draft202012Validator, {"$ref": _named})


@cache
def _strict_schemas():
    return {name: _strict(schema) for name, schema in _extract()["schemas"].items()}


def _strict(schema):
    """OpenAPI 3.0 as JSON Schema, closed so that a field which GitHub lacks is an error too."""
    schema = dict(schema)
    # Closed one by one, the parts would exclude each other. Later ones only add options.
    if len(parts := schema.get("allOf", ())) > 1:
        schema = dict(parts[0])
    if "properties" in schema:
        # GitHub requires a few fields that it does not describe.
        known = {name: {} for name in schema.get("required", ())} | schema["properties"]
        schema["properties"] = {name: _strict(part) for name, part in known.items()}
        # An alternative with no type only narrows the object that holds it.
        schema["additionalProperties"] = "type" not in schema
    if "items" in schema:
        schema["items"] = _strict(schema["items"])
    if "oneOf" in schema:  # GitHub's alternatives overlap
        schema["anyOf"] = schema.pop("oneOf")
    for key in ("anyOf", "allOf"):
        if key in schema:
            schema[key] = [_strict(part) for part in schema[key]]
    return {"anyOf": [{"type": "null"}, schema]} if schema.pop("nullable", False) else schema
