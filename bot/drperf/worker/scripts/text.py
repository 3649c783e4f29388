"""What a script's text says of it, with nothing imported."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ..suites.files import read

_TIMERS_MODULE = re.compile(r"torch\.utils\.benchmark|from torch\.utils import .*\bbenchmark\b")
_TIMES_A_FUNCTION = re.compile(r"\b(do_bench\w*|perf_report|benchmark_[gc]pu|benchmarker\.\w+)\(")
# What another package's helper may be called. Two things that training scripts say are left out.
_HINT = re.compile(r"(?<!cudnn\.)bench\w*[ .(]|timeit|Timer\(", re.IGNORECASE)
_TRAINS = re.compile(
    r"\b\w*(opt|optim\w*|scaler)\w*\.step\(|\btrainer\.(fit|train)\(|Trainer\(.*\)\.fit\(",
    re.IGNORECASE,
)
_TIMING_CALL = re.compile(r"do_bench\w*|benchmark_[gc]pu|Timer|\w+_autorange")
_DEEPEST_HELPER = 2  # imports away from the script
_MEASURES = re.compile(r"bench\w*$|time|measure")
# Calls at the top of a module that is only imported.
_SETS_UP = re.compile(r"seed|warn|logg|path\.|environ|^set_|\.set_|register|print|makedirs|mkdir")


def has_timer(file: Path) -> bool:
    text = read(file)
    return bool(_TIMERS_MODULE.search(text)) and "Timer(" in text


def makes_timing_calls(file: Path, depth: int = _DEEPEST_HELPER) -> bool:
    """Whether it does itself, or calls a function of the project that does."""
    if has_timer(file) or _TIMES_A_FUNCTION.search(read(file)):
        return True
    return not _called_in(tree_of(file)).isdisjoint(_helpers_for(file, depth))


def _helpers_for(file: Path, depth: int) -> set[str]:
    """The names of the functions that make timing calls, in the modules that it imports."""
    found: set[str] = set()
    for module in _imported_by(file) if depth else ():
        found |= _helpers_for(module, depth - 1)
        if not (found or makes_timing_calls(module, 0)):
            continue
        functions = [n for n in ast.walk(tree_of(module)) if isinstance(n, ast.FunctionDef)]
        calls = [(each.name, _called_in(each)) for each in functions]
        found |= {name for name, called in calls if any(map(_TIMING_CALL.fullmatch, called))}
        while more := {name for name, called in calls if called & found} - found:
            found |= more
    return found


def _called_in(node: ast.AST) -> set[str]:
    functions = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in functions}


def may_make_timing_calls(file: Path) -> bool:
    named = "bench" in file.name.lower()
    return named or bool(_HINT.search(ast.unparse(tree_of(file)))) or makes_timing_calls(file)


def trains(file: Path, depth: int = 1) -> bool:
    if _TRAINS.search(read(file)):
        return True
    return depth > 0 and any(trains(each, depth - 1) for each in _imported_by(file))


def is_a_program(file: Path) -> bool:
    """Whether running the file does more than define things."""
    waiting: list[ast.AST] = list(tree_of(file).body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, (ast.For, ast.While, ast.With)):
            return True
        if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            return True
        if isinstance(node, (ast.If, ast.Try)):
            waiting += (*node.body, *node.orelse)
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        if isinstance(node, (ast.Expr, ast.Assign)) and any(
            _MEASURES.search(called) or (isinstance(node, ast.Expr) and not _SETS_UP.search(called))
            for called in (ast.unparse(call.func) for call in calls)
        ):
            return True
    return False


def needed_argument(file: Path) -> str | None:
    """An argument that the script cannot do without, if it has one."""
    tree, text = tree_of(file), read(file)
    functions = {node.name: node.args for node in tree.body if isinstance(node, ast.FunctionDef)}
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called = ast.unparse(call.func).rpartition(".")[2]
        first = call.args[0] if call.args else None
        options = {each.arg: ast.unparse(each.value) for each in call.keywords}
        if called in ("add_argument", "option", "argument") and isinstance(first, ast.Constant):
            name, required = str(first.value), options.get("required")
            optional = options.get("nargs") in ("'?'", "'*'", "argparse.REMAINDER", "-1")
            optional |= required == "False" or (called == "argument" and "default" in options)
            if required == "True" or not (name.startswith("-") or optional):
                return name
        taken = functions.get(ast.unparse(first)) if called == "Fire" and first else None
        if taken and len(taken.args) > len(taken.defaults):
            return taken.args[0].arg
    by_position = re.findall(r"sys\.argv\[[1-9]\]", text)
    is_guarded = "except" in text or text.count("sys.argv") > len(by_position)
    return by_position[0] if by_position and not is_guarded else None


def leading_imports(file: Path) -> Iterator[str]:
    """The modules that the file imports before it does anything else."""
    for node in tree_of(file).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module or ""
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return


def tree_of(file: Path) -> ast.Module:
    """Empty for a file that is no Python. Running it will say why."""
    return _parsed(read(file))


@lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def folders_above(file: Path) -> Iterator[Path]:
    """Up to the top of its checkout."""
    for folder in file.parents:
        yield folder
        if (folder / ".git").exists():
            break


def _imported_by(file: Path) -> set[Path]:
    names = set()
    for node in ast.walk(tree_of(file)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = [node.module] if node.module else []
            names |= {*above, *(".".join([*above, alias.name]) for alias in node.names)}
    roots = [root for folder in folders_above(file) for root in (folder, folder / "src")]
    paths = (root / name.replace(".", "/") for root in roots for name in names)
    files = (each for path in paths for each in (Path(f"{path}.py"), path / "__init__.py"))
    return {each for each in files if each.is_file()}
