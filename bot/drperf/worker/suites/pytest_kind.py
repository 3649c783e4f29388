"""pytest-benchmark and pytest-codspeed suites: finding them. `pytest_plugin` runs them."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from .files import benchmark_folder, files, read
from .found import Source

if TYPE_CHECKING:
    from ..session import Session

CONFIG = None
FIXTURES = ("benchmark", "codspeed_benchmark")  # and the markers have the same names

_SUITE_FILE = re.compile(r"test|bench|perf|speed", re.IGNORECASE)
_MARKER = re.compile(r"\bmark\.(codspeed_)?benchmark\b")
_COMMENT = re.compile(r"#.*")
_SIGNATURE = re.compile(r"\bdef (\w+)\((.*?)\)\s*(?:->[^\n]*)?:", re.DOTALL)
_PARAMETER = re.compile(r"(?:^|,)\s*(\w+)\s*(?=[,:]|$)")
_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTHON_FUNCTIONS = re.compile(r"(?m)^\s*python_functions\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)")


def find(checkout: Path) -> list[str]:
    modules = list(files(checkout, defines_benchmarks))
    # The project's pytest settings may give its files and functions any names.
    hints = modules or files(checkout, uses_benchmarks)
    folders = {str(folder) for path in hints if (folder := benchmark_folder(path))}
    return [*folders, *map(str, modules)]


def claim(checkout: Path, suite: str, taken: bool) -> list[Source]:
    wanted = not taken or any(files(checkout, uses_benchmarks, suite.partition("::")[0]))
    return [Source(suite)] if wanted else []


def load(sources: Sequence[Source], session: Session) -> None:
    suites = [s.path for s in sources if Path(s.path.partition("::")[0]).exists()]
    if not suites:
        return
    if importlib.util.find_spec("pytest") is None:
        session.give_up(
            f"{sys.executable} has no pytest; install it there, or name the interpreter that has "
            "the project's dependencies with --python"
        )
    try:
        from .pytest_plugin import run_pytest
    except Exception as error:  # the project may be something that pytest imports
        session.found.errors[""] = error
    else:
        run_pytest(suites, session)


def defines_benchmarks(path: Path) -> bool:
    if path.suffix != ".py" or path.name == "conftest.py" or not _SUITE_FILE.search(path.name):
        return False
    return _has_tests(path) and uses_benchmarks(path)


def uses_benchmarks(path: Path) -> bool:
    """Whether a Python file has a benchmark's marker or takes its fixture."""
    if path.suffix != ".py":
        return False
    return bool(_MARKER.search(_COMMENT.sub("", read(path)))) or _takes_fixture(path)


def _has_tests(path: Path) -> bool:
    """Whether a function is named `test…`, or as the project's `python_functions` says."""
    if "def test" in read(path):
        return True
    settings = (read(folder / name) for folder in _folders_above(path) for name in _SETTINGS)
    named = " ".join(value for text in settings for value in _PYTHON_FUNCTIONS.findall(text))
    patterns = re.findall(r"[\w*?]+", named)
    return any(
        name.startswith(pattern) or fnmatchcase(name, pattern)
        for name, _ in _signatures(path)
        for pattern in patterns
    )


def _folders_above(path: Path) -> Iterator[Path]:
    for folder in path.parents:
        yield folder
        if (folder / ".git").exists():
            break


def _takes_fixture(path: Path) -> bool:
    """Whether a function in it takes `benchmark`, or a conftest's fixture that is built on it."""
    conftests = (folder / "conftest.py" for folder in _folders_above(path))
    shared = [found for conftest in conftests for found in _signatures(conftest)]
    fixtures = set(FIXTURES)
    while wrappers := {name for name, takes in shared if takes & fixtures} - fixtures:
        fixtures |= wrappers
    return any(takes & fixtures for _, takes in _signatures(path))


def _signatures(path: Path) -> list[tuple[str, set[str]]]:
    found = _SIGNATURE.findall(_COMMENT.sub("", read(path)))
    return [(name, set(_PARAMETER.findall(parameters))) for name, parameters in found]
