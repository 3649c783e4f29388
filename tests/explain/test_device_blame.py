"""From the profiler's trace to the kernels, waits and copies that a change added."""

import runpy
from types import SimpleNamespace

import pytest

from drperf.explain.device import DeviceBlame, short_name
from drperf.explain.sources import Sources
from drperf.explain.traces import DeviceActivity
from drperf.model import Explanation, Metric
from drperf.worker.calls import Calls
from drperf.worker.tracing.device_profile import record
from drperf.worker.tracing.device_trace import END, MARK, read_trace
from drperf.worker.turns import drive
from projects import write

BASE = "def step(x):\n    a = x.item()\n    return x @ x\n"
HEAD = "import os\n\ndef step(x):\n    b = x.cpu()\n    a = x.item()\n    return x @ x\n"
SLOWDOWN = Metric(unit="s", base=100e-6, head=150e-6)


def event(kind, name, start, length=1, correlation=0):
    args = {"correlation": correlation}
    return {"ph": "X", "cat": kind, "name": name, "ts": start, "dur": length, "args": args}


def tallies(*events):
    marks = [event("user_annotation", MARK + "a.py:1", 10), event("user_annotation", END, 90)]
    found = read_trace([*marks, *events], 1)
    return {each["name"]: each["count"] for each in found["tallies"]}


def test_a_kernel_belongs_to_the_line_that_launched_it_however_late_it_runs():
    trace = [
        event("user_annotation", MARK + "a.py:1", 10),
        event("cuda_driver", "cuLaunchKernel", 12, correlation=7),
        event("user_annotation", MARK + "a.py:2", 20),
        event("user_annotation", "Optimizer.step", 21, 20),
        event("cuda_runtime", "cudaGraphLaunch", 22, correlation=8),
        event("kernel", "triton_add", 25, 4, correlation=7),
        *(event("kernel", "gemm", start, 10, correlation=8) for start in (40, 50)),
    ]
    found = [tuple(each.values()) for each in read_trace(trace, 2)["kernels"]]
    assert found == [("triton_add", "a.py:1", 0.5, 2e-6), ("gemm", "a.py:2", 1, 10e-6)]


def test_the_harnesss_own_waits_are_left_out():
    waits = (event("cuda_runtime", "cudaDeviceSynchronize", at, 1, at) for at in (5, 50, 95))
    assert tallies(*waits) == {"waits for the GPU (cudaDeviceSynchronize)": 1}


@pytest.mark.parametrize(
    ("copy", "synchronises", "waits"),
    [("Pageable", True, True), ("Pageable", False, True), ("Pinned", False, False)],
)
def test_a_copy_waits_once_or_not_at_all(copy, synchronises, waits):
    found = tallies(
        event("cpu_op", "aten::to", 20, 30),
        event("cpu_op", "aten::copy_", 21, 20),
        event("cuda_runtime", "cudaMemcpyAsync", 22, correlation=1),
        event("gpu_memcpy", f"Memcpy DtoH (Device -> {copy})", 23, correlation=1),
        *[event("cuda_runtime", "cudaStreamSynchronize", 30, correlation=2)] * synchronises,
    )
    assert found.pop("copies from the GPU") == 1
    assert found == ({"waits for the GPU (aten::to)": 1} if waits else {})


def test_a_launch_whose_record_was_lost_on_base_is_no_new_kernel(explain):
    launch = event("cuda_runtime", "cudaLaunchKernel", 12, correlation=7)
    base = DeviceActivity(**read_trace([event("user_annotation", MARK, 10), launch], 1))
    found = explain(base, activity(kernels=[("gemm", "a.py:6", 1, 50e-6)]), "gpu_time")
    assert (found.kernels, found.places) == ((), ())


def test_a_trace_with_no_call_into_cuda_says_nothing():
    assert read_trace([event("cpu_op", "aten::mm", 1)], 1) is None


def test_real_torchs_trace_has_each_operator_after_its_lines_mark(tmp_path):
    import torch

    code = "def step(x):\n    y = x @ x\n    z = inner(y).relu()\ninner = lambda y: y.sum()\n"
    write(tmp_path, {"lib.py": code})
    calls = Calls(runpy.run_path(str(tmp_path / "lib.py"))["step"], [torch.ones(2, 2)])
    orders = SimpleNamespace(checkout=str(tmp_path), folder=str(tmp_path))
    events, _ = drive(record(1, orders, [torch.profiler.ProfilerActivity.CPU]), calls)
    # As a GPU's trace would, give each of these a launch and a kernel.
    for number, each in enumerate(list(events), start=1):
        if each.get("name") in ("aten::mm", "aten::sum", "aten::relu"):
            events.append(event("cuda_runtime", "cudaLaunchKernel", each["ts"], 0, number))
            events.append(event("kernel", each["name"], 0, 1, number))
    found = {each["name"]: each["location"] for each in read_trace(events, 1)["kernels"]}
    assert found == {"aten::mm": "lib.py:2", "aten::sum": "lib.py:4", "aten::relu": "lib.py:3"}


def activity(tallies=(), kernels=()):
    keys = ("name", "location", "count", "seconds")
    listed = {"tallies": tallies, "kernels": kernels}
    return DeviceActivity(
        **{key: [dict(zip(keys, each, strict=False)) for each in it] for key, it in listed.items()}
    )


@pytest.fixture
def explain(tmp_path):
    write(tmp_path, {"base/a.py": BASE, "head/a.py": HEAD})
    sources = Sources(tmp_path / "base", tmp_path / "head", ["a.py"])
    return lambda base, head, metric="time": DeviceBlame(sources, base, head).added_to(
        Explanation(), metric, SLOWDOWN
    )


def test_only_the_new_wait_is_named_although_the_old_one_has_moved(explain):
    wait = "waits for the GPU (aten::to)"
    found = explain(
        activity([(wait, "a.py:2", 1)]), activity([(wait, "a.py:4", 1), (wait, "a.py:5", 1)])
    )
    assert [(each.location, each.base, each.head) for each in found.counts] == [("a.py:4", 0, 1)]
    assert [(each.line, each.changed) for each in found.places] == [(4, "function")]


def test_a_wait_in_anothers_place_is_not_new(explain):
    base = activity([("waits for the GPU (aten::item)", "a.py:2", 1)])
    found = explain(base, activity([("waits for the GPU (aten::to)", "a.py:4", 1)]))
    assert (found.counts, found.places) == ((), ())


def test_new_more_frequent_and_slower_kernels_are_named_and_noise_is_not(explain):
    base = [("slower", 1, 20e-6), ("often", 1, 5e-6), ("noisy", 1, 75e-6)]
    head = [("slower", 1, 55e-6), ("often", 3, 15e-6), ("noisy", 1, 77e-6), ("new", 1, 3e-6)]
    found = explain(
        activity(kernels=[(name, "a.py:3", *rest) for name, *rest in base]),
        activity(kernels=[(name, "a.py:6", *rest) for name, *rest in head]),
        "gpu_time",
    )
    assert [each.name for each in found.kernels] == ["slower", "often", "new"]
    (place,) = found.places
    assert (place.metric, place.line, place.share) == ("gpu_time", 6, pytest.approx(1))


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void a::(anonymous namespace)::k<4, b::f(int)::{lambda()#1}>(int, c::d)", "k<4, f(int)"),
        ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
    ],
)
def test_a_kernels_name_is_shortened(name, short):
    assert short_name(name).startswith(short) and "c::d" not in short_name(name)
