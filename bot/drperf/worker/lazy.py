"""Finishing the work that a call leaves in its result: a coroutine, a future or a generator."""

from __future__ import annotations

import contextlib
import inspect
import sys
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from functools import cache
from itertools import islice
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from .clock import now
from .exceptions import Skip

Function = Callable[..., Any]

_ENDLESS = 10.0  # seconds, after which a generator is taken to have no end
_ITEMS_BETWEEN_LOOKS = 100  # at the clock
_END = object()
# Not every iterator: a file or a data loader's has done its work, and the test may need it whole.
_LAZY_ITERATORS = (GeneratorType, map, filter, zip, enumerate)


class NeverAwaited(Exception):
    pass


class Finisher:
    """Watches a function's results. One that returns nothing lazy is called with no wrapper.

    The test gets a coroutine's value, or with `returns_coroutine` a coroutine that gives it. In
    place of a spent iterator it gets one that, if used, takes its items from `call_again`.
    """

    def __init__(
        self, function: Function, call_again: Callable[[], Any], *, returns_coroutine: bool = False
    ) -> None:
        self.saw_lazy = False
        self.saw_coroutine = False
        self._function, self._call_again, self._returns_coroutine = (
            function,
            call_again,
            returns_coroutine,
        )
        self._is_new = True
        self._needs_loop = False  # it makes futures for whichever loop is running
        self._plain: type | None = None
        if inspect.iscoroutinefunction(function):
            _event_loop()  # or its only call would be timed making one

    def for_round(self) -> tuple[Function, Function]:
        """What to call in the next round, and what to pass a result through that is kept."""
        if self._is_new:
            return self._first_call, _unchanged
        return (self._call, _unchanged) if self.saw_lazy else (self._function, self.finish)

    def finish(self, result: Any) -> Any:
        kind = type(result)
        if kind is self._plain:
            return result
        if issubclass(kind, Awaitable) or (kind is GeneratorType and inspect.isawaitable(result)):
            return self._awaited(result)
        if kind is AsyncGeneratorType:
            self.saw_lazy = True
            _run(_consume_async(result))
            return self._async_items()
        if kind in _LAZY_ITERATORS or kind.__module__ == "itertools":
            self.saw_lazy = True
            _consume(result)
            return self._items()
        if kind in (list, tuple):
            batch = result and inspect.iscoroutine(result[0])
            return kind(map(self.finish, result)) if batch else result
        self._plain = kind
        return result

    def real(self, result: Any) -> Any:
        """`result` or, for a stand-in, a new iterator of the function's own type."""
        stands_in = type(result) is GeneratorType and result.gi_code is Finisher._items.__code__
        return self._call_again() if stands_in else result

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_new:
            return self._call(*args, **kwargs)
        self._is_new = False
        with _refusing_dropped_coroutines():
            result = self._function(*args, **kwargs)
        return self.finish(result)

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._needs_loop:
            return self.finish(self._function(*args, **kwargs))
        with _running(_event_loop()):
            result = self._function(*args, **kwargs)
        return self.finish(result)

    def _awaited(self, awaitable: Any) -> Any:
        import asyncio

        if asyncio.isfuture(awaitable):
            if _is_unattended(awaitable):
                return awaitable
            self.saw_lazy = True
            if awaitable.get_loop().is_running():  # an async test's, which is waiting for us
                self._needs_loop = True
            else:
                _run(awaitable, awaitable.get_loop())
            return awaitable
        self.saw_lazy = True
        if not asyncio.iscoroutine(awaitable):
            _run(awaitable)
            return awaitable
        self.saw_coroutine = True
        while inspect.iscoroutine(value := _run(awaitable)):
            awaitable = value
        return _Ready(value) if self._returns_coroutine else value

    def _items(self) -> Iterator[Any]:
        yield from self._call_again()

    async def _async_items(self) -> AsyncIterator[Any]:
        async for item in self._call_again():
            yield item


class _Ready(Coroutine[Any, Any, Any]):
    """A coroutine that has its value already, and does not warn if it is never awaited."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def send(self, _: Any) -> Any:
        raise StopIteration(self._value)

    def throw(self, error: Any, *_: Any) -> Any:
        raise error

    def close(self) -> None:
        pass

    def __await__(self) -> Any:
        yield from ()
        return self._value


@contextlib.contextmanager
def _refusing_dropped_coroutines() -> Iterator[None]:
    """Raise if the benchmark's own frame discards a coroutine, whose work then never runs."""
    dropped = []
    # Python calls this for each such coroutine, whatever the filters of warnings say.
    warn = vars(warnings)["_warn_unawaited_coroutine"]

    def note(coroutine: Any) -> None:
        caller = sys._getframe(1).f_back
        if caller and caller.f_code is Finisher._first_call.__code__:
            dropped.append(coroutine.__qualname__)
        else:
            warn(coroutine)

    vars(warnings)["_warn_unawaited_coroutine"] = note
    try:
        yield
    finally:
        vars(warnings)["_warn_unawaited_coroutine"] = warn
    if dropped:
        raise NeverAwaited(
            f"the benchmark drops the coroutine {dropped[0]}(), so it never runs; return it"
        )


def _unchanged(result: Any) -> Any:
    return result


def _is_unattended(future: Any) -> bool:
    """Whether it is a bare future that nothing is going to resolve, so that a wait would hang."""
    import asyncio

    loop = future.get_loop()
    others = asyncio.all_tasks(loop) - {asyncio.current_task(loop)}
    due = getattr(loop, "_ready", None) or getattr(loop, "_scheduled", None)
    return type(future) is asyncio.Future and not (future._callbacks or others or due)


def _consume(items: Iterator[Any]) -> None:
    start = now()
    while next(islice(items, _ITEMS_BETWEEN_LOOKS, None), _END) is not _END:
        _skip_if_endless(start)


async def _consume_async(items: AsyncIterator[Any]) -> None:
    start = now()
    async for _ in items:
        _skip_if_endless(start)


def _skip_if_endless(start: float) -> None:
    if now() - start > _ENDLESS:
        raise Skip(
            f"It returns a generator that had not ended after {_ENDLESS:g} s. "
            "Take the items that should be timed inside the benchmarked function."
        )


def _run(awaitable: Awaitable[Any], loop: Any = None) -> Any:
    import asyncio

    loop = loop or _event_loop()
    if asyncio._get_running_loop() is None:
        return loop.run_until_complete(awaitable)
    with _running(None):  # an async test's loop would refuse to let another run
        return loop.run_until_complete(awaitable)


@contextlib.contextmanager
def _running(loop: Any) -> Iterator[None]:
    import asyncio

    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)


@cache
def _event_loop() -> Any:
    """The worker's one event loop. A discarded loop would warn in whichever test runs next."""
    import asyncio

    loop = asyncio.new_event_loop()
    loop.time = now  # type: ignore[method-assign]  # or, with time frozen, no sleep would end
    return loop
