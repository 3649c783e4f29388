"""Which devices the worker waits for, and how often."""

import sys
from types import SimpleNamespace

import pytest

from drperf.worker import devices
from drperf.worker.calls import Calls
from drperf.worker.clock import Stopwatch
from drperf.worker.warm_up import warm_up


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(devices, "_seen_at_work", set())
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace())
    return []


def cuda(log, started=lambda: True, reserved=(1,)):
    sys.modules["torch"].cuda = SimpleNamespace(
        is_initialized=started,
        device_count=lambda: len(reserved),
        max_memory_reserved=lambda index: reserved[index],
        synchronize=lambda index="current": log.append(index),
    )


def test_a_block_waits_at_its_edges_only(log):
    cuda(log)
    Calls(lambda: log.append("call")).run(Stopwatch(), 3)
    assert log == ["current", "call", "call", "call", "current"]


def test_only_the_devices_that_hold_memory_are_waited_for(log):
    cuda(log, reserved=(0, 5, 0, 5))
    devices.synchronize()
    assert log == [1, 3]


def test_a_device_is_left_alone_until_a_call_starts_it(log):
    cuda(log, started=lambda: "start" in log)
    Calls(int).run(Stopwatch(), 1)
    Calls(lambda: log.append("start")).run(Stopwatch(), 1)
    assert log == ["start", "current"]


def test_cupy_is_waited_for_once_it_has_a_context(log, monkeypatch):
    context = []
    driver = SimpleNamespace(ctxGetCurrent=lambda: context[0])
    runtime = SimpleNamespace(deviceSynchronize=lambda: log.append("cupy"))
    cupy = SimpleNamespace(cuda=SimpleNamespace(driver=driver, runtime=runtime))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    devices.synchronize()
    context.append(0x7F00)
    devices.synchronize()
    assert log == ["cupy"]


def test_jaxs_last_result_is_alive_when_it_is_waited_for(log, monkeypatch):
    calls = Calls(lambda: "array")
    jax = SimpleNamespace(live_arrays=lambda: list(calls.results), block_until_ready=log.append)
    monkeypatch.setitem(sys.modules, "jax", jax)
    monkeypatch.setitem(sys.modules, "jax._src.xla_bridge", SimpleNamespace(_backends={"cpu": 1}))
    calls.run(Stopwatch(), 5)
    assert log == [[], ["array"]]


@pytest.mark.parametrize(("compiling_calls", "expected"), [(0, 1), (1, 3), (4, 6), (99, 14)])
def test_warm_up_outlasts_recompilation(log, monkeypatch, compiling_calls, expected):
    stats = {"unique_graphs": 0}
    utils = SimpleNamespace(counters={"stats": stats})
    monkeypatch.setitem(sys.modules, "torch._dynamo.utils", utils)

    def call():
        log.append("call")
        stats["unique_graphs"] = min(len(log), compiling_calls)

    for _ in warm_up(0):
        call()
    assert len(log) == expected


def test_asking_after_the_devices_is_not_taken_for_another_threads_work(log):
    cuda(log, started=lambda: sum(range(2_000_000)) < 0)
    lap, _ = Calls(int).run(Stopwatch(), 1)
    assert lap.helpers < 0.005


def test_an_old_torchs_mps_is_left_alone_on_linux(log):
    sys.modules["torch"].mps = SimpleNamespace(synchronize=int, current_allocated_memory=lambda: 1)
    assert (devices.torch_devices(), devices.find_gpu()[0]) == ([], False)


def test_an_allocator_that_keeps_no_statistics_gives_none(log):
    def refuse():
        raise RuntimeError("CUDAPluggableAllocator does not yet support getDeviceStats.")

    cuda(log)
    sys.modules["torch"].cuda.memory_allocated = refuse
    assert devices.total("memory_allocated") == 0
