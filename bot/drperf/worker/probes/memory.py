"""The worker's peak resident memory, one benchmark at a time."""

from __future__ import annotations

from pathlib import Path

from ..calls import Calls
from ..channel import Message
from ..system import anonymous_memory, call_libc, high_water_mark, memory_status
from . import Probe

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SOME_MEMORY = 2**20
_HELD_OVER = 2 * 2**20  # half of the least change that is flagged
_GLIBC_FIRST_THRESHOLD, _GLIBC_LAST_THRESHOLD = 128 * 2**10, 32 * 2**20


class HostMemory(Probe):
    """Gives each benchmark the peak that the process would have had with that benchmark alone.

    That is what the imports take, plus the growth from the start of the benchmark's set-up to the
    end of its warm-up.
    """

    def __init__(self) -> None:
        self._imports = self._level = _in_use()
        self._resets_peak = _reset_peak()
        self._leftovers = 0  # what earlier benchmarks still hold
        self._warm_up_peak = self._before_calls = 0

    def begin(self) -> None:
        # Large blocks come from the kernel and go straight back, so residence tracks real use.
        _tune_allocator(_GLIBC_FIRST_THRESHOLD)
        self._level = _in_use()
        if self._resets_peak and _reset_peak():
            self._leftovers = self._level - self._imports

    def note_release(self) -> None:
        before, self._level = self._level, _in_use()
        if before - self._level > _SOME_MEMORY and self._resets_peak and _reset_peak():
            self._leftovers -= before - self._level

    def forget_peak(self) -> None:
        call_libc("malloc_trim", 0)
        _reset_peak()

    def warming_up(self) -> None:
        _tune_allocator(_GLIBC_FIRST_THRESHOLD)
        self._before_calls = anonymous_memory()

    def wants_second_call(self) -> bool:
        """What the first call has kept, such as its output, may be held all through the next."""
        call_libc("malloc_trim", 0)
        return anonymous_memory() - self._before_calls > _HELD_OVER

    def warmed_up(self) -> None:
        """Put glibc's allocator where a long-lived process ends up.

        Left alone it adapts to the largest block freed so far, so a change to one benchmark
        would alter the speed of the next.
        """
        _tune_allocator(_GLIBC_LAST_THRESHOLD)

    def for_ready(self) -> Message:
        return {"resets_peak": self._resets_peak}

    def for_opened(self, calls: Calls) -> Message:
        resident = high_water_mark()
        self._warm_up_peak = resident - self._leftovers
        outside = calls.outside_peak is not None  # then none of this process is the benchmark's
        return {
            "resident": calls.outside_peak or resident,
            "leftovers": memory_status("VmRSS") if outside else self._leftovers,
            "growth": 0 if outside else max(0, self._warm_up_peak - self._imports),
            "outside": outside,
        }

    def for_done(self, calls: Calls) -> Message:
        # A benchmark of one call had no warm-up. Of any other, what is still in use shows a leak.
        latest = high_water_mark() if calls.once else _in_use()
        return {"peak": calls.outside_peak or max(self._warm_up_peak, latest - self._leftovers)}


PROBE = HostMemory


def _in_use() -> int:
    """Resident bytes, once the allocator has handed its free pages back."""
    call_libc("malloc_trim", 0)
    return memory_status("VmRSS")


def _tune_allocator(threshold: int) -> None:
    call_libc("mallopt", _M_MMAP_THRESHOLD, threshold)
    call_libc("mallopt", _M_TRIM_THRESHOLD, 2 * threshold)


def _reset_peak() -> bool:
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return memory_status("VmHWM") > 0
