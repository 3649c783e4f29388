"""Ids for a script's timing calls, from what is timed and on what. Never from a line's number."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from ..channel import Message
from .text import tree_of
from .timing_calls import TimingCall

_LONGEST_TITLE, _LONGEST_VALUE, _MOST_DETAILS, _MOST_ITEMS, _DEEPEST = 120, 40, 8, 6, 4
_PASSES_ON = re.compile(r"(\w+)\((\*\w+)?(, )?(\*\*\w+)?\)")  # as `f(*args, **kwargs)` does
_SAYS = re.compile(r"print|log(ger|ging)?\.(info|debug)")

Details = dict[str, str]


class Named(NamedTuple):
    place: int  # among the script's calls
    key: str  # the same on both sides, even if the change alters a shape in its id


def describe_call(call: TimingCall, script: Path | None) -> Message:
    """What `ids_for` needs to know of it, as plain data."""
    frames = list(_frames_of(call.frame, script))
    loops, counters = _loop_variables(frames)
    title, inputs, labelled = _subject(call, script)
    arguments = {name: frame.f_locals.get(name) for frame in frames for name in _parameters(frame)}
    details, spare = _details(inputs), _details({**loops, **arguments}, floats=True)
    if call.sweep and not labelled:
        plot, point = call.sweep
        spare, details = {"": title, **details}, _details(point, floats=True)
        title = str(plot)
    elif labelled:  # these are the ids of the first release
        spare, details = {**details, **spare}, {}
    else:
        details = {**_details(loops, floats=True), **details}
        if not call.timer and frames and frames[-1].f_code.co_name not in ("<module>", "main"):
            title = f"{frames[-1].f_code.co_name}: {title}"
    if not call.sweep:
        details = dict(list(details.items())[:_MOST_DETAILS])
        spare = {**_details(inputs), **spare}
    return {
        "title": title,
        "details": details,
        "spare": spare,  # for telling it from others that would have its id
        "labelled": labelled,
        "site": [frame.f_lineno for frame in (*frames, call.frame)],
        "counters": counters,
        # What the script alone decides, whatever the code under test has made of the inputs.
        "key": repr(
            [
                [linecache.getline(str(script), frame.f_lineno).strip() for frame in frames],
                _details(call.sweep[1] if call.sweep else _only_scalars(loops), floats=True),
                title if labelled or call.sweep else "",
            ]
        ),
    }


def ids_for(calls: Sequence[Message]) -> dict[str, Named]:
    """The ids, each with its call's place. A call that a counting loop only repeats has none."""
    first_counts: dict[str, object] = {}
    alike: dict[str, list[int]] = defaultdict(list)
    for place, call in enumerate(calls):
        same = repr([call[key] for key in ("title", "details", "spare", "site")])
        if first_counts.setdefault(same, call["counters"]) == call["counters"]:
            alike[_id(call["title"], call["details"])].append(place)
    named = {}
    for places in alike.values():
        telling = _telling([calls[place]["spare"] for place in places])
        for place in places:
            call = calls[place]
            extra = {name: call["spare"][name] for name in telling if name in call["spare"]}
            named[place] = _id(call["title"], {**call["details"], **extra})
    found = dict(_numbered(sorted(named.items()), calls))
    uses, seen = Counter(calls[place]["key"] for place in found.values()), Counter[str]()
    with_keys = {}
    for name, place in found.items():
        key = calls[place]["key"]
        seen[key] += 1
        with_keys[name] = Named(place, f"{key}{seen[key]}/{uses[key]}")
    return with_keys


def _numbered(named: list[tuple[int, str]], calls: Sequence[Message]) -> Iterator[tuple[str, int]]:
    """With their count, so that sides that make more or fewer of them are not paired wrongly."""
    uses, seen = Counter(name for _, name in named), Counter[str]()
    for place, name in named:
        seen[name] += 1
        if calls[place]["labelled"]:
            yield name + (f"#{seen[name]}" if seen[name] > 1 else ""), place
        else:
            yield name + (f"#{seen[name]}/{uses[name]}" if uses[name] > 1 else ""), place


def _telling(spares: Sequence[Details]) -> list[str]:
    """The first few names whose values tell the calls apart, as far as any do."""
    chosen: list[str] = []

    def kinds(names: Iterable[str]) -> int:
        return len({tuple(map(spare.get, names)) for spare in spares})

    for name in dict.fromkeys(name for spare in spares for name in spare):
        if kinds([*chosen, name]) > kinds(chosen):
            chosen.append(name)
    return chosen


def _id(title: str, details: Details) -> str:
    listed = ", ".join(f"{name}={value}" if name else value for name, value in details.items())
    return f"{title}[{listed}]" if listed else title


def _subject(call: TimingCall, script: Path | None) -> tuple[str, dict[str, Any], bool]:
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
            if not (inner and _PASSES_ON.fullmatch(_name_of(function))):
                break
        else:  # the project's own variables may differ between the sides
            inner = [each for each in cells.values() if callable(each)]
            if len(inner) != 1 or hasattr(function, "__wrapped__"):
                break
            inputs |= {k: v for k, v in cells.items() if isinstance(v, (tuple, list, dict))}
        function = inner[0]
    return _name_of(function)[:_LONGEST_TITLE], inputs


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


def _only_scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if isinstance(v, (int, float, str))}


def _is_anonymous(function: Any) -> bool:
    return getattr(function, "__name__", "<lambda>") == "<lambda>"


def _name_of(function: Any) -> str:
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


def _details(values: Mapping[str, Any], *, floats: bool = False) -> Details:
    found: Details = {}
    for name, value in values.items():
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            items = list(value.items())[:_MOST_ITEMS]
            found |= {k: text for k, v in items if (text := _plain(v, floats=floats))}
        elif text := _plain(value, floats=floats):
            found[name] = text
    return found


def _plain(value: Any, *, floats: bool) -> str | None:
    """What would be the same in every process, in a few characters."""
    torch = sys.modules.get("torch")
    if isinstance(value, (list, tuple)):
        if len(value) > _MOST_ITEMS or any(isinstance(each, (list, tuple)) for each in value):
            return None
        items = list(filter(None, (_plain(each, floats=floats) for each in value)))
        return f"({', '.join(items)})" if items[1:] else next(iter(items), None)
    if torch and isinstance(value, torch.Tensor):
        with contextlib.suppress(RuntimeError):  # a nested tensor has no shape
            kind = str(value.dtype).removeprefix("torch.")
            shape = "x".join(map(str, value.shape)) or "scalar"
            return shape if kind == "float32" else f"{shape} {kind}"
    if isinstance(value, (int, str)) or (floats and isinstance(value, float)):
        text = str(value)
        return (
            text
            if len(text) <= _LONGEST_VALUE and text.isprintable() and not text.startswith("/")
            else None
        )
    if torch and isinstance(value, getattr(torch, "dtype", ())):
        return str(value).removeprefix("torch.")
    if floats and callable(value):  # one of several that a loop goes through
        return _name_of(value)[:_LONGEST_VALUE]
    return None


def _frames_of(innermost: FrameType | None, script: Path | None) -> Iterator[FrameType]:
    """The script's own, outermost first."""
    if innermost is not None:
        yield from _frames_of(innermost.f_back, script)
        if innermost.f_code.co_filename == str(script):
            yield innermost


def _parameters(frame: FrameType) -> Sequence[str]:
    code = frame.f_code
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _loop_variables(frames: Iterable[FrameType]) -> tuple[dict[str, Any], list[str]]:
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
