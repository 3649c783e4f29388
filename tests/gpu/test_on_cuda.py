"""Known answers, for a real card. `make test-gpu` runs these, and `make test` skips them.

Each class is a part that can be run by itself.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from planted_gpu import PROJECT, case, line_of, make_planted, selecting

from projects import drperf

MIB = 2**20
RESULTS = os.environ.get("DRPERF_GPU_RESULTS")
DEADLINE = time.monotonic() + 570  # of ten minutes, with time to stop and print
NO_CHANGE_RUNS = 30
CLOCK = """
import torch
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
for _ in range(3):
    start.record(), torch.cuda._sleep(10**8), end.record(), end.synchronize()
print(10**8 / start.elapsed_time(end) * 1000)
"""
STRANGER = """
import lib, sys, time, torch
held = lib.tensor_of(0.1 * lib.card().total_memory)
torch.cuda.synchronize(), time.sleep(2), print(flush=True)
while sys.argv[1] == "busy":
    lib.on_device(0.01), torch.cuda.synchronize()
sys.stdin.read()
"""
DRIVER = """
import lib, time, torch
from drperf.worker import cuda_driver
found = [cuda_driver.is_initialised()]
torch.cuda.is_available()
found += [cuda_driver.is_initialised(), cuda_driver.devices_with_context()]
with torch.cuda.stream(side := torch.cuda.Stream()):
    lib.on_device(0.2)
