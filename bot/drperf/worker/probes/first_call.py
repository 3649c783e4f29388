"""The seconds of a benchmark's first call, in which whatever is lazy happens."""

from __future__ import annotations

import sys

from .. import devices
from ..channel import Message
from . import CallLog, Probe

_COMPILERS = ("numba", "jax", "tensorflow", "taichi")
# TorchScript and `torch.compile` may put work off until the second or the third call.
_SETTLING_LAPS = 2
_ORDINARY = 2  # a lap of up to this multiple of the usual has nothing lazy in it


class FirstCall(Probe):
    def cost(self, log: CallLog) -> Message | None:
        (first, made), *rest = log.laps
        later = sorted(seconds / calls for seconds, calls in rest)[(len(rest) - 1) // 2]
        put_off = sum(
            max(0, seconds - _ORDINARY * calls * later) for seconds, calls in rest[:_SETTLING_LAPS]
        )
        compiles = devices.is_in_use() or any(name in sys.modules for name in _COMPILERS)
        return {
            "amount": max(first - (made - 1) * later, first / made) + put_off,
            "later": later,
            "prepared": log.prepared or compiles,
        }


PROBE = FirstCall
