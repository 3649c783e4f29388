"""Keeping caches that have a bound from growing, so that they do not pass for leaks.

Waiting until one is full could take minutes. This changes what the benchmark does, so it is only
for a process that is neither timed nor let finish its test.
"""

from __future__ import annotations

import functools
import gc
import io
import sys
import warnings
from collections import deque
from typing import Any

_LRU_CACHE = type(functools.lru_cache(len))
_MOST_ENTRIES = 2**14  # a bound above this is too far off to be a comfort


class BoundedCaches:
    """Every `functools.lru_cache` and `deque` with a modest bound, and the size that it had."""

    def __init__(self) -> None:
        gc.unfreeze()
        self._sizes = [(each, _size(each)) for each in gc.get_objects() if _is_bounded(each)]
        gc.collect()
        gc.freeze()

    def drop_new_entries(self) -> None:
        for place, (cache, size) in enumerate(self._sizes):
            if isinstance(cache, deque):
                while len(cache) > size:
                    cache.pop()
            elif _size(cache) > size:
                cache.cache_clear()
                self._sizes[place] = cache, 0


def drop_captured() -> None:
    """Forget the logs and warnings that pytest keeps for its report, and the project does not."""
    recorded = getattr(getattr(warnings, "_showwarnmsg_impl", None), "__self__", None)
    if isinstance(recorded, list):  # `catch_warnings(record=True)` has put `append` there
        recorded.clear()
    if capturing := sys.modules.get("_pytest.logging"):
        for handler in sys.modules["logging"].root.handlers:
            if isinstance(handler, capturing.LogCaptureHandler):
                handler.records.clear()
                handler.stream = io.StringIO()


def _is_bounded(thing: Any) -> bool:
    if type(thing) is _LRU_CACHE:
        bound = thing.cache_info().maxsize
    else:
        bound = thing.maxlen if type(thing) is deque else None
    return bound is not None and bound <= _MOST_ENTRIES


def _size(cache: Any) -> int:
    return len(cache) if isinstance(cache, deque) else int(cache.cache_info().currsize)
