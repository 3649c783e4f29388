"""What only a real GPU can show. `make test-gpu` runs these, and `make test` skips them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from projects import drperf, make_repo

ROOT = Path(__file__).parents[2]
SUITE = """
    import lib, pytest

    @pytest.mark.parametrize("name", list(lib.CASES))
    def test(benchmark, name):
        benchmark(lib.CASES[name]())
"""
LIBRARY = """
    import collections, torch

    DEVICE = "cuda"

    def products(count, side=2048):
        matrix = torch.rand(side, side, device=DEVICE)
        def call():
            for _ in range(count):
                matrix @ matrix
        return call

    def temporary(size):
        return lambda: torch.zeros(size, dtype=torch.uint8, device=DEVICE)

    def keeping(size, most):
        kept, work = collections.deque(maxlen=most), products(5)
        return lambda: (kept.append(torch.zeros(size, dtype=torch.uint8, device=DEVICE)), work())

    def capacity():
        return torch.cuda.get_device_properties(0).total_memory

    def resident(share):
        model = torch.empty(int(share * capacity()), dtype=torch.uint8, device=DEVICE)
        work = products(10)
        return lambda: (model, work())

    def lookup(index):
        table = torch.rand(10, device=DEVICE)
        indices = torch.tensor([index], device=DEVICE)
        return lambda: table[indices]

    CASES = dict(
        five_percent=lambda: products({0}),
        double=lambda: products({1}),
        grows=lambda: temporary({2} * 2**20),
        oom=lambda: temporary({3}),
        bad_index=lambda: lookup({4}),
        leaks=lambda: keeping(102_400, {5}),
        fits_once=lambda: resident(0.6),
        same_small=lambda: products(20, 64),
        same_medium=lambda: products(20, 512),
        same_large=lambda: products(10),
    )
"""
BASE = LIBRARY.format(20, 10, 256, 2**20, 0, 1)
HEAD = LIBRARY.format(21, 20, 512, "2 * capacity()", 99, None)
TIMER = """
import lib, torch.utils.benchmark as benchmark
timer = benchmark.Timer("call()", globals={"call": lib.CASES["same_large"]()})
print(timer.blocked_autorange(min_run_time=2).median)
"""
NO_CHANGE_RUNS = 3

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not os.environ.get("DRPERF_TEST_GPU"), reason="run by `make test-gpu`"),
]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    base = {"lib.py": BASE, "benchmarks/test_it.py": SUITE}
    return make_repo(tmp_path_factory.mktemp("cuda") / "repo", base, {"lib.py": HEAD})


@pytest.fixture(scope="module")
def compare(repo):
    """Runs this checkout's drperf, installed or not."""
    site = repo.parent / "site"
    shutil.copytree(ROOT / "bot/drperf", site / "drperf")
    shutil.copytree(ROOT / "templates", site / "drperf/templates")

    def run(name, *args):
        flags = ["--gpu", "--gpu-wait", "20s", "--python", sys.executable]
        env = {"PYTHONPATH": str(site)}
        outcome = drperf("compare", *args, *flags, out=repo.parent / name, cwd=repo, env=env)
        assert (outcome.out / "report.json").exists(), outcome.stderr
        return outcome

    return run


@pytest.fixture(scope="module")
def outcome(compare):
    return compare("planted", "main", "--budget", "270s")


def metrics(outcome, name):
    return outcome.rows[f"test[{name}]"]["metrics"]


def test_the_card_is_named(outcome, figure):
    gpu = outcome.report["machine"]["gpus"][0]
    version = outcome.report["machine"]["packages"]["torch"]
    figure("Hardware", f"{gpu['name']}, driver {gpu['driver']}, torch {version}")
    assert outcome.report["problems"] == []


@pytest.mark.parametrize(("name", "ratio"), [("five_percent", 1.05), ("double", 2)])
def test_a_slower_kernel_is_flagged(outcome, figure, name, ratio):
    time = metrics(outcome, name)["time"]
    figure(f"{ratio}× the kernels", f"{time['ratio']:.3f}× in {time['samples']} pairs")
    assert time["verdict"] == "worse"
    assert time["ratio"] == pytest.approx(ratio, rel=0.05)


def test_memory_growth_is_flagged(outcome, figure):
    memory = metrics(outcome, "grows")["gpu_memory"]
    growth = (memory["head"] - memory["base"]) / 2**20
    figure("256 MiB more memory", f"+{growth:.0f} MiB")
    assert (memory["verdict"], growth) == ("worse", pytest.approx(256, abs=2))


def test_a_leak_is_flagged(outcome, figure):
    leak = metrics(outcome, "leaks")["gpu_leak"]
    figure("102,400 bytes kept by each call", f"{leak['head']:,.0f} bytes")
    assert (leak["verdict"], leak["head"]) == ("worse", pytest.approx(102_400, rel=0.1))


@pytest.mark.parametrize(("name", "kind"), [("oom", "oom"), ("bad_index", "error")])
def test_a_failure_is_new_and_is_the_gpus(outcome, figure, name, kind):
    row = outcome.rows[f"test[{name}]"]
    failure = row["failure"]
    figure(name, f"{row['status']}, {failure['kind']}, at {failure['location']}")
    assert (row["status"], failure["kind"], failure["device"]) == ("new_failure", kind, "gpu")
    assert failure["location"].startswith("lib.py")


def test_a_model_that_fits_once_is_compared(outcome, figure):
    row = outcome.rows["test[fits_once]"]
    figure("A model of 60% of the card", f"{row['status']}, {row['schedule']}")
    assert (row["status"], row["schedule"]) == ("compared", "one_at_a_time")
    assert row["metrics"]["time"]["verdict"] != "worse"


def test_no_change_is_not_flagged(compare, figure):
    flags = ["main", "main", "-k", "same", "--budget", "50s"]
    runs = [compare(f"same-{number}", *flags) for number in range(NO_CHANGE_RUNS)]
    verdicts = [run.verdict(name) for run in runs for name in run.rows]
    figure("No change", f"{verdicts.count('unchanged')} of {len(verdicts)} rows unchanged")
    assert not any(run.report["conclusion"] == "fail" for run in runs)
    assert set(verdicts) <= {"unchanged", "inconclusive"}
    assert verdicts.count("unchanged") >= len(verdicts) / 2


def test_times_agree_with_torchs_timer(outcome, repo, figure):
    theirs = float(subprocess.check_output([sys.executable, "-B", "-c", TIMER], cwd=repo))
    ratio = metrics(outcome, "same_large")["time"]["head"] / theirs
    figure("Time ÷ `torch.utils.benchmark.Timer`'s", f"{ratio:.3f}")
    assert ratio == pytest.approx(1, abs=0.1)
