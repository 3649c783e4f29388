"""What the worker asks of the operating system. Each request is dropped where it is not offered."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import os
import re
import resource
import signal
import sys
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def call_libc(name: str, *args: object) -> None:
    function = getattr(_libc, name, None)
    if function is not None and sys.platform == "linux":
        function(*args)


def memory_status(field: str) -> int:
    """The bytes in a field of /proc/self/status, or 0."""
    try:
        match = re.search(rf"{field}:\s*(\d+)".encode(), Path("/proc/self/status").read_bytes())
    except OSError:
        return 0
    return int(match[1]) * 1024 if match else 0


def high_water_mark() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return memory_status("VmHWM") or usage * (1 if sys.platform == "darwin" else 1024)


def anonymous_memory() -> int:
    """Resident bytes without the pages of files, which come in as a library's code is first run."""
    return memory_status("RssAnon") + memory_status("RssShmem")


def open_files() -> int:
    """How many file descriptors the process holds, or 0."""
    try:
        return len(list(Path("/proc/self/fd").iterdir()))
    except OSError:
        return 0


def become_expendable() -> None:
    """Die with the controller, and be the first choice of the kernel's OOM killer."""
    call_libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def dump_stack_on_signals(stack_file: Path) -> None:
    descriptor = os.open(stack_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    faulthandler.enable(descriptor, all_threads=False)
    faulthandler.register(signal.SIGUSR2, descriptor, all_threads=True)


def leave() -> NoReturn:
    """Exit now. Unloading torch is slow, and a thread that a benchmark left might never end."""
    flush_output()
    os._exit(0)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a benchmark may have put anything there
            stream.flush()


class Affinity:
    """Moves the calling thread to one core and back."""

    def __init__(self) -> None:
        self._core: int | None = None
        self._allowed: set[int] = set()

    def set(self, core: int | None) -> None:
        if core == self._core or not hasattr(os, "sched_setaffinity"):
            return
        if self._core is None:
            self._allowed = os.sched_getaffinity(0)
        with contextlib.suppress(OSError):
            if core is not None:
                os.sched_setaffinity(0, {core})
            else:
                self._release()
        self._core = core

    def _release(self) -> None:
        os.sched_setaffinity(0, self._allowed)
        # Threads that started meanwhile inherited the one core.
        for thread in (int(task.name) for task in Path("/proc/self/task").iterdir()):
            with contextlib.suppress(ProcessLookupError):
                if os.sched_getaffinity(thread) == {self._core}:
                    os.sched_setaffinity(thread, self._allowed)
