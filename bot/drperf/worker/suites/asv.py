"""airspeed velocity suites: finding them, and importing them as asv does."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..naming import stable_ids
from .asv_benchmarks import Case, cases_of, kind_of
from .files import benchmark_folder, files, is_within, read
from .found import Found, Source
from .keywords import is_selected

if TYPE_CHECKING:
    from ..session import Session

CONFIG = re.compile(r"asv\.conf\.jsonc?(\.\w+)?")
# Not parsed as JSON, because asv allows comments and trailing commas.
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BENCHMARK_DIR = re.compile(r'"benchmark_dir"\s*:\s*("(?:\\["\\/]|\\u[0-9a-fA-F]{4}|[^"\\\n])*")')
_DEFINITION = re.compile(r"(?m)^\s*def (?:time|timeraw|peakmem|mem|track)_\w+\(\s*(self\b|\))?")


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
    """With no config to go by. `def time_it(function)` is a helper, and no benchmark."""
    text = read(file) if file.suffix == ".py" else ""
    takes_nothing = _DEFINITION.findall(text)
    return "def test" not in text and any(
        plain or re.search(r"\bparams\s*=|@parameterize", text) for plain in takes_nothing
    )


def load(
    sources: Sequence[Source], session: Session, found: Found, proceed: Callable[[], None]
) -> None:
    for source in dict.fromkeys(sources):
        if Path(session.orders.checkout, source.root).is_dir():
            _Loader(source, session, found).load()
    proceed()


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


class _Loader:
    def __init__(self, source: Source, session: Session, found: Found) -> None:
        self._session, self._found, self._orders = session, found, session.orders
        self._root = Path(self._orders.checkout, source.root)
        self._path, _, self._name = source.path.partition("::")

    def load(self) -> None:
        self._visit(self._root.name, self._root / "__init__.py", self._import_root)

    def _visit(self, name: str, file: Path, import_it: Callable[[str], ModuleType]) -> None:
        """A module that fails costs only its own benchmarks."""
        is_package = file.name == "__init__.py"
        relative = file.relative_to(self._orders.checkout)
        own = str(relative.parent if is_package else relative)
        wanted = is_within(str(relative), self._path)
        if own in self._orders.ignore or not (wanted or is_within(self._path, own)):
            return
        self._session.importing(own)
        try:
            module = import_it(name)
            cases = list(_cases_in(module, self._session)) if wanted else []
        except BaseException as error:
            self._found.errors[own] = error
            if not (is_package or _DEFINITION.search(read(file))):
                self._found.bystanders.append(own)
            return
        self._add(str(relative), cases)
        for child in pkgutil.iter_modules([str(file.parent)] if is_package else []):
            leaf = f"{child.name}/__init__.py" if child.ispkg else f"{child.name}.py"
            if child.name not in ("__main__", "conftest"):
                self._visit(f"{name}.{child.name}", file.parent / leaf, importlib.import_module)

    def _add(self, file: str, cases: Sequence[Case]) -> None:
        ids = stable_ids((f"{file}::{case.name}" for case in cases), self._orders.checkout)
        for name, case in zip(ids, cases):
            named = not self._name or f"{case.name}(".startswith(
                (f"{self._name}(", f"{self._name}.")
            )
            if named and is_selected(name, self._orders.keyword):
                self._found.add(name, case.run)
                if case.timeout:
                    self._found.timeouts[name] = case.timeout

    def _import_root(self, name: str) -> ModuleType:
        """By its folder's name, wherever that lies, so that both kinds of import work in it."""
        known = sys.modules.get(name)
        if known and str(self._root) in getattr(known, "__path__", ()):
            return known
        for stale in [key for key in sys.modules if key.startswith(f"{name}.")]:
            del sys.modules[stale]
        init = self._root / "__init__.py"
        spec = importlib.util.spec_from_file_location(name, init) if init.exists() else None
        spec = spec or importlib.machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(self._root)]
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        if spec.loader and init.exists():
            spec.loader.exec_module(module)
        return module


def _cases_in(module: ModuleType, session: Session) -> Iterator[Case]:
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value) and kind_of(name, value):
            yield from cases_of(session, module, None, name)
        elif inspect.isclass(value) and not inspect.isabstract(value):
            for method in _benchmark_methods(value):
                yield from cases_of(session, module, value, method)


def _benchmark_methods(owner: Any) -> list[str]:
    members = ((name, inspect.getattr_static(owner, name, None)) for name in dir(owner))
    functions = ((name, getattr(member, "__func__", member)) for name, member in members)
    return [name for name, value in functions if inspect.isfunction(value) and kind_of(name, value)]
