"""Which benchmarks a change edits. Head's files run on both sides, so an edit shows in no figure.

A benchmark is edited if the code that it may use differs between the sides' benchmark files, or if
that code may read a changed file.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from drperf.model import COMMAND_SUITE, Command
from drperf.worker.suites.files import is_named_for_benchmarks
from drperf.workspace.project.definitions import Module, read_module
from drperf.workspace.project.scope import Found, Scope

_PARAMETERS = re.compile(r"[\[(#].*", re.DOTALL)
_PROSE = (".md", ".rst")
_LISTS_FILES = {"glob", "iglob", "rglob", "iterdir", "listdir", "scandir", "walk"}
_FINDS_FILES = {"__file__", "open", "read_text", "read_bytes", "rootdir", "rootpath", "datadir"}


class Edits:
    def __init__(
        self,
        base: Path,
        head: Path,
        changed: Collection[str],
        of_suite: Callable[[Iterable[str]], Iterable[str]],
    ) -> None:
        """`changed` are the benchmark files that differ; `of_suite` picks such files from any."""
        self._base, self._head, self._changed = base, head, frozenset(changed)
        is_of_suite = cache(lambda path: path in self._changed or any(of_suite([path])))
        # As in the trees that run, the sides differ only in the changed benchmark files.
        self._sides = [_Side(top, head, self._changed, is_of_suite) for top in (base, head)]
        self._is_edited = cache(self._compare)

    def __contains__(self, benchmark: str) -> bool:
        file, _, name = benchmark.partition("::")
        if not (self._changed and file.endswith(".py") and _is_file(self._base / file)):
            return False
        return self._is_edited(file, _PARAMETERS.sub("", name))

    def of_commands(self, commands: Iterable[Command], changed: Iterable[str]) -> set[str]:
        """The ids of those that name an edited benchmark script. Any other script is under test.

        `changed` are all the paths that differ.
        """
        scripts = [path for path in map(PurePosixPath, changed) if is_named_for_benchmarks(path)]
        return {
            f"{COMMAND_SUITE}::{command.name}"
            for command in commands
            for path in scripts
            if _is_in(path, f"{command.run} {command.setup or ''}") and self._differs(path)
        }

    def _differs(self, path: PurePosixPath) -> bool:
        files = [top / path for top in (self._base, self._head)]
        if path.suffix != ".py" or not all(map(_is_file, files)):
            return _is_file(files[0])
        return read_module(files[0].read_bytes()) != read_module(files[1].read_bytes())

    def _compare(self, file: str, name: str) -> bool:
        before, after = (side.used_by(file, re.split(r"::|\.", name)) for side in self._sides)
        if _code(before) != _code(after):
            return True
        loaded = {path for side in self._sides for path in side.scope(file).modules}
        pieces = [piece for _, piece in after]
        words = {word for piece in pieces for word in (*piece.names, *piece.hints)}
        strings = {text for piece in pieces for text in piece.strings}
        others = map(PurePosixPath, self._changed - loaded)
        return any(self._may_read(path, words, strings) for path in others)

    def _may_read(self, path: PurePosixPath, words: set[str], strings: set[str]) -> bool:
        if any(path.name in text or path.stem in text.split(".") for text in strings):
            return True
        if path.suffix in (".py", *_PROSE):
            return False
        if words & _LISTS_FILES:
            return True
        in_its_folder = any(path.parent.name in text.split("/") for text in strings)
        return (self._base / path).exists() and (in_its_folder or bool(words & _FINDS_FILES))


def _is_in(path: PurePosixPath, line: str) -> bool:
    """Whether a command line names the file, or the module that it is."""
    words = set(re.findall(r"[\w.-]+", line))
    return path.name in words or ".".join(path.with_suffix("").parts) in words


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, since `Path.is_file` raises on too long a name


def _code(found: Iterable[Found]) -> dict[tuple[str, frozenset[str], str | None], list[str]]:
    """By what it defines, since the order matters only among pieces that define the same."""
    code = defaultdict(list)
    for file, piece in found:
        code[file, piece.defines, piece.owner].append(piece.code)
    return code


class _Side:
    def __init__(
        self, top: Path, head: Path, changed: frozenset[str], is_of_suite: Callable[[str], bool]
    ) -> None:
        self._top, self._head, self._changed, self._is_of_suite = top, head, changed, is_of_suite
        self._module, self.scope = cache(self._read), cache(self._load)

    def used_by(self, file: str, parts: list[str]) -> list[Found]:
        return self.scope(file).used_by(parts)

    def _place(self, path: str) -> Path:
        return (self._top if path in self._changed else self._head) / path

    def _read(self, path: str) -> Module:
        return read_module(self._place(path).read_bytes())

    def _load(self, file: str) -> Scope:
        folders = PurePosixPath(file).parents
        waiting = [file, *(str(f / n) for f in folders for n in ("conftest.py", "__init__.py"))]
        modules: dict[str, Module] = {}
        seen = set()
        while waiting:
            if (path := waiting.pop()) in seen:
                continue
            seen.add(path)
            if _is_file(self._place(path)) and (path == file or self._is_of_suite(path)):
                modules[path] = module = self._module(path)
                waiting += (each for name in module.imports for each in self._files_of(name, path))
        return Scope(file, dict(sorted(modules.items())))

    def _files_of(self, imported: str, importer: str) -> Iterator[str]:
        """The files that an import may load, whichever folders are on the import path."""
        name = imported.lstrip(".")
        above = list(PurePosixPath(importer).parents)
        if level := len(imported) - len(name):
            roots = set(above[level - 1 : level])
        else:
            roots = {*above, *(f for path in self._changed for f in PurePosixPath(path).parents)}
        module = PurePosixPath(*filter(str.isidentifier, name.split(".")))
        for place in (root / each for root in roots for each in (module, *module.parents[:-1])):
            yield from (f"{place}.py", str(place / "__init__.py"))
