"""Imports inside github/ run one way."""

import re
from pathlib import Path

import pytest

import drperf.github

ROOT = Path(drperf.github.__file__).parent
SHARED = ["runner", "api", "plan", "state", "display"]
MAY_IMPORT = {name: SHARED[:index] for index, name in enumerate(SHARED)} | {
    "plan": ["runner"],
    "state": ["runner"],  # nothing that makes a request
    "planning": SHARED,
    "measuring": ["runner", "plan"],  # nothing that needs the token
    "watching": SHARED,
    "publishing": [*SHARED, "planning"],
    "tracking": [*SHARED, "planning", "publishing"],
}
ENTRY_POINTS = ("action", "chores", "last_resort")
PARTS = {path.stem: path for path in ROOT.glob("[a-z]*") if path.stem not in ENTRY_POINTS}


@pytest.mark.parametrize("part", sorted(PARTS))
def test_a_part_imports_only_those_below_it(part):
    files = PARTS[part].rglob("*.py") if PARTS[part].is_dir() else [PARTS[part]]
    source = "".join(file.read_text() for file in files)
    assert set(re.findall(r"drperf\.github\.(\w+)", source)) <= {part, *MAY_IMPORT[part]}
