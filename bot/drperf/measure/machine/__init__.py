"""What this machine offers a run."""

import contextlib
import math
import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from drperf.model import Machine

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# Each version's limit, and the fields of memory.stat that count against it for good.
_HELD = {"memory.max": "anon|shmem", "memory.limit_in_bytes": "total_rss|total_shmem"}


def describe_machine(python: str | None, packages: Mapping[str, str]) -> Machine:
    model = re.search(r"^model name\s*:\s*(.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return Machine(
        system=f"{platform.system()} {platform.machine()}",
        cpu=model[1] if model else platform.processor() or platform.machine(),
        cores=usable_cores(),
        memory=usable_memory(),
        python=python,
        packages=dict(packages),
    )


def allowed_cores() -> list[int]:
    """The cores that a worker may be pinned to; none where pinning is not offered."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def usable_cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    counts = [len(allowed_cores()) or os.cpu_count() or 1]
    for group in _groups("cpu", cgroups, membership):
        words = _read(group / "cpu.max").split() or [
            _read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        with contextlib.suppress(ValueError):  # "max", or no such file
            quota, period = map(int, words)
            if quota > 0:
                counts.append(max(1, math.floor(quota / period)))
    return min(counts)


def usable_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    limits = [
        _read(group / name).strip()
        for group in _groups("memory", cgroups, membership)
        for name in ("memory.max", "memory.limit_in_bytes")
    ]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def available_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    room = [psutil.virtual_memory().available]
    for group in _groups("memory", cgroups, membership):
        for name, fields in _HELD.items():
            if (limit := _read(group / name).strip()).isdigit():
                held = re.findall(rf"(?m)^(?:{fields}) (\d+)", _read(group / "memory.stat"))
                room.append(int(limit) - sum(map(int, held)))
    return max(0, min(room))


def oom_kills(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """How many processes the kernel has killed for memory, in the closest group that counts."""
    files = [
        group / name
        for group in _groups("memory", cgroups, membership)
        for name in ("memory.events", "memory.oom_control")
    ]
    for file in (*files, Path("/proc/vmstat")):
        if match := re.search(r"^oom_kill (\d+)", _read(file), re.MULTILINE):
            return int(match[1])
    return 0


def _groups(controller: str, cgroups: Path, membership: Path) -> Iterator[Path]:
    """Our control group and those above it, in either version of the interface."""
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (cgroups / controllers / group for group in (own, *own.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
