"""A trace as a tree of functions that both sides know by the same keys."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from drperf.explain.sources import Key, Sources
from drperf.explain.traces import TracedFunction
from drperf.model import Side

Path = tuple[Key, ...]  # outermost first; empty for all that is outside the project
Waits = Literal["all", "edited", "none"]  # the lines whose waiting counts as their time

_DEEPEST = 200


@dataclass
class Node:
    """`lines` has the seconds that each of the function's own lines took."""

    path: Path = ()
    called_at: int = 0
    calls: float = 0
    lines: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    children: dict[Key, "Node"] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.path[-1] if self.path else Key("", "")

    @property
    def own(self) -> float:
        return sum(self.lines.values())

    @cached_property
    def total(self) -> float:
        return self.own + sum(child.total for child in self.children.values())

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def call_tree(
    sources: Sources, side: Side, traces: Sequence[Sequence[TracedFunction]], waits: Waits = "all"
) -> Node:
    """The mean of `traces`."""
    root = Node(calls=1)
    for trace in traces:
        nodes = [root]
        waited = 0 if waits == "all" else sum(trace[0].waits.values())
        root.lines[0] += max(0, sum(trace[0].lines.values()) - waited) / len(traces)
        for function in trace[1:]:
            node = nodes[min(function.parent, len(nodes) - 1)]
            key = sources.key(side, function.file, function.line)
            # A lambda or a comprehension is part of the function that it stands in.
            if key != node.key and len(node.path) < _DEEPEST:
                node = node.children.setdefault(key, Node((*node.path, key), function.called_at))
                node.calls += function.calls / len(traces)
            for line, seconds in function.lines.items():
                waited = 0 if waits == "all" else function.waits.get(line, 0)
                if waited and waits == "edited" and sources.is_reached(side, key, line):
                    waited = 0
                node.lines[line] += max(0, seconds - waited) / len(traces)
            nodes.append(node)
    for node in root.walk():  # a helper's loop is entered before the trace begins
        node.calls = node.calls or float(node.total > 0)
    return root
