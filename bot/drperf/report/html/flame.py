"""A differential flame graph's boxes, from both sides' stacks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from drperf.model import PROCESSES, THREADS, Stack
from drperf.text import one_line
from drperf.units import format_seconds

_ROOT = "one call"
_DEEPEST = 60
_LONGEST = 1e9  # seconds; keeps absurd stacks from overflowing
_PALEST = 0.35  # so that any real change can be told from grey
# Where stacks do not say what is noise: shares of the largest change, of all and of the function.
_OF_LARGEST, _OF_WHOLE, _OF_ITSELF = 0.25, 0.02, 0.1


@dataclass
class _Frame:
    name: str
    base: float = 0
    head: float = 0
    added: float = 0  # by the function itself, and not by what it calls
    calls: tuple[float | None, float | None] = (None, None)
    # The slower side of each stack, so that code which only one side ran is drawn too.
    width: float = 0
    callees: dict[str, "_Frame"] = field(default_factory=dict)


def flame_graph(stacks: Sequence[Stack], culprits: Collection[str] = ()) -> list[dict[str, Any]]:
    """The boxes, callers first. `left` and `width` are fractions, and `heat` is -1 to 1."""
    top = _merge(stacks, culprits)
    if not top.width:
        return []
    boxes = list(_lay_out(top, -1, 0))[1:]
    largest = max(abs(frame.added) for frame, _, _ in boxes)
    # A function is marked where it adds the time, unless it does so nowhere.
    hot = {frame.name for frame, _, _ in boxes if frame.added > 0}
    return [
        {
            "name": one_line(frame.name, 200),
            "depth": depth,
            "left": left / top.width,
            "width": frame.width / top.width,
            "heat": _heat(frame.added, largest),
            "culprit": frame.name in culprits and (frame.added > 0 or frame.name not in hot),
            "base": format_seconds(frame.base) if frame.base else "not seen",
            "head": format_seconds(frame.head) if frame.head else "not seen",
            "change": _change(frame),
        }
        for frame, depth, left in boxes
    ]


def _heat(added: float, largest: float) -> float:
    strength = round(max(_PALEST, abs(added) / largest), 2) if added else 0
    return strength if added >= 0 else -strength


def _change(frame: _Frame) -> str:
    before, after = frame.calls
    differ = before and after and f"{before:.3g}" != f"{after:.3g}"
    calls = f"; called {before:,.4g} → {after:,.4g} times" if differ else ""
    if not frame.added:
        return f"no change of its own{calls}"
    return f"it {'adds' if frame.added > 0 else 'saves'} {format_seconds(abs(frame.added))}{calls}"


def _merge(stacks: Sequence[Stack], culprits: Collection[str]) -> _Frame:
    """Above the outermost frames: one for the call, and one for each kind of helper."""
    top = _Frame("")
    times = [(min(stack.base, _LONGEST), min(stack.head, _LONGEST)) for stack in stacks]
    largest = max((abs(head - base) for base, head in times), default=0)
    noise = max(_OF_LARGEST * largest, _OF_WHOLE * sum(map(max, times)))
    for stack, (base, head) in zip(stacks, times, strict=True):
        names = stack.frames[:_DEEPEST]
        path = [top]
        for name in names if names[:1] in ((THREADS,), (PROCESSES,)) else (_ROOT, *names):
            path.append(path[-1].callees.setdefault(name, _Frame(name)))
        for frame in path:
            frame.base += base
            frame.head += head
            frame.width += max(base, head)
        own = path[-1]
        own.calls = stack.base_calls, stack.head_calls
        if stack.added is not None:
            own.added += min(max(stack.added, -_LONGEST), _LONGEST)
        elif own.name in culprits or abs(head - base) >= max(noise, _OF_ITSELF * base):
            own.added += head - base
    return top


def _lay_out(frame: _Frame, depth: int, left: float) -> Iterator[tuple[_Frame, int, float]]:
    yield frame, depth, left
    for callee in sorted(frame.callees.values(), key=lambda c: (c.name != _ROOT, -c.width)):
        if callee.width:
            yield from _lay_out(callee, depth + 1, left)
            left += callee.width
