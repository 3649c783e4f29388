"""Making sure that the GPU is there, is ours alone, and runs at its usual speed."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from drperf.errors import DrPerfError
from drperf.measure.execute.strangers import is_at_work, is_newly_taken, may_have_caused
from drperf.measure.failures.runner_faults import ECC_ERROR, describe_fault, fault_in_text
from drperf.measure.machine import nvml
from drperf.measure.machine.gpu_lock import GpuLock
from drperf.measure.machine.nvml import GpuState
from drperf.measure.progress import Progress
from drperf.measure.stops import RunnerFault
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import Failure, Gpu, Suspicion
from drperf.units import format_seconds

_OTHER_DRIVERS = ("/dev/kfd", "/dev/dxg")  # AMD's, and WSL's
_POLL, _LOOK_EVERY = 0.2, 0.05
_LONGEST_SEARCH = 300.0  # outside the budget, since the verdict depends on it
# Utilisation is that of the last whole period, which lasts up to a second. So for two of those it
# can be the work of our own stopped workers.
_LINGER = 2.0


@dataclass
class CommandUse:
    used_gpu: bool = False
    suspicion: Suspicion | None = None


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
        self._without_us = dict(self._gpus)  # how each was last seen with no worker alive
        self._ecc_errors = {gpu.uuid: gpu.ecc_errors for gpu in self._gpus.values()}
        self._disturbed = self.commands_used_it = False
        self._sampled = False  # in this pass, with no stranger in sight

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
        has_driver = self._gpus or nvml.is_mismatched()
        return self._driver_problem(self._why_missing() or "") if has_driver else None

    def release(self) -> None:
        self._lock.release()

    def wait_until_free(self) -> None:
        """For a stranger that is at work. An idle one is in nobody's way."""
        self._wait_for_stranger(is_at_work)
        self._disturbed = False

    def wait_for_room(self, failure: Failure) -> bool:
        """For a stranger that may have caused `failure`. Returns whether there is none."""
        return self._wait_for_stranger(partial(may_have_caused, failure))

    def wait_if_disturbed(self) -> None:
        """After a sample. If it met a stranger, that one may yet leave."""
        if self._disturbed and self._patience > 0:
            self.wait_until_free()

    def look_for_strangers(self) -> bool:
        """Between passes. Returns whether one is at work that the pass's samples did not see.

        A container's list of processes lacks other containers', so this is the only way to tell.
        """
        sampled, self._sampled = self._sampled, False
        if not (sampled or self._disturbed):
            return False
        found = not _poll(partial(self._is_clear_of, is_at_work), _LINGER)
        if found and self._patience > 0:
            self.wait_until_free()
        self._disturbed = False
        return found and sampled

    def suspicion(self, workers: Sequence[Worker]) -> Suspicion | None:
        """Why times taken now may be wrong."""
        if not any(worker.opened.on_device for worker in workers):
            return None
        ours = sum(1 + len(worker.process.family.children()) for worker in workers)
        return self._suspicion(self._read(), ours)

    @contextlib.contextmanager
    def watching_a_command(self, is_command: bool) -> Iterator[CommandUse]:
        """No worker can say whether a command uses a card, so the driver is asked while it runs."""
        use, next_look = CommandUse(), 0.0
        if not (is_command and self._gpus):
            yield use
            return
        before = self._read(self._gpus.values())

        def look() -> None:
            nonlocal next_look
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _LOOK_EVERY
                cards = zip(before, self._read(before), strict=True)
                if taken := [now for then, now in cards if is_newly_taken(then, now)]:
                    use.used_gpu = self.commands_used_it = True
                    use.suspicion = self._suspicion(taken, math.inf) or use.suspicion

        self._pool.on_wait = look
        try:
            yield use
        finally:
            self._pool.on_wait = lambda: None

    def _suspicion(self, gpus: Sequence[GpuState], ours: float) -> Suspicion | None:
        if not self._locked:
            raise RunnerFault(self._still_locked())
        for gpu in gpus:
            self._gpus[gpu.uuid] = gpu  # its clocks at work are the ones to report
            if gpu.power_capped:
                self.notes["The GPU reached its power cap, as is normal under load."] = None
            before = self._without_us[gpu.uuid]
            if is_at_work(before) or gpu.processes > ours + before.processes:
                self._disturbed = True
                return "contention"
            if gpu.throttled:
                return "throttling"
        self._sampled = True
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

    def _read(self, cards: Iterable[GpuState] | None = None) -> list[GpuState]:
        try:
            gpus = [nvml.read_again(gpu) for gpu in cards or self._watched()]
        except nvml.GpuLost as error:
            raise RunnerFault(_vanished(str(error))) from None
        if any(gpu.ecc_errors > self._ecc_errors[gpu.uuid] for gpu in gpus):
            raise RunnerFault(describe_fault(Failure(kind="driver", message=ECC_ERROR), None))
        return gpus

    def _is_clear_of(self, is_in_the_way: Callable[[GpuState], bool]) -> bool:
        """Stops our workers, so that whatever the GPU then shows is someone else's."""
        self._pool.stop()
        gpus = self._read()
        self._without_us |= {gpu.uuid: gpu for gpu in gpus}
        return not any(map(is_in_the_way, gpus))

    def _wait_for_stranger(self, is_in_the_way: Callable[[GpuState], bool]) -> bool:
        is_clear = partial(self._is_clear_of, is_in_the_way)
        if _poll(is_clear, _LINGER) or self._wait("Something else is using the GPU", is_clear):
            return True
        waited = self._whole_wait
        self.notes[f"Something else was still using the GPU after a wait of {waited}."] = None
        return False

    def _why_missing(self) -> str | None:
        limits = replace(self._limits, deadline=time.monotonic() + _LONGEST_SEARCH)
        available, reason = self._pool.find_gpu(limits)
        if available is None and not self._gpus and not any(map(os.path.exists, _OTHER_DRIVERS)):
            return "no driver reports one"
        return reason if available is False else None

    def _driver_problem(self, reason: str) -> str | None:
        fault = fault_in_text(nvml.MISMATCH if nvml.is_mismatched() else reason)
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


def _vanished(reason: str) -> str:
    return f"The GPU vanished during the run ({reason}). That is the runner's fault; run it again."
