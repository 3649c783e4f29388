"""Importing the large libraries with the collector and the recorder off, which both slow that."""

from __future__ import annotations

import gc
import importlib.util
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

from .footprints import Recorder

_HEAVY = ("torch", "torch._dynamo", "torch.distributed.tensor", "sympy", "numpy", "pytest")


class HeavyImports:
    """An import hook, for as long as the suite is being loaded."""

    def __init__(self, recorder: Recorder, project: Iterable[str]) -> None:
        self._recorder = recorder
        self._project = {name.partition(".")[0] for name in project}
        self._heavy = {name for name in _HEAVY if name.partition(".")[0] not in self._project}
        self._is_inside = False

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] in self._project:  # a library may import it, as torch does optree
            self._recorder.resume()
        elif name in self._heavy and name not in sys.modules and not self._is_inside:
            # Both switches are the whole process's.
            return self._spec(name) if threading.active_count() == 1 else None
        return None

    def _spec(self, name: str) -> ModuleSpec | None:
        """The one that the other finders give, with a loader that runs it unwatched."""
        self._is_inside = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_inside = False
        loader = spec.loader if spec else None
        if type(loader) is SourceFileLoader and "exec_module" not in vars(loader):

            def exec_module(module: ModuleType) -> None:
                del loader.exec_module
                with self._unwatched():
                    loader.exec_module(module)

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        collects, self._is_inside = gc.isenabled(), True
        gc.disable()
        self._recorder.pause()
        try:
            yield
        finally:
            self._recorder.resume()
            self._is_inside = False
            if not gc.get_freeze_count():  # so that all is old, and no young collection walks it
                gc.freeze()
                gc.unfreeze()
            if collects:
                gc.enable()
