"""Which of pytest's tests are benchmarks, and which of those its settings keep from running."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import pytest

from ..naming import stable_ids
from ..session import Session
from .files import files, is_within, read
from .pytest_kind import FIXTURES, conftests_above, defines_benchmarks, uses_benchmarks
from .pytest_requests import takes_fixture

_MAKES_BENCHMARKS = re.compile(r"(add_marker|autouse|usefixtures)\b[^\n]*\n?[^\n]*benchmark")


class Selection:
    """Watches pytest collect, since a conftest can drop a test without telling any hook."""

    def __init__(self, suites: Sequence[str], session: Session) -> None:
        self._suites, self._orders, self._found = suites, session.orders, session.found
        self._checkout = Path(session.orders.checkout)
        self._collected: list[pytest.Item] = []
        self._modules: dict[Path, str] = {}  # with their ids

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self._modules[collector.path] = collector.nodeid

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def benchmarks(self, session: pytest.Session) -> dict[str, pytest.Item]:
        """Those to run, by id. What became of the rest goes into `found`."""
        kept = {item.nodeid for item in session.items}
        self._note_deselected([i for i in self._collected if i.nodeid not in kept], session.config)
        self._note_ignored()
        self._note_bystanders()
        return self._by_id(session.items)

    def _by_id(self, items: Sequence[pytest.Item]) -> dict[str, pytest.Item]:
        items = [item for item in items if self._is_in_suite(item) and self._is_wanted(item)]
        return dict(zip(stable_ids((item.nodeid for item in items), self._orders.checkout), items))

    def _is_wanted(self, item: pytest.Item) -> bool:
        return self.is_benchmark(item) or self._is_a_test(item)

    def _is_a_test(self, item: pytest.Item) -> bool:
        """Not a doctest, or a linter's check of a file."""
        return isinstance(item, pytest.Function) and self._is_among_tests(item.nodeid)

    def _is_among_tests(self, name: str) -> bool:
        return any(
            path in (".", name) or name.startswith((f"{path}/", f"{path}::", f"{path}["))
            for path in self._orders.tests
        )

    def is_benchmark(self, item: pytest.Item) -> bool:
        marked = any(map(item.get_closest_marker, FIXTURES))
        return marked or takes_fixture(item, self._orders.checkout)

    def _is_in_suite(self, item: pytest.Item) -> bool:
        path = item.nodeid.partition("::")[0]
        if not any(suite.startswith(f"{path}::") for suite in self._suites):
            return True
        return any(
            suite in (".", item.nodeid)
            or item.nodeid.startswith((f"{suite}/", f"{suite}::", f"{suite}["))
            for suite in self._suites
        )

    def _note_deselected(self, items: Sequence[pytest.Item], config: pytest.Config) -> None:
        """Those that the run's own `-k` would have taken are also skipped, and so get a row."""
        dropped = self._by_id(items)
        self._found.left_out += dropped
        wanted = [item for item in dropped.values() if self.is_benchmark(item)]
        if self._orders.keyword:
            import_module("_pytest.mark").deselect_by_keyword(wanted, config)
        by = f", which include -m {marks!r}," if (marks := config.option.markexpr) else ""
        reason = f"The project's pytest settings{by} deselect it. `pytest-args` may select it."
        chosen = set(wanted)
        self._found.skips |= {name: reason for name, item in dropped.items() if item in chosen}

    def _note_ignored(self) -> None:
        """Files that `--ignore`, `collect_ignore` or the like kept pytest from importing."""
        found = self._found
        # What a build leaves in `build` is a copy.
        explained = [*found.errors, *found.skips, *self._orders.ignore, "build"]
        explained += self._orders.unsampled

        def is_ignored(file: Path) -> bool:
            return file not in self._modules and defines_benchmarks(file)

        for suite in self._suites:
            for path in map(str, files(self._checkout, is_ignored, suite.partition("::")[0])):
                if not any(is_within(path, folder or ".") for folder in explained):
                    found.left_out.append(path)
                    found.skips[path] = "The project's pytest settings ignore this file."
                    if self._orders.keyword:  # which may not have wanted it
                        found.bystanders.append(path)

    def _note_bystanders(self) -> None:
        """Modules that did not load but seem to hold no benchmark, and so get no row."""
        named = {suite.partition("::")[0] for suite in self._suites}
        stopped_paths = (*self._found.errors, *self._found.skips)
        # A project's tests need more libraries than a runner may have.
        self._found.bystanders += [
            p for p in stopped_paths if self._is_among_tests(p) and "::" not in p
        ]
        for file, name in self._modules.items():
            stopped = name in self._found.errors or name in self._found.skips
            if stopped and name not in named and not self._may_hold_benchmarks(file, name):
                self._found.bystanders.append(name)

    def _may_hold_benchmarks(self, file: Path, name: str) -> bool:
        if "bench" in name.lower() or "benchmark" in read(file) or uses_benchmarks(file):
            return True
        if not any(_MAKES_BENCHMARKS.search(read(conftest)) for conftest in conftests_above(file)):
            return False
        return all(self.is_benchmark(i) for i in self._collected if i.path.parent == file.parent)
