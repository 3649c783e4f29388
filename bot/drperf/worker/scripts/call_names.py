"""Ids for a script's timing calls, from what is timed and on what. Never from a line's number."""

from __future__ import annotations

import contextlib
import linecache
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..channel import Message
from .call_sites import frames_of, loop_variables, parameters_of
from .call_subjects import name_of, subject_of
from .timing_calls import TimingCall

_LONGEST_VALUE, _MOST_DETAILS, _MOST_ITEMS = 40, 8, 6

Details = dict[str, str]


class Named(NamedTuple):
    place: int  # among the script's calls
    key: str  # the same on both sides, even if the change alters a shape in its id


def describe_call(call: TimingCall, script: Path | None) -> Message:
    """What `ids_for` needs to know of it, as plain data."""
    frames = list(frames_of(call.frame, script))
    loops, counters = loop_variables(frames)
    title, inputs, labelled = subject_of(call, script)
    arguments = {
        name: frame.f_locals.get(name) for frame in frames for name in parameters_of(frame)
    }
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
        return name_of(value)[:_LONGEST_VALUE]
    return None


def _only_scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if isinstance(v, (int, float, str))}
