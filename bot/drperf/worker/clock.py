"""The worker's only clocks: timing work, and telling the work from the wait for a core."""

from __future__ import annotations

import os
import resource
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec
from types import FrameType

from . import devices

SCHEDULER_STATISTICS = "/proc/thread-self/schedstat"

# Suites freeze time by replacing the functions of `time`, there and in each module that has
# imported one. They cannot find those of a second copy, which is not in `sys.modules`.
_time = module_from_spec(ModuleSpec("time", BuiltinImporter))  # type: ignore[arg-type]
now: Callable[[], float] = _time.perf_counter
thread_cpu: Callable[[], float] = _time.thread_time
_process_cpu: Callable[[], float] = _time.process_time


@dataclass
class Lap:
    """Seconds, summed over the timed parts of a block."""

    wall: float = 0.0
    net: float = 0.0  # wall, less the time that this thread was ready but had no core
    cpu: float = 0.0  # of this thread
    helpers: float = 0.0  # CPU time of other threads and of finished child processes


class Stopwatch:
    """Times work on the thread that made it, whose waits for a core it reads from the kernel."""

    def __init__(self) -> None:
        self._statistics = _open_statistics()

    def __del__(self) -> None:
        if self._statistics is not None:
            os.close(self._statistics)

    @property
    def sees_queue(self) -> bool:
        return self._statistics is not None

    def time(self, lap: Lap, work: Callable[[], object]) -> None:
        """Add the cost of `work` to `lap`. Devices are waited for at the edges only."""
        self.start()
        work()
        self.stop(lap)

    def start(self) -> None:
        self._waits = devices.waits()
        for wait in self._waits:
            wait()
        self._before = _helpers_cpu(), self.queued(), thread_cpu()
        self._start = now()

    def stop(self, lap: Lap) -> None:
        for wait in self._waits:
            wait()
        wall = now() - self._start
        helpers, queued, cpu = self._before
        cpu, queued = thread_cpu() - cpu, self.queued() - queued
        if len(devices.waits()) > len(self._waits):  # the work started a device
            devices.synchronize()
            wall = now() - self._start
        lap.helpers += max(0.0, _helpers_cpu() - helpers)
        lap.wall += wall
        lap.cpu += min(cpu, wall)
        # A wait just outside the two clock readings must not come off the work between them.
        lap.net += max(wall - queued, min(cpu, wall))

    def adopt(self, frame: FrameType) -> None:
        """The work that has just started goes on in calls that are under way, up to `frame`."""

    def queued(self) -> float:
        """The seconds that this thread has so far been ready to run but had no core."""
        if self._statistics is None:
            return 0.0
        return int(os.pread(self._statistics, 128, 0).split()[1]) / 1e9


def _helpers_cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return _process_cpu() - thread_cpu() + children.ru_utime + children.ru_stime


def _open_statistics() -> int | None:
    try:
        descriptor = os.open(SCHEDULER_STATISTICS, os.O_RDONLY)
        # A kernel that keeps no statistics reports zeros.
        return descriptor if int(os.pread(descriptor, 128, 0).split()[2]) else None
    except (OSError, ValueError, IndexError):
        return None
