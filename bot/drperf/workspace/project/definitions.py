"""A Python file of the suite as pieces, each with what it defines and what it may use."""

import ast
import re
import symtable
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef

_BENCHMARK = re.compile(r"test|(timeraw|time|peakmem|mem|track)_|(Time|PeakMem|Mem|Track)[A-Z_r]")
# Names that pytest and asv look up by themselves.
IMPLICIT = re.compile(
    r"(?i:set_?up|tear_?down).*|pytest.*|collect_ignore.*|__getattr__|__test__"
    r"|params|param_names|skip_params|number|timeout|unit|env"
)
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Piece:
    """One statement, or one name of an import."""

    code: str  # with no comments, docstrings, functions' annotations or layout
    defines: frozenset[str] = frozenset()  # none if it counts for every benchmark that loads it
    names: frozenset[str] = frozenset()  # the global names that it reads
    hints: frozenset[str] = frozenset()  # attributes, arguments and the words of its strings
    strings: frozenset[str] = frozenset()
    kind: Literal["benchmark", "fixture", "import", "submodule import", "main", "other"] = "other"
    owner: str | None = None  # the class of a benchmark that is a method
    acts: bool = False  # running it may have an effect beyond what it defines


@dataclass(frozen=True)
class Module:
    pieces: tuple[Piece, ...]
    imports: frozenset[str]  # dotted names, with leading dots where they are relative


def read_module(source: bytes) -> Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _Undocumented().visit(ast.parse(source))
            return Module(tuple(_pieces(tree.body)), frozenset(_imports(tree)))
    except (SyntaxError, ValueError, RecursionError):  # perhaps for a later Python than ours
        text = source.decode(errors="replace")
        words = frozenset(_WORD.findall(text))
        return Module((Piece(text, names=words, hints=words, strings=words),), words)


class _Undocumented(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """A block that is left empty gets a `pass`, so that it can be written out again."""
        if isinstance(node, Function):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        blocks = [name for name in ("body", "finalbody") if getattr(node, name, None)]
        super().generic_visit(node)
        for name in blocks:
            if not getattr(node, name) and not isinstance(node, ast.Module):
                setattr(node, name, [ast.Pass()])
        return node


def _pieces(body: Sequence[ast.stmt], owner: str | None = None) -> Iterator[Piece]:
    """In a class, all but the benchmarks is part of the class itself."""
    benchmarks = {node.name for node in body if isinstance(node, Function) and _is_benchmark(node)}
    for node in body:
        if benchmark := _subject(node) & benchmarks:
            yield replace(_piece(node), defines=frozenset(benchmark), kind="benchmark", owner=owner)
        elif isinstance(node, ast.ClassDef):
            shell = ast.ClassDef(**{**dict(ast.iter_fields(node)), "body": [ast.Pass()]})
            yield replace(_piece(shell), defines=frozenset([owner or node.name]))
            yield from _pieces(node.body, owner or node.name)
        elif owner:
            if not isinstance(node, ast.Pass):
                yield replace(_piece(node), defines=frozenset([owner]))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (_imported(node, alias) for alias in node.names)
        else:
            yield _statement(node)


def _statement(node: ast.stmt) -> Piece:
    piece = _piece(node)
    if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) and not node.orelse:
        return replace(piece, kind="main")
    defined = _bound(node)
    if isinstance(node, Function) and _is_fixture(node):
        options = [each for d in node.decorator_list for each in getattr(d, "keywords", ())]
        if any(option.arg == "autouse" for option in options):
            return piece
        defined |= {ast.unparse(each.value).strip("'") for each in options if each.arg == "name"}
        return replace(piece, defines=frozenset(defined), kind="fixture")
    if any(map(IMPLICIT.fullmatch, defined)):
        return piece
    if isinstance(node, Function):
        return replace(piece, defines=frozenset(defined), acts=bool(node.decorator_list))
    calls = any(isinstance(inner, ast.Call) for inner in ast.walk(node))
    return replace(piece, defines=frozenset(defined), acts=calls)


def _piece(node: ast.stmt) -> Piece:
    code, inside = ast.unparse(node), list(ast.walk(node))
    constants = (each.value for each in inside if isinstance(each, ast.Constant))
    strings = {value for value in constants if isinstance(value, str)}
    hints = {word for text in strings for word in _WORD.findall(text)}
    hints |= {each.attr for each in inside if isinstance(each, ast.Attribute)}
    hints |= {each.arg for each in inside if isinstance(each, ast.arg)}
    hints |= {each.name for each in inside if isinstance(each, ast.alias)}
    names = _globals(symtable.symtable(code, "", "exec"))
    return Piece(code, names=frozenset(names), hints=frozenset(hints), strings=frozenset(strings))


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Piece:
    """`import a.b` counts for those that use `b`, since others have `a` without it."""
    code = ast.unparse(type(node)(**{**dict(ast.iter_fields(node)), "names": [alias]}))
    name = alias.asname or alias.name.rpartition(".")[2]
    implicit = name == "*" or (name != "pytest" and IMPLICIT.fullmatch(name))
    top = alias.name.partition(".")[0]
    acts = isinstance(node, ast.Import) and top not in {*sys.stdlib_module_names, "pytest"}
    defines = frozenset([] if implicit else [name])
    piece = Piece(code, defines, hints=frozenset([alias.name]), kind="import", acts=acts)
    is_submodule = "." in alias.name and not alias.asname
    return replace(piece, kind="submodule import") if is_submodule else piece


def _globals(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_referenced() and (symbol.is_global() or scope.get_type() != "function"):
            yield symbol.get_name()
    for inner in scope.get_children():
        yield from _globals(inner)


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + alias.name for alias in node.names)
        elif isinstance(node, ast.Assign) and "pytest_plugins" in _bound(node):
            yield from _piece(node).strings


def _targets(node: ast.stmt) -> list[ast.expr]:
    if isinstance(node, ast.Assign):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign | ast.AugAssign) else []


def _bound(node: ast.stmt) -> set[str]:
    """The names that a statement binds; none if it may do more, as `lib.CACHE = True` does."""
    if isinstance(node, Function):
        return {node.name}
    inside = [each for target in _targets(node) for each in ast.walk(target)]
    if any(isinstance(each, ast.Attribute | ast.Subscript) for each in inside):
        return set()
    return {each.id for each in inside if isinstance(each, ast.Name)}


def _subject(node: ast.stmt) -> set[str]:
    """The function that a statement defines or, as `time_sort.params = ...` does, describes."""
    if isinstance(node, Function):
        return {node.name}
    described = (each.value for each in _targets(node) if isinstance(each, ast.Attribute))
    return {each.id for each in described if isinstance(each, ast.Name)}


def _is_fixture(node: Function) -> bool:
    callees = (getattr(decorator, "func", decorator) for decorator in node.decorator_list)
    return any(ast.unparse(callee).endswith("fixture") for callee in callees)


def _is_benchmark(node: Function) -> bool:
    """Or an ordinary test. Either is of no concern to its neighbours, unless they name it."""
    takes_fixture = any(argument.arg == "benchmark" for argument in node.args.args)
    return bool(_BENCHMARK.match(node.name) or takes_fixture) and not _is_fixture(node)
