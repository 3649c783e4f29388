"""The `benchmark` fixture, as its two plugins define it, taking its orders from the session."""

from __future__ import annotations

import contextlib
import inspect
import re
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import pytest

from ..calls import Calls, CallsAsWritten
from ..lazy import Function
from ..session import Session

_BENCHMARK_MODULE, _CODSPEED_MODULE = "pytest_benchmark.fixture", "pytest_codspeed.plugin"
# How we depart from the plugins: we make more calls, and return a coroutine's value.
MORE_CALLS, _AWAITING = "more calls", "awaiting"
_WANTED_A_COROUTINE = re.compile(r"await|coroutine|attribute '(close|send)'")


class Lockstep:
    """Measures for the running test, in place of the methods of the fixture's class."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._taken_over: set[type] = set()
        self.begin("")

    def begin(self, name: str) -> None:
        self.fixture: Any = None  # once the test has called it
        self._calls: Calls | None = None
        self._returned = False
        self._calls_written: int | None = None  # where the test says how many
        self._decided = self._session.orders.departures.get(name, {})
        self._barred = [departure for departure, barred in self._decided.items() if barred]

    def departure_behind(self, failure: BaseException) -> str | None:
        """What we did, and a plugin would not have, that may have made the test fail."""
        calls, written = self._calls, self._calls_written
        only_traced = self._returned and not self._session.seconds_per_call
        if calls is None or only_traced:
            return None
        misused = isinstance(failure, (TypeError, ValueError, AttributeError))
        awaited = calls.finisher.saw_coroutine and _AWAITING not in self._decided
        if awaited and misused and _WANTED_A_COROUTINE.search(str(failure)):
            return _AWAITING
        if not written or MORE_CALLS in self._decided:
            return None
        cut_short = calls.made < written and not self._returned
        return None if calls.made == written or cut_short else MORE_CALLS

    def pytest_plugin_registered(self) -> None:
        """Take the plugins' classes over before a conftest can extend or wrap them."""
        for module in (_BENCHMARK_MODULE, _CODSPEED_MODULE):
            if kind := getattr(sys.modules.get(module), "BenchmarkFixture", None):
                self._take_over(kind)

    def supply_fixtures(self, plugins: pytest.PytestPluginManager) -> None:
        """Register each of the fixtures that no installed plugin provides."""
        self._take_over(Fixture)
        if not plugins.hasplugin("codspeed"):
            if not plugins.hasplugin("benchmark"):
                plugins.register(_BenchmarkFixtures())
            plugins.register(_CodSpeedFixtures())

    @contextlib.contextmanager
    def timing_whole_test(self, item: Any) -> Iterator[None]:
        """Time a test that has only CodSpeed's marker as one call. Its fixtures are not timed."""
        is_plain = type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj)
        # pytest's own call costs more than a quick test, but only it can run the other kinds.
        name = "obj" if is_plain else "runtest"
        original = getattr(item, name)

        def measured(**fixtures: Any) -> None:
            self._calls_written = 1
            self._calls = Calls(original, (), fixtures, once=MORE_CALLS in self._barred)
            self._session.measure(self._calls)

        setattr(item, name, measured)
        try:
            yield
        finally:
            setattr(item, name, original)

    def _take_over(self, kind: Any) -> None:
        def call(fixture: Any, /, *args: Any, **kwargs: Any) -> Any:
            name = "function_to_benchmark" if "function_to_benchmark" in kwargs else "target"
            function, *rest = args or [kwargs.pop(name)]
            calls = Calls(function, rest, kwargs, returns_coroutine=_AWAITING in self._barred)
            return self._measure(fixture, calls)

        def pedantic(fixture: Any, /, *args: Any, **kwargs: Any) -> Any:
            is_codspeed = kind.__module__ == _CODSPEED_MODULE
            return self._measure(fixture, self._pedantic(is_codspeed, *args, **kwargs))

        if kind not in self._taken_over:
            self._taken_over.add(kind)
            kind.__call__, kind.pedantic = call, pedantic

    def _pedantic(
        self,
        is_codspeed: bool,
        /,
        target: Function,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Function | None = None,
        teardown: Function | None = None,
        rounds: int | None = None,  # beyond one, the controller decides how many
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Calls:
        if iterations < 1 or (iterations > 1 and setup):
            raise ValueError("`iterations` must be 1 with a `setup` function, and never less")
        if setup and (args or kwargs):  # CodSpeed passes them to `setup` too
            given = partial(setup, *args, **(kwargs or {}))
            if _is_complete(given) and (is_codspeed or not _is_complete(setup)):
                setup = given
        options: dict[str, Any] = {
            "setup": setup,
            "teardown": teardown,
            "iterations": iterations,
            "warmup_rounds": warmup_rounds,
            "returns_coroutine": _AWAITING in self._barred,
        }
        written = CallsAsWritten(target, args, kwargs, rounds=rounds or 1, **options)
        # With `setup` and no word on rounds, each call is most likely as good as the first.
        if MORE_CALLS in self._barred or (written.total == 1 and (rounds or not setup)):
            return written
        self._calls_written = written.total
        return Calls(target, args, kwargs, **options)

    def _measure(self, fixture: Any, calls: Calls) -> Any:
        if self._calls:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self.fixture, self._calls = fixture, calls
        fixture._mode = "benchmark(...)"  # or the plugin warns that its fixture went unused
        result = self._session.measure(calls)
        self._returned = True
        _fill_stats(fixture, self._session.seconds_per_call)
        return result if calls.once else calls.finisher.real(result)


def _is_complete(function: Function) -> bool:
    """Whether its signature shows that it can be called with no further arguments."""
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True


class Fixture:
    """Stands in when no plugin provides the fixture. `Lockstep` gives it its ways of measuring."""

    enabled, disabled = True, False
    stats: Any = None
    __call__: Function

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request, node = request, request.node
        self.name, self.fullname = node.name, node.nodeid
        case, marker = getattr(node, "callspec", None), node.get_closest_marker("benchmark")
        self.param: str | None = case.id if case else None
        self.params: dict[str, Any] | None = case.params if case else None
        self.group: str | None = marker.kwargs.get("group") if marker else None
        self.extra_info: dict[str, Any] = {}

    def weave(self, target: object, **options: Any) -> None:
        """Measure `target` when the test's code comes to call it."""

        def measured(function: Function) -> Function:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        woven = import_module("aspectlib").weave(target, measured, **options)
        self._request.addfinalizer(woven.rollback)

    patch = weave


class _BenchmarkFixtures:
    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Fixture:
        return Fixture(request)

    @pytest.fixture
    def benchmark_weave(self, benchmark: Fixture) -> Function:
        return benchmark.weave


class _CodSpeedFixtures:
    @pytest.fixture
    def codspeed_benchmark(self, benchmark: Fixture) -> Fixture:
        return benchmark


def _fill_stats(fixture: Any, seconds: Sequence[float]) -> None:
    """Tests read `stats` to work out a throughput."""
    if hasattr(type(fixture), "_make_stats"):
        stats = fixture._make_stats(1)
        for value in seconds:
            stats.update(value)
    else:
        fixture.stats = _Statistics(seconds or [0.0])  # a traced run has none


class _Statistics(dict[str, Any]):
    """`benchmark.stats` where pytest-benchmark is absent."""

    def __init__(self, seconds: Sequence[float]) -> None:
        mean = statistics.fmean(seconds)
        super().__init__(
            data=list(seconds),
            min=min(seconds),
            max=max(seconds),
            mean=mean,
            median=statistics.median(seconds),
            stddev=statistics.pstdev(seconds),
            total=sum(seconds),
            rounds=len(seconds),
            ops=1 / mean if mean else 0.0,
        )
        self.stats = SimpleNamespace(**self)
