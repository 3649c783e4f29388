"""Changing a module as soon as it has been imported, before a script can bind what it holds."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Patch = Callable[[ModuleType], object]


def after_import(name: str, patch: Patch) -> None:
    """Call `patch` once with that module: now if it is loaded, or else when it has been."""
    if module := sys.modules.get(name):
        patch(module)
        return
    _FINDER.waiting.setdefault(name, []).append(patch)
    sys.meta_path[:] = [_FINDER, *(finder for finder in sys.meta_path if finder is not _FINDER)]


def replace_everywhere(module: ModuleType, name: str, new: object) -> None:
    """Also where a module that is loaded already has imported it by that name."""
    old = getattr(module, name)
    for other in (module, *sys.modules.values()):
        if type(other) is ModuleType and vars(other).get(name) is old:
            setattr(other, name, new)


class _Finder:
    def __init__(self) -> None:
        self.waiting: dict[str, list[Patch]] = {}
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.waiting or name in self._asking or name in sys.modules:
            return None
        self._asking.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking.remove(name)
        if spec and spec.loader:
            spec.loader = _Patching(spec.loader, self.waiting)  # type: ignore[assignment]
        return spec


class _Patching:
    """Stands for a module's loader until that has run it."""

    def __init__(self, loader: Any, waiting: dict[str, list[Patch]]) -> None:
        self._loader, self._waiting = loader, waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in self._waiting.pop(name, ()):
            patch(module)


_FINDER = _Finder()
