"""Counting what a call asks of torch, and from which lines."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Any

from ..channel import Message
from ..compiling.dynamo import can_uncompile, compiled_graphs, uncompiled
from ..turns import Dialogue, Turn
from .tracer import Watching, project_lines

READS, COPIES, OPERATORS = "scalar reads", "host-device copies", "torch calls"

_READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "is_nonzero"}
_COPIES = {"to", "cpu", "cuda", "xpu", "copy_", "numpy"}
_NO_WORK = {"__get__", "__set__", "__len__", "dim", "size", "numel", "_set_grad_enabled"}


def count_operators(checkout: str) -> Dialogue[list[Message]]:
    # Under a `TorchFunctionMode`, compiled code would be compiled again.
    if "torch" not in sys.modules or (compiled_graphs() and not can_uncompile()):
        return []
    counts: Counter[tuple[str, str]] = Counter()
    with uncompiled():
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
