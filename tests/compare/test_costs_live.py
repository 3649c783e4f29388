"""Costs beside the time of a call, with real workers."""

import subprocess
import sys
from contextlib import closing

import numpy
import pytest

from drperf.worker.suites.sizes import deep_size
from in_process import compare
from live_worker import LiveWorker
from projects import make_repo, write

pytestmark = pytest.mark.xdist_group("costs")

LIB = """
import functools, itertools, time
from concurrent.futures import ThreadPoolExecutor
HEAD = {head}
time.sleep(0.4 * HEAD)
len(b'x' * (80_000_000 * HEAD))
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
    imports = [each for each in outcome.report["warnings"] if "Importing the project" in each]
    assert [each.split()[-1] for each in imports] == ["longer.", "memory."]


CALLS = """
    import asyncio, collections, mmap, os, subprocess, sys, threading, time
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
    def time_slow_teardown(): pass
    time_slow_teardown.teardown = lambda: time.sleep(0.1)
    def time_slow_round_teardown(): pass
    time_slow_round_teardown.setup = lambda: None
    time_slow_round_teardown.teardown = lambda: time.sleep(0.1)
    def time_cached(cache): assert cache == "index"
    time_cached.setup_cache = lambda: time.sleep(0.1) or "index"
    def time_opens(): os.open(os.devnull, os.O_RDONLY)
    def time_returns_file(): return open(os.devnull)

    last, SIZE = {}, 20_000_000
    def time_holds_last(): last["held"] = b"x" * SIZE
    def time_drops_last():
        last["dropped"] = None
        last["dropped"] = b"x" * SIZE
        return last["dropped"]
    def time_returns_output(): return b"x" * SIZE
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


@pytest.mark.parametrize("name", ["slow_teardown", "slow_round_teardown"])
def test_a_teardown_is_timed(worker, name):
    assert one_block(worker, name, 1)["surroundings"]["teardown"] > 0.09


def test_the_seconds_of_setup_cache_are_told_whenever_its_result_is_used(worker):
    first, again = (one_block(worker, "cached", 1)["surroundings"]["setup_cache"] for _ in "12")
    assert first == again > 0.09


@pytest.mark.parametrize(("name", "count"), [("opens", 1), ("returns_file", 0)])
def test_files_that_a_call_leaves_open_are_counted(worker, name, count):
    assert one_block(worker, name, 10)["surroundings"]["files_left"] == pytest.approx(
        count, abs=0.1
    )


@pytest.mark.parametrize(
    ("name", "outputs"), [("holds_last", 2), ("drops_last", 1), ("returns_output", 1)]
)
def test_the_peak_has_the_last_output_only_if_the_benchmark_holds_it(worker, name, outputs):
    opened = worker.open(f"bench/work.py::time_{name}")
    worker.run(1, keep=True)
    worker.ask("close")
    assert round(opened["growth"] / 20_000_000) == outputs


@pytest.mark.parametrize(("name", "has_cycles"), [("cycle", True), ("result", False)])
def test_what_waits_for_the_collector_is_counted(worker, name, has_cycles):
    assert (one_block(worker, name, 20)["surroundings"]["garbage"] > 2**20) == has_cycles


def test_the_size_of_a_closure_has_what_it_holds():
    held = bytes(100_000)
    assert 100_000 < deep_size(lambda: held) < 101_000


def test_the_size_of_a_tensor_has_its_gradient_and_its_sparse_parts():
    script = """if True:
        import torch
        from drperf.worker.suites.sizes import deep_size
        weights = torch.ones(10_000, requires_grad=True)
        weights.sum().backward()
        print(deep_size(weights) // 1000, deep_size(torch.ones(10_000).to_sparse()) // 1000)
    """
    # Elsewhere, since controllers run in this process, and they are without torch.
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"80", b"120"]


def test_the_size_of_an_array_has_the_objects_in_it():
    floats = numpy.arange(10_000.0)
    objects = floats.astype(object)
    records = objects.astype([("boxed", object), ("plain", float)])
    assert deep_size(floats) < 81_000
    assert min(map(deep_size, [objects, objects[:1], records])) >= 320_000


@pytest.mark.parametrize("name", ["collect", "get_objects"])
def test_the_collector_sees_what_the_imports_made_if_the_benchmark_asks(tmp_path, name):
    suite = f"""
        import gc
        from gc import {name}
        def track_asks():
            {name}()
            return gc.get_freeze_count()
        def track_idle(): return gc.get_freeze_count()
        track_idle.setup = {name}
    """
    write(tmp_path, {"code/bench/work.py": suite})
    frozen = []
    with closing(LiveWorker(tmp_path / "code")) as worker:
        for benchmark in ("idle", "asks"):
            worker.open(f"bench/work.py::track_{benchmark}")
            frozen.append(worker.ask("close")["values"]["value"]["value"])
    assert frozen[0] > 1000 and frozen[1] == 0


def test_a_tests_arguments_do_not_lend_their_memory_to_the_next(tmp_path, monkeypatch):
    suite = """
        def test_first(benchmark): benchmark(len, bytearray(b"x") * 40_000_000)
        def test_second(benchmark): benchmark(len, bytearray(b"x") * 40_000_000)
    """
    write(tmp_path, {"code/bench/test_it.py": suite})
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    with closing(LiveWorker(tmp_path / "code", kind="pytest_kind")) as worker:
        for name in ("first", "second"):
            opened = worker.open(f"bench/test_it.py::test_{name}")
            worker.ask("close")
            assert round(opened["growth"] / 40_000_000) == 1


@pytest.mark.parametrize(
    "importing", ["import numpy", "Thread(target=__import__, args=['numpy']).start()"]
)
def test_garbage_from_around_a_large_librarys_import_is_collected(tmp_path, importing):
    suite = f"""
        import gc, weakref
        from threading import Thread
        def load():
            def cycle(): cycle
            {importing}
            return weakref.ref(cycle)
        garbage = load()
        def track_it(): return int(garbage() is None and gc.isenabled())
    """
    write(tmp_path, {"code/bench/work.py": suite, "code/numpy.py": "import time; time.sleep(0.2)"})
    with closing(LiveWorker(tmp_path / "code")) as worker:
        worker.open("bench/work.py::track_it")
        assert worker.ask("close")["values"]["value"]["value"] == 1
