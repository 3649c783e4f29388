"""What must not be held against a side: its place in the order, the runner, or an old fault."""

import random
from collections import defaultdict
from itertools import cycle
from types import SimpleNamespace

import pytest

from drperf.measure.execute import turns
from drperf.measure.plan.outcomes import Pace
from drperf.measure.workers.replies import Block
from in_process import compare
from projects import make_repo

SUITE = """
    import lib, os, pytest

    @pytest.mark.parametrize("name", "ab")
    def test_noted(benchmark, name):
        with open(os.environ["LOG"], "a") as log:
            print(os.environ["TMPDIR"], name, file=log)
        benchmark(int)

    def test_wears_out(benchmark): benchmark(lib.wear_out)
    def test_shares(benchmark): benchmark(lib.share)
    def test_masked(benchmark): benchmark(lib.masked)
    def test_compiles(benchmark):
        try: lib.compile()
        except RuntimeError: pytest.skip("it does not compile")
"""
LIBRARY = """
    import itertools
    calls = itertools.count()
    def wear_out(): assert next(calls) < {lasts}, "worn out"
    def share(): {share}
    def masked(): raise {masked}
    def compile(): raise RuntimeError("InvalidCxxCompiler: No working C++ compiler found in x")
"""
FULL = "raise RuntimeError('unable to write to file </torch_1>: No space left on device')"

pytestmark = pytest.mark.xdist_group("fairness")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("fairness") / "log"


@pytest.fixture(scope="module")
def outcome(log):
    base = LIBRARY.format(lasts=8, share="pass", masked="OSError(28, 'No space left on device')")
    head = LIBRARY.format(lasts=15, share=FULL, masked="KeyError")
    files = {"lib.py": base, "benchmarks/test_it.py": SUITE}
    repo = make_repo(log.parent / "repo", files, {"lib.py": head})
    return compare(repo, "--threshold", "1000%", "--untouched", "measure", env={"LOG": str(log)})


def test_base_gets_the_calls_that_made_head_fail_before_head_is_blamed(outcome):
    assert outcome.rows["test_wears_out"]["status"] == "broken_on_base"


def test_full_shared_memory_is_the_runners_fault_and_no_pass(outcome):
    row = outcome.rows["test_shares"]
    assert (row["status"], row["failure"]["kind"], outcome.status) == ("unmeasured", "shm", 2)


@pytest.mark.parametrize(
    ("name", "kind", "remedy"),
    [("test_compiles", "compiler", "Install it"), ("test_masked", "disk", "Free some space")],
)
def test_a_runners_fault_is_in_plain_sight_with_its_remedy(outcome, name, kind, remedy):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]["kind"]) == ("unmeasured", kind)
    assert remedy in (outcome.out / "comment.md").read_text().split("<details>")[0]


def test_the_suite_is_run_forwards_and_backwards(outcome, log):
    by_worker = defaultdict(str)
    for line in log.read_text().splitlines():
        worker, _, name = line.rpartition(" ")
        by_worker[worker] += name
    assert {"ab", "ba"} <= set(by_worker.values())


class Taker:
    """A worker that notes its turns."""

    opened, facts = SimpleNamespace(once=False, in_steps=False), None
    process = SimpleNamespace(family=SimpleNamespace(children_cpu=float), pause=float)

    def __init__(self, side, taken, seconds=(1,), helpers=0):
        self.side, self._taken, self._helpers = side, taken, helpers
        self._seconds = cycle(each * {"base": 1, "head": 2}[side] for each in seconds)

    def run(self, calls, core, depth, *, last):
        self._taken.append(self.side)
        times = dict.fromkeys(("elapsed", "wall", "net", "cpu"), next(self._seconds))
        return Block(event="ran", calls=calls, helpers=self._helpers, **times)


def test_either_side_may_go_first_in_a_round_and_keeps_its_own_times(monkeypatch):
    monkeypatch.setattr(turns, "random", random.Random(0))
    taken = []
    workers = [Taker(side, taken) for side in ("base", "head")]
    sample = turns.Turns(Pace(1, 0.002), long=True, alternating=True).take(workers, allowance=600)
    assert set(zip(taken[::2], taken[1::2], strict=True)) == {("base", "head"), ("head", "base")}
    assert (sample.base, sample.head) == ((1,) * 128, (2,) * 128)


def test_a_stall_in_the_block_that_set_the_pace_does_not_cut_the_rounds():
    workers = [Taker(side, [], seconds=(0.1,)) for side in ("base", "head")]
    pair = turns.Turns(Pace(1, 1.5), long=False, alternating=True)
    assert (pair.rounds, len(pair.take(workers, allowance=600).head)) == (2, 8)


def test_a_cheap_block_among_dear_ones_does_not_lengthen_the_scan():
    workers = [Taker(side, [], seconds=(0.2, 0.0001)) for side in ("base", "head")]
    pair = turns.Turns(Pace(1, 0.4), long=True, alternating=True, may_scan=True)
    pair.take(workers, allowance=600)
    assert pair.full_rounds(long=True) == 20


@pytest.mark.parametrize("helpers", [0, 1])
def test_only_a_benchmark_found_to_use_several_cores_waits_for_them(helpers):
    taken = []
    workers = [Taker(side, taken, (0.01,), helpers) for side in ("base", "head")]
    pair = turns.Turns(
        Pace(), long=False, alternating=True, free_cores=lambda: taken.append("wait")
    )
    pair.take(workers, allowance=600)
    assert ("wait" in taken) == bool(helpers)
