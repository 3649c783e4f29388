"""One pull request in which many things go wrong, each in its own way."""

import psutil
import pytest

from drperf.measure.plan.attempts import Check, Part
from drperf.measure.plan.outcomes import Failed
from drperf.model import Failure
from in_process import NO_DEADLINE, compare, executor
from projects import make_repo

BENCHMARKS = """
    import lib

    def test_exception(benchmark): benchmark(lib.exception)
    def test_assertion(benchmark): assert benchmark(lib.answer) == 42
    def test_segfault(benchmark): benchmark(lib.segfault)
    def test_exit(benchmark): benchmark(lib.leave)
    def test_system_exit(benchmark): benchmark(lib.system_exit)
    def test_killed(benchmark): benchmark(lib.killed)
    def test_hang(benchmark): benchmark(lib.hang)
    def test_child_over_limit(benchmark): benchmark(lib.child_over_limit)
    def test_memory_error(benchmark): benchmark(lib.memory_error)
    def test_late(benchmark): benchmark(lib.late)
"""
BASE = """
    def work(): return sum(range(2000))
    def answer(): return 42
    def broken(): raise KeyError("always")
    exception = segfault = leave = system_exit = killed = hang = over_limit = work
    child_over_limit = memory_error = late = flaky = work
"""
HEAD = """
    import ctypes, itertools, os, pathlib, signal, subprocess, sys, time
    STATE = pathlib.Path(os.environ["STATE"])
    def work(): return sum(range(2000))
    def answer(): return 41
    def broken(): raise KeyError("always")

    def exception():
        print("some output")
        raise ValueError("bad shape")
    def segfault(): ctypes.string_at(0)
    def leave(): os._exit(0)
    def system_exit(): sys.exit(3)
    def killed(): os.kill(os.getpid(), signal.SIGKILL)
    def hang():
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        with (STATE / "children").open("a") as file:
            print(child.pid, file=file)
        time.sleep(600)
    def over_limit(): return b"x" * 400_000_000
    def child_over_limit():
        code = "import time; x = b'x' * 400_000_000; time.sleep(60)"
        subprocess.run([sys.executable, "-c", code])
    def memory_error():
        try:
            bytearray(2**62)
        except MemoryError as error:
            raise RuntimeError("could not build the table") from error
    calls = itertools.count()
    def late():
        work()
        assert next(calls) < 15, "worn out"
    def flaky():
        if not (STATE / "failed").exists():
            (STATE / "failed").touch()
            raise ConnectionError("once")
        work()
"""
IMPORTS = "import {}\ndef test_it(benchmark): benchmark(sum, range(2000))\n"
UNLOADABLE = {"syntax.py": "def (", "abort.py": "import os; os.abort()"}


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def failures(tmp_path_factory, state):
    """How each of `ON_HEAD` fails in one process. The rules that repeat it need none."""
    base = {"lib.py": BASE, "benchmarks/test_all.py": BENCHMARKS}
    repo = make_repo(tmp_path_factory.mktemp("causes") / "repo", base, {"lib.py": HEAD})
    earlier = Failed("head", Failure(kind="error", message=""), blocks=(10, 10))
    found = {}
    env = {"STATE": str(state), "PYTHONUNBUFFERED": ""}
    with executor(repo, env, timeout=4, memory_limit=250 * 2**20) as running:
        for name, *_ in ON_HEAD:
            part = Part(f"benchmarks/test_all.py::{name}", "head", "head")
            found[name] = running.run(Check(name, "repeat", part, earlier), NO_DEADLINE).failure
        log = (repo.parent / found["test_exception"].log).read_text()
    return found, log


@pytest.fixture(scope="module")
def outcome(tmp_path_factory, state):
    """A whole run. Triage starts many workers, and those of an asv suite start quickly."""
    calls = {"before": "work", "exception": "", "over_limit": "", "broken": "", "flaky": ""}
    suite = (f"def time_{name}(): lib.{call or name}()\n" for name, call in calls.items())
    base = {
        "lib.py": BASE,
        "syntax.py": "",
        "abort.py": "",
        "fixed.py": "raise OSError('on base only')",
        "benchmarks/__init__.py": "",
        "benchmarks/all.py": f"import lib\n{''.join(suite)}def time_after(): lib.work()",
    }
    for name in ("syntax", "abort", "fixed", "not_installed_anywhere"):
        base[f"benchmarks/with_{name}.py"] = f"import {name}\ndef time_{name}(): pass"
    head = {"lib.py": HEAD, **UNLOADABLE, "fixed.py": ""}
    repo = make_repo(tmp_path_factory.mktemp("failures") / "repo", base, head)
    return compare(repo, "--memory-limit=250MiB", "--threshold=200%", env={"STATE": str(state)})


pytestmark = pytest.mark.xdist_group("failures")
ON_HEAD = [
    ("test_exception", "error", "ValueError: bad shape", "lib.py:10"),
    ("test_assertion", "error", "assert 41 == 42", "benchmarks/test_all.py:5"),
    ("test_segfault", "crash", "SIGSEGV", "lib.py:11"),
    ("test_exit", "crash", "status 0", None),
    ("test_system_exit", "error", "SystemExit: 3", "lib.py:13"),
    ("test_killed", "crash", "SIGKILL", None),
    ("test_hang", "timeout", "4.00 s", "lib.py:19"),
    ("test_child_over_limit", "oom", "250 MiB", "lib.py:23"),
    ("test_memory_error", "oom", "MemoryError", "lib.py:26"),
    ("test_late", "error", "worn out", "lib.py:32"),
]


