"""pytest's options in a worker: those that say "run the benchmarks", and none that get between."""

from __future__ import annotations

import contextlib
import re
import shlex

import pytest

from ..channel import Orders

# Options that switch off the plugins that skip, trace, reorder or farm out tests, which is the
# controller's business. Each key is an option that exists only where its plugin is installed.
_PLUGIN_OVERRIDES: dict[str, dict[str, object]] = {
    "benchmark_skip": {
        "benchmark_skip": False,
        "benchmark_only": True,
        "benchmark_disable": False,
        "benchmark_enable": True,
        "benchmark_timer": "time.perf_counter",  # unused, but a patched one may not load by name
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
_BENCHMARK_SWITCHES = ("skip", "only", "disable", "enable")
# How a project keeps its benchmarks out of an ordinary test run.
_NOT_BENCHMARKS = re.compile(r"\bnot\s+((?:\w+_)?(?:bench(?:mark)?s?|perf(?:ormance)?))\b")


def arguments(orders: Orders) -> list[str]:
    """The user's come first, so that ours win."""
    return [
        *orders.pytest_args,
        *(f"--rootdir={orders.checkout}", "--capture=no", "--maxfail=0", "-q", "--no-header"),
        *("--continue-on-collection-errors", "-o", "faulthandler_timeout=0"),
        *(["-k", orders.keyword] if orders.keyword else []),
        *(f"--ignore={path}" for path in orders.ignore),
    ]


def explained(error: BaseException, orders: Orders) -> BaseException:
    """pytest's complaint about its options with the remedy, and without its line of usage."""
    if not isinstance(error, pytest.UsageError):
        return error
    found = re.search(r": error: (.+)", str(error))
    complaint = found[1] if found else str(error).partition("\n")[0]
    if re.match(r"unrecognized arguments:.* --benchmark-", complaint):
        return pytest.UsageError(f"{complaint}; install pytest-benchmark")
    if orders.pytest_args:
        return pytest.UsageError(f"{complaint}; `pytest-args` is {shlex.join(orders.pytest_args)}")
    return pytest.UsageError(complaint) if found else error


class Options:
    """A conftest sees `--benchmark-only` and `--codspeed`, but their plugins act on neither."""

    def __init__(self, orders: Orders) -> None:
        self._orders = orders

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        self._parser = parser

    def override_early(self, config: pytest.Config) -> None:
        _override(config.known_args_namespace)

    def override(self, config: pytest.Config) -> None:
        options = config.option
        for switch in _BENCHMARK_SWITCHES:  # a conftest may ask for one without the plugin
            if not hasattr(options, f"benchmark_{switch}"):
                with contextlib.suppress(Exception):  # the project has it, under another `dest`
                    self._parser.addoption(f"--benchmark-{switch}", action="store_true")
        _override(options)
        options.markexpr = _with_benchmarks(options.markexpr)
        if not self._orders.keyword:
            options.keyword = _with_benchmarks(options.keyword)

    @pytest.hookimpl(tryfirst=True)  # just after CodSpeed's, which was registered later
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.hasplugin("codspeed_plugin"):
            config.option.codspeed = True

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # It would skip tests that have only the marker, or ask for the fixture as they run.
        if plugin := getattr(session.config, "_benchmarksession", None):
            plugin.only = False


def _override(options: object) -> None:
    for marker, overrides in _PLUGIN_OVERRIDES.items():
        if hasattr(options, marker):
            vars(options).update(overrides)


def _with_benchmarks(expression: str) -> str:
    return _NOT_BENCHMARKS.sub(r"(not \1 or \1)", expression)
