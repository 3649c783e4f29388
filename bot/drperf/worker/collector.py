"""Making a benchmark's own `gc.collect()` or scan cost what it would in any other process.

The worker freezes what the imports made, so that its own collections are quick.
"""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from typing import Any

in_benchmark = False  # its function is being called


def install() -> None:
    """Before the project is imported, which may take these out of the module."""
    for name in ("collect", "get_objects"):
        setattr(gc, name, _thawing(getattr(gc, name)))


def _thawing(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def thawed(*args: Any, **kwargs: Any) -> Any:
        if in_benchmark:
            gc.unfreeze()
        return function(*args, **kwargs)

    return thawed
