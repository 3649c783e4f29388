"""Gross changes that a median, a CPU clock, one core or one process would not show."""

import pytest

from in_process import compare
from projects import make_repo

SUITE = """
    import lib

    def time_it(name): getattr(lib, name)()
    time_it.params = [name for name in vars(lib) if name.startswith("case_")]
"""
COMMON = """
    import itertools, multiprocessing, os, threading, time
    def work(n=20_000): return sum(range(n))
    def in_child(function, *args):
        if (pid := os.fork()) == 0:
            function(*args)
            os._exit(0)
        os.waitpid(pid, 0)
    def hold(size):
        block = b"x" * size
        time.sleep(0.1)
    calls = itertools.count(1)
    def case_same(): work()
"""
BASE = """
    def case_stall(): work(50_000)
    case_sleep = case_thread = case_child = case_pool = work
    def case_quick(): pass
    def case_faster(): work(200_000)
    def case_memory(): return len(b"x" * 1_000_000)
    def case_child_memory(): in_child(hold, 1000)
    def case_shared_pages(data=[]):
        data[:] = data or [b"x" * 100_000_000]
        time.sleep(0.05)
"""
HEAD = """
    def case_stall(): work(50_000 if next(calls) % 60 else 6_000_000)
    def case_sleep():
        work()
        time.sleep(0.003)
    def case_thread():
        thread = threading.Thread(target=work, args=(200_000,))
        thread.start()
        thread.join()
    def case_child(): in_child(work, 200_000)
    def case_pool(pool=[]):
        pool[:] = pool or [multiprocessing.get_context("fork").Pool(1)]
        pool[0].apply(work, (200_000,))
    def case_quick(): work(10)
    def case_faster(): work()
    def case_memory(): return len(b"x" * 60_000_000)
    def case_child_memory(): in_child(hold, 100_000_000)
    def case_shared_pages(data=[]):
        data[:] = data or [b"x" * 100_000_000]
        in_child(time.sleep, 0.05)
"""

pytestmark = pytest.mark.xdist_group("hidden")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    base = {"lib.py": COMMON + BASE, "benchmarks/cases.py": SUITE}
    repo = make_repo(tmp_path_factory.mktemp("hidden") / "repo", base, {"lib.py": COMMON + HEAD})
    return compare(repo)


@pytest.mark.parametrize("name", ["stall", "sleep", "thread", "child", "pool", "quick"])
def test_the_slowdown_is_flagged(outcome, name):
    assert outcome.verdict(f"time_it('case_{name}')") == "worse"


def test_an_improvement_and_no_change(outcome):
    assert outcome.verdict("time_it('case_faster')") == "better"
    assert outcome.verdict("time_it('case_same')") == "unchanged"
    assert outcome.verdict("time_it('case_same')", "memory") == "unchanged"


@pytest.mark.parametrize(("name", "growth"), [("memory", 59e6), ("child_memory", 100e6)])
def test_memory_growth_is_flagged_at_its_size(outcome, name, growth):
    memory = outcome.rows[f"time_it('case_{name}')"]["metrics"]["memory"]
    assert memory["verdict"] == "worse"
    assert memory["head"] - memory["base"] == pytest.approx(growth, rel=0.15)


def test_pages_shared_with_a_child_count_once(outcome):
    assert outcome.verdict("time_it('case_shared_pages')", "memory") == "unchanged"


def test_the_sides_took_turns_in_fresh_pairs(outcome):
    (row,) = (row for row in outcome.run["benchmarks"] if row["id"].endswith("('case_same')"))
    assert len(row["time"]) >= 3
    assert all(len(pair["base"]) == len(pair["head"]) > 1 for pair in row["time"])


def test_a_flag_rests_on_pairs_from_several_fork_servers(outcome):
    (row,) = (row for row in outcome.run["benchmarks"] if row["id"].endswith("('case_sleep')"))
    servers = [pair["server"] for pair in row["time"]]
    forked = set(servers) - {None}
    assert servers.count(None) + len(forked) >= 3


def test_the_report_says_how_many_calls_were_made(outcome):
    assert outcome.rows["time_it('case_stall')"]["metrics"]["time"]["calls"] >= 3 * 64
