"""Runs a suite under pytest: pytest collects and sets up, and the session decides when."""

from __future__ import annotations

import contextlib
import fnmatch
import re
import sys
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ..exceptions import Skip
from ..naming import stable_ids
from ..session import Session
from .pytest_fixture import supply_fixtures, take_over, timing_whole_test
from .pytest_kind import FIXTURES, defines_benchmarks, uses_benchmarks

Wrapper = Generator[None, Any, None]

# Options that switch off the plugins that skip, trace, reorder or farm out tests, which is the
# controller's business. Each key is an option that exists only where its plugin is installed.
_PLUGIN_OVERRIDES: dict[str, dict[str, object]] = {
    "benchmark_skip": {
        "benchmark_skip": False,
        "benchmark_only": False,
        "benchmark_disable": False,
        "benchmark_compare": [],
        "benchmark_compare_fail": None,
    },
    "codspeed": {"codspeed": False},
    "numprocesses": {"numprocesses": 0, "dist": "no", "tx": [], "distload": False},
    "cov_source": {"cov_source": [], "no_cov": True},
    "randomly_reorganize": {"randomly_reorganize": False, "randomly_seed": 0},
    "random_order_enabled": {"random_order_enabled": False, "random_order_bucket": "none"},
    "reruns": {"reruns": 0},
    "forked": {"forked": False},
    "usepdb": {"usepdb": False, "lf": False, "stepwise": False, "collectonly": False},
}
# How a project keeps its benchmarks out of an ordinary test run.
_NOT_BENCHMARKS = re.compile(r"\bnot\s+((?:\w+_)?(?:bench(?:mark)?s?|perf(?:ormance)?))\b")


def run_pytest(suites: Sequence[str], session: Session) -> None:
    """Serves the session from inside pytest, and returns only if pytest does not get that far."""
    orders, found = session.orders, session.found
    # Without their `::test` parts: pytest gives up on the whole suite if a side lacks one test.
    named = dict.fromkeys(suite.partition("::")[0] for suite in suites)
    paths = [path for path in named if path not in orders.ignore]
    if not paths:
        return
    plugin = Plugin(suites, session)
    args = [
        *(f"--rootdir={orders.checkout}", "--capture=no", "--maxfail=0", "-q", "--no-header"),
        *("--continue-on-collection-errors", "-o", "faulthandler_timeout=0"),
        *(["-k", orders.keyword] if orders.keyword else []),
        *(f"--ignore={path}" for path in orders.ignore),
    ]
    paths = list(dict.fromkeys(map(_above_brackets, paths)))
    sys.argv = ["pytest", *paths]
    try:
        if not hasattr(pytest, "version_tuple"):
            raise RuntimeError(f"pytest {pytest.__version__} is too old; install 7.0 or later")
        pytest.main([*args, *paths], plugins=[plugin])
    except BaseException as error:  # a conftest can skip, or exit
        plugin.fatal = plugin.fatal or error
    fatal = plugin.fatal or RuntimeError("pytest stopped before it collected the suite")
    if isinstance(fatal, pytest.skip.Exception):
        found.skips[""] = str(fatal)
    else:
        found.errors[""] = _without_usage(fatal)


def _above_brackets(path: str) -> str:
    """The folder above any bracket in `path`, which pytest would take for a test's parameters."""
    return path.partition("[")[0].rpartition("/")[0] or "." if "[" in path else path


def _without_usage(error: BaseException) -> BaseException:
    """pytest's complaint about its options without its first line, which names no cause."""
    found = re.search(r": error: (.+)", str(error))
    if not (isinstance(error, pytest.UsageError) and found):
        return error
    lacks_plugin = re.match(r"unrecognized arguments:.* --benchmark-", found[1])
    return pytest.UsageError(found[1] + ("; install pytest-benchmark" if lacks_plugin else ""))


def _takes_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in FIXTURES)


