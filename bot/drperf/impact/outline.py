"""A Python file as its functions, and the statements that run when it is imported."""

import ast
import copy
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from drperf.impact.pieces import Context, Def, Piece, bound_by, dotted, is_filler, read_piece

# Under these a function is still itself: it runs, as Python, when its name is first called.
_TRANSPARENT = re.compile(
    r"property|staticmethod|classmethod|.*\.(setter|getter|deleter)|(abc|typing|pytest)\..*"
    r"|functools\.(wraps|cache|lru_cache|cached_property)|contextlib\.(async)?contextmanager"
    r"|torch\.(no_grad|enable_grad|inference_mode)"
)


class Key(NamedTuple):
    """The same function on either side."""

    file: str
    name: str  # with the classes and functions around it
    ordinal: int  # among those of that name, such as a property's getter and setter


@dataclass(frozen=True, slots=True)
class Function:
    key: Key
    line: int  # of its `def`
    first_line: int  # of its decorators, by which a frame knows it
    body: Piece
    parameters: frozenset[str]
    top: str  # the name by which its module holds it: its own, or that of what it is in
    outer: Key | None  # the function that it is nested in
    is_method: bool
    is_replaced: bool  # by a decorator's result, which may never call it

    @property
    def name(self) -> str:
        return self.key.name.rpartition(".")[2]


@dataclass(frozen=True, slots=True)
class Statement:
    file: str
    kind: Literal["value", "import", "def"]
    piece: Piece  # with the conditions under which it runs
    defines: frozenset[str]  # in a class, the classes around it too
    function: Key | None = None  # the one whose decorators and defaults it is
    acts: bool = False  # whatever it calls, it is there for its effect
    is_anywhere: bool = False  # it does the same wherever it stands
    has_bases: bool = False  # it is the head of a subclass
    in_main: bool = False  # under `if __name__ == "__main__"`


@dataclass
class Outline:
    module: str
    functions: dict[Key, Function] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    imports_all: bool = False  # so any global may be another module's
    places: dict[tuple[int, str], Key] = field(default_factory=dict)  # as in a footprint


class _Place(NamedTuple):
    guards: tuple[ast.AST, ...] = ()
    classes: tuple[str, ...] = ()
    in_main: bool = False


def read_outline(file: str, source: bytes) -> Outline:
    path = PurePosixPath(file)
    module = path.parent.name if path.stem == "__init__" else path.stem
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Reader(file, module, ast.parse(source)).outline
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # or it is for a later Python
        text = source.decode(errors="replace")
        words = frozenset(re.findall(r"[\w.]*\w|\w+", text) + re.findall(r"\w+", text))
        piece = Piece(hash(text), words, words, words, words, frozenset(), words, alters=True)
        return Outline(module, statements=[Statement(file, "value", piece, frozenset(), acts=True)])


