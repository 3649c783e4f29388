"""The untimed calls in which imports, caches, autotuning and compilation happen."""

from __future__ import annotations

from collections.abc import Iterator

from . import devices
from .clock import now
from .compiling.dynamo import compiled_graphs

# CUDA graphs and TorchScript watch two calls before they settle.
_SETTLING_CALLS = 3
_MOST_COMPILING_CALLS = 12
_LONGEST_SETTLING = 5.0


def warm_up(asked_for: int) -> Iterator[None]:
    """Yields for each call that is to be made, until the benchmark has settled."""
    graphs = compiled_graphs()
    yield
    left = max(asked_for, _SETTLING_CALLS if devices.waits() else 1) - 1
    give_up = now() + _LONGEST_SETTLING
    compiling = 0
    while True:
        if compiled_graphs() != graphs and compiling < _MOST_COMPILING_CALLS:
            graphs, compiling = compiled_graphs(), compiling + 1
            left = max(left, _SETTLING_CALLS - 1)
            give_up = now() + _LONGEST_SETTLING
        if not left or now() > give_up:
            return
        yield
        left -= 1
