"""What every kind of suite hands to the session."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..naming import is_selected

Runner = Callable[[], object]  # sets one benchmark up, and calls `Session.measure`


class Source(NamedTuple):
    path: str  # a file or folder of the checkout, and perhaps `::name`
    root: str = ""  # the folder that its modules are imported from, for kinds that have one


@dataclass
class Found:
    """What loading the suite gave. Errors and skips are by path, and "" is the whole suite."""

    kind: str = ""  # the kind of suite that is being loaded
    benchmarks: dict[str, Runner] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)  # by file
    timeouts: dict[str, float] = field(default_factory=dict)
    errors: dict[str, BaseException] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    bystanders: list[str] = field(default_factory=list)  # failed, but seem to hold no benchmark
    left_out: list[str] = field(default_factory=list)  # deselected benchmarks, or ignored files
    tests: list[str] = field(default_factory=list)  # the benchmarks that are ordinary tests
    keys: dict[str, str] = field(default_factory=dict)  # of timing calls; see `Named`
    unselected: dict[str, Runner] = field(default_factory=dict)  # their twins may be selected

    def add(self, name: str, runner: Runner) -> None:
        self.benchmarks[name] = runner
        self.kinds[name.partition("::")[0]] = self.kind

    def offer(self, name: str, runner: Runner, keyword: str | None, key: str = "") -> None:
        """Add a benchmark if `-k` selects it, and otherwise note that it was left out."""
        if key:
            self.keys[name], self.unselected[name] = key, runner
        if is_selected(name, keyword):
            self.add(name, runner)
        else:
            self.left_out.append(name)
