"""Counting what a call asks of torch, and from which lines."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Any

from ..channel import Message
from ..clock import Stopwatch
from ..turns import Dialogue, Turn
from ..warm_up import compiled_graphs
from .tracer import Watching, project_lines

READS, COPIES, OPERATORS = "scalar reads", "host-device copies", "torch calls"

_READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "is_nonzero"}
_COPIES = {"to", "cpu", "cuda", "xpu", "copy_", "numpy"}
_NO_WORK = {"__get__", "__set__", "__len__", "dim", "size", "numel", "_set_grad_enabled"}


def count_operators(checkout: str, *, compiled: bool) -> Dialogue[list[Message]]:
    if "torch" not in sys.modules:
        return []
    counts: Counter[tuple[str, str]] = Counter()
    graphs = compiled_graphs()
    if compiled:  # a `TorchFunctionMode` would make the code compile again
        made = yield from _profile(counts)
        counts["recompilations", ""] = compiled_graphs() - graphs
    else:
        _, made = yield Turn(Watching(_counting_mode(f"{checkout}/", counts)), 1)
    return [
        {"name": name, "location": location, "count": count / made}
        for (name, location), count in counts.items()
    ]


def _counting_mode(prefix: str, counts: Counter[tuple[str, str]]) -> Any:
    import torch

    def on_call(mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "")
        if name not in _NO_WORK:
            lines = project_lines(sys._getframe(), prefix)
            where = "{}:{}".format(*lines[-1]) if lines else ""
            counts[OPERATORS, where] += 1
            counts[READS if name in _READS else name, where] += 1
            tensors = (*args, result) if name in _COPIES else ()
            if len({t.device.type for t in tensors if isinstance(t, torch.Tensor)}) > 1:
                counts[COPIES, where] += 1
        return result

    return type("Counting", (torch.overrides.TorchFunctionMode,), {"__torch_function__": on_call})()


def _profile(counts: Counter[tuple[str, str]]) -> Dialogue[int]:
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        _, made = yield Turn(Stopwatch(), 1)
    for event in profile.events():
        if event.name == "aten::_local_scalar_dense":
            counts[READS, ""] += 1
        elif event.name.startswith("aten::"):
            counts[event.name, ""] += 1
    return made
