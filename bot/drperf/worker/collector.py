"""Making a benchmark's own `gc.collect()` cost what it would in any other process.

The worker freezes what the imports made, so that its own collections are quick.
"""

from __future__ import annotations

import gc

_collect = gc.collect
_OLDEST = 2

in_benchmark = False  # its function is being called


def install() -> None:
    """Before the project is imported, which may take `collect` out of the module."""
    gc.collect = collect


def collect(generation: int = _OLDEST) -> int:
    if in_benchmark and generation == _OLDEST:
        gc.unfreeze()
    return _collect(generation)
