"""The functions of both sides, matched across moved lines and renamed files."""

import ast
import difflib
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from drperf.model import Side

_MODULE = "<module>"
_WORD = re.compile(r"\w+")
_DETACH = re.compile(r"\.detach\(|\.item\(|\bfloat\(|no_grad")
_LARGEST_FILE = 4 * 2**20


class Key(NamedTuple):
    """What one function is known by on both sides."""

    file: str  # at head
    name: str  # qualified


@dataclass(frozen=True)
class Function:
    file: str
    name: str
    first: int  # the number of its first line, or of its first decorator's
    lines: tuple[str, ...]
    meaning: str  # the same for two versions that differ only in comments, docstrings and types


class Sources:
    def __init__(self, base: Path, head: Path, changed_files: Sequence[str]) -> None:
        self._tops: dict[Side, Path] = {"base": base, "head": head}
        self._changed_files = [file for file in changed_files if file.endswith(".py")]
        self._functions = cache(self._read)
        self._moved = cache(self._find_move)
        self._from_base: dict[Key, Function] = {}

    def key(self, side: Side, file: str, line: int) -> Key:
        """The key of the innermost function around a line.

        A key that is looked up on base remembers its function there, for `changed` to compare.
        """
        around = [
            f for f in self._functions(side, file) if f.first <= line < f.first + len(f.lines)
        ]
        function = min(around, key=lambda f: (f.name == _MODULE, len(f.lines)), default=None)
        if function is None:
            return Key(file, _MODULE)
        if side == "head":
            return Key(file, function.name)
        key = Key(self._moved(function), function.name)
        self._from_base[key] = function
        return key

    def changed(self, key: Key) -> Literal["function", "file", "nothing"]:
        """What the change touched: this function, only other parts of its file, or neither."""
        before, after = self._before(key), self._find("head", *key)
        if key.name != _MODULE and after and (before is None or before.meaning != after.meaning):
            return "function"
        old, new = (
            self._find("base", before.file if before else key.file, _MODULE),
            self._find("head", key.file, _MODULE),
        )
        return "nothing" if not new or (old and old.meaning == new.meaning) else "file"

    def is_new(self, key: Key) -> bool:
        return self._before(key) is None

    def changed_lines(self, key: Key) -> list[int]:
        """The numbers of a function's edited lines at head. A deletion marks the next line."""
        before, after = self._before(key), self._find("head", *key)
        if after is None:
            return []
        old, new = ([line.strip() for line in f.lines] if f else [] for f in (before, after))
        edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        spans = (range(j1, max(j2, j1 + 1)) for tag, _, _, j1, j2 in edits if tag != "equal")
        offsets = (min(offset, len(new) - 1) for span in spans for offset in span)
        return [after.first + i for i in offsets if new[i] and not new[i].startswith("#")]

    def is_reached(self, side: Side, key: Key, line: int) -> bool:
        """As `is_affected`, for either side. A line that only base has counts too."""
        before, after = self._before(key), self._find("head", *key)
        if side == "head":
            return self.is_affected(key, line)
        if not (before and after) or self.changed(key) != "function":
            return False
        text = "".join(before.lines[line - before.first : line - before.first + 1]).strip()
        twins = [after.first + n for n, other in enumerate(after.lines) if other.strip() == text]
        return not twins or self.is_affected(key, twins[0])

    def edits_about(self, pattern: re.Pattern[str]) -> list[tuple[str, int]]:
        """The edited lines at head that match, or that stand where a line that matched stood."""
        found = []
        for file in self._changed_files:
            modules = self._find("base", file, _MODULE), self._find("head", file, _MODULE)
            old, new = ([_code_of(line) for line in m.lines] if m else [] for m in modules)
            if not new or [*filter(pattern.search, old)] == [*filter(pattern.search, new)]:
                continue
            for tag, i1, i2, j1, j2 in difflib.SequenceMatcher(None, old, new).get_opcodes():
                added = [j for j in range(j1, j2) if pattern.search(new[j])]
                if tag != "equal" and (added or any(map(pattern.search, old[i1:i2]))):
                    found += [(file, min(j + 1, len(new))) for j in added or [j1]]
        # Not those in a docstring.
        keys = ((self.key("head", *line), line) for line in found)
        return [
            line
            for key, line in keys
            if self.changed(key) == ("file" if key.name == _MODULE else "function")
        ]

    def base_calls(self, caller: Key, callee: Key) -> bool:
        """Whether base's version of `caller` mentions `callee`."""
        before, name = self._before(caller), callee.name.rpartition(".")[2]
        return bool(before and any(name in _WORD.findall(line) for line in before.lines))

    def is_affected(self, key: Key, line: int) -> bool:
        """Whether head's `line` was changed, or uses a name that a changed line assigns."""
        after, edited = self._find("head", *key), self.changed_lines(key)
        if after is None or self.changed(key) != "function" or line < after.first:
            return False
        targets = (_assigned_by(after.lines[number - after.first]) for number in edited)
        assigned = {word for target in targets for word in _WORD.findall(target)} - {"self"}
        return line in edited or not assigned.isdisjoint(
            _WORD.findall("".join(after.lines[line - after.first : line - after.first + 1]))
        )

    def lost_a_detach(self, key: Key) -> bool:
        """Whether head's version cuts tensors from their autograd graph in fewer places."""
        before, after = (
            len(_DETACH.findall("".join(f.lines))) if f else 0
            for f in (self._before(key), self._find("head", *key))
        )
        return after < before

    def text(self, side: Side, file: str, line: int) -> str:
        module = self._find(side, file, _MODULE)
        return "".join(module.lines[line - 1 : line]).strip() if module else ""

    def first_line(self, key: Key) -> int:
        function = self._find("head", *key)
        return function.first if function else 1

    def exists(self, key: Key) -> bool:
        return self._find("head", *key) is not None

    def _before(self, key: Key) -> Function | None:
        """Base's version of a function, in whichever file it was."""
        if found := self._from_base.get(key) or self._find("base", *key):
            return found
        elsewhere = (self._find("base", file, key.name) for file in self._changed_files)
        return next((f for f in elsewhere if f and self._moved(f) == key.file != f.file), None)

    def _find(self, side: Side, file: str, name: str) -> Function | None:
        return next((f for f in self._functions(side, file) if f.name == name), None)

    def _find_move(self, function: Function) -> str:
        """The file that has base's `function` at head."""
        if function.name == _MODULE or self._find("head", function.file, function.name):
            return function.file
        arrivals = [
            found
            for file in self._changed_files
            if (found := self._find("head", file, function.name))
            and not self._find("base", file, function.name)
        ]
        best = max(arrivals, key=lambda f: len({*f.lines} & {*function.lines}), default=function)
        return best.file

    def _read(self, side: Side, file: str) -> list[Function]:
        path = (self._tops[side] / file).resolve()
        if not (path.is_relative_to(self._tops[side]) and path.is_file()):
            return []
        try:
            if path.stat().st_size > _LARGEST_FILE:
                return []
            with warnings.catch_warnings(action="ignore"):
                tree = _Plain().visit(ast.parse(source := path.read_bytes()))
            lines = tuple(line.decode(errors="replace") for line in source.splitlines())
            return [
                Function(file, _MODULE, 1, lines, ast.dump(tree)),
                *_numbered(_defined(tree, file, lines)),
            ]
        except (SyntaxError, ValueError, RecursionError):
            return []


