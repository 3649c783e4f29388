"""Running calls under torch.profiler, with a mark in its trace for each of the project's lines.

The profiler's own stacks name only the line at which a function is defined.
"""

from __future__ import annotations

import json
import select
import sys
from pathlib import Path
from types import FrameType
from typing import Any

from ..channel import Message, Orders
from ..devices import torch_devices
from ..turns import Dialogue, Turn
from .device_trace import END, MARK, read_trace
from .tracer import Tracer, Watching, project_lines

_MOST_MARKS = 50_000  # later work has no line
_TRIES, _MARGIN = 3, 0.02  # seconds at each end, since the device's clock can be a little off


def profile_device(count: int, orders: Orders) -> Dialogue[Message | None]:
    """The keys of a `DeviceActivity`, or `None` if torch cannot profile the device."""
    if not any(device.kind == "cuda" for device in torch_devices()):
        return None
    import torch.profiler

    wanted = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    if wanted[-1] not in torch.profiler.supported_activities():
        return None
    for _ in range(1 if orders.is_rank else _TRIES):
        activity = read_trace(*(yield from record(count, orders, wanted)))
        if not (activity and activity["lost_kernels"]):
            break
    return activity


def record(count: int, orders: Orders, activities: list[Any]) -> Dialogue[tuple[Any, int]]:
    """The events of the trace, and the calls made."""
    import torch.profiler

    marks = _Marks(orders.checkout, torch.profiler.record_function)
    with torch.profiler.profile(activities=activities) as profile:
        select.select([], [], [], _MARGIN)  # suites replace `time.sleep`
        _, made = yield Turn(Watching(marks), count)
        select.select([], [], [], _MARGIN)
    file = Path(orders.folder, "trace.json")
    profile.export_chrome_trace(str(file))
    trace = json.loads(file.read_text(encoding="utf-8", errors="replace"), strict=False)
    file.unlink()
    return trace["traceEvents"], made


class _Marks(Tracer):
    def __init__(self, checkout: str, record_function: Any) -> None:
        super().__init__(checkout)
        self._record_function = record_function
        self._latest, self._left = END, _MOST_MARKS

    def __enter__(self) -> None:
        self._mark(MARK)
        super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._mark(END)

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self._left <= 0:
            sys.settrace(None)
            self._mark(MARK)
            return None
        lines = project_lines(frame.f_back if event == "return" else frame, self.prefix)
        self._mark(MARK + ("{}:{}".format(*lines[-1]) if lines else ""))
        return self._on_event

    def _mark(self, name: str) -> None:
        if name != self._latest:
            self._latest, self._left = name, self._left - 1
            with self._record_function(name):
                pass
