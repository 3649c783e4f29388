"""The limits that hold while a run is measured."""

import sys

from drperf import cli
from drperf.measure.execute.logs import Logs
from drperf.measure.plan import subjects
from drperf.measure.plan.outcomes import Failed
from drperf.model import Failure
from in_process import compare
from projects import make_repo

MIB = 2**20


def test_too_many_benchmarks_are_refused_before_any_is_measured(tmp_path, monkeypatch, capsys):
    test = "def test_{}(benchmark): benchmark(int)\n".format
    base, head = ({"benchmarks/test_it.py": test("a") + test(name)} for name in "bc")
    repo = make_repo(tmp_path / "repo", base, head)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(subjects, "MAX_BENCHMARKS", 2)
    flags = ["--repo", repo, "--python", sys.executable, "--out", tmp_path / "out"]
    assert cli.main(["compare", *map(str, flags)]) == 2
    assert "has 3 benchmarks, over the limit of 2" in capsys.readouterr().err.splitlines()[-1]


def test_a_running_workers_output_is_cut_back_to_its_end(tmp_path):
    suite = """
        import os, pytest

        def test_it(benchmark):
            os.write(1, b"x" * (32 * 2**20 - os.fstat(1).st_size))
            os.write(1, b"the end")  # only this passes the limit, so no cut comes in between
            benchmark(int)
            size = os.fstat(1).st_size
            pytest.skip(f"{size} bytes up to {os.pread(1, 7, size - 7).decode()}")
    """
    outcome = compare(make_repo(tmp_path / "repo", {"benchmarks/test_it.py": suite}, {}))
    assert outcome.rows["test_it"]["note"] == f"{MIB // 4} bytes up to the end"


def test_once_the_logs_are_long_each_further_one_keeps_only_its_end(tmp_path):
    logs = Logs(tmp_path)
    failed = Failed("head", Failure(kind="error", message="bad"), "x" * 16 * MIB + "the end")
    kept = [(tmp_path / logs.keep(name, failed).failure.log).read_text() for name in "abc"]
    assert [len(text) > MIB for text in kept] == [True, True, False]
    assert kept[-1].endswith("the end")
