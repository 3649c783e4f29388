"""pytest-benchmark and pytest-codspeed suites: finding them. `pytest_plugin` runs them."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from .files import BENCHMARK_FOLDER, benchmark_folder, files, read
from .found import Source

if TYPE_CHECKING:
    from ..session import Session

CONFIG = None
FIXTURES = ("benchmark", "codspeed_benchmark")  # and the markers have the same names
ALL_FIXTURES = (*FIXTURES, "benchmark_weave")

_SUITE_FILE = re.compile(r"test|bench|perf|speed", re.IGNORECASE)
_MARKER = re.compile(r"\bmark\.(codspeed_)?benchmark\b")
_COMMENT = re.compile(r"#.*")
_SIGNATURE = re.compile(r"\bdef (\w+)\((.*?)\)\s*(?:->[^\n]*)?:", re.DOTALL)
_PARAMETER = re.compile(r"(?:^|,)\s*(\w+)\s*(?=[,:]|$)")
_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_VALUE = r"\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)"
_BY_NAME = re.compile(r"\b(?:usefixtures|getfixturevalue)\(([^)]*)\)")
_FIXTURE = re.compile(r"@[\w.]*fixture\w*(.*?)\bdef (\w+)", re.DOTALL)
_TOP_LEVEL = re.compile(r"(?m)^(?=[^\s)])")
_IMPORTED = re.compile(r"(?m)^\s*from \.*(\w[\w.]*) import")
_HELPERS = re.compile(r"test|bench|perf|fixture|plugin|helper|util|common|shared")
_PLUGINS = re.compile(r"(?m)^pytest_plugins\s*=\s*([\[(][^\])]*|.*)")


def find(checkout: Path) -> list[str]:
    modules = list(files(checkout, defines_benchmarks))
    # The project's pytest settings may give its files and functions any names.
    hints = modules or files(checkout, uses_benchmarks)
    conftests = files(checkout, lambda file: file.name == "conftest.py" and uses_benchmarks(file))
    folders = {str(folder) for path in (*hints, *conftests) if (folder := benchmark_folder(path))}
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
    if path.suffix != ".py" or path.name == "conftest.py":
        return False
    named = (
        _SUITE_FILE.search(path.name)
        or BENCHMARK_FOLDER.fullmatch(path.parent.name)
        or any(fnmatchcase(path.name, pattern) for pattern in _setting("python_files", path.parent))
    )
    return bool(named) and _has_tests(path) and uses_benchmarks(path)


def uses_benchmarks(path: Path) -> bool:
    """Whether a Python file has a benchmark's marker or takes its fixture."""
    if path.suffix != ".py":
        return False
    return bool(_MARKER.search(_code(path))) or _takes_fixture(path)


def conftests_above(path: Path) -> Iterator[Path]:
    return (folder / "conftest.py" for folder in _folders_from(path.parent))


def _has_tests(path: Path) -> bool:
    """Whether a function is named `test…`, or as the project's `python_functions` says."""
    return "def test" in read(path) or any(
        name.startswith(pattern) or fnmatchcase(name, pattern)
        for pattern in _setting("python_functions", path.parent)
        for name, _ in _SIGNATURE.findall(_code(path))
    )


@cache
def _setting(key: str, start: Path) -> list[str]:
    """The patterns that any of pytest's settings files, in `start` or above, gives for `key`."""
    texts = (read(folder / name) for folder in _folders_from(start) for name in _SETTINGS)
    values = (value for text in texts for value in re.findall(rf"(?m)^\s*{key}{_VALUE}", text))
    return [pattern.rpartition("/")[2] for pattern in re.findall(r"[\w*?./-]+", " ".join(values))]


def _folders_from(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        yield folder
        if (folder / ".git").exists():
            break


def _takes_fixture(path: Path) -> bool:
    """Whether the file asks for `benchmark`, or for a fixture that is built on it."""
    conftests = [conftest for conftest in conftests_above(path) if conftest.is_file()]
    modules = {*conftests, *(found for file in (path, *conftests) for found in _imported_by(file))}
    shared = [fixture for module in modules for fixture in _fixtures_in(read(module))]
    fixtures = set(ALL_FIXTURES)
    while wrappers := {name for name, takes, _ in shared if takes & fixtures} - fixtures:
        fixtures |= wrappers
    code = _code(path)
    # An automatic fixture reaches every test, and most of those make no use of it.
    automatic = any(autouse and name in fixtures for name, _, autouse in shared)
    return bool(_asked_for(code) & fixtures) or (automatic and "bench" in code.lower())


def _imported_by(file: Path) -> Iterator[Path]:
    """The modules near `file` that it may get fixtures from."""
    code = _code(file)
    plugins = [name for listed in _PLUGINS.findall(code) for name in re.findall(r"[\w.]+", listed)]
    for name in {*plugins, *filter(_HELPERS.search, _IMPORTED.findall(code))}:
        for folder in _folders_from(file.parent):
            if (module := folder / f"{name.replace('.', '/')}.py").is_file():
                yield module


@lru_cache
def _fixtures_in(text: str) -> list[tuple[str, set[str], bool]]:
    """Each one's name, the names that it asks for, and whether every test gets it."""
    code, fixtures = _COMMENT.sub("", text), []
    for found in _FIXTURE.finditer(code):
        options, function = found.groups()
        body = _TOP_LEVEL.split(code[found.start(2) - len("def ") :], maxsplit=2)[1]
        renamed = re.search(r"\bname\s*=\s*['\"](\w+)", options)
        fixtures.append(
            (renamed[1] if renamed else function, _asked_for(body), "autouse" in options)
        )
    return fixtures


def _asked_for(code: str) -> set[str]:
    """Parameters, and the names in calls of `usefixtures` and `getfixturevalue`."""
    parameters = (_PARAMETER.findall(listed) for _, listed in _SIGNATURE.findall(code))
    strings = (re.findall(r"['\"](\w+)", listed) for listed in _BY_NAME.findall(code))
    return {name for names in (*parameters, *strings) for name in names}


def _code(path: Path) -> str:
    return _COMMENT.sub("", read(path))
