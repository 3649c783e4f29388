"""Where a call's time goes: a tree of the project's functions, with seconds for each line.

A tracer and not a sampler, because Python runs a signal's handler only at some instructions, which
charges an operator such as `a @ b` to a later line.
"""

from __future__ import annotations

from collections import defaultdict
from types import CodeType, FrameType
from typing import Any

from ..channel import Message
from ..clock import Stopwatch, now
from .tracer import Tracer

_MOST_NODES = 20_000
_MAY_HAVE_WAITED = 0.0005


class _Node:
    def __init__(self, parent: _Node | None, code: CodeType | None, called_at: int) -> None:
        self.parent, self.code, self.called_at = parent, code, called_at
        self.children: dict[CodeType, _Node] = {}
        self.calls = 0
        self.lines: dict[int, float] = defaultdict(float)


class CallTree(Tracer):
    def __init__(self, checkout: str) -> None:
        super().__init__(checkout)
        self._nodes = [_Node(None, None, 0)]
        self._node, self._line = self._nodes[0], 0
        self._callers: list[tuple[_Node, int]] = []
        self._queued = Stopwatch().queued

    def __enter__(self) -> None:
        self._waited, self._since = self._queued(), now()
        super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._node.lines[self._line] += now() - self._since

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        spent = now() - self._since
        if spent > _MAY_HAVE_WAITED:  # a wait for a core is not the line's doing
            before, self._waited = self._waited, self._queued()
            spent = max(0.0, spent - (self._waited - before))
        self._node.lines[self._line] += spent
        if event == "line":
            self._line = frame.f_lineno or self._line
        elif event == "call":
            self._callers.append((self._node, self._line))
            self._node, self._line = self._enter(frame.f_code), frame.f_lineno or 0
        elif event == "return" and self._callers:
            self._node, self._line = self._callers.pop()
        self._since = now()  # leaves this function's own time out
        return self._on_event

    def describe(self, calls: int) -> list[Message]:
        """The nodes, each after its parent, with their figures divided by `calls`."""
        index = {id(node): position for position, node in enumerate(self._nodes)}
        return [
            {
                "parent": index.get(id(node.parent), 0),
                "file": node.code.co_filename[len(self.prefix) :] if node.code else "",
                "line": node.code.co_firstlineno if node.code else 0,
                "called_at": node.called_at,
                "calls": node.calls / calls if node.code else 1,
                "lines": {line: seconds / calls for line, seconds in node.lines.items()},
            }
            for node in self._nodes
        ]

    def _enter(self, code: CodeType) -> _Node:
        node = self._node
        if (child := node.children.get(code)) is None:
            # Recursion stays in the node where it began, and is not one more call of it.
            above: _Node | None = node
            while above and above.code is not code:
                above = above.parent
            if above or len(self._nodes) >= _MOST_NODES:
                return above or node
            child = node.children[code] = _Node(node, code, self._line)
            self._nodes.append(child)
        child.calls += 1
        return child
