"""`drperf demo` really measures its made-up pull request."""

import json
import subprocess
import sys
import venv

import pytest

from drperf.commands.demo import missed_findings, run_demo
from drperf.errors import DrPerfError
from drperf.model import Report


def test_the_demo_finds_what_it_planted_and_shows_the_comment(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # each new worker would import them
    command = [sys.executable, "-m", "drperf", "demo", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    out = tmp_path / "out"
    report = json.loads((out / "report.json").read_text(encoding="utf-8"))
    rows = {row["id"].partition("::")[2]: row for row in report["benchmarks"]}

    assert rows["test_eval_step"]["metrics"]["time"]["verdict"] == "worse"
    if not report["problems"]:  # a spent budget leaves no time to explain
        assert "scalar reads 1 → 512 per call" in done.stdout
    assert rows["test_confusion_matrix"]["status"] == "new_failure"
    assert rows["test_confusion_matrix"]["failure"]["kind"] == "oom"
    assert rows["test_confusion_matrix"]["failure"]["location"].startswith("tinyeval/metrics.py:")
    # A busy machine may leave it inconclusive.
    assert rows["test_forward"]["status"] == "compared"
    assert rows["test_forward"]["metrics"]["time"]["verdict"] != "worse"
    assert rows["test_forward"]["metrics"]["memory"]["head"] > 0
    assert (out / "comment.md").read_text(encoding="utf-8") in done.stdout
    assert (out / "run.json").is_file()


def test_a_run_that_found_nothing_is_not_a_successful_demo():
    report = Report(base="a" * 40, head="b" * 40, conclusion="incomplete", benchmarks=())
    assert missed_findings(report) == ["slowdown", "out-of-memory failure"]


def test_an_interpreter_without_torch_is_told_what_to_install(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    with pytest.raises(DrPerfError, match="pip install torch pytest"):
        run_demo(tmp_path / "out", str(tmp_path / "bare/bin/python"))


def test_a_missing_interpreter_is_named(tmp_path):
    with pytest.raises(DrPerfError, match=r"cannot run .*nowhere"):
        run_demo(tmp_path / "out", str(tmp_path / "nowhere"))
