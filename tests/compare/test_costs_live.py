"""Costs beside the time of a call, with real workers."""

from contextlib import closing

import pytest

from in_process import compare
from live_worker import LiveWorker
from projects import make_repo, write

pytestmark = pytest.mark.xdist_group("costs")

LIB = """
import functools, itertools, time
from concurrent.futures import ThreadPoolExecutor
HEAD = {head}
time.sleep(0.4 * HEAD)
kept, numbers, pool = [], itertools.count(), ThreadPoolExecutor(1)
turns = itertools.count()
@functools.lru_cache(1000)
def remember(number): return bytearray(4000)
@functools.cache
def prepare(): time.sleep(0.5 * HEAD)
def leaks():
    time.sleep(0.001)
    {keep}
def leaks_rarely():
    time.sleep(0.003)
    if HEAD and next(turns) % 20 == 19: kept.append(bytes(30_000_000))  # soon fills a watch
def caches():
    time.sleep(0.005)
    if HEAD: remember(next(numbers))
def lazy():
    prepare()
    time.sleep(0.002)
def hands_over():
    job = pool.submit(time.sleep, 0.02)
    time.sleep(0.005) if HEAD else job.result()
"""
NAMES = ("caches", "hands_over", "lazy", "leaks", "leaks_rarely")
SUITE = "import lib\n" + "".join(f"def time_{name}(): lib.{name}()\n" for name in NAMES)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    base = {"lib.py": LIB.format(head=False, keep="pass"), "benchmarks/costs.py": SUITE}
    head = {"lib.py": LIB.format(head=True, keep="kept.append(bytearray(400_000))")}
    repo = make_repo(tmp_path_factory.mktemp("costs") / "repo", base, head)
    return compare(repo, "--threshold", "900%", explain=True)


def test_a_leak_and_a_first_call_are_flagged_but_not_a_cache(outcome):
    worse = {
        (name, metric)
        for name, row in outcome.rows.items()
        for metric, found in row["metrics"].items()
        if found["verdict"] == "worse"
    }
    leaks = {("time_leaks", "leak"), ("time_leaks_rarely", "leak")}
    assert (outcome.status, worse) == (1, {*leaks, ("time_lazy", "first_call")})
    leak = outcome.rows["time_leaks"]["metrics"]["leak"]
    assert (leak["base"], leak["head"]) == (0, pytest.approx(400_000, rel=0.02))


def test_a_leak_is_traced_to_its_function(outcome):
    place = outcome.rows["time_leaks"]["explanation"]["places"][0]
    assert (place["metric"], place["function"]) == ("leak", "leaks")


def test_work_left_running_and_a_slower_import_are_named(outcome):
    assert [name for name, row in outcome.rows.items() if row["cautions"]] == ["time_hands_over"]
    assert any("Importing the project" in warning for warning in outcome.report["warnings"])


CALLS = """
    import asyncio, collections, mmap, subprocess, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor
    kept, recent, loop = [], collections.deque(maxlen=500), asyncio.new_event_loop()
    pool, done, tasks = ThreadPoolExecutor(1), threading.Event(), []

    def time_small_objects(): kept.append([float(n) for n in range(3200)])
    def time_untouched(): kept.append(bytes(128_000))
    def time_mapped():
        kept.append(mmap.mmap(-1, 128_000))
        kept[-1].write(bytes(128_000))
    def time_cycle():
        cycle = [bytes(128_000)]
        cycle.append(cycle)
    def time_result(): return bytearray(5_000_000)
    def time_deque(): recent.append(bytes(128_000))

    def time_thread(): threading.Thread(target=done.wait, daemon=True).start()
    def time_child(): subprocess.Popen(["sleep", "5"])
    def time_task(): tasks.append(loop.create_task(asyncio.sleep(5)))
    def time_waits_for_child(): subprocess.run(["true"])
    def time_idle_pool():
        pool.submit(int).result()
        time.sleep(0.05)
    def time_slow_set_up(): pass
    time_slow_set_up.setup = lambda: time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    home = tmp_path_factory.mktemp("calls")
    write(home, {"code/bench/work.py": CALLS})
    with closing(LiveWorker(home / "code")) as worker:
        yield worker


def one_block(worker, name, count):
    worker.open(f"bench/work.py::time_{name}")
    worker.run(count, keep=True)
    return worker.ask("close")


@pytest.mark.parametrize(
    ("name", "leaks"),
    [("small_objects", 1), ("untouched", 1), ("mapped", 1), ("cycle", 0), ("result", 0)],
)
def test_what_a_call_keeps_is_counted_whoever_allocated_it(worker, name, leaks):
    amount = one_block(worker, name, 60)["costs"]["leak"]["amount"]
    assert amount == pytest.approx(128_000 * leaks, rel=0.1, abs=1000)


def test_a_watch_leaves_out_what_goes_into_a_bounded_deque(worker):
    worker.open("bench/work.py::time_deque")
    stretches = [worker.ask("count_kept", count=20)["costs"]["leak"] for _ in range(2)]
    worker.ask("close")
    assert stretches[-1]["amount"] < 1000


@pytest.mark.parametrize(
    ("name", "count"),
    [("idle_pool", 0), ("waits_for_child", 0), ("thread", 1), ("child", 1), ("task", 1)],
)
def test_what_is_still_at_work_after_a_call_is_counted(worker, name, count):
    assert one_block(worker, name, 1)["surroundings"]["unfinished"] == [count]


def test_the_set_up_of_a_round_is_timed(worker):
    assert one_block(worker, "slow_set_up", 1)["surroundings"]["set_up"] > 0.09
