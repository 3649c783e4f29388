"""A history that a release stored, which every later one must read. Never edit history1/."""

import json
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from schemas import path_of
from test_format1 import leaves, load

from drperf.cli import main
from drperf.history.store import Store
from drperf.model.history import History
from drperf.workspace.git import Repository
from projects import git

FROZEN = Path(__file__).parent / "history1"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    git(repo := tmp_path_factory.mktemp("frozen"), "init", "--initial-branch=main")
    refs = (FROZEN / "refs.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=refs, check=True)
    return repo


def test_each_frozen_entry_fits_its_schema_and_is_read_whole(repo):
    store, validator = Store(Repository(repo)), Draft202012Validator(load(path_of("history-entry")))
    assert len(store.files()) > 5
    for file in store.files():
        validator.validate(stored := json.loads(git(repo, "cat-file", "blob", file.blob)))
        assert leaves(stored).items() <= leaves(store.whole(file).model_dump(mode="json")).items()


def test_the_frozen_entries_give_the_frozen_history(repo, tmp_path):
    """The fit may improve a little."""
    assert main(["history", "--repo", str(repo), "--out", str(tmp_path)]) == 0
    frozen, fresh = (leaves(load(folder / "history.json")) for folder in (FROZEN, tmp_path))
    for path, value in frozen.items():
        is_fitted = isinstance(value, float) and "value" not in path
        assert fresh[path] == (pytest.approx(value, rel=0.02) if is_fitted else value), path


def test_the_frozen_history_and_the_manuals_example_fit_the_schema():
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text(encoding="utf-8")
    example = json.loads(manual.partition("```json")[2].partition("```")[0])
    for document in (load(FROZEN / "history.json"), example):
        Draft202012Validator(load(path_of("history"))).validate(document)
        again = History.model_validate(document).model_dump(mode="json")
        assert leaves(document).items() <= leaves(again).items()
