"""The proof that a side ran its own code."""

from __future__ import annotations

import os
import sys
import sysconfig
from functools import cache

from .channel import Orders

_OURS = ("__main__", "__mp_main__", "sitecustomize")


class Provenance:
    """Looks through the loaded modules, each only once."""

    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._owned = tuple(f"{name}." for name in orders.modules)
        self._changed = frozenset(orders.changed_modules)
        self._checked: dict[str, int] = {}
        self._foreign: dict[str, str] = {}
        # A virtual environment often lies inside the user's checkout.
        libraries = {sys.prefix, sys.base_prefix, *sysconfig.get_paths().values()}
        self._environment = tuple(
            real + os.sep
            for real in map(os.path.realpath, libraries)
            if real.startswith(orders.origin + os.sep)
        )

    def foreign_modules(self) -> dict[str, str]:
        """Project modules that were loaded from anywhere but this side, with their files."""
        for name, module in list(sys.modules.items()):
            if self._checked.get(name) != id(module):
                self._checked[name] = id(module)
                file = _file_of(module)
                if file and self._is_foreign(name, file):
                    self._foreign[name] = file
        return self._foreign

    def _is_foreign(self, name: str, file: str) -> bool:
        if name in _OURS or name.startswith("_drperf_worker"):
            return False
        if file.startswith(self._orders.home + os.sep):
            # A link in the checkout may lead back to the user's.
            real = os.path.realpath(file)
            return not real.startswith(self._orders.home + os.sep) and self._is_users(real)
        # A project may list another package's module under its own name, as `requests` does.
        real_name = module_attribute(sys.modules.get(name), "__name__") or name
        if f"{real_name}.".startswith(self._owned) or real_name in self._changed:
            return True
        return self._is_users(_real_folder(file.rpartition(os.sep)[0]) + os.sep)

    def _is_users(self, file: str) -> bool:
        return (
            file.startswith(self._orders.origin + os.sep)
            and not file.startswith(self._environment)
            and "site-packages" not in file
        )


@cache
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder)


def _file_of(module: object) -> str | None:
    file = module_attribute(module, "__file__")
    return file if file and file.startswith(os.sep) else None


def module_attribute(module: object, name: str) -> str | None:
    """A module's text attribute, read without `getattr`, which would wake a lazy module."""
    try:
        value = object.__getattribute__(module, "__dict__").get(name)
    except AttributeError:
        return None
    return value if isinstance(value, str) else None
