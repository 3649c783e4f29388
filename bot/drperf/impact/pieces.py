"""What a stretch of code reads, calls and alters, as far as its text tells."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

Def = ast.FunctionDef | ast.AsyncFunctionDef

ANY_MODULE = "*"
_ON_A_RESULT = "?"  # stands in a callee's dotted name for what is no global
_WORD = re.compile(r"[^\W\d]\w*")
_NAME = re.compile(r"(?!\w+://)\S{1,300}")
_LONGEST_STRING = 2000
_NEW_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_RUNS = ("run_path", "run_module")
_IMPORTS_BY_NAME = {"import_module", "__import__", "module_from_spec", *_RUNS}
_LISTS_NAMES = {*_RUNS, "vars", "dir", "__dict__", "getmembers"}
_SEES_ALL_GLOBALS = {"globals", "vars", "eval", "exec"}


@dataclass(frozen=True, slots=True)
class Piece:
    """Without docstrings, layout, and the bodies of the functions that it defines."""

    code: int  # a hash
    globals: frozenset[str]
    attributes: frozenset[str]  # with the names that it imports, and the words of its strings
    strings: frozenset[str]  # those with no space, cut at each slash
    modules: frozenset[str]  # those that it takes whole, and so may read any name of
    calls: frozenset[str]  # dotted names, from the top of their package
    binds: frozenset[str]
    alters: bool  # it stores into an object that outlives it


@dataclass(frozen=True)
class Context:
    module: str  # the last part of the file's dotted name
    imports: Mapping[str, str]  # the dotted name behind each name that the file imports


def read_piece(
    roots: Sequence[ast.AST], context: Context, parameters: Iterable[str] | None = None
) -> Piece:
    """With `parameters`, the roots are a function's body, whose variables are its own."""
    nodes, shape = _flatten(roots)
    names = [node for node in nodes if isinstance(node, ast.Name)]
    stored = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    defined = {node.name for node in nodes if isinstance(node, Def | ast.ClassDef)}
    shared = {
        n for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
    }
    own = set() if parameters is None else {*parameters, *stored, *defined} - shared
    loaded = {node.id for node in names if isinstance(node.ctx, ast.Load)} - own
    grown = {
        node.target.id
        for node in nodes
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)
    }
    loaded |= grown - own
    strings = {
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    modules = _taken_whole(nodes, context)
    if _SEES_ALL_GLOBALS & loaded or ("__name__" in loaded and "modules" in attributes):
        modules.add(context.module)
    if _IMPORTS_BY_NAME & (loaded | attributes) and _LISTS_NAMES & (loaded | attributes):
        modules.add(ANY_MODULE)
    attributes |= {word for text in strings for word in _WORD.findall(text[:_LONGEST_STRING])}
    attributes |= {alias.name for alias in aliases}
    fresh = _fresh(nodes, stored) - {*(parameters or ()), *shared} if own else set()
    return Piece(
        code=hash(tuple(shape)),
        globals=frozenset(loaded),
        attributes=frozenset(attributes),
        strings=frozenset(
            part for text in strings if _NAME.fullmatch(text) for part in text.split("/")
        ),
        modules=frozenset(modules),
        calls=frozenset(_calls(nodes, context, own - defined, fresh)),
        binds=frozenset(stored | defined | {bound_by(alias) for alias in aliases}),
        # `+=` extends a list in place, whichever other names it has.
        alters=bool(shared & stored or grown - own)
        or any(_alters(node, fresh, defined) for node in nodes),
    )


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def is_filler(node: object) -> bool:
    """A docstring, `...` or `pass`."""
    return isinstance(node, ast.Pass) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def dotted(node: ast.AST, context: Context, variables: Iterable[str] = ()) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value, context, variables)}.{node.attr}"
    if isinstance(node, ast.Name) and node.id not in variables:
        return context.imports.get(node.id, node.id)
    return _ON_A_RESULT


def _flatten(roots: Sequence[ast.AST]) -> tuple[list[ast.AST], list[object]]:
    """The nodes, and values that are equal only for equal code."""
    nodes: list[ast.AST] = []
    shape: list[object] = []
    waiting: list[object] = [list(roots)]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            items = [each for each in item if not is_filler(each)]
            shape.append(len(items))
            waiting += items
        elif isinstance(item, ast.AST):
            nodes.append(item)
            shape.append(type(item))
            if isinstance(item, Def):
                waiting += [item.name, item.args, item.decorator_list, item.returns]
            else:
                waiting += [getattr(item, field, None) for field in item._fields]
        else:  # as text, since 1, 1.0 and True are equal, and -1 and -2 hash alike
            shape.append(f"{item:x}" if type(item) is int else repr(item))
    return nodes, shape


def _taken_whole(nodes: Sequence[ast.AST], context: Context) -> set[str]:
    """What is imported and then used other than by a dot, as in `getattr(settings, name)`."""
    dots = [node for node in nodes if isinstance(node, ast.Attribute)]
    entered = {id(node.value) for node in dots if node.attr != "__dict__"}
    entered |= {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    found = set()
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and id(node) not in entered:
            root: ast.AST = node
            while isinstance(root, ast.Attribute):
                root = root.value
            if isinstance(root, ast.Name) and root.id in context.imports:
                found.add(dotted(node, context).rpartition(".")[2])
    return found


def _fresh(nodes: Sequence[ast.AST], stored: set[str]) -> set[str]:
    """The variables that only ever hold a container which the code has just made."""
    made = {
        id(target)
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, _NEW_CONTAINERS)
        for target in node.targets
    }
    return stored - {
        node.id
        for node in nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and id(node) not in made
    }


def _calls(
    nodes: Sequence[ast.AST], context: Context, variables: set[str], fresh: set[str]
) -> Iterator[str]:
    for node in nodes:
        callees: list[ast.expr] = []
        if isinstance(node, ast.Call):
            callees = [node.func]
        elif isinstance(node, Def | ast.ClassDef):
            callees = node.decorator_list
        for callee in callees:
            owner = callee.value if isinstance(callee, ast.Attribute) else None
            # What a decorator's factory returns is taken to be as harmless as the factory.
            is_made = isinstance(callee, ast.Call)
            if not is_made and not (isinstance(owner, ast.Name) and owner.id in fresh):
                yield dotted(callee, context, variables)


def _alters(node: ast.AST, fresh: set[str], defined: set[str]) -> bool:
    if isinstance(node, ast.With | ast.AsyncWith):
        return True
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        owner = node.value.id if isinstance(node.value, ast.Name) else None
        if isinstance(node, ast.Subscript):
            return owner not in fresh
        return owner not in ("self", *defined)
    return False
