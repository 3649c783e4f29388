"""Benchmarks that misbehave, beside ones that do not."""

import subprocess
import sys

import psutil
import pytest

from in_process import compare
from projects import make_repo

PYTEST_SUITE = """
    import os, pathlib, subprocess, sys, tempfile, time

    def note(pid):
        with open(os.environ["PIDS"], "a") as file:
            print(pid, file=file)

    def test_first(benchmark): benchmark(pathlib.Path("data.txt").read_text)

    def test_floods(benchmark):
        for _ in range(400):
            os.write(1, b"\\xff\\0::error::" * 10_000)
        benchmark(print, '{"event": "done"}')

    def test_reads_stdin(benchmark):
        assert benchmark(sys.stdin.read) == ""

    def test_prompts(benchmark): benchmark(input)

    def test_child_returns(benchmark):
        def fork():
            if pid := os.fork():
                assert os.waitpid(pid, 0)[1] == 0
            else:
                note(os.getpid())
        benchmark.pedantic(fork, setup=lambda: None, iterations=1, rounds=3)

    def test_child_exits(benchmark):
        def fork():
            pid = os.fork() or sys.exit(3)
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert benchmark(fork) == 3

    def test_leaves_a_daemon(benchmark):
        note(subprocess.Popen(["sleep", "600"], start_new_session=True, env={}).pid)
        benchmark(sum, range(100))

    def test_leaves_a_locked_folder(benchmark):
        folder = pathlib.Path(tempfile.mkdtemp(), "locked")
        (folder / "inside").mkdir(parents=True)
        folder.chmod(0)
        benchmark(sum, range(100))

    def test_moves_to_a_folder_that_goes(benchmark):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(os.chdir, folder)

    def test_closes_stdout(benchmark):
        benchmark(sum, range(100))
        sys.stdout.close()

    def test_last(benchmark):
        print("still here")
        benchmark(pathlib.Path("data.txt").read_text)
"""
FILES = {
    "data.txt": "text",
    "benchmarks/test_it.py": PYTEST_SUITE,
    "asv.conf.json": '{"benchmark_dir": "moving"}',
    "moving/__init__.py": "",
    "moving/suite.py": "import os\nos.chdir('/')\ndef track_it(): return 1",
    "drperf.toml": """
        threshold = "1000%"
        [commands]
        flood = "head -c 100000000 /dev/zero; echo; echo last words; exit 1"
    """,
}

pytestmark = pytest.mark.xdist_group("unruly")


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    return tmp_path_factory.mktemp("unruly")


@pytest.fixture(scope="module")
def outcome(top):
    (top / "tmp").mkdir()
    repo = make_repo(top / "repo", FILES, {})
    env = {"PIDS": str(top / "pids"), "TMPDIR": str(top / "tmp")}
    return compare(repo, "--threshold", "1000%", "--untouched", "measure", env=env)


def test_each_gets_its_own_result_and_harms_no_other(outcome):
    statuses = {name: row["status"] for name, row in outcome.rows.items()}
    assert {name: status for name, status in statuses.items() if status != "compared"} == {
        "test_prompts": "broken_on_base",
        "test_closes_stdout": "broken_on_base",  # pytest itself cannot go on without it
        "flood": "broken_on_base",
    }
    assert len(statuses) == 13
    assert "EOFError" in outcome.rows["test_prompts"]["failure"]["message"]
    assert outcome.rows["flood"]["failure"]["message"].endswith("last words")


def test_their_output_stays_out_of_the_log_and_the_results(outcome):
    assert "::error::" not in outcome.stdout + outcome.stderr
    assert sum(file.stat().st_size for file in outcome.out.rglob("*")) < 2**21


def test_they_leave_no_process_and_no_file(outcome, top):
    pids = {int(line) for line in (top / "pids").read_text().split()}
    alive = [p for p in psutil.process_iter(["status"]) if p.pid in pids]
    assert pids
    assert [p for p in alive if p.info["status"] != "zombie"] == []
    assert list((top / "tmp").iterdir()) == []


def test_a_child_that_returns_to_the_loop_does_not_fork_again():
    script = """
import os
from drperf.worker.calls import Calls
from drperf.worker.clock import Stopwatch
def fork():
    os.waitpid(pid, 0) if (pid := os.fork()) else os.write(1, b"c")
Calls(fork).run(Stopwatch(), 6)
print(" done")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "cccccc done\n"
