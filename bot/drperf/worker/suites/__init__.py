"""One adapter for each kind of suite. An adapter is a module with the members of `Kind`.

The controller imports these too, to find suites by their text, so an adapter imports the user's
tools, and whatever else only running needs, in `load`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Protocol, cast

from .found import Source

if TYPE_CHECKING:
    from ..session import Session


class Kind(Protocol):
    CONFIG: re.Pattern[str] | None  # the name of a file that says where a suite is

    def find(self, checkout: Path) -> list[str]:
        """The files and folders that are suites of this kind, going by their text alone."""

    def claim(self, checkout: Path, suite: str, taken: bool) -> list[Source]:
        """The parts of `suite` that are of this kind. `taken` says an earlier kind has some."""

    def defines_benchmarks(self, file: Path) -> bool:
        """Whether `file` holds benchmarks, so that head's version of it runs on both sides."""

    def load(self, sources: Sequence[Source], session: Session) -> None:
        """Import `sources`, and add their benchmarks and errors to `session.found`."""


# pytest is last: it takes what no other kind wants, and it serves from inside its own `load`.
_MODULES = ("commands", "asv", "scripts", "pytest_kind")
KINDS = {name: cast(Kind, import_module(f".{name}", __name__)) for name in _MODULES}


def defines_benchmarks(file: Path) -> bool:
    return any(kind.defines_benchmarks(file) for kind in KINDS.values())


def is_config(path: str) -> bool:
    name = PurePosixPath(path).name
    return any(kind.CONFIG and kind.CONFIG.fullmatch(name) for kind in KINDS.values())


def claim_all(checkout: Path, suites: Sequence[str]) -> dict[str, list[Source]]:
    """The parts of `suites` that each kind is to load."""
    claimed: dict[str, list[Source]] = {name: [] for name in KINDS}
    for suite in suites:
        taken = False
        for name, kind in KINDS.items():
            sources = kind.claim(checkout, suite, taken)
            claimed[name] += sources
            taken |= bool(sources)
    return claimed


def load_all(session: Session) -> None:
    for name, kind in KINDS.items():
        if sources := session.orders.sources.get(name):
            os.chdir(session.orders.checkout)  # a module may have left it on import
            session.found.kind = name
            kind.load([Source(*source) for source in sources], session)
