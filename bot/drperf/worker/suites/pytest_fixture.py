"""The `benchmark` fixture, as pytest-benchmark defines it, taking its orders from the session."""

from __future__ import annotations

import contextlib
import inspect
import statistics
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import pytest

from ..calls import Calls
from ..lazy import Function
from ..session import Session


class Lockstep:
    """The fixture's two ways of measuring. They replace the plugin's own where it is installed."""

    _drperf_session: Session
    _drperf_used = False
    stats: Any = None

    def __call__(self, function_to_benchmark: Function, *args: Any, **kwargs: Any) -> Any:
        return self._drperf_measure(Calls(function_to_benchmark, args, kwargs))

    def pedantic(
        self,
        target: Function,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Function | None = None,
        teardown: Function | None = None,
        rounds: int = 1,  # beyond one, the controller decides how many
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if iterations < 1 or (iterations > 1 and setup):
            raise ValueError("`iterations` must be 1 with a `setup` function, and never less")
        calls = Calls(
            target,
            args,
            kwargs,
            setup=setup,
            teardown=teardown,
            iterations=iterations,
            warmup_rounds=warmup_rounds,
            once=rounds == iterations == 1 and not (setup or warmup_rounds),
        )
        return self._drperf_measure(calls)

    def _drperf_measure(self, calls: Calls) -> Any:
        if self._drperf_used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self._drperf_used = True
        self._mode = "benchmark(...)"  # or the plugin warns that its fixture went unused
        result = self._drperf_session.measure(calls)
        self._drperf_record(self._drperf_session.seconds_per_call)
        return result

    def _drperf_record(self, seconds: Sequence[float]) -> None:
        """Fill `stats`, which tests read to work out a throughput."""
        if hasattr(type(self), "_make_stats"):
            stats = self._make_stats(1)  # type: ignore[attr-defined]
            for value in seconds:
                stats.update(value)
        else:
            self.stats = _Statistics(seconds)


class Fixture(Lockstep):
    """Stands in when no plugin provides the fixture."""

    enabled, disabled = True, False

    def __init__(self, session: Session, node: Any) -> None:
        self._drperf_session = session
        self.name, self.fullname = node.name, node.nodeid
        case, marker = getattr(node, "callspec", None), node.get_closest_marker("benchmark")
        self.param: str | None = case.id if case else None
        self.params: dict[str, Any] | None = case.params if case else None
        self.group: str | None = marker.kwargs.get("group") if marker else None
        self.extra_info: dict[str, Any] = {}


def supply_fixtures(plugins: pytest.PytestPluginManager, session: Session) -> None:
    """Register each of the two fixtures that no installed plugin provides."""

    class Benchmark:
        @pytest.fixture
        def benchmark(self, request: pytest.FixtureRequest) -> Fixture:
            return Fixture(session, request.node)

    class CodSpeed:
        @pytest.fixture
        def codspeed_benchmark(self, benchmark: Fixture) -> Fixture:
            return benchmark

    if not plugins.hasplugin("codspeed"):
        if not plugins.hasplugin("benchmark"):
            plugins.register(Benchmark())
        plugins.register(CodSpeed())


def take_over(fixture: Any, session: Session) -> None:
    """Switch a plugin's fixture to lockstep. It stays of its class, which the plugin checks."""
    kind = type(fixture)
    if kind.__module__.startswith(("pytest_benchmark.", "pytest_codspeed.")):
        # CodSpeed's fixture hides `__class__` behind a property.
        vars(object)["__class__"].__set__(fixture, type(kind.__name__, (Lockstep, kind), {}))
        fixture._drperf_session = session


@contextlib.contextmanager
def timing_whole_test(item: Any, session: Session) -> Iterator[None]:
    """Time a test that has only CodSpeed's marker as one call. Its fixtures are not timed."""
    is_plain = type(item) is pytest.Function and not inspect.iscoroutinefunction(item.obj)
    # pytest's own call costs more than a quick test, but only it can run the other kinds.
    name = "obj" if is_plain else "runtest"
    original = getattr(item, name)

    def measured(**fixtures: Any) -> None:
        session.measure(Calls(original, (), fixtures))

    setattr(item, name, measured)
    try:
        yield
    finally:
        setattr(item, name, original)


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
