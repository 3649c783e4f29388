"""One script with its arguments, and running it as `python` would."""

from __future__ import annotations

import ast
import builtins
import contextlib
import hashlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ..channel import OUTPUT, Orders
from ..exceptions import ScriptFailed
from ..libraries import is_known_library
from ..startup.sitecustomize import import_roots
from ..system import flush_output
from .patching import after_import
from .text import leading_imports

_LAST_WORDS = 2000  # bytes


@dataclass(frozen=True)
class Program:
    orders: Orders
    title: str  # its ids begin with this
    words: Sequence[str]  # after `python`
    processes: int = 1
    step: str | None = None

    @classmethod
    def titled(cls, title: str, orders: Orders) -> Program:
        """One of the config's, or else a file of the suite."""
        return cls(orders, title, **orders.scripts.get(title, {"words": [title]}))

    @property
    def module(self) -> str | None:
        return self.words[1] if self.words[0] == "-m" else None

    @property
    def file(self) -> Path | None:
        """Found with nothing imported, so `None` for a module from outside the project."""
        checkout = Path(self.orders.checkout)
        if self.module:
            paths = [
                Path(root, *self.module.split(".")) for root in (str(checkout), *import_roots())
            ]
            files = [each for path in paths for each in (Path(f"{path}.py"), path / "__main__.py")]
        else:
            files = [checkout / self.words[0]]
        return next((file.resolve() for file in files if file.is_file()), None)

    def memo(self, what: str) -> Path:
        """A file for what one run finds out, and later workers of this side need to know."""
        digest = hashlib.sha256(self.title.encode(errors="replace")).hexdigest()[:16]
        return Path(self.orders.home, f"script-{digest}.{what}")

    def import_libraries(self) -> None:
        """Those that it begins with, which then count as imports that a fork server can make."""
        if (file := self.file) is None:
            return
        own = {name.partition(".")[0] for name in self.orders.modules}
        for name in leading_imports(file):
            top = name.partition(".")[0]
            if top in own or any((file.parent / each).exists() for each in (top, f"{top}.py")):
                return  # which may set what a library reads as it loads
            if is_known_library(top, in_a_rank=self.processes > 1):
                with contextlib.suppress(Exception):  # the script will meet that itself
                    importlib.import_module(name)

    def run(self, edit: Callable[[ast.Module], object] = lambda tree: None) -> bool:
        """Returns whether it ended by calling `sys.exit`. `edit` may change its code first."""
        with self._as_main() as (main, file), self.explaining_its_end() as exits:
            tree = ast.parse(file.read_bytes(), str(file))
            edit(tree)
            exec(compile(tree, str(file), "exec", dont_inherit=True), vars(main))
        return bool(exits)

    @contextlib.contextmanager
    def explaining_its_end(self) -> Iterator[list[SystemExit]]:
        """Gives a list that holds its `sys.exit(0)`, if it comes to one."""
        exits: list[SystemExit] = []
        try:
            yield exits
        except SystemExit as leaving:
            if leaving.code:
                raise ScriptFailed(self._why_it_left(leaving.code)) from leaving
            exits.append(leaving)
        except EOFError as error:
            if "reading a line" not in str(error):
                raise
            reason = "The script waits for input, and there is nobody to give it any."
            raise ScriptFailed(reason) from error

    def last_words(self) -> str:
        """The last line that it printed, to go on a sentence."""
        flush_output()
        with Path(self.orders.folder, OUTPUT).open("rb") as output:
            output.seek(max(0, output.seek(0, 2) - _LAST_WORDS))
            lines = output.read().decode(errors="replace").strip().splitlines()
        return f" Its last output: {lines[-1].strip()}" if lines else ""

    def _why_it_left(self, code: object) -> str:
        if not isinstance(code, int):
            return f"The script exited: {code}"
        words = self.last_words()
        if code == 2 and " error: " in words:  # as argparse puts it
            return f"The script rejects its arguments: {words.partition(' error: ')[2]}"
        return f"The script exited with status {code}.{words}"

    @contextlib.contextmanager
    def _as_main(self) -> Iterator[tuple[ModuleType, Path]]:
        main = ModuleType("__main__")
        with contextlib.ExitStack() as undo:
            file = Path(self.orders.checkout, self.words[0]).resolve()
            folder = self.orders.checkout if self.module else str(file.parent)
            undo.callback(sys.path.__setitem__, slice(None), list(sys.path))
            sys.path.insert(0, folder)
            arguments = self.words[2 if self.module else 1 :]
            undo.callback(setattr, sys, "argv", sys.argv)
            sys.argv = [self.words[0], *arguments]
            if self.module:
                main.__spec__ = spec = _main_of(self.module)
                main.__package__, file = spec.parent, Path(str(spec.origin))
            sys.argv[0] = main.__file__ = str(file)
            vars(main)["__builtins__"] = builtins
            undo.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
            sys.modules["__main__"] = main
            # Another script may have its own `utils.py`.
            if folder not in import_roots():
                for name in {path.stem for path in Path(folder).glob("*.py")} - sys.modules.keys():
                    undo.callback(sys.modules.pop, name, None)
            yield main, file


def seed(number: int) -> None:
    """So that both sides get the same data. Not `random`, by which scripts choose ports."""
    after_import("torch", lambda torch: getattr(torch, "manual_seed", int)(number))
    after_import("numpy.random", lambda random: random.seed(number))


def _main_of(module: str) -> ModuleSpec:
    spec = importlib.util.find_spec(module)
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{module}.__main__")
    if spec is None or not str(spec.origin).endswith(".py"):
        raise ScriptFailed(f"There is no module {module} to run.")
    return spec
