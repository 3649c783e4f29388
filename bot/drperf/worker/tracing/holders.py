"""Which lines hold the most memory at its peak.

A line holds what the process grew by while it ran, so tensors count as any other memory does.
"""

from __future__ import annotations

import contextlib
import gc
import json
import mmap
import os
import sys
from collections import Counter
from pathlib import Path
from types import FrameType
from typing import Any

from ..channel import HOLDERS, Orders
from ..clock import now
from ..devices import torch_devices, total
from ..system import high_water_mark
from .tracer import Tracer, project_lines

Stack = tuple[tuple[str, int], ...]

_WORTH_A_LOOK = 0.00005  # seconds; a shorter stretch cannot have touched much memory
_WORTH_SAVING = 1.05
_MOST_HOLDERS, _MOST_BLOCKS_SEARCHED, _MOST_TENSORS = 50, 200, 200


class _Ledger:
    """The blocks of one kind of memory that are in use, each with the stack that made it.

    Only the total can be read, so a drop is taken to free a block of its size, or else the latest.
    """

    def __init__(self, level: int, peak: int) -> None:
        self._level, self._peak, self._saved = level, peak, 0
        self._blocks: list[tuple[Stack, int]] = []
        self.at_peak: Counter[Stack] = Counter()

    def note(self, stack: Stack, level: int, peak: int) -> bool:
        """Returns whether `at_peak` has changed by enough to be saved."""
        changed = False
        if peak > self._peak:
            self._peak, brief = peak, peak - self._level
            if brief + sum(size for _, size in self._blocks) > _WORTH_SAVING * self._saved:
                self.at_peak = Counter({stack: brief})
                for holder, size in self._blocks:
                    self.at_peak[holder] += size
                self._saved, changed = sum(self.at_peak.values()), True
        growth, self._level = level - self._level, level
        if growth > 0:
            self._blocks.append((stack, growth))
        elif growth < 0:
            self._free(-growth)
        return changed

    def _free(self, size: int) -> None:
        for back, (_, block) in enumerate(reversed(self._blocks[-_MOST_BLOCKS_SEARCHED:]), start=1):
            if abs(block - size) <= size / 20:
                del self._blocks[-back]
                return
        while size > 0 and self._blocks:
            stack, block = self._blocks.pop()
            if block > size:
                self._blocks.append((stack, block - size))
            size -= block


class Holders(Tracer):
    """Keeps the ledgers, and saves them to a file at each new peak, in case the worker dies."""

    def __init__(self, orders: Orders) -> None:
        super().__init__(orders.checkout)
        self._file = Path(orders.folder, HOLDERS)
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._ledgers = {name: _Ledger(*levels) for name, levels in self._levels().items()}
        self._ran: set[tuple[str, int]] = set()
        self._graph_owners: list[tuple[str, str]] = []
        self._frame: FrameType | None = None
        self._line = 0
        self._since = now()

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event == "call":
            self._ran.add(
                (frame.f_code.co_filename[len(self.prefix) :], frame.f_code.co_firstlineno)
            )
        if now() - self._since > _WORTH_A_LOOK or "gpu_memory" in self._ledgers:
            self._look()
            self._since = now()
        # A frame keeps its variables alive, so one that returns is not held.
        self._frame = _project_caller(frame, self.prefix) if event == "return" else frame
        self._line = (self._frame and self._frame.f_lineno) or 0
        return self._on_event

    def finish(self) -> None:
        self._graph_owners = _graph_owners(self.prefix)
        self._save()

    def _look(self) -> None:
        above = project_lines(self._frame, self.prefix)
        stack = (*above[:-1], (above[-1][0], self._line)) if above else ()
        changed = False
        for name, levels in self._levels().items():
            changed |= self._ledgers.setdefault(name, _Ledger(0, 0)).note(stack, *levels)
        if changed:
            self._save()

    def _levels(self) -> dict[str, tuple[int, int]]:
        """For each metric, the bytes in use and their peak so far."""
        resident = int(os.pread(self._statm, 128, 0).split()[1]) * mmap.PAGESIZE
        levels = {"memory": (resident, high_water_mark())}
        if torch_devices():
            levels["gpu_memory"] = total("memory_allocated"), total("max_memory_allocated")
        return levels

    def _save(self) -> None:
        held = {
            name: [
                {"stack": s, "size": n} for s, n in ledger.at_peak.most_common(_MOST_HOLDERS) if s
            ]
            for name, ledger in self._ledgers.items()
        }
        found = {"held": held, "ran": sorted(self._ran), "graph_owners": self._graph_owners}
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(found))
        draft.replace(self._file)


def _project_caller(frame: FrameType, prefix: str) -> FrameType | None:
    caller = frame.f_back
    while caller and not caller.f_code.co_filename.startswith(prefix):
        caller = caller.f_back
    return caller


def _graph_owners(prefix: str) -> list[tuple[str, str]]:
    """The file and class (or "") of each project object that holds a tensor with its graph."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    tensors = [o for o in gc.get_objects() if type(o) is torch.Tensor and o.grad_fn is not None]
    level, owners = tensors[:_MOST_TENSORS], set()
    ours = {id(tensors)}
    gc.unfreeze()
    for _ in range(3):  # an attribute, a container in one, or a container in that
        ours.add(id(level))
        referrers = gc.get_referrers(*level) if level else []
        level = []
        for referrer in referrers:
            if owner := _project_owner(referrer, prefix):
                owners.add(owner)
            elif isinstance(referrer, (list, dict)) or type(referrer).__name__ == "deque":
                level += [] if id(referrer) in ours else [referrer]
        ours.add(id(referrers))
    return sorted(owners)


def _project_owner(thing: object, prefix: str) -> tuple[str, str] | None:
    with contextlib.suppress(Exception):
        if isinstance(thing, dict):
            file, name = thing["__file__"], ""
        else:
            file, name = sys.modules[type(thing).__module__].__file__, type(thing).__qualname__
        if file.startswith(prefix):
            return file[len(prefix) :], name
    return None
