"""A differential flame graph's boxes, from both sides' stacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from drperf.model import Stack
from drperf.text import one_line
from drperf.units import format_seconds

_ROOT = "one call"
_DEEPEST = 60
_THINNEST = 0.002  # of the whole
_LONGEST = 1e9  # seconds; keeps absurd stacks from overflowing
# Smaller differences than this share of the whole are the profiler's noise, and stay pale.
_NOISE = 0.05


@dataclass
class _Frame:
    name: str
    base: float = 0
    head: float = 0
    # The slower side of each stack, so that code which only one side ran is drawn too.
    width: float = 0
    callees: dict[str, "_Frame"] = field(default_factory=dict)


def flame_graph(stacks: Sequence[Stack]) -> list[dict[str, Any]]:
    """The boxes, callers first. `left` and `width` are fractions, and `heat` is -1 to 1."""
    root = _merge(stacks)
    if not root.width:
        return []
    boxes = list(_lay_out(root, 0, 0, root.width))
    largest = max(_NOISE * root.width, *(abs(frame.head - frame.base) for frame, _, _ in boxes))
    return [
        {
            "name": one_line(frame.name, 200),
            "depth": depth,
            "left": round(left / root.width, 6),
            "width": round(frame.width / root.width, 6),
            "heat": round((frame.head - frame.base) / largest, 2) if largest else 0,
            "base": format_seconds(frame.base) if frame.base else "not seen",
            "head": format_seconds(frame.head) if frame.head else "not seen",
            "change": f"{'−' if frame.head < frame.base else '+'}"
            + format_seconds(abs(frame.head - frame.base)),
        }
        for frame, depth, left in boxes
    ]


def _merge(stacks: Sequence[Stack]) -> _Frame:
    root = _Frame(_ROOT)
    for stack in stacks:
        base, head = min(stack.base, _LONGEST), min(stack.head, _LONGEST)
        path = [root]
        for name in stack.frames[:_DEEPEST]:
            path.append(path[-1].callees.setdefault(name, _Frame(name)))
        for frame in path:
            frame.base += base
            frame.head += head
            frame.width += max(base, head)
    return root


def _lay_out(
    frame: _Frame, depth: int, left: float, whole: float
) -> Iterator[tuple[_Frame, int, float]]:
    yield frame, depth, left
    for callee in sorted(frame.callees.values(), key=lambda callee: -callee.width):
        if callee.width / whole >= _THINNEST:
            yield from _lay_out(callee, depth + 1, left, whole)
            left += callee.width
