"""Makes the project's names import from one checkout, in a worker and in each Python it starts.

Python runs this after every `.pth` file, so the finder here stands in front of editable installs,
and the rest of the user's environment works as it always does.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False  # every child process pays for what this file imports
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

PathFinder = importlib.machinery.PathFinder
ROOT_SEPARATOR = "//"  # unlike a colon, no normalised path has it


class CheckoutFinder:
    """Finds the project's `modules` under `home`, and refuses a copy from anywhere else."""

    def __init__(self, home: str, roots: Sequence[str], modules: Sequence[str]) -> None:
        self._home = home + os.sep
        self._roots = roots
        self._modules = frozenset(modules)
        self._prefixes = tuple(f"{name}." for name in modules)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not f"{name}.".startswith(self._prefixes):
            return None
        folders = list(sys.path if path is None else path)
        if name in self._modules:
            # The module's parent may be an installed package that knows nothing of the checkout.
            folders += ["/".join([root, *name.split(".")[:-1]]) for root in self._roots]
        search = (os.path.realpath(entry) for entry in folders)
        own = PathFinder.find_spec(name, [entry for entry in search if self._is_own(entry)])
        if own is not None:
            return own
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            other = finder.find_spec(name, path, target)
            if other and other.has_location and not self._is_own(other.origin or ""):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return None

    def _is_own(self, path: str) -> bool:
        return path.startswith(self._home)


def import_roots() -> list[str]:
    return os.environ["DRPERF_ROOTS"].split(ROOT_SEPARATOR)


def pin_checkout() -> None:
    # The checkout goes ahead of installed packages, but behind the standard library.
    installed = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages"))
    standard = sys.path.index(os.path.dirname(os.__file__))  # noqa: PTH120
    position = next((i for i in installed if i > standard), len(sys.path))
    roots = import_roots()
    sys.path[position:position] = roots
    modules = os.environ["DRPERF_MODULES"].split()
    # A `.pth` file may have imported the installed copy already.
    prefixes = tuple(f"{name}." for name in modules if name != "sitecustomize")
    for name in [name for name in sys.modules if f"{name}.".startswith(prefixes)]:
        del sys.modules[name]
    sys.meta_path.insert(0, CheckoutFinder(os.environ["DRPERF_HOME"], roots, modules))


def _run_hidden_sitecustomize() -> None:
    """Run the environment's own `sitecustomize`, in front of which this file stands."""
    here = os.path.dirname(__file__)  # noqa: PTH120
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    try:
        _run_hidden_sitecustomize()
    finally:
        if "DRPERF_HOME" in os.environ:  # a fork server belongs to neither side
            pin_checkout()
        if "DRPERF_TRACED_CHILDREN" in os.environ and sys.hexversion >= 0x03090000:
            launcher = importlib.import_module("drperf_launch")
            launcher.load("tracing.helpers").follow_new_interpreter()
