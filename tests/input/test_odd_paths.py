"""Paths that a shell, pytest or an import path could take for something else."""

import json

from drperf.workspace.project.suite import find_suites
from in_process import compare
from projects import make_repo

SUITE = "import lib\ndef test_it(benchmark): benchmark(sum, range(lib.N))"


def test_brackets_in_a_suite_and_a_colon_in_the_temporary_folder(tmp_path):
    named = ["bench [gpu]/test_a.py", "more/speeds[v2].py"]
    others = {"more/test_other.py": SUITE, "test_top.py": "raise SystemExit"}
    base = {"lib.py": "N = 2000", **dict.fromkeys(named, SUITE), **others}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": "N = 20_000"})
    (temporary := tmp_path / "a:b").mkdir()
    flags = ("--suite", "bench [gpu]", "--suite", named[1])
    rows = compare(repo, *flags, env={"TMPDIR": str(temporary)}).report["benchmarks"]
    verdicts = {row["id"]: row["metrics"]["time"]["verdict"] for row in rows}
    assert verdicts == {f"{file}::test_it": "worse" for file in named}


def test_an_asv_folder_whose_name_json_has_escaped(tmp_path):
    (tmp_path / "测量").mkdir()
    (tmp_path / "asv.conf.json").write_text(json.dumps({"benchmark_dir": "测量"}))
    assert find_suites([tmp_path], []) == ("测量",)
