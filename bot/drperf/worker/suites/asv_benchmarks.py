"""Importing an asv suite and calling its benchmarks, by asv's rules."""

from __future__ import annotations

import hashlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import math
import os
import pickle
import pkgutil
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ..calls import Calls
from ..exceptions import Skip
from ..lazy import Function
from ..naming import stable_ids
from ..session import Session
from .asv import DEFINITION
from .children import RawTimings
from .files import is_within, read
from .found import Source
from .sizes import deep_size

_KIND = re.compile(r"(timeraw|time|peakmem|mem|track)_.|(Timeraw|Time|PeakMem|Mem|Track)[A-Z_].")
# Of benchmarks that `DEFINITION` misses: inherited ones, and those named in camel case.
_HINT = re.compile(r"(?m)^class [^\W_]\w*\((?!object\))\w|def (Time|PeakMem|Mem|Track)[A-Z_r]")


class Loader:
    """Imports the modules of one source, and adds their benchmarks to the session's."""

    def __init__(self, source: Source, session: Session) -> None:
        self._session, self._found, self._orders = session, session.found, session.orders
        self._root = Path(self._orders.checkout, source.root)
        self._path, _, self._name = source.path.partition("::")

    def load(self) -> None:
        self._visit(self._root.name, self._root / "__init__.py", self._import_root)

    def _visit(self, name: str, file: Path, import_it: Callable[[str], ModuleType]) -> None:
        """Load a module and those inside it. One that fails costs only its own benchmarks."""
        is_package = file.name == "__init__.py"
        relative = file.relative_to(self._orders.checkout)
        own = str(relative.parent if is_package else relative)
        wanted = is_within(str(relative), self._path)
        if own in self._orders.ignore or not (wanted or is_within(self._path, own)):
            return
        self._session.importing(own)
        try:
            module = import_it(name)
            cases = list(_cases_in(module, self._session)) if wanted else []
        except BaseException as error:
            self._found.errors[own] = error
            text = read(file)
            if not (
                is_package or own == self._path or DEFINITION.search(text) or _HINT.search(text)
            ):
                self._found.bystanders.append(own)
            return
        self._add(str(relative), cases)
        for child in pkgutil.iter_modules([str(file.parent)] if is_package else []):
            leaf = f"{child.name}/__init__.py" if child.ispkg else f"{child.name}.py"
            if child.name not in ("__main__", "conftest"):
                self._visit(f"{name}.{child.name}", file.parent / leaf, importlib.import_module)

    def _add(self, file: str, cases: Sequence[Case]) -> None:
        ids = stable_ids((f"{file}::{case.name}" for case in cases), self._orders.checkout)
        for name, case in zip(ids, cases):
            named = not self._name or f"{case.name}(".startswith(
                (f"{self._name}(", f"{self._name}.")
            )
            if named:
                self._found.offer(name, case.run, self._orders.keyword)
                if case.timeout:
                    self._found.timeouts[name] = case.timeout

    def _import_root(self, name: str) -> ModuleType:
        """Import the suite under its folder's name, for absolute and relative imports alike."""
        known = sys.modules.get(name)
        if known and str(self._root) in getattr(known, "__path__", ()):
            return known
        for stale in [key for key in sys.modules if key.startswith(f"{name}.")]:
            del sys.modules[stale]
        init = self._root / "__init__.py"
        spec = importlib.util.spec_from_file_location(name, init) if init.exists() else None
        spec = spec or importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(self._root)]
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        if spec.loader and init.exists():
            spec.loader.exec_module(module)
        return module


def _cases_in(module: ModuleType, session: Session) -> Iterator[Case]:
    """One for each benchmark and each combination of its parameters."""
    for owner, name in _benchmarks_in(module):
        params = list(_Benchmark(module, owner, name).get("params", []))
        axes = params if not params or isinstance(params[0], (list, tuple)) else [params]
        for values in itertools.product(*axes):
            yield Case(session, module, owner, name, values)


def _benchmarks_in(module: ModuleType) -> Iterator[tuple[type | None, str]]:
    """Each one's class, if it is a method, and its name."""
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value) and _kind_of(name, value):
            yield None, name
        elif inspect.isclass(value) and not inspect.isabstract(value):
            for method in dir(value):
                member = inspect.getattr_static(value, method, None)
                function = getattr(member, "__func__", member)
                if inspect.isfunction(function) and _kind_of(method, function):
                    yield value, method


