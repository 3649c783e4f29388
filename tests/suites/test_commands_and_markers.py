"""Command lines, tests that have only CodSpeed's marker, and `-k`.

Scripts with a `Timer` are in tests/explain/test_explained_run.py, to share its imports of torch.
"""

import pytest

from drperf.worker.naming import is_selected
from in_process import compare
from live_worker import bare_python
from projects import make_repo

LIBRARY = "SCALE = {}\ndef work(size=5000): return sum(range(SCALE * size))\n"
HEAD = {"lib.py": LIBRARY.format(6)}


def test_a_plain_script_is_not_blamed_on_a_missing_torch(tmp_path):
    repo = make_repo(tmp_path / "repo", {"speed.py": "import timeit; timeit.Timer('1')"}, {})
    outcome = compare(repo, "--suite", "speed.py", "--python", bare_python(tmp_path / "bare"))
    (problem,) = outcome.report["problems"]
    assert (outcome.status, "`commands`" in problem, "torch" in problem) == (2, True, False)
    assert f"with {tmp_path}/bare/bin/python" in outcome.stderr
    assert "To measure another branch" not in outcome.stderr


COMMANDS = """
    [[commands]]
    name = "Train-Model"
    setup = "echo ready > state"
    run = "rm state; python -S train.py"

    [[commands]]
    name = "exits"
    run = "python -S check.py | cat"

    [[commands]]
    name = "crashes"
    run = "grep -q 'SCALE = 1' lib.py || kill -SEGV $$"
"""


def test_commands_are_timed_and_weighed_and_a_failure_is_never_a_fast_run(tmp_path):
    base = {
        "drperf.toml": COMMANDS,
        "lib.py": LIBRARY.format(1),
        "train.py": "import lib; x = b'x' * lib.SCALE * 10**7; lib.work(lib.SCALE * 30_000)",
        "check.py": "import lib\nassert lib.SCALE == 1, 'wrong scale'",
    }
    repo = make_repo(tmp_path / "repo", base, HEAD)
    outcome = compare(repo, "--python", bare_python(tmp_path / "bare"))
    assert outcome.verdict("Train-Model") == outcome.verdict("Train-Model", "memory") == "worse"
    memory = outcome.rows["Train-Model"]["metrics"]["memory"]
    assert memory["head"] - memory["base"] == pytest.approx(50e6, rel=0.1)
    assert memory["base"] < 30e6  # the worker's own is no part of it
    exits, crashes = (outcome.rows[name] for name in ("exits", "crashes"))
    assert exits["status"] == crashes["status"] == "new_failure"
    assert exits["failure"]["message"] == "It exited with status 1: AssertionError: wrong scale"
    assert (exits["failure"]["location"], crashes["failure"]["kind"]) == ("check.py:2", "crash")


MARKED = """
    import asyncio, lib, pytest

    @pytest.fixture
    def size():
        sum(range(10**6))
        return 5000

    @pytest.mark.benchmark(group="sums")
    def test_marked(size): lib.work(size)

    def test_fixture(codspeed_benchmark): codspeed_benchmark(lib.work)

    def test_unmarked(): raise AssertionError

    async def coroutine():
        await asyncio.sleep(0)
        return lib.work()

    def test_coroutine(benchmark):
        assert benchmark(coroutine) == lib.work()
        benchmark.extra_info.update(scale=lib.SCALE, device=object, loss=float("nan"))

    async def test_async(benchmark):
        assert benchmark(coroutine) == await coroutine()

    @pytest.mark.codspeed_benchmark
    async def test_marked_async(): [await coroutine() for _ in range(30)]

    @pytest.mark.parametrize("thing", [object(), __file__], ids=str)
    def test_ids(benchmark, thing): benchmark(lib.work)
"""
RUNS_ASYNC_TESTS = """
    import asyncio, inspect

    def pytest_pyfunc_call(pyfuncitem):
        if inspect.iscoroutinefunction(pyfuncitem.obj):
            names = inspect.signature(pyfuncitem.obj).parameters
            asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
            return True
"""


def test_markers_coroutines_groups_and_ids(tmp_path):
    base = {
        "lib.py": LIBRARY.format(1),
        "bench/test_it.py": MARKED,
        "pytest.ini": "[pytest]\nfilterwarnings = error",
        "bench/conftest.py": RUNS_ASYNC_TESTS,
    }
    repo = make_repo(tmp_path / "repo", base, HEAD)
    outcome = compare(repo)
    assert {name: outcome.verdict(name) for name in outcome.rows} == dict.fromkeys(
        [
            *("test_marked", "test_fixture", "test_coroutine", "test_async", "test_marked_async"),
            *("test_ids[<object object at 0x>]", "test_ids[bench/test_it.py]"),
        ],
        "worse",
    )
    assert outcome.rows["test_marked"]["group"] == "sums"
    info = outcome.rows["test_coroutine"]["extra_info"]
    assert (info["base"]["scale"], info["head"]["scale"], info["head"]["loss"]) == (1, 6, "nan")


@pytest.mark.parametrize(
    ("expression", "selected"),
    [(None, True), ("SORT", True), ("sort and not large", False), ("(x or time_) and a.py", True)],
)
def test_k_selects_as_in_pytest(expression, selected):
    assert is_selected("a.py::time_sort('large')", expression) == selected


@pytest.mark.parametrize("expression", ["a and", "a b", "a (b)", "()", "(a"])
def test_a_malformed_k_is_named(expression):
    with pytest.raises(ValueError, match="is not an expression"):
        is_selected("a", expression)
