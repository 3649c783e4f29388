"""The kinds of suite. Each is a module with the members of `Kind`.

The controller imports this too, to find suites, so a kind imports the user's tools only in `load`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Protocol, cast

from .found import Found, Source

if TYPE_CHECKING:
    from ..session import Session


class Kind(Protocol):
    CONFIG: re.Pattern[str] | None  # the name of a file that says where a suite is

    def find(self, checkout: Path) -> list[str]:
        """The files and folders that are suites of this kind, going by their text alone."""

    def claim(self, checkout: Path, suite: str, taken: bool) -> list[Source]:
        """The parts of `suite` that are of this kind. `taken` says an earlier kind has some."""

    def defines_benchmarks(self, file: Path) -> bool:
        """Such a file is the suite's, so head's version of it runs on both sides."""

    def load(
        self, sources: Sequence[Source], session: Session, found: Found, proceed: Callable[[], None]
    ) -> None:
        """Add to `found`, then call `proceed`, which runs the benchmarks and does not return."""


# pytest is last, because it takes whatever no other kind wants.
_MODULES = (
    "commands",
    "asv",
    "timer_scripts",
    "pytest_kind",
)
KINDS = {name: cast(Kind, import_module(f".{name}", __name__)) for name in _MODULES}


def defines_benchmarks(file: Path) -> bool:
    return any(kind.defines_benchmarks(file) for kind in KINDS.values())


def is_config(path: str) -> bool:
    name = PurePosixPath(path).name
    return any(kind.CONFIG and kind.CONFIG.fullmatch(name) for kind in KINDS.values())


def claim_all(checkout: Path, suites: Sequence[str]) -> dict[str, list[Source]]:
    claimed: dict[str, list[Source]] = {name: [] for name in KINDS}
    for suite in suites:
        taken = False
        for name, kind in KINDS.items():
            sources = kind.claim(checkout, suite, taken)
            claimed[name] += sources
            taken |= bool(sources)
    return claimed


def load_and_serve(session: Session) -> None:
    found = Found()
    pending = [(name, sources) for name, sources in session.orders.sources.items() if sources]

    def proceed() -> None:
        if not pending:
            session.serve(found)
        os.chdir(session.orders.checkout)  # a module may have left it on import
        found.kind, sources = pending.pop(0)
        KINDS[found.kind].load([Source(*source) for source in sources], session, found, proceed)

    proceed()
