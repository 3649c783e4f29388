"""What measuring a script's timing calls leaves behind, which its later ones must not feel."""

from __future__ import annotations

import contextlib
import random
import sys
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from .. import devices, system

_NOISE = 64 * 2**10  # bytes that measuring may keep by itself
_MOST_KEPT = 2 * 2**20  # half of the least change that is flagged


class Residue:
    """Only a call's own inputs are watched, and nothing inside them."""

    def __init__(self) -> None:
        self.resident = 0  # bytes that the process has grown by while it measured
        self._kept = 0  # those of them that the script might free
        self._lasting = False
        self._written: list[weakref.ref[Any]] = []  # tensors

    @property
    def spoils_all(self) -> bool:
        return self._lasting or self._kept > _MOST_KEPT

    def spoils(self, inputs: Mapping[str, Any]) -> bool:
        """Whether `inputs` hold a tensor that an earlier statement wrote to."""
        self._written = [tensor for tensor in self._written if tensor() is not None]
        given = set(map(id, inputs.values()))
        return any(id(tensor()) in given for tensor in self._written)

    @contextlib.contextmanager
    def watching(self, inputs: Mapping[str, Any]) -> Iterator[None]:
        """The block must start and end with no garbage, and with free pages handed back."""
        resident, anonymous, on_device = _memory()
        marks = {name: _mark(value) for name, value in inputs.items()}
        yield
        for name, value in inputs.items():
            if marks.get(name) not in (None, _mark(value)):
                if isinstance(value, sys.modules["torch"].Tensor):
                    self._written.append(weakref.ref(value))
                else:
                    self._lasting = True
        resident_now, anonymous_now, on_device_now = _memory()
        self.resident += resident_now - resident
        if abs(anonymous_now - anonymous) > _NOISE:
            self._kept += abs(anonymous_now - anonymous)
        self._lasting |= on_device_now != on_device


def keep_random_state(undo: contextlib.ExitStack) -> None:
    """Or a script's later inputs would depend on how many calls each side had made."""
    torch = sys.modules["torch"]
    undo.callback(random.setstate, random.getstate())
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
    if numpy := sys.modules.get("numpy.random"):
        undo.callback(numpy.set_state, numpy.get_state())


def _mark(value: object) -> int | None:
    """A number that changes when `value` is written to or resized."""
    if isinstance(value, (list, dict, set, deque, bytearray)):
        return len(value)
    if isinstance(value, sys.modules["torch"].Tensor):
        with contextlib.suppress(RuntimeError):  # one made in inference mode has no version
            return int(value._version)
    return None


def _memory() -> tuple[int, int, int]:
    resident = system.memory_status("VmRSS")
    return resident, system.anonymous_memory(), devices.total("memory_allocated")
