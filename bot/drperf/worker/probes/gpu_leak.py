"""The GPU memory that each call keeps, as torch's allocator counts it."""

from __future__ import annotations

from ..channel import Message
from ..devices import total
from . import CallLog, Probe


class GpuLeak(Probe):
    def warmed_up(self) -> None:
        self._allocated = total("memory_allocated")

    def cost(self, log: CallLog) -> Message | None:
        return log.per_call(total("memory_allocated") - self._allocated)


PROBE = GpuLeak
