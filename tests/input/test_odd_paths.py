"""Paths that a shell, pytest or an import path could take for something else."""

import json
from pathlib import Path

import pytest

from drperf.errors import DrPerfError
from drperf.workspace.interpreter import search_path
from drperf.workspace.project.suite import find_suites
from in_process import compare
from projects import make_repo

SUITE = "import lib\ndef test_it(benchmark): benchmark(sum, range(lib.N))"


def test_brackets_in_a_suite_and_colons_in_folders(tmp_path):
    named = ["bench [gpu]/test_a.py", "more/speeds[v2].py"]
    others = {"more/test_other.py": SUITE, "test_top.py": "raise SystemExit"}
    library = {"c:d/lib.py": "N = 2000", "drperf.toml": 'import-path = "c:d"'}
    base = {**library, **dict.fromkeys(named, SUITE), **others}
    repo = make_repo(tmp_path / "re:po", base, {"c:d/lib.py": "N = 20_000"})
    (temporary := tmp_path / "a:b").mkdir()
    flags = ("--suite", "bench [gpu]", "--suite", named[1])
    rows = compare(repo, *flags, env={"TMPDIR": str(temporary)}).report["benchmarks"]
    verdicts = {row["id"]: row["metrics"]["time"]["verdict"] for row in rows}
    assert verdicts == {f"{file}::test_it": "worse" for file in named}


def test_a_colon_that_would_split_a_search_path_is_refused():
    with pytest.raises(DrPerfError, match="/a:b must go on a search path"):
        search_path([Path("/lib"), Path("/a:b")])


def test_an_asv_folder_whose_name_json_has_escaped(tmp_path):
    (tmp_path / "测量").mkdir()
    (tmp_path / "asv.conf.json").write_text(json.dumps({"benchmark_dir": "测量"}))
    assert find_suites([tmp_path], []) == ("测量",)
