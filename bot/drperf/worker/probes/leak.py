"""The host memory that each call keeps."""

from __future__ import annotations

from .. import heap
from ..channel import Message
from ..system import anonymous_memory, call_libc
from . import CallLog, Probe

_RESIDENT_NOISE = 4 * 2**20


class Leak(Probe):
    """Asks the allocators. Residence is far coarser, but sees memory that goes around them."""

    def warmed_up(self) -> None:
        self._resident, self._allocated = _resident(), heap.allocated()

    def cost(self, log: CallLog) -> Message | None:
        allocated, resident = heap.allocated() - self._allocated, _resident() - self._resident
        return log.per_call(resident if resident > allocated + _RESIDENT_NOISE else allocated)


PROBE = Leak


def _resident() -> int:
    call_libc("malloc_trim", 0)
    return anonymous_memory()