def _assigned_by(line: str) -> str:
    target, equals, _ = line.partition("=")
    return target if equals and target.count("(") == target.count(")") else ""  # not an argument


def _code_of(line: str) -> str:
    return line.partition("#")[0].strip()


def _numbered(functions: Iterator[Function]) -> Iterator[Function]:
    """Number the functions that share a name, such as definitions under `if` and `else`."""
    seen: Counter[str] = Counter()
    for function in functions:
        seen[function.name] += 1
        count = seen[function.name]
        yield function if count == 1 else replace(function, name=f"{function.name} #{count}")


def _defined(
    parent: ast.AST, file: str, lines: tuple[str, ...], scope: str = ""
) -> Iterator[Function]:
    """The functions and methods under `parent`, nested ones too. `scope` begins their names."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
            if not any(name.endswith("overload") for name in decorators):
                first = min(each.lineno for each in (node, *node.decorator_list))
                setter = "".join(" (setter)" for name in decorators if name.endswith(".setter"))
                own = lines[first - 1 : node.end_lineno]
                yield Function(file, scope + node.name + setter, first, own, ast.dump(node))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _defined(node, file, lines, f"{scope}{node.name}.")
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _defined(node, file, lines, scope)


class _Plain(ast.NodeTransformer):
    """Drops from a syntax tree what cannot change speed: docstrings, types and locals' names."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        if node.value is None:
            return node  # a field of a dataclass, perhaps
        return self.generic_visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.returns = None
        self.generic_visit(node)
        names = [child for child in ast.walk(node) if isinstance(child, ast.Name)]
        assigned = dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store))
        numbers = {local: str(number) for number, local in enumerate(assigned)}
        for name in names:  # so that renaming a local is no change
            name.id = numbers.get(name.id, name.id)
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)
