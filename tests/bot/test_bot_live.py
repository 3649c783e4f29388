"""The `drperf action` command, really measuring. The benchmark fails if it can see the token."""

import json
import signal
import time
from pathlib import Path

import pytest
import tiny_library
from fake_github import TOKEN, git
from fake_runner import FILE, Job


@pytest.fixture(autouse=True)
def lean(real_git, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # plugins are most of a run's time


def finish(process):
    log, _ = process.communicate()
    assert "Traceback" not in log
    assert TOKEN not in log
    return process.returncode, log


@pytest.fixture
def hanging(github, job, tmp_path):
    """A job whose benchmark has started and will not end, and its process."""
    started = tmp_path / "started"
    hang = f"import time\nopen({str(started)!r}, 'w').close()\ntime.sleep(200)\n"
    github.commit(tiny_library.BASE)
    opened = job(github.open_pull({"library.py": hang}))
    process = opened.start()
    while process.poll() is None and not started.exists():
        time.sleep(0.05)
    return opened, process


def test_one_command_finds_a_slowdown_in_the_pull_request_that_adds_the_config(github, tmp_path):
    """Head's config names the suite, and not the threshold or the budget."""
    github.commit({"library.py": tiny_library.BASE["library.py"], "run.py": tiny_library.SUITE})
    config = {"drperf.toml": 'suite = "run.py"\nthreshold = "9000%"\nbudget = "1ms"'}
    event = github.open_pull(tiny_library.SLOWER | config)
    inputs = {"INPUT_TOKEN": TOKEN, "INPUT_PACKAGES": "ujson", "INPUT_FAIL_ON_REGRESION": "true"}
    opened = Job(github, tmp_path / "my rünner 作業", event, http=True, **inputs)
    # As actions/checkout leaves it.
    git(opened.workspace, "config", f"http.{github.url}/.extraheader", f"X-Token: {TOKEN}")

    status, log = finish(opened.start())
    assert status == 0, log
    (row,) = json.loads(Path(opened.outputs["report"]).read_text())["benchmarks"]
    assert (row["id"], row["status"]) == ("run.py::test_total", "compared")
    assert (opened.verdicts, github.check()) == ({"test_total": "worse"}, "failure")
    (comment,) = github.reports()
    assert "test_total" in comment
    assert [mark["path"] for mark in github.annotations] == ["library.py"]
    assert opened.litter == []
    assert [path.name for path in opened.workspace.iterdir()] == [".git"]
    assert "conclusion: fail; 1 slowdown" in log
    assert "The input packages has no effect without containers." in log
    assert "did you mean fail-on-regression?" in log


def test_shards_of_a_filtered_run_need_neither_the_token_nor_github(server, github, job):
    others = "".join(f"def test_{name}(benchmark):\n    benchmark(int)\n" for name in "bc")
    files = {FILE: tiny_library.SUITE + others, "drperf.toml": 'threshold = "50%"'}
    github.commit(tiny_library.BASE | files)
    github.open_pull(tiny_library.SLOWER)
    event = github.say("maintainer", "/perf rerun -k not test_b")
    rerun = job(event, INPUT_SHARDS="2", INPUT_FAIL_ON_REGRESSION="true")
    rerun.step("plan")

    accounts, github.accounts = github.accounts, {}
    server.requests.clear()
    for shard in json.loads(rerun.outputs["shards"]):
        rerun.environ["INPUT_SHARD"] = shard
        status, log = finish(rerun.start("measure", without=["GITHUB_TOKEN", "GITHUB_EVENT_PATH"]))
        assert (status, server.requests) == (0, []), log

    github.accounts = accounts
    assert rerun.step("publish") == 1
    assert sorted(rerun.verdicts) == ["test_c", "test_total"]
    assert "test_total" in github.reports()[0]
    assert "Shard" not in github.reports()[0]


@pytest.mark.parametrize("cancellation", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_a_cancelled_job_does_not_stay_running(github, hanging, cancellation):
    cancelled, process = hanging
    process.send_signal(cancellation)

    status, log = finish(process)
    assert status != 0, log
    (comment,) = github.reports()
    assert "cancelled" in comment
    assert "is measuring" not in comment
    assert (github.check(), cancelled.litter) == ("failure", [])


def test_a_project_without_benchmarks_is_told_so(github, job):
    opened = job(github.open_pull({"library.py": ""}))
    assert opened.step(None) == 0
    assert opened.outputs["conclusion"] == "incomplete"
    assert "suite" in github.reports()[0]


@pytest.mark.skipif(
    any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg")), reason="has a GPU"
)
def test_a_missing_gpu_is_an_error(github, job):
    github.commit(tiny_library.BASE)
    opened = job(github.open_pull(), INPUT_GPUS="all")
    opened.step(None)
    assert opened.outputs["conclusion"] == "incomplete"
    assert "GPU" in github.reports()[0]


def test_an_error_is_one_line_and_status_2(github, job):
    status, log = finish(job(github.open_pull(), GITHUB_TOKEN=None).start())
    assert status == 2
    (line,) = log.strip().splitlines()
    assert "GITHUB_TOKEN is not set" in line


def test_a_killed_job_leaves_only_what_it_measured(hanging):
    doomed, process = hanging
    assert doomed.litter

    process.kill()
    process.communicate()
    while list(doomed.temp.glob("drperf-tmp-*")):  # the test's time limit ends this if they stay
        time.sleep(0.05)
    (left,) = doomed.litter
    assert left.name.endswith("-unfinished")
    assert {file.name for file in left.iterdir()} <= {"run.json"}


def test_a_build_sees_no_token_and_is_not_used_for_another_commit(
    github, job, tmp_path, monkeypatch
):
    log = tmp_path / "builds"
    for name in ("CI", "GITHUB_REF"):  # the measuring container has neither
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DRPERF_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("BUILDS", str(log))
    config = """k = "nothing"\nbuild = 'echo "built$GITHUB_TOKEN" >> "$BUILDS"; touch made'"""
    github.commit(tiny_library.BASE | {"drperf.toml": config})

    def builds(event):
        log.write_text("")
        started = job(event)
        started.step("plan")
        started.step("measure")
        return log.read_text().split()

    assert builds(github.open_pull(tiny_library.SLOWER)) == ["built", "built"]
    assert len(list((tmp_path / "cache/builds").iterdir())) == 2
    assert builds(github.push()) == ["built", "built"]
