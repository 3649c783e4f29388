"""What a timing call times, and on what inputs, seen through helpers and wrappers."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .text import tree_of
from .timing_calls import TimingCall

_LONGEST_TITLE, _DEEPEST = 120, 4
_PASSES_ON = re.compile(r"(\w+)\((\*\w+)?(, )?(\*\*\w+)?\)")  # as `f(*args, **kwargs)` does


def subject_of(call: TimingCall, script: Path | None) -> tuple[str, dict[str, Any], bool]:
    """What is timed, its inputs, and whether the script has labelled it."""
    if call.timer is None:
        return (*_function(call.function, script, {}), False)
    task, given = call.timer._task_spec, globals_of(call.timer)
    statement = " ".join(str(task.stmt).split())
    used = {name: given[name] for name in re.findall(r"\w+", f"{task.stmt}") if name in given}
    is_own = given.get("__name__") == "__main__"
    inputs = _without_stray_scalars(used) if is_own else used
    labelled = bool(task.label or task.sub_label or task.description)
    passed_on = _PASSES_ON.fullmatch(statement)
    if passed_on and not labelled and callable(function := used.get(passed_on[1])):
        in_helper = call.frame.f_code.co_filename != str(script) or passed_on[2] or passed_on[4]
        if in_helper or _is_anonymous(function):
            statement, inputs = _function(function, script, inputs)
    threads = f"{task.num_threads} thread{'' if task.num_threads == 1 else 's'}"
    labels = ", ".join(
        map(str, filter(None, [task.sub_label, task.description, task.env, threads]))
    )
    title = " ".join(str(task.label or statement).split())[:_LONGEST_TITLE]
    return f"{title}[{labels}]", inputs, labelled


def globals_of(timer: Any) -> dict[str, Any]:
    found: dict[str, Any] = getattr(getattr(timer._timer, "inner", None), "__globals__", {})
    return found


def inputs_of(call: TimingCall) -> dict[str, Any]:
    """All that the call is given, under any name."""
    return (
        globals_of(call.timer) if call.timer else _function(call.function, None, {}, every=True)[1]
    )


def _function(
    function: Any, script: Path | None, inputs: dict[str, Any], *, every: bool = False
) -> tuple[str, dict[str, Any]]:
    """Its name and its inputs, found through partials and other modules' wrappers."""
    inputs = {name: value for name, value in inputs.items() if value is not function}
    for _ in range(_DEEPEST):
        if isinstance(function, functools.partial):
            inputs |= {"args": function.args, **function.keywords}
            function = function.func
            continue
        if not isinstance(function, FunctionType):
            break
        cells, used = _referenced_by(function)
        if every or function.__code__.co_filename == str(script):
            inputs |= {**cells, **(used if every else _without_stray_scalars(used))}
            inner = [each for each in cells.values() if callable(each)]
            if not (inner and _PASSES_ON.fullmatch(name_of(function))):
                break
        else:  # the project's own variables may differ between the sides
            inner = [each for each in cells.values() if callable(each)]
            if len(inner) != 1 or hasattr(function, "__wrapped__"):
                break
            inputs |= {k: v for k, v in cells.items() if isinstance(v, (tuple, list, dict))}
        function = inner[0]
    return name_of(function)[:_LONGEST_TITLE], inputs


def _referenced_by(function: FunctionType) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its closure with its defaults, and the globals that it names."""
    code, cells = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not yet assigned
            cells[name] = cell.cell_contents
    defaults = function.__defaults__ or ()
    cells |= zip(code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount], defaults)
    scope = function.__globals__
    return cells, {name: scope[name] for name in code.co_names if name in scope}


def _without_stray_scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    """A global number may be a constant of the code under test, or an earlier result."""
    return {k: v for k, v in values.items() if not isinstance(v, (int, float, str))}


def _is_anonymous(function: Any) -> bool:
    return getattr(function, "__name__", "<lambda>") == "<lambda>"


def name_of(function: Any) -> str:
    if not _is_anonymous(function):
        owner = getattr(function, "__self__", None)
        of_class = f"{type(owner).__name__}." if inspect.ismethod(function) else ""
        return f"{of_class}{function.__name__}"
    if isinstance(function, FunctionType):
        return _lambdas_body(function.__code__)
    return type(function).__name__


def _lambdas_body(code: CodeType) -> str:
    nodes = ast.walk(tree_of(Path(code.co_filename)))
    bodies = [
        n.body for n in nodes if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno
    ]
    names = {*code.co_names, *code.co_freevars}
    spans = list(getattr(code, "co_positions", list)())  # from Python 3.11
    placed = [b for b in bodies if any((b.col_offset, b.end_col_offset) == s[2:] for s in spans)]
    texts = map(ast.unparse, placed or bodies)
    # Several may share a line.
    return min(texts, key=lambda t: len(names ^ set(re.findall(r"\w+", t))), default="lambda")
