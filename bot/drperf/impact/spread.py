"""Following a change by name, through the modules that are loaded, to the functions it affects.

Names are matched with no regard for types, so this finds too much rather than too little.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from drperf.impact.change import Change
from drperf.impact.effects import Effects
from drperf.impact.footprint import MODULE
from drperf.impact.outline import Function, Key, Outline, Statement
from drperf.impact.pieces import ANY_MODULE, Piece
from drperf.workspace.project.definitions import IMPLICIT


class Spread:
    """On one side. A cause is words that follow "uses", such as "N, which changed in a.py"."""

    def __init__(
        self,
        change: Change,
        outlines: Mapping[str, Outline],
        ran_on_import: Collection[Key],
        compiled_on_import: Collection[Key],
        run_as_scripts: Collection[str],
    ) -> None:
        self.affected: dict[Key, str | None] = {}  # with the cause, unless it changed itself
        self.everything: str | None = None  # a file in which the change has an effect on import
        self._change, self._outlines = change, outlines
        self._ran_on_import, self._scripts = ran_on_import, run_as_scripts
        self._compiled = compiled_on_import
        self._effects = Effects(outlines, ran_on_import)
        self._functions = {k: f for each in outlines.values() for k, f in each.functions.items()}
        # What no longer has the value that it had, with the cause.
        self._globals: dict[str, dict[str, str]] = defaultdict(dict)
        self._attributes: dict[str, str] = {}
        self._modules: dict[str, str] = {}
        self._strings: dict[str, str] = {}  # that ask whether a file or a function is there
        self._begin()
        self._follow()

    def _begin(self) -> None:
        change = self._change
        for path in change.one_sided:
            self._strings[PurePosixPath(path).name] = f"the name of {path}, which only one side has"
        for key in sorted(key for key in change.functions if key.file in self._outlines):
            sides = (change.outline(side, key.file).functions for side in ("base", "head"))
            if not all(key in functions for functions in sides):
                self._strings[key.name.rpartition(".")[2]] = _changed(key.name, key.file)
            self._affect(key, None)
        for statement in change.statements:
            if statement.file in self._outlines:
                name = ", ".join(sorted(statement.piece.binds)[:3]) or "a statement"
                self._rerun(statement, _changed(name, statement.file))

    def _follow(self) -> None:
        statements = [each for outline in self._outlines.values() for each in outline.statements]
        found = True
        while found and not self.everything:
            found, waiting = False, []
            for statement in statements:
                if cause := self._cause_in(statement.piece, statement.file):
                    self._rerun(statement, cause)
                    found = True
                else:
                    waiting.append(statement)
            statements = waiting
            for key, function in self._functions.items():
                if key not in self.affected and (cause := self._cause_for(function)):
                    self._affect(key, cause)
                    found = True

    def _cause_for(self, function: Function) -> str | None:
        """A method is affected by all of its class, whose attributes it may read in any way."""
        file = function.key.file
        of_class = self._globals[file].get(function.top) if function.is_method else None
        return of_class or self._cause_in(function.body, file)

    def _cause_in(self, piece: Piece, file: str) -> str | None:
        starred = piece.globals if self._outlines[file].imports_all else ()
        return (
            _first(piece.globals, self._globals[file])
            or _first(piece.attributes, self._attributes)
            or _first(starred, self._attributes)
            or _first(piece.modules, self._modules)
            or _first(piece.strings, self._strings)
        )

    def _rerun(self, statement: Statement, cause: str) -> None:
        """The statement does something else than on the other side."""
        file = statement.file
        if statement.in_main and file not in self._scripts:
            return
        if self._effects.of_statement(statement):
            self.everything = self.everything or file
        # pytest and asv hand these to benchmarks that never name them.
        is_implicit = statement.has_bases or any(map(IMPLICIT.fullmatch, statement.defines))
        if is_implicit and statement.kind == "value" and self._change.is_in_suite(file):
            self.everything = self.everything or file
        if statement.has_bases:
            self._attributes.setdefault("__subclasses__", cause)
        if not statement.is_anywhere:  # for a benchmark that imports the file itself
            self.affected.setdefault(Key(file, MODULE, 0), cause)
        if statement.function and statement.function not in self.affected:
            self._affect(statement.function, cause)
        for name in statement.defines:
            # Others can only ask for an import that one side lacks, so its source's users are safe.
            is_new = (file, name) in self._change.new_names and not self._outlines[file].imports_all
            if statement.kind == "import" and is_new:
                self._globals[file].setdefault(name, cause)
                self._strings.setdefault(name, cause)
            else:
                self._taint(file, name, cause)

    def _affect(self, key: Key, cause: str | None) -> None:
        self.affected[key] = cause
        if (function := self._functions.get(key)) is None:
            return
        on_import = key in self._ran_on_import
        if on_import and (self._effects.of_function(function) or self._is_hook(function)):
            self.everything = self.everything or key.file
        on_import |= key in self._compiled
        if on_import or (function.is_replaced and not function.is_method and not function.outer):
            for name in (
                {function.top, function.name}
                if on_import and not function.name.startswith("__")
                else {function.top}
            ):
                self._taint(key.file, name, cause or _changed(key.name, key.file))

    def _is_hook(self, function: Function) -> bool:
        """Whether no loaded code names it. Then a library called it, and has what it made."""
        pieces = [
            *(each.body for each in self._functions.values()),
            *(each.piece for outline in self._outlines.values() for each in outline.statements),
        ]
        return not function.outer and not any(
            function.top in piece.globals or function.top in piece.attributes for piece in pieces
        )

    def _taint(self, file: str, name: str, cause: str) -> None:
        self._globals[file].setdefault(name, cause)
        self._attributes.setdefault(name, cause)
        for module in (self._outlines[file].module, ANY_MODULE):
            self._modules.setdefault(module, cause)


def _changed(name: str, file: str) -> str:
    return f"{name}, which changed in {file}"


def _first(names: Iterable[str], causes: Mapping[str, str]) -> str | None:
    found = causes.keys() & names if causes else ()
    return causes[min(found)] if found else None
