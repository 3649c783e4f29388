"""The worker's GPU memory as torch's allocator counts it, one benchmark at a time."""

from __future__ import annotations

import contextlib

from .. import devices
from ..calls import Calls
from ..channel import Message
from ..devices import Device, release_cache, total
from . import Probe


class GpuMemory(Probe):
    """The peak of a benchmark's tensors, without those that earlier benchmarks left behind."""

    def __init__(self) -> None:
        self._imports = total("memory_allocated")
        self._leftovers = self._level = self._retries = 0
        self._reserved: dict[Device, int] = {}

    def begin(self) -> None:
        release_cache()
        self._level = total("memory_allocated")
        self._leftovers = self._level - self._imports
        self._retries = _retries()
        self._reserved = {}
        total("reset_peak_memory_stats")

    def note_release(self) -> None:
        before, self._level = self._level, total("memory_allocated")
        if self._level < before:
            self._leftovers -= before - self._level
            release_cache()
            total("reset_peak_memory_stats")

    def warmed_up(self) -> None:
        """Forget the warm-up's peak, since autotuning tries workspaces of any size that fits."""
        self._note_reserved()
        total("reset_peak_memory_stats")

    def for_opened(self, calls: Calls) -> Message:
        return {"gpu": self._describe()}

    def for_done(self, calls: Calls) -> Message:
        return {"gpu": self._describe()}

    def _describe(self) -> Message | None:
        """`None` if the benchmark has not used a GPU."""
        self._note_reserved()
        at_work = devices.torch_devices()
        peaks = [device.call("max_memory_allocated") for device in at_work]
        allocated = max(0, sum(peak or 0 for peak in peaks) - self._leftovers)
        if not (allocated or None in peaks or devices.others_in_use()):
            return None
        return {
            "allocated": allocated or None,
            "leftovers": self._leftovers,
            "squeezed": _retries() > self._retries,
            "cards": [card for device in at_work if (card := self._card(device))],
        }

    def _note_reserved(self) -> None:
        for device in devices.torch_devices():
            peak = device.call("max_memory_reserved") or 0
            self._reserved[device] = max(self._reserved.get(device, 0), peak)

    def _card(self, device: Device) -> Message | None:
        with contextlib.suppress(RuntimeError, TypeError):  # not every device can say
            free, capacity = device.call("mem_get_info")
            return {
                "uuid": _uuid(device),
                "reserved": self._reserved[device],
                "free": free,
                "capacity": capacity,
            }
        return None


PROBE = GpuMemory


def _retries() -> int:
    """How often the card was full. cuDNN then picks slower kernels, and user code may retry."""
    statistics = (device.call("memory_stats") or {} for device in devices.torch_devices())
    return sum(each.get("num_alloc_retries", 0) + each.get("num_ooms", 0) for each in statistics)


def _uuid(device: Device) -> str:
    index = device.call("current_device") if device.index is None else device.index
    properties = Device(device.module, index).call("get_device_properties")
    return str(getattr(properties, "uuid", ""))
