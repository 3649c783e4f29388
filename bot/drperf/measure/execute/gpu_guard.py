"""Making sure that the GPU is there, is ours alone, and runs at its usual speed."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from drperf.errors import DrPerfError
from drperf.measure.failures.runner_faults import describe_fault, fault_in_text
from drperf.measure.machine import nvml
from drperf.measure.machine.gpu_lock import GpuLock
from drperf.measure.machine.nvml import GpuState
from drperf.measure.progress import Progress
from drperf.measure.stops import RunnerFault
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import Gpu, Suspicion
from drperf.units import format_seconds

_OTHER_DRIVERS = ("/dev/kfd", "/dev/dxg")  # AMD's, and WSL's
_BUSY_UTILISATION, _BUSY_MEMORY = 10, 0.2  # a desktop's display stays below both
_SOME_MEMORY = 0.05
_POLL = 0.2
_LONGEST_SEARCH = 300.0  # outside the budget, since the verdict depends on it
_LINGER = 1.0  # for this long, the driver still counts our own stopped workers


class GpuGuard:
    def __init__(
        self, pool: Pool, limits: Limits, progress: Progress, required: bool, wait: float
    ) -> None:
        """A GPU is `required` if the user asked for one. `wait` is for the whole run."""
        self.notes: dict[str, None] = {}  # an ordered set
        self._pool = pool
        self._limits = limits
        self._progress = progress
        self._required = required
        self._whole_wait = format_seconds(wait)
        self._gpus = {gpu.uuid: gpu for gpu in nvml.read_gpus()}
        self._lock = GpuLock(self._gpus)
        self._locked = False
        self._patience = wait
        self._busy_at_start = {gpu.uuid for gpu in self._gpus.values() if _is_occupied(gpu)}
        self._strangers: dict[str, GpuState] = {}  # how each was last seen without us
        self._disturbed = False

    @property
    def exclusive(self) -> bool:
        return any(gpu.exclusive for gpu in self._watched())

    @property
    def driver(self) -> str | None:
        return next((gpu.driver for gpu in self._gpus.values()), None)

    def claim(self) -> None:
        """Before any worker. A suite that may turn out to need no GPU is not refused one."""
        self._locked = self._wait("Another Dr. Perf run has the GPU", self._lock.try_to_take)
        if not self._required:
            return
        if not self._locked:
            raise RunnerFault(self._still_locked())
        self.wait_until_free()
        if reason := self._why_missing():
            if problem := self._driver_problem(reason):
                raise RunnerFault(problem)
            raise DrPerfError(
                f"a GPU was asked for, but there is none to use: {reason}. Check `nvidia-smi`, "
                "the container's --gpus option, and that torch is a CUDA build"
            )

    def unsuited_driver(self) -> str | None:
        return self._driver_problem(self._why_missing() or "") if self._gpus else None

    def release(self) -> None:
        self._lock.release()

    def wait_until_free(self) -> None:
        """Stops our workers, so that whatever the GPU then shows is someone else's."""
        self._pool.stop()

        def is_free() -> bool:
            self._strangers = {gpu.uuid: gpu for gpu in self._read()}
            return not any(map(_is_occupied, self._strangers.values()))

        free = _poll(is_free, _LINGER) or self._wait("Something else is using the GPU", is_free)
        self._busy_at_start, self._disturbed = set(), False
        if not free:
            waited = self._whole_wait
            self.notes[f"Something else was still using the GPU after a wait of {waited}."] = None

    def wait_if_disturbed(self) -> None:
        """After a sample. If it met a stranger, that one may yet leave."""
        if self._disturbed and self._patience > 0:
            self.wait_until_free()

    def look_for_strangers(self) -> None:
        """Between passes. One that outlasted the wait may have left since."""
        if self._disturbed:
            self.wait_until_free()

    def is_taken(self) -> bool:
        """Whether, even after a wait, a stranger holds enough of the GPU to cause a failure."""
        self.wait_until_free()
        return any(
            (gpu.exclusive and gpu.processes) or (gpu.total and gpu.used > _SOME_MEMORY * gpu.total)
            for gpu in self._strangers.values()
            if _is_occupied(gpu)
        )

    def suspicion(self, workers: Sequence[Worker]) -> Suspicion | None:
        """Why times taken now may be wrong."""
        if not any(worker.gpu for worker in workers):
            return None
        if not self._locked:
            raise RunnerFault(self._still_locked())
        ours = sum(1 + len(worker.process.family.children()) for worker in workers)
        for gpu in self._read():
            self._gpus[gpu.uuid] = gpu  # its clocks at work are the ones to report
            if gpu.power_capped:
                self.notes["The GPU reached its power cap, as is normal under load."] = None
            before = self._strangers.get(gpu.uuid)
            at_work = bool(before and before.utilisation >= _BUSY_UTILISATION)
            joined = gpu.processes > ours + (before.processes if before else 0)
            if at_work or joined or gpu.uuid in self._busy_at_start:
                self._disturbed = True
                return "contention"
            if gpu.throttled:
                return "throttling"
        return None

    def require_present(self, *, thorough: bool = False) -> None:
        """The driver may go on answering us when new processes can no longer reach the GPU."""
        if self._pool.used_gpu or self._required:
            self._read()
            if thorough and (reason := self._why_missing()):
                raise RunnerFault(_vanished(reason))

    def describe(self) -> tuple[Gpu, ...]:
        fields = ("name", "driver", "clock_mhz", "max_clock_mhz", "memory_clock_mhz", "exclusive")
        return tuple(
            Gpu(memory=gpu.total, **{name: getattr(gpu, name) for name in fields})
            for gpu in self._gpus.values()
        )

    def _watched(self) -> list[GpuState]:
        """Those that a worker named, or else the one that it would use."""
        named = {uuid.removeprefix("GPU-") for uuid in self._pool.gpu_uuids}
        gpus = list(self._gpus.values())
        return [gpu for gpu in gpus if gpu.uuid.removeprefix("GPU-") in named] or gpus[:1]

    def _read(self) -> list[GpuState]:
        try:
            return [nvml.read_again(gpu) for gpu in self._watched()]
        except nvml.GpuLost as error:
            raise RunnerFault(_vanished(str(error))) from None

    def _why_missing(self) -> str | None:
        limits = replace(self._limits, deadline=time.monotonic() + _LONGEST_SEARCH)
        available, reason = self._pool.find_gpu(limits)
        if available is None and not self._gpus and not any(map(os.path.exists, _OTHER_DRIVERS)):
            return "no driver reports one"
        return reason if available is False else None

    def _driver_problem(self, reason: str) -> str | None:
        fault = fault_in_text(reason)
        return describe_fault(fault, self.driver) if fault else None

    def _wait(self, reason: str, is_over: Callable[[], bool]) -> bool:
        if is_over():
            return True
        if self._patience <= 0:
            return False
        self._progress.event(f"{reason}; waiting up to {format_seconds(self._patience)}.")
        start = time.monotonic()
        over = _poll(is_over, min(self._patience, self._limits.deadline - start))
        self._patience = self._patience - (time.monotonic() - start) if over else 0
        return over

    def _still_locked(self) -> str:
        return (
            f"Another Dr. Perf run still had the GPU after {self._whole_wait}."
            " Raise `gpu-wait`, or give each runner its own GPU."
        )


def _poll(is_over: Callable[[], bool], seconds: float) -> bool:
    give_up = time.monotonic() + seconds
    while not is_over():
        if time.monotonic() > give_up:
            return False
        time.sleep(_POLL)
    return True


def _is_occupied(gpu: GpuState) -> bool:
    filled = gpu.total is not None and gpu.used > _BUSY_MEMORY * gpu.total
    return filled or gpu.processes > 0 or gpu.utilisation >= _BUSY_UTILISATION


def _vanished(reason: str) -> str:
    return f"The GPU vanished during the run ({reason}). That is the runner's fault; run it again."