def _is_selected(item: pytest.Item, suites: Sequence[str]) -> bool:
    if not (_takes_fixture(item) or any(map(item.get_closest_marker, FIXTURES))):
        return False
    path = item.nodeid.partition("::")[0]
    if not any(suite.startswith(f"{path}::") for suite in suites):
        return True
    return any(
        suite in (".", item.nodeid)
        or item.nodeid.startswith((f"{suite}/", f"{suite}::", f"{suite}["))
        for suite in suites
    )


class Plugin:
    def __init__(self, suites: Sequence[str], session: Session) -> None:
        self._suites, self._session = suites, session
        self._orders, self._found = session.orders, session.found
        self._named = {Path(self._orders.checkout, suite.partition("::")[0]) for suite in suites}
        self._items: dict[str, pytest.Item] = {}
        self._deselected: list[pytest.Item] = []
        self._trouble: BaseException | None = None  # the running test's failure or skip
        self.fatal: BaseException | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        _override(early_config.known_args_namespace)
        yield from self._note_fatal()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        yield from self._note_fatal()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        _override(config.option)
        config.option.markexpr = _NOT_BENCHMARKS.sub(r"(not \1 or \1)", config.option.markexpr)
        for marker in FIXTURES:
            config.addinivalue_line("markers", f"{marker}: a benchmark, with its options")
        supply_fixtures(config.pluginmanager, self._session)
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
        """Where `_above_brackets` gave pytest a whole folder, keep to the paths that were named."""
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
        if _is_ordinary_test_module(collector):
            self._found.bystanders.append(path)
        if report.skipped:
            self._found.skips[path] = _skip_reason(report)
        else:
            self._found.errors[path] = report.call.excinfo.value

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if not self._orders.keyword:
            self._deselected += [item for item in items if _is_selected(item, self._suites)]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        # pytest has just dropped this fixture's value for the previous parameter.
        is_shared = fixturedef.scope != "function"
        if is_shared:
            self._session.probes.tell("note_release")
        outcome = yield
        if is_shared:
            self._session.probes.tell("note_release")
        if fixturedef.argname in FIXTURES and not outcome.excinfo:
            take_over(outcome.get_result(), self._session)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        torch = sys.modules.get("torch")
        threads = torch.get_num_threads() if torch else None
        with contextlib.ExitStack() as stack:
            if not _takes_fixture(item):
                stack.enter_context(timing_whole_test(item, self._session))
            yield
        fixture = getattr(item, "funcargs", {}).get("benchmark")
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
        marks = session.config.option.markexpr
        by = f" with -m {marks!r}" if marks else ""
        for name in stable_ids((item.nodeid for item in self._deselected), self._orders.checkout):
            self._found.skips[name] = f"The project's pytest settings deselect it{by}."
        items = [item for item in session.items if _is_selected(item, self._suites)]
        ids = stable_ids((item.nodeid for item in items), self._orders.checkout)
        self._items = dict(zip(ids, items))
        for name, item in self._items.items():
            self._found.add(name, partial(self._run, item))
        self._session.serve()

    def _run(self, item: pytest.Item) -> None:
        # The controller may have passed over the test that it announced.
        item.session._setupstate.teardown_exact(item)
        # With the true next test, pytest keeps the fixtures that the two share.
        following = self._items.get(self._session.following or "")
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        trouble, self._trouble = self._trouble, None
        if trouble:
            raise trouble


def _override(options: object) -> None:
    for marker, overrides in _PLUGIN_OVERRIDES.items():
        if hasattr(options, marker):
            vars(options).update(overrides)


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"Expected to fail. {report.wasxfail}".strip()
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return str(reason).removeprefix("Skipped: ")


def _is_ordinary_test_module(collector: pytest.Collector) -> bool:
    """Whether a module seems to hold no benchmark, so that its failure is not ours to report."""
    return isinstance(collector, pytest.Module) and not (
        "bench" in collector.nodeid.lower()
        or b"benchmark" in collector.path.read_bytes()
        or uses_benchmarks(collector.path)
    )
