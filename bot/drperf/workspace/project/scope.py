"""The suite's code that one benchmark may use. In doubt, a piece counts as used."""

from collections import defaultdict
from collections.abc import Iterator

from drperf.workspace.project.definitions import Module, Piece

Found = tuple[str, Piece]  # with its file

# Code that calls one of these may use what it does not name.
_DYNAMIC_BUILTINS = {"globals", "vars", "eval", "exec", "getattr"}
_DYNAMIC_METHODS = {"getmembers", "getfixturevalue", "__dict__"}


class Scope:
    """A benchmark file, and the suite's other modules that are loaded with it."""

    def __init__(self, file: str, modules: dict[str, Module]) -> None:
        self._file, self.modules = file, modules
        self._pieces = [(path, piece) for path, each in modules.items() for piece in each.pieces]
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for index, (_, piece) in enumerate(self._pieces):
            for name in piece.defines:
                self._by_name[name].append(index)
        imports = {name for module in modules.values() for name in module.imports}
        self._imported_words = {word for name in imports for word in name.split(".")}
        users = (piece for _, piece in self._pieces if not piece.kind.endswith("import"))
        named = {word for piece in users for word in (*piece.names, *piece.hints)}
        # What nothing names, but runs when the file is imported, is there for its effect.
        self._always = {
            index
            for index, (path, piece) in enumerate(self._pieces)
            if (not piece.defines and piece.kind != "main")
            or (piece.acts and path == file and not piece.defines & named)
        }

    def used_by(self, parts: list[str]) -> list[Found]:
        """`parts` are a benchmark's classes and its function. A script's timer uses everything."""
        defining = (self._pieces[index][1] for index in self._by_name.get(parts[-1], ()))
        if not any(piece.kind == "benchmark" for piece in defining):
            return self._pieces
        reached, fresh = set[int](), self._always
        names, hints = {(self._file, part) for part in parts}, set(parts)
        while True:
            reached |= fresh
            for path, piece in (self._pieces[index] for index in fresh):
                names |= {(path, name) for name in piece.names}
                hints |= piece.hints | (piece.names if self._imports_all(path) else set())
            if not (fresh := set(self._meant(names, hints)) - reached):
                return [self._pieces[index] for index in sorted(reached)]

    def _meant(self, names: set[tuple[str, str]], hints: set[str]) -> Iterator[int]:
        """The pieces that global `names`, each with its file, or looser `hints` may stand for."""
        plain = {name for _, name in names}
        words = plain | hints
        for word in words:
            for index in self._by_name.get(word, ()):
                path, piece = self._pieces[index]
                named = (path, word) in names or (word in hints and self._is_public(path, piece))
                if named and (piece.owner is None or piece.owner in words):
                    yield index
        if plain & _DYNAMIC_BUILTINS or words & _DYNAMIC_METHODS:
            pieces = (piece for _, piece in self._pieces)
            kinds = ("other", "fixture") if "getfixturevalue" in words else ("other",)
            yield from (index for index, piece in enumerate(pieces) if piece.kind in kinds)

    def _is_public(self, path: str, piece: Piece) -> bool:
        """Whether an attribute, an argument or an import can mean it."""
        if piece.kind in ("benchmark", "fixture", "submodule import"):
            return True
        is_conftest = path.rpartition("/")[2] == "conftest.py"
        return "conftest" in self._imported_words if is_conftest else path != self._file

    def _imports_all(self, path: str) -> bool:
        return any(name.endswith("*") for name in self.modules[path].imports)
