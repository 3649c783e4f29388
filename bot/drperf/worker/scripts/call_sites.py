"""Where a script stands as it makes a timing call: its functions, and the loops around it."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from .text import tree_of

_SAYS = re.compile(r"print|log(ger|ging)?\.(info|debug)")


def frames_of(innermost: FrameType | None, script: Path | None) -> Iterator[FrameType]:
    """The script's own, outermost first."""
    if innermost is not None:
        yield from frames_of(innermost.f_back, script)
        if innermost.f_code.co_filename == str(script):
            yield innermost


def parameters_of(frame: FrameType) -> Sequence[str]:
    code = frame.f_code
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def loop_variables(frames: Iterable[FrameType]) -> tuple[dict[str, Any], list[str]]:
    """Those of the loops around the call, and apart from them the values of mere counters."""
    variables, counters = dict[str, Any](), []
    for frame in frames:
        scope = frame.f_locals
        for names, only_counts in _loops_around(frame.f_code.co_filename, frame.f_lineno):
            found = {name: scope[name] for name in names if name in scope}
            if only_counts:
                counters.append(str(found))
            else:
                variables |= found
    return variables, counters


@functools.lru_cache(maxsize=256)
def _loops_around(file: str, line: int) -> list[tuple[list[str], bool]]:
    loops, tree = [], tree_of(Path(file))
    for node in ast.walk(tree):
        if isinstance(node, ast.For) and node.lineno <= line <= (node.end_lineno or 0):
            names = [each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)]
            counts = isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func) == "range"
            repeats = counts and _only_repeats(node, line) and _names_used(tree).isdisjoint(names)
            loops.append((names, repeats))
    return loops


def _only_repeats(loop: ast.For, line: int) -> bool:
    """Whether it does nothing but print and make the call in `line`."""
    for statement in loop.body:
        if isinstance(statement, ast.For):
            is_plain = _only_repeats(statement, line)
        elif isinstance(statement, (ast.Expr, ast.Assign, ast.AugAssign)):
            is_the_call = statement.lineno <= line <= (statement.end_lineno or 0)
            is_plain = is_the_call or _prints(statement.value)
        else:
            is_plain = False
        if not is_plain:
            return False
    return True


def _prints(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(_SAYS.fullmatch(ast.unparse(node.func)))


def _names_used(node: ast.AST) -> set[str]:
    """Except in the text of what is printed."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    parts: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if _prints(node):
        parts = (each for part in parts for each in ast.walk(part) if isinstance(each, ast.Call))
    return {name for part in parts for name in _names_used(part)}
