"""Which of a worker's imports a fork server could make ahead of time."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Callable
from types import FrameType
from typing import Any

from .provenance import module_attribute

# Slow to import, and known to start no thread or device in doing so.
_FORK_SAFE = frozenset(
    {
        *("pytest", "_pytest", "pluggy", "pygments", "execnet", "coverage"),
        *("numpy", "scipy", "pandas", "sympy", "mpmath", "networkx", "torch", "torchvision"),
        *("torchmetrics", "lightning", "pytorch_lightning"),
    }
)
# Compiled code keeps caches whose folders are fixed at import, and each side needs its own.
_COMPILERS = ("torch._inductor.compile_fx",)
_ENVIRON_CODE = ("os", "collections.abc")


def is_known_library(package: str, *, in_a_rank: bool = False) -> bool:
    """Whether it can be imported ahead of a fork. Lightning reads its rank as it loads."""
    reads_rank = "lightning" in package or package == "torchmetrics"
    return package in _FORK_SAFE and not (in_a_rank and reads_rank)


class Libraries:
    """Lists the libraries that a worker imports, until the project sets an environment variable.

    A library may read the environment as it loads, so one that came later cannot be loaded early.
    """

    def __init__(self, *, in_a_rank: bool = False) -> None:
        self._in_a_rank = in_a_rank
        self._told = set(sys.modules)
        self._before_change: list[str] | None = None
        self._standard = sysconfig.get_path("stdlib") + os.sep
        for name in ("putenv", "unsetenv"):
            setattr(os, name, self._noting_change(getattr(os, name)))

    def newly_loaded(self) -> list[str]:
        loaded = list(sys.modules) if self._before_change is None else self._before_change
        names = [name for name in loaded if name not in self._told]
        self._told.update(names)
        return [name for name in names if self._is_safe(name)]

    @property
    def allow_forks(self) -> bool:
        return sys.platform == "linux" and not any(name in sys.modules for name in _COMPILERS)

    def _is_safe(self, name: str) -> bool:
        module = sys.modules.get(name)
        file = module_attribute(module, "__file__") or ""
        standard = file.startswith(self._standard) and "-packages" not in file
        return module_attribute(module, "__name__") == name and (
            standard
            or (bool(file) and is_known_library(name.partition(".")[0], in_a_rank=self._in_a_rank))
        )

    def _noting_change(self, change: Callable[..., None]) -> Callable[..., None]:
        def noted(name: Any, *value: Any) -> None:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_globals.get("__name__") in _ENVIRON_CODE:
                caller = caller.f_back
            if self._before_change is None and not _is_librarys_own(os.fsdecode(name), caller):
                self._before_change = list(sys.modules)
            change(name, *value)

        return noted


def _is_librarys_own(variable: str, caller: FrameType) -> bool:
    """Whether a library set `variable` for itself. pytest's `monkeypatch` sets the project's."""
    package = str(caller.f_globals.get("__name__")).partition(".")[0]
    return variable.startswith("PYTEST_") or (package in _FORK_SAFE and package != "_pytest")
