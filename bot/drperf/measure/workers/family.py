"""A worker and every process that it started."""

import contextlib
import os
import re
import time
from pathlib import Path

import psutil

from drperf.storage.janitor import MARK

_TIME_TO_DIE = 5.0


class Family:
    def __init__(self, leader: int, mark: str, older: set[int]) -> None:
        """`older` are the processes that were there before the leader."""
        self._leader = psutil.Process(leader)
        self._mark = mark
        self._seen = older | {leader}
        self._children: dict[int, psutil.Process] = {}

    def children(self) -> list[psutil.Process]:
        """The leader's descendants. It runs many times a second, so it examines only new ids."""
        alive = set(psutil.pids())
        for pid in sorted(alive - self._seen):
            with contextlib.suppress(psutil.Error, OSError):
                if self._belongs(process := psutil.Process(pid)):
                    self._children[pid] = process
        self._seen = alive
        self._children = {pid: child for pid, child in self._children.items() if pid in alive}
        return list(self._children.values())

    def memory(self) -> tuple[int, bool]:
        """Resident bytes, with shared pages counted once, and whether children hold any."""
        children = self.children()
        own = _resident(self._leader)
        if not children:
            return own, False
        shares = [_share(process) for process in (self._leader, *children)]
        mapped_files = _kibibytes(self._leader.pid, "status", b"RssFile") or 0
        return max(own, mapped_files + sum(shares)), any(shares[1:])

    def children_cpu(self) -> float:
        seconds = 0.0
        for child in self.children():
            with contextlib.suppress(psutil.Error):
                seconds += sum(child.cpu_times()[:2])
        return seconds

    def kill_children(self) -> None:
        # A child may fork between being listed and being killed.
        killed: dict[int, psutil.Process] = {}
        while fresh := [child for child in self.children() if child.pid not in killed]:
            for child in fresh:
                killed[child.pid] = child
                with contextlib.suppress(psutil.Error):
                    child.kill()
        # A rank holds its GPU memory until it is gone, and the next one may need that.
        give_up = time.monotonic() + _TIME_TO_DIE
        while any(map(_lives, killed.values())) and time.monotonic() < give_up:
            time.sleep(0.001)

    def _belongs(self, process: psutil.Process) -> bool:
        return (
            os.getsid(process.pid) == self._leader.pid
            or process.ppid() in (self._leader.pid, *self._children)
            or process.environ().get(MARK) == self._mark
        )


def _lives(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _share(process: psutil.Process) -> int:
    """The process's part of the memory that no file backs."""
    share = _kibibytes(process.pid, "smaps_rollup", b"Pss_Anon|Pss_Shmem")
    if share is not None:
        return share
    try:
        full = process.memory_full_info()
    except psutil.Error:
        return 0
    return int(getattr(full, "pss", full.uss))


def _kibibytes(pid: int, file: str, fields: bytes) -> int | None:
    try:
        text = Path(f"/proc/{pid}/{file}").read_bytes()
    except OSError:
        return None
    found = re.findall(rb"^(?:" + fields + rb"):\s*(\d+)", text, re.MULTILINE)
    return sum(map(int, found)) * 1024 if found else None