cuda_driver.synchronize(0)
print([*found, cuda_driver.devices_with_context(), side.query()])
"""

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not RESULTS, reason="run by `make test-gpu`")]


def seconds_left():
    if (left := DEADLINE - time.monotonic()) < 5:
        pytest.fail("The ten minutes are over. Run this part by itself.", pytrace=False)
    return left


def python(*args, cwd=None):
    command = [sys.executable, "-B", *map(str, args)]
    return subprocess.check_output(command, cwd=cwd, text=True, timeout=seconds_left())


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPU_CYCLES_PER_SECOND", python("-c", CLOCK).strip())
        yield make_planted(tmp_path_factory.mktemp("cuda") / "repo")


@pytest.fixture(scope="module")
def compare(repo):
    def run(name, head, *flags, budget=120, explain_for="1ms"):
        (repo / "drperf.toml").write_text(f'explain-budget = "{explain_for}"')
        flags += ("--untouched", "measure") if head == "main" else ()  # which touches nothing
        limits = ["--gpu-wait", "5s", "--budget", f"{min(budget, seconds_left()):.0f}s"]
        args = ["main", head, "--python", sys.executable, *limits, *flags]
        outcome = drperf("compare", *args, out=Path(RESULTS, name), cwd=repo)
        assert (outcome.out / "report.json").exists(), outcome.stderr
        (outcome.out / "output.txt").write_text(outcome.stderr + outcome.stdout, encoding="utf-8")
        return outcome

    return run


def metric(outcome, name, key):
    return case(outcome, name)["metrics"][key]


def said(found):
    return f"{found['ratio']:.3f}×, {found['verdict']}"


class TestMachine:
    def test_the_card_is_named(self, compare, figure):
        report = compare("machine", "main", "--gpu", *selecting("same_device_bound")).report
        gpu, version = report["machine"]["gpus"][0], report["machine"]["packages"]["torch"]
        figure("Hardware", f"{gpu['name']}, driver {gpu['driver']}, torch {version}")
        assert (report["problems"], report["conclusion"]) == ([], "pass")


class TestTime:
    @pytest.fixture(scope="class")
    @staticmethod
    def outcome(compare):
        cases = ("step_", "behind_launch", "side_stream", "more_kernels", "waits", "the_queue")
        return compare("time", "planted", *selecting(*cases), budget=210, explain_for="60s")

    @pytest.mark.parametrize("step", ["10ms", "80ms"])
    def test_a_wait_at_the_end_of_a_step(self, outcome, figure, step):
        row = case(outcome, f"step_{step}")
        time, gpu_time = row["metrics"]["time"], row["metrics"]["gpu_time"]
        figure(f"`.item()` after a step of {step}, 1.4× in a long loop", said(time))
        assert time["verdict"] == "worse" and 1.2 < time["ratio"] < 1.45
        assert gpu_time["base"] == pytest.approx(int(step[:-2]) / 1000, rel=0.15)
        assert gpu_time["head"] is None
        place = row["explanation"]["places"][0]
        assert f"{place['file']}:{place['line']}" == line_of("return loss.item()")

    def test_a_slower_kernel_behind_its_launch(self, outcome, figure):
        row = case(outcome, "behind_launch")
        time, gpu_time = row["metrics"]["time"], row["metrics"]["gpu_time"]
        figure("A kernel 1.5× behind its launch", f"GPU time {said(gpu_time)}; time {said(time)}")
        assert (gpu_time["verdict"], gpu_time["ratio"]) == ("worse", pytest.approx(1.5, rel=0.07))
        assert time["verdict"] != "worse"
        assert row["explanation"]["kernels"][0]["name"] == "spin_kernel"

    def test_work_on_a_stream_that_is_never_joined(self, outcome, figure):
        time, gpu_time = (metric(outcome, "side_stream", key) for key in ("time", "gpu_time"))
        figure("A kernel 2× on a side stream", f"GPU time {said(gpu_time)}; time {said(time)}")
        assert [time["ratio"], gpu_time["ratio"]] == pytest.approx([2, 2], rel=0.1)

    def test_more_kernels_are_named_with_their_line(self, outcome, figure):
        row = case(outcome, "more_kernels")
        gpu_time, kernel = row["metrics"]["gpu_time"], row["explanation"]["kernels"][0]
        figure("1.05× the launches", f"GPU time {said(gpu_time)}; `{kernel['name'][:40]}`")
        assert (gpu_time["verdict"], gpu_time["ratio"]) == ("worse", pytest.approx(1.05, rel=0.02))
        assert kernel["head_launches"] / kernel["base_launches"] == pytest.approx(1.05, rel=0.01)
        assert kernel["location"] == line_of("matrix @ matrix")

    def test_each_wait_and_copy_has_its_line(self, outcome, figure):
        counts = case(outcome, "waits_and_copies")["explanation"]["counts"]
        found = {(each["name"], each["location"]) for each in counts}
        expected = {
            ("waits for the GPU (aten::nonzero)", line_of("data.nonzero()")),
            ("waits for the GPU (aten::to)", line_of("data.cpu()")),
            ("copies from the GPU", line_of("data.cpu()")),
            ("waits for the GPU (aten::to)", line_of('batch.to("cuda")')),
            ("copies to the GPU", line_of('batch.to("cuda")')),
            ("waits for the GPU (cudaDeviceSynchronize)", line_of("torch.cuda.synchronize()")),
        }
        figure("Four new waits and two copies", f"{len(found & expected)} of 6 at their lines")
        assert expected <= found

    @pytest.mark.parametrize(
        ("name", "what"), [("always_waits", "waits"), ("fills_the_queue", "makes 1,500 launches")]
    )
    def test_a_call_that_cannot_be_queued_has_no_figure(self, outcome, figure, name, what):
        gpu_time = metric(outcome, name, "gpu_time")
        figure(f"GPU time of a call that {what}", str(gpu_time["head"] or "none, with a note"))
        assert (gpu_time["base"], gpu_time["head"]) == (None, None)
        assert "waits for the GPU" in gpu_time["note"]


class TestTwins:
    def test_harmless_edits_pass(self, compare, figure):
        outcome = compare("twins", "twin", *selecting("step_", "behind_launch", "graph_pool"))
        figure("Harmless twins of the steps, kernel and graph", outcome.report["conclusion"])
        assert (outcome.status, len(outcome.rows)) == (0, 4)
        assert not any(row["cautions"] for row in outcome.rows.values())


class TestMemory:
    @pytest.fixture(scope="class")
    @staticmethod
    def outcome(compare):
        cases = selecting("graph_pool", "temporary", "leak", "fits_twice", "fits_once")
        return compare("memory", "planted", *cases)

    @pytest.mark.parametrize("name", ["graph_pool", "temporary"])
    def test_growth_is_flagged(self, outcome, figure, name):
        memory = metric(outcome, name, "gpu_memory")
        growth = (memory["head"] - memory["base"]) / MIB
        figure(f"64 MiB more in a {name.replace('_', ' ')}", f"+{growth:.0f} MiB")
        assert (memory["verdict"], growth) == ("worse", pytest.approx(64, abs=2))

    def test_a_leak_is_flagged(self, outcome, figure):
        leak = metric(outcome, "leak", "gpu_leak")
        figure("102,400 bytes kept by each call", f"{leak['head']:,.0f} bytes")
        assert (leak["verdict"], leak["head"]) == ("worse", pytest.approx(102_400, rel=0.1))

    @pytest.mark.parametrize(
        ("name", "share", "schedule"),
        [("fits_twice", "42%", "together"), ("fits_once", "60%", "one_at_a_time")],
    )
    def test_the_sides_run_together_while_both_fit(self, outcome, figure, name, share, schedule):
        row = case(outcome, name)
        figure(f"A model of {share} of the card", f"{row['status']}, {row['schedule']}")
        assert (row["status"], row["schedule"]) == ("compared", schedule)
        assert all(each["verdict"] != "worse" for each in row["metrics"].values())


class TestFailures:
    @pytest.fixture(scope="class")
    @staticmethod
    def outcome(compare):
        cases = selecting("oom", "bad_index")
        return compare("failures", "planted", *cases)

    @pytest.mark.parametrize(("name", "kind"), [("oom", "oom"), ("bad_index", "error")])
    def test_a_failure_is_new_and_is_the_gpus(self, outcome, figure, name, kind):
        row = case(outcome, name)
        failure = row["failure"]
        figure(f"A new failure: `{name}`", f"{failure['kind']}, at `{failure['source'][:30]}`")
        assert (row["status"], failure["kind"], failure["device"]) == ("new_failure", kind, "gpu")
        assert ("torch.zeros" if kind == "oom" else "table[indices]") in failure["source"]


class TestPeers:
    CASES = ("step_10ms", "same_device_bound", "fits_l2")

    @pytest.fixture(scope="class")
    @staticmethod
    def theirs(repo):
        printed = python("-c", (PROJECT / "peers.py").read_text(), *TestPeers.CASES, cwd=repo)
        Path(RESULTS, "peers.json").write_text(printed)
        return json.loads(printed)

    @pytest.fixture(scope="class")
    @staticmethod
    def cold(compare):
        return compare("peers-cold", "main", "--cold-l2", *selecting(*TestPeers.CASES))

    @pytest.mark.parametrize("name", ["step_10ms", "same_device_bound"])
    def test_time_agrees_with_torchs_timer(self, cold, theirs, figure, name):
        ratio = metric(cold, name, "time")["head"] / theirs[name]["Timer"]
        figure(f"`{name}`: time ÷ `Timer`'s", f"{ratio:.3f}")
        assert ratio == pytest.approx(1, abs=0.1)

    @pytest.mark.parametrize(("name", "within"), [("same_device_bound", 0.1), ("fits_l2", 0.25)])
    def test_cold_gpu_time_agrees_with_do_bench(self, cold, theirs, figure, name, within):
        if isinstance(reason := theirs[name]["do_bench"], str):
            pytest.skip(reason)
        ratio = metric(cold, name, "gpu_time")["head"] / theirs[name]["do_bench"]
        figure(f"`{name}`: cold GPU time ÷ `do_bench`'s", f"{ratio:.3f}")
        assert ratio == pytest.approx(1, abs=within)

    def test_a_cold_cache_is_slower(self, compare, cold, figure):
        warm = compare("peers-warm", "main", *selecting("fits_l2"))
        on_cold, on_warm = (metric(each, "fits_l2", "gpu_time")["head"] for each in (cold, warm))
        figure("`fits_l2`: cold GPU time ÷ warm", f"{on_cold / on_warm:.2f}")
        assert on_cold > 1.1 * on_warm
        assert len({metric(each, "fits_l2", "gpu_memory")["head"] for each in (cold, warm)}) == 1


class TestRunner:
    @staticmethod
    @contextlib.contextmanager
    def stranger(repo, state):
        command = [sys.executable, "-B", "-c", STRANGER, state]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=repo, **pipes) as process:
            try:
                assert process.stdout.readline()
                yield
            finally:
                process.kill()

    @pytest.mark.parametrize(("state", "conclusion"), [("idle", "pass"), ("busy", "incomplete")])
    def test_only_a_busy_stranger_is_waited_for(self, repo, compare, figure, state, conclusion):
        with self.stranger(repo, state):
            outcome = compare(f"{state}-stranger", "main", *selecting("same_device_bound"))
        waited = "Something else is using the GPU" in outcome.stderr
        found = outcome.report["conclusion"]
        figure(f"Another process, {state}", f"{found}, {'after a' if waited else 'with no'} wait")
        assert (found, waited) == (conclusion, state == "busy")

    @pytest.mark.skipif("SIMULATED_GPU" in os.environ, reason="it needs NVIDIA's own driver")
    def test_the_driver_tells_of_contexts_and_waits_for_them(self, repo, figure):
        found = python("-c", DRIVER, cwd=repo).strip()
        figure("The driver: started before and after `is_available`, contexts, waited", found)
        assert found == "[False, True, [], [0], True]"


class TestNoChange:
    def test_none_is_flagged(self, compare, figure):
        conclusions, began = [], time.monotonic()
        while len(conclusions) < NO_CHANGE_RUNS:
            each = (time.monotonic() - began) / max(len(conclusions), 1)
            if time.monotonic() + 2 * each + 5 > DEADLINE:
                break
            number = len(conclusions) + 1
            cases = selecting("same_launch_bound" if number % 2 else "same_device_bound")
            conclusions.append(compare(f"no-change/{number}", "main", *cases).report["conclusion"])
        flagged, incomplete = map(conclusions.count, ("fail", "incomplete"))
        what = f"{len(conclusions)} of {NO_CHANGE_RUNS} no-change pull requests"
        figure(what, f"{flagged} flagged, {incomplete} incomplete")
        assert flagged == 0 and incomplete <= 1
        if len(conclusions) < NO_CHANGE_RUNS:
            pytest.skip("The ten minutes are over. Run this part by itself.")
