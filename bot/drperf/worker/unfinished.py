"""Noticing work that a call leaves to a thread, a child process or an asyncio task."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from .clock import Lap, Stopwatch, now

_SOME_WORK = 0.0005  # CPU seconds; a pool takes less to go back to waiting
_GLANCE, _PATIENCE = 0.0005, 0.05
_EXECUTOR = "concurrent/futures/thread.py"
_LATEST_PID = Path("/proc/sys/kernel/ns_last_pid")


class Lookout(Stopwatch):
    """Times as any stopwatch does, and looks around as soon as its first work has returned.

    Only Python's threads count, since those of OpenMP and BLAS spin for a while after any call.
    """

    def __init__(self) -> None:
        super().__init__()
        self.unfinished: int | None = None
        self.spent = 0.0  # seconds, on looking

    def time(self, lap: Lap, work: Callable[[], object]) -> None:
        if self.unfinished is not None:
            super().time(lap, work)
            return
        start = now()
        before = _Alive.now()
        self.spent = now() - start
        wall = lap.wall
        super().time(lap, work)
        start = now()
        self.unfinished = _count_at_work(before, lap.wall - wall)
        self.spent += now() - start


class _Alive(NamedTuple):
    threads: dict[threading.Thread, float]  # with the CPU time that each has had
    tasks: set[Any]
    processes: dict[int, bool]

    @classmethod
    def now(cls) -> _Alive:
        threads = {thread: _cpu(thread.native_id or 0) for thread in _other_threads()}
        return cls(threads, _pending_tasks(), _processes())


def _count_at_work(before: _Alive, timed: float) -> int:
    # Threads first: whatever lets go of the interpreter's lock may let them finish.
    threads, frames = _other_threads(), sys._current_frames()
    busy = {
        thread.native_id or 0
        for thread in threads
        if _has_job(thread, frames.get(thread.ident or 0), is_new=thread not in before.threads)
    }
    # A short job may have ended already, but then its thread has worked for longer than was timed.
    used = {thread.native_id or 0: cpu for thread, cpu in before.threads.items()}
    busy |= {each for each, cpu in used.items() if _cpu(each) - cpu > timed + _SOME_WORK}
    tasks = _pending_tasks() - before.tasks
    processes = _processes()
    busy |= {pid for pid in processes.keys() - before.processes.keys() if _is_live_child(pid)}
    others = {thread.native_id or 0 for thread in threads}
    others |= {pid for pid, in_session in processes.items() if in_session}
    return len(tasks) + len(busy) + len(_computing(others - busy))


def _has_job(thread: threading.Thread, frame: FrameType | None, *, is_new: bool) -> bool:
    """Whether the call started it, or it belongs to an executor that has a job, even to wait."""
    if hasattr(thread, "pending_work_items"):  # it manages a `ProcessPoolExecutor`
        return bool(thread.pending_work_items)
    inner = []
    while frame is not None:
        code = frame.f_code
        if code.co_name == "_worker" and code.co_filename.endswith(_EXECUTOR):
            queue = frame.f_locals.get("work_queue")
            return ("run" in inner and "set_result" not in inner) or bool(queue and queue.qsize())
        inner.append(code.co_name)
        frame = frame.f_back
    return is_new


def _computing(ids: Iterable[int]) -> set[int]:
    """The threads and processes that go on using a core, for which they may have to wait."""
    started = {each: _cpu(each) for each in ids}
    latest, found, give_up = dict(started), set(), now() + _PATIENCE
    while latest and now() < give_up:
        select.select([], [], [], _GLANCE)  # suites replace `time.sleep`
        for each, earlier in list(latest.items()):
            latest[each] = used = _cpu(each)
            if used - started[each] > _SOME_WORK:
                found.add(each)
            if each in found or (used <= earlier and _status(each)[:1] != ["R"]):
                del latest[each]
    return found


def _other_threads() -> set[threading.Thread]:
    return set(threading.enumerate()) - {threading.current_thread()}


def _pending_tasks() -> set[Any]:
    """Those of every loop. `asyncio.all_tasks` needs to be told the loop."""
    module = sys.modules.get("asyncio.tasks")
    tasks = getattr(module, "_all_tasks", None) or getattr(module, "_scheduled_tasks", ())
    try:
        return {task for task in tasks if not task.done()}
    except RuntimeError:  # another thread's loop changed the set
        return set()


def _processes() -> dict[int, bool]:
    """The whole machine's, with whether the worker leads each. Some may have ended."""
    try:
        latest: object = _LATEST_PID.read_bytes()
    except OSError:
        latest = object()
    return _processes_up_to(latest)


@lru_cache(maxsize=1)  # listing them takes as long as a quick block
def _processes_up_to(latest: object) -> dict[int, bool]:
    with contextlib.suppress(OSError):
        pids = {int(entry.name) for entry in os.scandir("/proc") if entry.name.isdecimal()}
        return {pid: _is_in_session(pid) for pid in pids - {os.getpid()}}
    return {}


def _is_in_session(pid: int) -> bool:
    """A worker leads a session, in which even a child whose parent has gone stays."""
    with contextlib.suppress(OSError):
        return os.getsid(pid) == os.getpid()
    return False


def _is_live_child(pid: int) -> bool:
    state, parent, *_ = _status(pid) or ("Z", "")
    return state != "Z" and (parent == str(os.getpid()) or _is_in_session(pid))


def _status(task: int) -> list[str]:
    """The fields of `stat` from the state on."""
    return _read(task, "stat").rpartition(")")[2].split()


def _cpu(task: int) -> float:
    return int(_read(task, "schedstat").partition(" ")[0] or 0) / 1e9


def _read(task: int, file: str) -> str:
    """Nothing once the thread or process has ended."""
    try:
        return Path(f"/proc/{task}/task/{task}/{file}").read_text(errors="replace")
    except OSError:
        return ""