class _Reader:
    def __init__(self, file: str, module: str, tree: ast.Module) -> None:
        self._file = file
        self._context = Context(module, dict(_imports(tree.body)))
        self._names: Counter[str] = Counter()
        self.outline = Outline(module)
        self._block(tree.body, _Place())

    def _block(self, body: Sequence[ast.stmt], place: _Place) -> None:
        for node in body:
            match node:
                case ast.If():
                    self._branches(node, place)
                case ast.Try():  # whatever its body does decides which of its parts run
                    tried = [each for each in node.body if not isinstance(each, Def | ast.ClassDef)]
                    self._block(node.body, _under(place, "try"))
                    for handler in node.handlers:
                        self._block(handler.body, _under(place, "except", handler.type, *tried))
                    self._block(node.orelse, _under(place, "else", *tried))
                    self._block(node.finalbody, place)
                case ast.ClassDef():
                    head = _with(node, body=[])
                    has_metaclass = any(
                        k.arg == "metaclass" and "ABCMeta" not in ast.unparse(k)
                        for k in node.keywords
                    )
                    self._add(
                        "value", [head], place, acts=has_metaclass, has_bases=bool(node.bases)
                    )
                    self._block(node.body, place._replace(classes=(*place.classes, node.name)))
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._def(node, place)
                case ast.Import() | ast.ImportFrom():
                    for alias in node.names:
                        one = _with(node, names=[alias])
                        wide = alias.name == "*" or getattr(node, "module", None) == "__future__"
                        self.outline.imports_all |= alias.name == "*"
                        package = getattr(node, "module", alias.name) or ""
                        standard = package.partition(".")[0] in sys.stdlib_module_names
                        anywhere = standard and not getattr(node, "level", 0)
                        self._add("import", [one], place, acts=wide, is_anywhere=anywhere)
                case _ if not is_filler(node):
                    self._add("value", [node], place, acts=isinstance(node, ast.Expr))
                    self._nested([node], place.classes, None)

    def _branches(self, node: ast.If, place: _Place) -> None:
        test = ast.unparse(node.test)
        if not re.fullmatch(r"(\w+\.)?TYPE_CHECKING", test):
            inner = _under(place, "if", node.test)
            is_main = test == "__name__ == '__main__'"
            self._block(node.body, inner._replace(in_main=place.in_main or is_main))
        self._block(node.orelse, _under(place, "else", node.test))

    def _def(self, node: Def, place: _Place) -> None:
        if any(dotted(each, self._context).endswith(".overload") for each in node.decorator_list):
            return  # only a signature, which the next definition replaces
        function = self._function(node, place.classes, None, is_method=bool(place.classes))
        # Annotations count as code, but using a name in one is no way of reading it.
        written = read_piece([node, *place.guards], self._context)
        run = [*node.args.defaults, *filter(None, node.args.kw_defaults), *place.guards]
        head = _with(node, args=run, returns=None)
        piece = replace(read_piece([head], self._context), code=written.code)
        defines = frozenset([node.name] if function.is_replaced else [])
        self.outline.statements.append(
            Statement(
                self._file,
                "def",
                piece,
                defines,
                function.key,
                is_anywhere=not function.is_replaced,
                in_main=place.in_main,
            )
        )

    def _add(
        self, kind: Literal["value", "import"], nodes: list[ast.AST], place: _Place, **traits: bool
    ) -> None:
        piece = read_piece(nodes, self._context)
        defines = frozenset([*piece.binds, *place.classes])
        if place.guards or place.classes:
            around = ast.Constant(".".join(place.classes).encode())
            piece = read_piece([*nodes, *place.guards, around], self._context)
        self.outline.statements.append(
            Statement(self._file, kind, piece, defines, None, in_main=place.in_main, **traits)
        )

    def _function(
        self, node: Def, around: tuple[str, ...], outer: Key | None, *, is_method: bool = False
    ) -> Function:
        path = (*around, node.name)
        name = ".".join(path)
        key = Key(self._file, name, self._names[name])
        self._names[name] += 1
        parameters = frozenset(
            each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)
        )
        callees = (getattr(each, "func", each) for each in node.decorator_list)
        decorators = [dotted(callee, self._context) for callee in callees]
        function = self.outline.functions[key] = Function(
            key=key,
            line=node.lineno,
            first_line=min(each.lineno for each in (node, *node.decorator_list)),
            body=read_piece(node.body, self._context, parameters),
            parameters=parameters,
            top=path[0],
            outer=outer,
            is_method=is_method,
            is_replaced=not all(map(_TRANSPARENT.fullmatch, decorators)),
        )
        self.outline.places[function.first_line, node.name] = key
        self._nested(node.body, path, key)
        return function

    def _nested(self, body: Iterable[ast.AST], around: tuple[str, ...], outer: Key | None) -> None:
        for node in body:
            if isinstance(node, Def):
                self._function(node, around, outer)
            elif isinstance(node, ast.ClassDef):
                self._nested(node.body, (*around, node.name), outer)
            else:
                self._nested(_inner_statements(node), around, outer)


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _under(place: _Place, branch: str, *conditions: ast.AST | None) -> _Place:
    label = ast.Constant(branch.encode())  # as bytes, which name nothing
    return place._replace(guards=(*place.guards, label, *filter(None, conditions)))


def _inner_statements(node: ast.AST) -> Iterator[ast.AST]:
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        yield from getattr(node, name, ())


def _imports(body: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Anywhere in the file. A relative import's name begins with a dot."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from ((bound_by(a), a.name if a.asname else bound_by(a)) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * min(node.level, 1) + (f"{node.module}." if node.module else "")
            yield from ((bound_by(alias), package + alias.name) for alias in node.names)
        else:
            yield from _imports(_inner_statements(node))
