"""Calling one asv benchmark by asv's rules."""

from __future__ import annotations

import hashlib
import inspect
import itertools
import math
import os
import pickle
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..calls import Calls, Function
from ..children import RawTimings
from ..sizes import deep_size
from .found import Skip

if TYPE_CHECKING:
    from ..session import Session

_KIND = re.compile(r"(timeraw|time|peakmem|mem|track)_.|(Timeraw|Time|PeakMem|Mem|Track)[A-Z_].")


def kind_of(name: str, function: Function) -> str | None:
    name = getattr(function, "benchmark_name", name).rpartition(".")[2]
    match = _KIND.match(name)
    return (match[1] or match[2].lower()) if match else None


def cases_of(session: Session, module: ModuleType, owner: Any, name: str) -> Iterator[Case]:
    """One for each combination of parameters."""
    params = list(_Benchmark(module, owner, name).get("params", []))
    axes = params if not params or isinstance(params[0], (list, tuple)) else [params]
    for values in itertools.product(*axes):
        yield Case(session, module, owner, name, values)


class _Benchmark:
    """Attributes come from the function, then its class, then its module."""

    def __init__(self, module: ModuleType, owner: Any, name: str) -> None:
        holders = [module] if owner is None else [owner(), module]
        self.function = getattr(holders[0], name)
        self._holders = [self.function, *holders]

    def get(self, name: str, default: Any = None) -> Any:
        values = (getattr(holder, name, None) for holder in self._holders)
        return next((value for value in values if value is not None), default)

    def hooks(self, name: str) -> list[Function]:
        """Innermost first. asv takes `setUp` for `setup`."""
        keys = ((holder, key) for holder in self._holders for key in dir(holder))
        hooks = (getattr(holder, key) for holder, key in keys if key.lower() == name)
        return [hook for hook in hooks if callable(hook)]


class Case:
    def __init__(
        self, session: Session, module: ModuleType, owner: Any, name: str, values: Sequence[Any]
    ) -> None:
        self._session, self._values = session, tuple(values)
        # A new instance for each run, so that what one set up is gone by the next.
        self._new = partial(_Benchmark, module, owner, name)
        benchmark = self._new()
        self._kind = kind_of(name, benchmark.function)
        plain = f"{owner.__name__}.{name}" if owner else name
        arguments = ", ".join(_show(value, session.orders.checkout) for value in values)
        self.name = f"{plain}({arguments})" if values else plain
        self.timeout = float(benchmark.get("timeout", 0))
        if self.timeout and (cache := benchmark.get("setup_cache")):
            self.timeout += float(getattr(cache, "timeout", self.timeout))

    def run(self, following: str | None) -> None:
        benchmark = self._new()
        if getattr(benchmark.function, "skip_benchmark", False):
            raise Skip("It is marked to be skipped.")
        if self._values in [tuple(each) for each in _tuples(benchmark.get("skip_params", []))]:
            raise Skip("These parameters are marked to be skipped.")
        args = (*self._cache(benchmark), *self._values)
        setups, teardowns = benchmark.hooks("setup")[::-1], benchmark.hooks("teardown")

        def setup() -> None:
            for hook in setups:
                _skipping(hook, args)

        def teardown(*_: Any) -> None:
            for hook in teardowns:
                hook(*args)

        number = int(benchmark.get("number", 0))
        try:
            if self._kind == "time" and (setups or (teardowns and number)):
                # A call may use up what `setup` made, so each gets its own.
                each = 1 if setups else number
                calls = Calls(
                    benchmark.function, args, setup=setup, teardown=teardown, iterations=each
                )
                self._session.measure(calls)
                return
            setup()
            try:
                self._measure(benchmark, args, number)
            finally:
                teardown()
        except NotImplementedError as error:
            if type(error).__name__ != "SkipNotImplemented":
                raise
            raise Skip(str(error) or "It raised SkipNotImplemented.") from None

    def _measure(self, benchmark: _Benchmark, args: Sequence[Any], number: int) -> None:
        session, function = self._session, benchmark.function
        if self._kind == "time":
            session.measure(Calls(function, args))
        elif self._kind == "timeraw":
            code = function(*args)
            statement, setup = map(textwrap.dedent, code if isinstance(code, tuple) else (code, ""))
            env = {str(key): str(value) for key, value in benchmark.get("env", {}).items()}
            session.measure(RawTimings(session.orders, statement, setup, number or 1, env))
        else:
            result = session.measure(Calls(function, args, once=True), timed=False)
            if self._kind == "mem":
                session.report_value("size", deep_size(result), "bytes")
            elif self._kind == "track":
                if result is None or not math.isfinite(result):
                    raise Skip("It returned no number.")
                session.report_value("value", float(result), str(benchmark.get("unit", "")))

    def _cache(self, benchmark: _Benchmark) -> tuple[Any, ...]:
        """`setup_cache` runs once for each side, in the folder where its benchmarks then run."""
        make = benchmark.get("setup_cache")
        key = f"{make.__module__}.{make.__qualname__}" if make else ""
        folder = Path(
            self._session.orders.home, "asv", hashlib.sha256(key.encode()).hexdigest()[:16]
        )
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if make is None:
            return ()
        saved = folder / "drperf-cache.pickle"
        if not saved.exists():
            for hook in benchmark.hooks("setup")[::-1]:
                if not inspect.ismethod(hook) and not inspect.signature(hook).parameters:
                    _skipping(hook, ())
            draft = saved.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps(_skipping(self._new().get("setup_cache"), ())))
            draft.replace(saved)
            self._session.probes.begin()
        with saved.open("rb") as file:
            cache = pickle.load(file)
        return () if cache is None else (cache,)


def _skipping(hook: Function, args: Sequence[Any]) -> Any:
    try:
        return hook(*args)
    except NotImplementedError as error:
        raise Skip(
            str(error) or "Its setup raised NotImplementedError.", error.__context__
        ) from None


def _tuples(entries: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (entry if isinstance(entry, (list, tuple)) else (entry,) for entry in entries)


def _show(value: Any, checkout: str) -> str:
    """Short, on one line, and the same in every process."""
    if isinstance(value, (set, frozenset)):
        return f"{{{', '.join(sorted(_show(item, checkout) for item in value))}}}"[:80]
    text = repr(value).replace(f"{checkout}/", "").replace(checkout, ".")
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())[:80]