@pytest.mark.parametrize(("name", "kind", "message", "location"), ON_HEAD)
def test_a_failure_names_its_cause(failures, name, kind, message, location):
    failure = failures[0][name]
    assert (failure.kind, message in failure.message) == (kind, True)
    if location:
        assert failure.location == location


def test_a_file_that_pytest_cannot_import_names_its_cause(tmp_path):
    files = {f"benchmarks/test_{name}": IMPORTS.format(name[:-3]) for name in UNLOADABLE}
    repo = make_repo(tmp_path / "repo", files | dict.fromkeys(UNLOADABLE, ""), UNLOADABLE)
    with executor(repo) as running:
        errors = running.collect(together=False).head.errors
    syntax, abort = (errors[path].failure for path in files)
    assert (syntax.kind, syntax.location, "SyntaxError" in syntax.message) == (
        "error",
        "syntax.py:1",
        True,
    )
    assert (abort.kind, abort.location, "SIGABRT" in abort.message) == ("crash", "abort.py:1", True)


@pytest.mark.parametrize(
    ("name", "kind", "message", "location"),
    [
        ("time_exception", "error", "ValueError: bad shape", "lib.py:10"),
        ("time_over_limit", "oom", "250 MiB", None),
        ("time_syntax", "error", "SyntaxError", "syntax.py:1"),
        ("time_abort", "crash", "SIGABRT", "abort.py:1"),
    ],
)
def test_a_failure_on_head_alone_is_new_and_names_its_cause(outcome, name, kind, message, location):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]["kind"]) == ("new_failure", kind)
    assert message in row["failure"]["message"]
    if location:
        assert row["failure"]["location"] == location
    assert "time" not in row["metrics"]


def test_the_others_keep_their_results(outcome):
    assert (outcome.status, outcome.report["conclusion"]) == (1, "fail")
    for name in ("time_before", "time_after"):
        assert outcome.rows[name]["status"] == "compared"
        assert outcome.verdict(name) == outcome.verdict(name, "memory") == "unchanged"


def test_failures_that_are_not_the_pull_requests(outcome):
    rows = outcome.rows
    assert rows["time_broken"]["status"] == "broken_on_base"
    assert rows["benchmarks/with_not_installed_anywhere.py"]["status"] == "broken_on_base"
    assert (
        "not_installed_anywhere"
        in rows["benchmarks/with_not_installed_anywhere.py"]["failure"]["message"]
    )
    assert rows["time_fixed"]["status"] == "fixed"
    assert "on base only" in rows["time_fixed"]["failure"]["message"]
    assert "on base only" in (outcome.out / rows["time_fixed"]["failure"]["log"]).read_text()
    assert rows["time_flaky"]["status"] == "flaky"
    assert outcome.verdict("time_flaky") == "unchanged"


def test_an_oom_shows_the_limit_and_bases_peak(outcome):
    row = outcome.rows["time_over_limit"]
    assert row["failure"]["in_use"] > row["failure"]["capacity"] == 250 * 2**20
    assert 0 < row["metrics"]["memory"]["base"] < 250 * 2**20
    assert row["metrics"]["memory"]["head"] is None


def test_the_log_has_the_output_and_the_traceback(outcome, failures):
    reported = (outcome.out / outcome.rows["time_exception"]["failure"]["log"]).read_text()
    for log in (reported, failures[1]):
        assert "some output" in log
        assert 'File "lib.py", line 10' in log


def test_a_hang_leaves_no_process_behind(failures, state):
    children = [int(pid) for pid in (state / "children").read_text().split()]
    assert children
    for pid in children:
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


def test_sides_that_cannot_share_the_machine_run_one_at_a_time(tmp_path):
    suite = """
        import fcntl, os
        lock = open(os.environ["LOCK"], "w")
        def time_exclusive(): fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    """
    repo = make_repo(tmp_path / "repo", {"benchmarks/lock.py": suite}, {})
    outcome = compare(repo, "--threshold", "200%", env={"LOCK": str(tmp_path / "lock")})
    row = outcome.rows["time_exclusive"]
    assert (row["status"], row["schedule"], row["failure"]) == ("compared", "one_at_a_time", None)
    assert outcome.status == 0


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("pytest.skip('no device')", "no device"),
        ("raise RuntimeError('no data set')", "no data set"),
    ],
)
def test_nothing_measured_is_never_a_pass(tmp_path, body, reason):
    suite = f"import pytest\ndef test_it(benchmark):\n    {body}\n"
    outcome = compare(make_repo(tmp_path / "repo", {"benchmarks/test_it.py": suite}, {}))
    assert (outcome.status, outcome.report["conclusion"]) == (2, "incomplete")
    assert reason in (outcome.out / "comment.md").read_text()


def test_a_filter_that_matches_nothing_says_so(tmp_path):
    files = {"benchmarks/test_it.py": IMPORTS.format("os")}
    outcome = compare(make_repo(tmp_path / "repo", files, {}), "-k", "nothing")
    assert outcome.status == 2
    assert "match -k 'nothing'" in outcome.stdout


@pytest.mark.parametrize("conftest", ["raise ImportError('gone')", "import os; os._exit(9)"])
def test_a_conftest_that_head_breaks_fails_every_benchmark(tmp_path, conftest):
    files = {"benchmarks/test_it.py": IMPORTS.format("os")}
    outcome = compare(make_repo(tmp_path / "repo", files, {"benchmarks/conftest.py": conftest}))
    assert outcome.status == 1
    assert outcome.rows["test_it"]["status"] == "new_failure"
