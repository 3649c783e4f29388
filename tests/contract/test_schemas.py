"""The published schemas are those of the models, and describe the real files."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from schemas import SCHEMAS, path_of

from drperf.cli import main

FROZEN = Path(__file__).parent / "format1"
STORED = ("run", "report")


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_valid_and_in_step(name):
    published = load(path_of(name))
    Draft202012Validator.check_schema(published)
    assert published == SCHEMAS[name](), "run `python tests/contract/schemas.py`"


@pytest.mark.parametrize("name", [*STORED, "history", "history-entry"])
def test_every_object_and_key_is_described(name):
    schema = load(path_of(name))
    for record in (schema, *schema["$defs"].values()):
        assert record["description"]
        assert not [
            key for key, field in record["properties"].items() if "description" not in field
        ]


@pytest.mark.parametrize("folder", ["live", "imported"])
def test_frozen_and_fresh_files_are_accepted(folder, tmp_path):
    main(["report", str(FROZEN / folder), "--out", str(tmp_path)])
    for name in STORED:
        for place in (FROZEN / folder, tmp_path):
            Draft202012Validator(load(path_of(name))).validate(load(place / f"{name}.json"))


@pytest.mark.parametrize("name", STORED)
def test_a_schema_refuses_what_is_wrong_but_not_what_a_later_release_may_add(name):
    is_valid = Draft202012Validator(load(path_of(name))).is_valid
    good = load(FROZEN / f"live/{name}.json")
    row = {"id": "a", "status": "new_failure", "failure": {"kind": "deadlock", "message": ""}}
    assert is_valid(good | {"benchmarks": [row], "later": 1})
    assert not is_valid(good | {"benchmarks": [row | {"status": "slow"}]})
    assert not is_valid(good | {"format": 2})
    assert not is_valid(good | {"head": "main"})
    assert not is_valid({key: value for key, value in good.items() if key != "format"})
