"""Command lines that the config names."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..exceptions import ScriptFailed
from .found import Source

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


def load(sources: Sequence[Source], session: Session) -> None:
    from .children import Command

    if os.pathsep in sys.executable:
        session.give_up(
            f"{sys.executable} has a colon in its path, so it cannot be on the PATH of `commands`; "
            "move its environment"
        )

    def measure(command: dict[str, Any]) -> None:
        calls = Command(session.orders, command["run"], command["setup"])
        figures, results = command["figures"], command["results"]
        if not (figures or results):
            session.measure(calls)
            return
        if results and Path(results).is_dir():
            raise ScriptFailed(f"`results` must name a file, and {results} is a folder.")
        if results:
            Path(results).unlink(missing_ok=True)  # or an earlier run's would pass for this one's
        session.measure(calls, timed=False)
        if results and not Path(results).is_file():
            raise calls.lacks(f"The command did not write {results}.")
        printed = {
            f["name"]: {**f, "text": calls.printed(f["name"], f["pattern"])} for f in figures
        }
        session.report_printed(printed, results)

    for command in session.orders.commands:
        name = f"{SUITE}::{command['name']}"
        session.found.offer(name, partial(measure, command), session.orders.keyword)