def _kind_of(name: str, function: Function) -> str | None:
    name = getattr(function, "benchmark_name", name).rpartition(".")[2]
    match = _KIND.match(name)
    return (match[1] or match[2].lower()) if match else None


class _Benchmark:
    """A function, with asv's attributes from itself, then its class, then its module."""

    def __init__(self, module: ModuleType, owner: Any, name: str) -> None:
        holders = [module] if owner is None else [owner(), module]
        self.function = getattr(holders[0], name)
        self._holders = [self.function, *holders]

    def get(self, name: str, default: Any = None) -> Any:
        values = (getattr(holder, name, None) for holder in self._holders)
        return next((value for value in values if value is not None), default)

    def hooks(self, name: str) -> list[Function]:
        """Each `setup` or `teardown`, innermost first. As in asv, `setUp` counts too."""
        keys = ((holder, key) for holder in self._holders for key in dir(holder))
        hooks = (getattr(holder, key) for holder, key in keys if key.lower() == name)
        return [hook for hook in hooks if callable(hook)]


class Case:
    """One benchmark with one combination of parameters."""

    def __init__(
        self, session: Session, module: ModuleType, owner: Any, name: str, values: Sequence[Any]
    ) -> None:
        self._session, self._values = session, tuple(values)
        # A new instance for each run, so that what one set up is gone by the next.
        self._new = partial(_Benchmark, module, owner, name)
        benchmark = self._new()
        self._kind = _kind_of(name, benchmark.function)
        plain = f"{owner.__name__}.{name}" if owner else name
        arguments = ", ".join(_show(value, session.orders.checkout) for value in values)
        self.name = f"{plain}({arguments})" if values else plain
        self.timeout = float(benchmark.get("timeout", 0))
        if self.timeout and (cache := benchmark.get("setup_cache")):
            self.timeout += float(getattr(cache, "timeout", self.timeout))

    def run(self) -> None:
        benchmark = self._new()
        if getattr(benchmark.function, "skip_benchmark", False):
            raise Skip("It is marked to be skipped.")
        if self._values in map(_as_tuple, benchmark.get("skip_params", [])):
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
        """`setup_cache`'s result, as arguments. It runs once a side, where benchmarks then run."""
        make = benchmark.get("setup_cache")
        key = f"{make.__module__}.{make.__qualname__}" if make else ""
        folder = Path(
            self._session.orders.home, "asv", hashlib.sha256(key.encode()).hexdigest()[:16]
        )
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if make is None:
            return ()
        saved, surroundings = folder / "drperf-cache.pickle", self._session.surroundings
        if not saved.exists():
            for hook in benchmark.hooks("setup")[::-1]:
                if not inspect.ismethod(hook) and not inspect.signature(hook).parameters:
                    _skipping(hook, ())
            draft = saved.with_suffix(f".{os.getpid()}")
            draft.write_bytes(self._made_cache())
            draft.replace(saved)
            self._session.probes.tell("begin")
        with saved.open("rb") as file:
            cache, surroundings.found["setup_cache"] = pickle.load(file)
        return () if cache is None else (cache,)

    def _made_cache(self) -> bytes:
        """A pickle of `setup_cache`'s result, and of the seconds that it took."""
        cache = _skipping(self._new().get("setup_cache"), ())
        return pickle.dumps((cache, self._session.surroundings.seconds()))


def _skipping(hook: Function, args: Sequence[Any]) -> Any:
    """Call a set-up hook, for which `NotImplementedError` means a skip."""
    try:
        return hook(*args)
    except NotImplementedError as error:
        raise Skip(
            str(error) or "Its setup raised NotImplementedError.", error.__context__
        ) from None


def _as_tuple(entry: Any) -> tuple[Any, ...]:
    return tuple(entry) if isinstance(entry, (list, tuple)) else (entry,)


def _show(value: Any, checkout: str) -> str:
    """A parameter as it stands in an id: short, on one line, and the same in every process."""
    if isinstance(value, (set, frozenset)):
        return f"{{{', '.join(sorted(_show(item, checkout) for item in value))}}}"[:80]
    text = repr(value).replace(f"{checkout}/", "").replace(checkout, ".")
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())[:80]
