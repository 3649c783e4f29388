"""Runs that end early, and reporting what was saved."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from drperf import cli
from in_process import compare, drperf
from projects import GROSS, git, make_repo, write

NO_PLUGINS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD"
STUCK = """
    import os, pathlib, subprocess, time

    def time_a(): time.sleep(0.001)

    def time_stuck():
        child = subprocess.Popen(["sleep", "600"], env={})
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pids = f"{os.getpid()} {child.pid} {daemon.pid}\\n"
        pathlib.Path(os.environ["PID_FILE"]).write_text(pids)
        time.sleep(600)

    def time_z(): sum(range(2000))
"""


def wait_for(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def test_a_spent_budget_gives_the_others_a_first_look_and_is_not_a_pass(tmp_path):
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": STUCK}, {})
    outcome = compare(repo, "--budget", "8s", env={"PID_FILE": str(tmp_path / "pid")})
    assert (outcome.status, outcome.report["conclusion"]) == (2, "incomplete")
    statuses = {name: row["status"] for name, row in outcome.rows.items()}
    assert statuses == {"time_a": "compared", "time_stuck": "unmeasured", "time_z": "compared"}
    assert "budget" in outcome.report["problems"][0]


@contextlib.contextmanager
def stuck_run(repo, out):
    """Gives the controller, and the processes that its benchmark or build has named."""
    pid_file, scratch = out.with_name("pid"), out.with_name("tmp")
    scratch.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "drperf", "compare", "--out", out, "--python", sys.executable],
        cwd=repo,
        env=os.environ | {"PID_FILE": str(pid_file), "TMPDIR": str(scratch), NO_PLUGINS: "1"},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # as after `&`
    ) as controller:
        try:
            wait_for(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
            yield controller, [int(pid) for pid in pid_file.read_text().split()]
        finally:
            controller.kill()


def is_saved(out):
    rows = json.loads((out / "run.json").read_text())["benchmarks"]
    return rows[0]["status"] == "compared"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind_and_can_be_reported(tmp_path, stop):
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": STUCK}, {})
    out = tmp_path / "out"
    with stuck_run(repo, out) as (controller, pids):
        if stop == signal.SIGKILL:
            wait_for(lambda: is_saved(out))
        os.killpg(controller.pid, stop)
        assert "Traceback" not in controller.communicate()[1]
    if stop != signal.SIGKILL:
        assert (controller.returncode, list((tmp_path / "tmp").iterdir())) == (130, [])
    wait_for(lambda: all(map(is_gone, pids)) and not any((tmp_path / "tmp").iterdir()))
    assert [file.name for file in out.iterdir()] == ["run.json"]
    again = drperf("report", out / "run.json", out=tmp_path / "again")
    assert again.status == 2
    assert again.rows["time_a"]["metrics"]["time"]["head"] > 0.0009
    assert again.rows["time_stuck"]["status"] == "unmeasured"


def test_a_killed_controller_leaves_no_build_running_and_no_earlier_result(tmp_path):
    config = """build = '(setsid sleep 600 & echo $$ $! > "$PID_FILE"); sleep 600'"""
    write(tmp_path / "out", {"run.json": "earlier", "report.json": "earlier"})
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": STUCK, "drperf.toml": config}, {})
    with stuck_run(repo, tmp_path / "out") as (_, pids):
        assert not any(map(is_gone, pids))
    wait_for(lambda: all(map(is_gone, pids)) and not any((tmp_path / "tmp").iterdir()))
    assert list((tmp_path / "out").iterdir()) == []


def test_a_killed_controller_leaves_no_git_writing_its_checkout(tmp_path):
    files = {"benchmarks/it.py": STUCK, ".gitattributes": "*.py filter=slow"}
    repo = make_repo(tmp_path / "repo", files, {})
    git(repo, "config", "filter.slow.smudge", 'echo $$ $PPID > "$PID_FILE"; sleep 600')
    with stuck_run(repo, tmp_path / "out") as (_, pids):
        assert not any(map(is_gone, pids))
    wait_for(lambda: all(map(is_gone, pids)) and not any((tmp_path / "tmp").iterdir()))


def test_a_refused_command_keeps_the_earlier_results(tmp_path):
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": STUCK}, {})
    for command in (["compare", "--repo", repo, "--suite", "nope"], ["report", tmp_path / "no"]):
        write(tmp_path / "out", {"run.json": "earlier", "report.json": "earlier"})
        assert cli.main([*map(str, command), "--out", str(tmp_path / "out")]) == 2
        assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["earlier"] * 2


def test_two_runs_share_a_repository_but_not_an_output_folder(tmp_path):
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": STUCK}, {})
    scratch, out = tmp_path / "tmp", tmp_path / "out"
    with stuck_run(repo, out) as (controller, pids):
        first = set(scratch.iterdir())
        dead = scratch / "drperf-tmp-of-a-dead-run"
        (dead / "code").mkdir(parents=True)
        for folder in (*first, dead):
            os.utime(folder, (0, 0))
        flags = ("compare", "-k", "time_z", "--threshold", GROSS)
        second = drperf(*flags, out=tmp_path / "second", cwd=repo, env={"TMPDIR": str(scratch)})
        third = drperf("report", second.out, out=out)
        assert (second.status, list(second.rows)) == (0, ["time_z"])
        assert (third.status, "another run is writing" in third.stderr) == (2, True)
        assert (controller.poll(), any(map(is_gone, pids))) == (None, False)
        assert set(scratch.iterdir()) == first
    assert git(repo, "status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    "head",
    [
        {"benchmarks/test_it.py": "def test_it(benchmark): benchmark(open, 'no/room', 'w')"},
        {"benchmarks/test_it.py": "def test_it(benchmark): pass\nopen('no/room', 'w')"},
        {"drperf.toml": "build = 'echo No space left on device; false'"},
    ],
)
def test_a_full_disk_is_no_sides_failure(tmp_path, monkeypatch, capsys, head):
    base = {"benchmarks/test_it.py": "def test_it(benchmark): benchmark(int)"}
    repo = make_repo(tmp_path / "repo", base, head)
    monkeypatch.setenv(NO_PLUGINS, "1")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=2**30, free=0))
    flags = ["--repo", repo, "--python", sys.executable, "--out", tmp_path / "out"]
    assert cli.main(["compare", *map(str, flags)]) == 2
    assert "is full; free some space" in capsys.readouterr().err.splitlines()[-1]


def test_a_saved_run_reports_the_same_again(tmp_path):
    base = {
        "lib.py": "N = 2000",
        "benchmarks/it.py": "import lib\ndef time_it(): sum(range(lib.N))",
    }
    first = compare(make_repo(tmp_path / "repo", base, {"lib.py": "N = 10000"}))
    again = drperf("report", first.out / "run.json", out=tmp_path / "again")
    assert first.status == again.status == 1
    assert first.report == again.report
    assert (first.out / "comment.md").read_text() == (again.out / "comment.md").read_text()
    lenient = drperf("report", first.out, "--threshold", "2000%", out=tmp_path / "lenient")
    assert lenient.status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('{"format": 1, "base', "cut off"),
        ("[]", "no format number"),
        (json.dumps({"format": 99}), "upgrade"),
        (json.dumps({"format": 1, "conclusion": "pass"}), "it is a report"),
        (json.dumps({"format": 1, "base": "main"}), "base"),
        (None, "cannot read"),
    ],
)
def test_a_bad_run_file_gets_one_message(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "run.json").write_text(text)
    outcome = drperf("report", tmp_path / "run.json", out=tmp_path / "out")
    assert outcome.status == 2
    assert cause in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
