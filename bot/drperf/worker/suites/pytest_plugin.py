"""Runs a suite under pytest: pytest collects and sets up, and the session decides when."""

from __future__ import annotations

import contextlib
import fnmatch
import sys
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ..exceptions import Skip
from ..scripts.program import seed
from ..session import Session
from .pytest_fixture import MORE_CALLS, Lockstep
from .pytest_kind import FIXTURES, defines_benchmarks
from .pytest_options import Options, arguments, explained
from .pytest_requests import takes_fixture
from .pytest_selection import Selection
from .pytest_tests import WholeTest

Wrapper = Generator[None, Any, None]


def run_pytest(suites: Sequence[str], session: Session) -> None:
    """Serves the session from inside pytest, and returns only if pytest does not get that far."""
    orders, found = session.orders, session.found
    # Without their `::test` parts: pytest gives up on the whole suite if a side lacks one test.
    named = dict.fromkeys(suite.partition("::")[0] for suite in suites)
    paths = [path for path in named if path not in orders.ignore]
    if not paths:
        return
    plugin = Plugin(suites, session)
    paths = list(dict.fromkeys(map(_above_brackets, paths)))
    sys.argv = ["pytest", *orders.pytest_args, *paths]
    try:
        if not hasattr(pytest, "version_tuple"):
            raise RuntimeError(f"pytest {pytest.__version__} is too old; install 7.0 or later")
        pytest.main([*arguments(orders), *paths], plugins=[plugin, *plugin.helpers])
    except BaseException as error:  # a conftest can skip, or exit
        plugin.fatal = plugin.fatal or error
    fatal = plugin.fatal or pytest.UsageError("pytest stopped before it collected the suite")
    if isinstance(fatal, pytest.skip.Exception):
        found.skips[""] = str(fatal)
    else:
        found.errors[""] = explained(fatal, orders)


def _above_brackets(path: str) -> str:
    """The folder above any bracket in `path`, which pytest would take for a test's parameters."""
    return path.partition("[")[0].rpartition("/")[0] or "." if "[" in path else path


class Plugin:
    def __init__(self, suites: Sequence[str], session: Session) -> None:
        self._suites, self._session = suites, session
        self._orders, self._found = session.orders, session.found
        self._named = {Path(self._orders.checkout, suite.partition("::")[0]) for suite in suites}
        self._unsampled = {Path(self._orders.checkout, file) for file in self._orders.unsampled}
        self._is_ordinary = False  # the running test
        self._items: dict[str, pytest.Item] = {}
        self._options, self._lockstep = Options(self._orders), Lockstep(session)
        self._selection = Selection(suites, session)
        self.helpers = (self._options, self._lockstep, self._selection)  # with hooks of their own
        self._trouble: BaseException | None = None  # the running test's failure or skip
        self.fatal: BaseException | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        self._options.override_early(early_config)
        yield from self._note_fatal()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        yield from self._note_fatal()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self._options.override(config)
        for marker in FIXTURES:
            config.addinivalue_line("markers", f"{marker}: a benchmark, with its options")
        self._lockstep.supply_fixtures(config.pluginmanager)
        yield from self._note_fatal()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self) -> Wrapper:
        yield from self._note_fatal()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.fatal = self.fatal or excinfo.value

    def _note_fatal(self) -> Wrapper:
        """Keep what a hook raises, which `pytest.main` would turn into an exit status."""
        outcome = yield
        if outcome.excinfo:
            self.fatal = self.fatal or outcome.excinfo[1]

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        return True  # pytest-timeout would count the wait for the other side

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path in self._unsampled:
            return True
        # Where `_above_brackets` gave pytest a whole folder, keep to the paths that were named.
        if not any("[" in suite.partition("::")[0] for suite in self._suites):
            return None
        above = {collection_path, *collection_path.parents}
        wanted = any(path in above or collection_path in path.parents for path in self._named)
        return None if wanted else True

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Any:
        """Collect the likes of `bench_model.py`, which plain pytest runs only when named."""
        patterns = parent.config.getini("python_files")
        names = (file_path.name, str(file_path))
        usual = any(fnmatch.fnmatch(n, p) for n in names for q in patterns for p in (q, f"*/{q}"))
        wanted = file_path in self._named or defines_benchmarks(file_path)
        if usual or parent.session.isinitpath(file_path) or not wanted:
            return None
        return pytest.Module.from_parent(parent, path=file_path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        if isinstance(collector, pytest.Module):
            self._session.importing(collector.nodeid)
        report = (yield).get_result()
        if report.passed:
            return
        path = "" if collector.nodeid == "." else collector.nodeid
        if report.skipped:
            self._found.skips[path] = _skip_reason(report)
        else:
            self._found.errors[path] = report.call.excinfo.value

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        # pytest has just dropped this fixture's value for the previous parameter.
        is_shared = fixturedef.scope != "function"
        if is_shared:
            self._session.probes.tell("note_release")
        yield
        if is_shared:
            self._session.probes.tell("note_release")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        torch = sys.modules.get("torch")
        threads = torch.get_num_threads() if torch else None
        with contextlib.ExitStack() as stack:
            if not (self._is_ordinary or takes_fixture(item, self._orders.checkout)):
                stack.enter_context(self._lockstep.timing_whole_test(item))
            yield
        fixture = self._lockstep.fixture
        marker = item.get_closest_marker("benchmark")
        group = getattr(fixture, "group", None) or (marker and marker.kwargs.get("group"))
        self._session.report_labels(group, getattr(fixture, "extra_info", {}))
        # Otherwise a benchmark's threads would depend on which one ran before it.
        if torch and torch.get_num_threads() != threads:
            torch.set_num_threads(threads)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        report = (yield).get_result()
        raised = call.excinfo.value if call.excinfo else None
        if report.skipped:
            self._trouble = Skip(_skip_reason(report), raised and raised.__context__)
        elif report.failed and (self._trouble is None or isinstance(self._trouble, Skip)):
            self._trouble = raised or RuntimeError(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Serve the controller. It never returns, so no plugin gets to save or print results."""
        self._items = self._selection.benchmarks(session)
        for name, item in self._items.items():
            if self._selection.is_benchmark(item):
                self._found.add(name, partial(self._run, name, item))
            else:
                self._found.add(name, partial(self._run_ordinary, name, item))
                self._found.tests.append(name)
        self._session.serve()

    def _run(self, name: str, item: pytest.Item) -> None:
        self._is_ordinary = False
        self._lockstep.begin(name)
        # The controller may have passed over the test that it announced.
        item.session._setupstate.teardown_exact(item)
        # With the true next test, pytest keeps the fixtures that the two share.
        following = self._items.get(self._session.following or "")
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        trouble, self._trouble = self._trouble, None
        if trouble and (departure := self._lockstep.departure_behind(trouble)):
            self._session.report_departure(name, departure)
        self._lockstep.begin("")  # or its arguments would lend their memory to the next one
        if trouble:
            raise trouble

    def _run_ordinary(self, name: str, item: pytest.Item) -> None:
        def run(following: Any) -> None:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            trouble, self._trouble = self._trouble, None
            if trouble:
                raise trouble

        self._is_ordinary, decided = True, self._orders.departures.get(name, {})
        item.session._setupstate.teardown_exact(item)
        seed(0)
        calls = WholeTest(item, run, once=decided.get(MORE_CALLS, False))
        try:
            self._session.measure(calls)
        except BaseException:
            if calls.made > 1 and MORE_CALLS not in decided:
                self._session.report_departure(name, MORE_CALLS)
            raise


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"Expected to fail. {report.wasxfail}".strip()
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return str(reason).removeprefix("Skipped: ")
