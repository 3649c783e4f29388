"""Training loops and commands on the simulated card."""

import pytest
from simulated_runner import Runner

from drperf.measure.machine.gpu_lock import GpuLock
from in_process import drperf, environment
from projects import make_repo

UUID = "GPU-5f3c0000-0000-0000-0000-000000000001"
LIB = """
    import torch
    from device import Buffer, launch
    weights = Buffer(10)
    def step():
        activations = Buffer({})
        launch({})
"""
LOOP = {
    "train.py": "import lib\nfor _ in range(100): lib.step()",
    "drperf.toml": '[[scripts]]\nrun = "train.py"\nstep = "lib:step"',
    "lib.py": LIB.format(20, 0.002),
}


def test_a_turn_is_several_steps_and_waits_for_the_device(tmp_path):
    repo = make_repo(tmp_path / "repo", LOOP, {"lib.py": LIB.format(200, 0.01)})
    outcome = Runner(tmp_path).compare_repo(repo)
    assert [outcome.verdict("step", each) for each in ("time", "gpu_memory")] == ["worse"] * 2
    assert outcome.run["benchmarks"][0]["time"][0]["calls_per_block"] == 8


def command(tmp_path, script):
    config = """
        [[commands]]
        name = "infer"
        run = "python infer.py"
        figures = [{ name = "speed", pattern = '(\\d+) it/s', unit = "it/s" }]
    """
    files = {"infer.py": f"import time\n{script}\nprint('5 it/s')", "drperf.toml": config}
    return make_repo(tmp_path / "repo", files, {})


ON_GPU = "import device; held = device.Buffer(50); time.sleep(0.25)"


def test_the_figures_of_a_command_on_a_throttled_card_are_no_pass(tmp_path):
    runner = Runner(tmp_path, throttled=0x40)
    outcome = runner.compare_repo(command(tmp_path, ON_GPU), "--untouched", "measure")
    assert (outcome.status, outcome.verdict("infer", "speed")) == (2, "inconclusive")
    assert "throttled" in outcome.report["warnings"][0]
    assert drperf("report", outcome.out / "run.json", out=tmp_path / "again").status == 2


@pytest.mark.parametrize(("script", "status"), [(ON_GPU, 2), ("", 0)], ids=["gpu", "cpu"])
def test_only_a_command_that_takes_the_card_needs_its_lock(tmp_path, script, status):
    runner = Runner(tmp_path)
    with environment(runner.env):
        lock = GpuLock([UUID])
        assert lock.try_to_take()
    outcome = runner.compare_repo(command(tmp_path, script), "--gpu-wait", "1s")
    lock.release()
    assert outcome.status == status
    assert ("Another Dr. Perf run" in "".join(outcome.report["problems"])) == bool(status)
