"""airspeed velocity suites: finding them. `asv_benchmarks` imports and calls them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from .files import benchmark_folder, files, is_within, read
from .found import Source

if TYPE_CHECKING:
    from ..session import Session

CONFIG = re.compile(r"asv\.conf\.jsonc?(\.\w+)?")
# The config is not parsed as JSON, because asv allows comments and trailing commas.
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BENCHMARK_DIR = re.compile(r'"benchmark_dir"\s*:\s*("(?:\\["\\/]|\\u[0-9a-fA-F]{4}|[^"\\\n])*")')
DEFINITION = re.compile(
    r"(?m)^\s*(?:async )?def (?:time|timeraw|peakmem|mem|track)_\w+\(\s*(self\b|\))?"
)


def find(checkout: Path) -> list[str]:
    return list(_configured_roots(checkout).values()) or [
        root
        for path in files(checkout, defines_benchmarks)
        if benchmark_folder(path) and (root := _guess_root(checkout, path))
    ]


def claim(checkout: Path, suite: str, taken: bool) -> list[Source]:
    path, roots = suite.partition("::")[0], _configured_roots(checkout)
    if path in roots:
        return [Source(roots[path], roots[path])]
    known = set(roots.values())
    if not any(is_within(path, root) for root in known):
        known |= {_guess_root(checkout, file) for file in files(checkout, defines_benchmarks, path)}
    return [
        Source(suite if is_within(path, root) else root, root)
        for root in sorted(known)
        if is_within(path, root) or is_within(root, path)
    ]


def defines_benchmarks(file: Path) -> bool:
    """A function with parameters, such as `time_it(function)`, counts only beside `params`."""
    text = read(file) if file.suffix == ".py" else ""
    takes_nothing = DEFINITION.findall(text)
    return "def test" not in text and any(
        plain or re.search(r"\bparams\s*=|@parameterize", text) for plain in takes_nothing
    )


def load(sources: Sequence[Source], session: Session) -> None:
    from .asv_benchmarks import Loader

    for source in dict.fromkeys(sources):
        if Path(session.orders.checkout, source.root).is_dir():
            Loader(source, session).load()


@cache
def _configured_roots(checkout: Path) -> dict[str, str]:
    """Each config file, with its benchmark folder."""
    roots = {}
    for config in files(checkout, lambda file: bool(CONFIG.fullmatch(file.name))):
        text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", read(checkout / config))
        named = _BENCHMARK_DIR.search(text)
        root = os.path.normpath(config.parent / (json.loads(named[1]) if named else "benchmarks"))
        if not root.startswith(("..", "/")) and (checkout / root).is_dir():
            roots[str(config)] = root
    return roots


def _guess_root(checkout: Path, file: PurePosixPath) -> str:
    named = benchmark_folder(file)
    return str(named if named and (checkout / named / "__init__.py").exists() else file.parent)
