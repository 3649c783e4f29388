"""Command lines that the config names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..children import Command
from .found import Found, Source
from .keywords import is_selected

if TYPE_CHECKING:
    from ..session import Session

SUITE = "command"  # stands where other kinds have a path
CONFIG = None


def find(checkout: Path) -> list[str]:
    return []


def claim(checkout: Path, suite: str, taken: bool) -> list[Source]:
    return [Source(SUITE)] if suite == SUITE else []


def defines_benchmarks(file: Path) -> bool:
    return False


def load(
    sources: Sequence[Source], session: Session, found: Found, proceed: Callable[[], None]
) -> None:
    for command in session.orders.commands:
        name = f"{SUITE}::{command['name']}"
        if is_selected(name, session.orders.keyword):
            found.add(name, partial(_measure, session, command["run"], command["setup"]))
    proceed()


def _measure(session: Session, line: str, setup: str | None, following: str | None) -> None:
    session.measure(Command(session.orders, line, setup))
