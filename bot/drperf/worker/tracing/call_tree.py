"""Where a call's time goes: a tree of the project's functions, with seconds for each line.

A tracer and not a sampler, because Python runs a signal's handler only at some instructions, which
charges an operator such as `a @ b` to a later line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

from ..channel import Message
from ..clock import now, thread_cpu
from .tracer import Tracer

_MOST_NODES = 20_000
_MAY_HAVE_WAITED = 0.00002


class _Node:
    def __init__(self, parent: _Node | None, code: CodeType | None, called_at: int) -> None:
        self.parent, self.code, self.called_at = parent, code, called_at
        self.children: dict[CodeType, _Node] = {}
        self.calls = 0
        self.lines: dict[int, float] = defaultdict(float)
        self.waits: dict[int, float] = defaultdict(float)  # the part of that with no work done


class CallTree(Tracer):
    def __init__(self, checkout: str, queued: Callable[[], float] = float) -> None:
        """`queued` gives the seconds that this thread has so far waited for a core."""
        super().__init__(checkout)
        self._nodes = [_Node(None, None, 0)]
        self._node, self._line = self._nodes[0], 0
        self._callers: list[tuple[_Node, int]] = []
        self._queued = queued

    def __enter__(self) -> None:
        self._clocks = self._queued(), now() - thread_cpu()
        self._since = now()
        super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._node.lines[self._line] += now() - self._since

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        spent = now() - self._since
        if spent > _MAY_HAVE_WAITED:
            before, self._clocks = self._clocks, (self._queued(), now() - thread_cpu())
            queued, idle = self._clocks[0] - before[0], self._clocks[1] - before[1]
            spent = max(0.0, spent - queued)  # a wait for a core is not the line's doing
            self._node.waits[self._line] += max(0.0, min(spent, idle - queued))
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

    def take(self) -> list[Message]:
        """The nodes, each after its parent, with what they have gained since the last time."""
        nodes = list(self._nodes)  # their thread may be running
        index = {id(node): position for position, node in enumerate(nodes)}
        taken = []
        for node in nodes:
            gained = {"calls": node.calls, "lines": dict(node.lines), "waits": dict(node.waits)}
            node.calls, node.lines, node.waits = 0, defaultdict(float), defaultdict(float)
            place = {
                "parent": index.get(id(node.parent), 0),
                "file": node.code.co_filename[len(self.prefix) :] if node.code else "",
                "line": node.code.co_firstlineno if node.code else 0,
                "called_at": node.called_at,
            }
            taken.append({**place, **gained})
        return taken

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


def per_call(trees: Iterable[list[Message]], calls: int) -> list[Message]:
    """The sum of what trees gave, as one, with its figures divided by `calls`."""
    root = {"parent": 0, "file": "", "line": 0, "called_at": 0, "calls": 1}
    nodes: list[Message] = [{**root, "lines": {}, "waits": {}}]
    positions: dict[object, int] = {}
    for tree in trees:
        own = [0]
        for node in tree[1:]:
            place = own[node["parent"]], node["file"], node["line"]
            if place not in positions:
                positions[place] = len(nodes)
                nodes.append({**node, "parent": place[0], "calls": 0, "lines": {}, "waits": {}})
            own.append(positions[place])
            nodes[own[-1]]["calls"] += node["calls"] / calls
        for node, position in zip(tree, own):
            for kind in ("lines", "waits"):
                sums = nodes[position][kind]
                for line, seconds in node[kind].items():
                    sums[int(line)] = sums.get(int(line), 0) + seconds / calls
    return nodes
