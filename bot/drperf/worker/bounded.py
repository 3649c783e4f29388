"""Keeping bounded caches, and what test tools record, from passing for leaks.

Waiting until a cache is full could take minutes. This changes what the benchmark does, so it is
only for a process that is neither timed nor let finish its test.
"""

from __future__ import annotations

import functools
import gc
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

_LRU_CACHE = type(functools.lru_cache(len))
_MOST_ENTRIES = 2**14  # a bound above this is too far off to be a comfort
# What keeps every log record, printed line or call for a test to inspect, and how to empty it.
_RECORDERS: dict[tuple[str, str], Callable[[Any], object]] = {
    ("_pytest.logging", "LogCaptureHandler"): lambda handler: handler.reset(),
    ("_pytest.capture", "CaptureIO"): lambda text: text.closed or text.truncate(text.seek(0)),
    ("unittest.mock", "_CallList"): list.clear,
}


class BoundedCaches:
    """Every `functools.lru_cache` and `deque` with a modest bound, and the size that it had."""

    def __init__(self) -> None:
        gc.unfreeze()
        self._sizes = [(each, _size(each)) for each in gc.get_objects() if _is_bounded(each)]
        self._recorders = list(_recorders())
        gc.collect()
        gc.freeze()

    def drop_new_entries(self) -> None:
        for empty in self._recorders:
            empty()
        # While warnings are recorded, as by pytest, showing one appends it to a list.
        shown = getattr(vars(warnings).get("_showwarnmsg_impl"), "__self__", None)
        if isinstance(shown, list):
            shown.clear()
        for place, (cache, size) in enumerate(self._sizes):
            if isinstance(cache, deque):
                while len(cache) > size:
                    cache.pop()
            elif _size(cache) > size:
                cache.cache_clear()
                self._sizes[place] = cache, 0


def _recorders() -> Iterator[Callable[[], object]]:
    """For each that is alive, a call that empties it."""
    for (module, name), empty in _RECORDERS.items():
        if kind := getattr(sys.modules.get(module), name, None):
            alive = [each for each in gc.get_objects() if type(each) is kind]
            yield from (functools.partial(empty, each) for each in alive)


def _is_bounded(thing: Any) -> bool:
    if type(thing) is _LRU_CACHE:
        bound = thing.cache_info().maxsize
    else:
        bound = thing.maxlen if type(thing) is deque else None
    return bound is not None and bound <= _MOST_ENTRIES


def _size(cache: Any) -> int:
    return len(cache) if isinstance(cache, deque) else int(cache.cache_info().currsize)
