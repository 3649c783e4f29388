"""Which functions caused a slowdown, going by the two sides' call trees.

A function answers for its own lines, and for calling others more often. It does not answer for a
callee that has become dearer, and that callee does not answer for being called more.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from drperf.explain.ranking import rank
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import TracedFunction
from drperf.model import Metric, Place, Side, Stack

Trace = Sequence[TracedFunction]

_ROOT = Key("", "")
_AGREEING = 0.75  # the share of rounds in which a function must have added something
_MOST_STACKS, _DEEPEST = 300, 200


@dataclass
class _Node:
    """A function in a call tree. `lines` has the seconds that each of its own lines took."""

    key: Key
    called_at: int = 0
    calls: float = 0
    lines: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    children: dict[Key, "_Node"] = field(default_factory=dict)

    @cached_property
    def total(self) -> float:
        return sum(self.lines.values()) + sum(child.total for child in self.children.values())

    def walk(self, above: tuple[Key, ...] = ()) -> Iterator[tuple[tuple[Key, ...], "_Node"]]:
        path = (*above, self.key) if self.key != _ROOT else ()
        yield path, self
        for child in self.children.values():
            yield from child.walk(path)


class TimeBlame:
    def __init__(self, sources: Sources, rounds: Sequence[tuple[Trace, Trace]]) -> None:
        """Each round has base's trace, then head's."""
        self._sources = sources
        self._rounds = [(self._tree("base", b), self._tree("head", h)) for b, h in rounds]
        # For each function at head, the seconds of each line, with those of what the line calls.
        self._line_costs: dict[Key, dict[int, float]] = defaultdict(lambda: defaultdict(float))

    @property
    def ran(self) -> set[Key]:
        """The functions that ran on head."""
        return {node.key for _, head in self._rounds for path, node in head.walk() if path}

    def places(self, time: Metric) -> tuple[Place, ...]:
        """The functions that account for the slowdown in `time`."""
        blames = []
        for base, head in self._rounds:
            blames.append(blame := defaultdict[Key, float](float))
            self._compare(base, head, blame)
        typical = {}
        for key in {key for blame in blames for key in blame} - {_ROOT}:
            added = [blame[key] for blame in blames]
            if sum(seconds > 0 for seconds in added) >= _AGREEING * len(added):
                typical[key] = statistics.median(added)
        traced = statistics.median(head.total - base.total for base, head in self._rounds)
        measured = (time.head or 0) - (time.base or 0)
        # Tracing slows Python down, so only shares carry over. They are of the slowdown that was
        # measured, where the trace shows less.
        whole = max(traced, measured / 2, sum(typical.values()), 1e-12)
        shares = {key: seconds / whole for key, seconds in typical.items()}
        return rank(self._sources, "time", shares, measured, self._dearest_line)

    def stacks(self, time: Metric) -> tuple[Stack, ...]:
        """The call stacks for a flame graph, scaled to add up to the times that were measured."""
        seconds: dict[tuple[Key, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for side, measured in enumerate((time.base or 0, time.head or 0)):
            trees = [pair[side] for pair in self._rounds]
            scale = measured / (sum(tree.total for tree in trees) or 1)
            for path, node in (entry for tree in trees for entry in tree.walk()):
                seconds[path][side] += scale * sum(node.lines.values())
        largest = sorted(seconds.items(), key=lambda entry: -max(entry[1]))[:_MOST_STACKS]
        return tuple(
            Stack(
                frames=tuple(f"{name} ({file})" for file, name in path) or ("outside the project",),
                base=base,
                head=head,
            )
            for path, (base, head) in largest
        )

    def _tree(self, side: Side, trace: Trace) -> _Node:
        nodes, depths = [_Node(_ROOT, calls=1)], [0]
        nodes[0].lines[0] = sum(trace[0].lines.values())
        for function in trace[1:]:
            parent = min(function.parent, len(nodes) - 1)
            key = self._sources.key(side, function.file, function.line)
            node = nodes[parent]
            # A lambda or a comprehension is part of the function that it stands in.
            if key != node.key and depths[parent] < _DEEPEST:
                node = node.children.setdefault(key, _Node(key, function.called_at))
                node.calls += function.calls
            for line, seconds in function.lines.items():
                node.lines[line] += seconds
            nodes.append(node)
            depths.append(depths[parent] + 1)
        return nodes[0]

    def _compare(self, base: _Node, head: _Node, blame: dict[Key, float]) -> None:
        """Share out what `head`'s calls cost beyond as many calls of `base`."""
        scale = head.calls / base.calls if base.calls else 0
        own = head.total - scale * base.total
        costs = self._line_costs[head.key]
        for line, seconds in head.lines.items():
            costs[line] += seconds
        newcomers = []
        for key, child in head.children.items():
            if (before := base.children.get(key)) and before.calls:
                dearer = child.total - child.calls * before.total / before.calls
                costs[child.called_at] += child.total - dearer
                own -= dearer
                self._compare(before, child, blame)
            else:
                costs[child.called_at] += child.total
                newcomers.append(child)
        # The caller is blamed for what ran only on head, unless the change is inside that.
        culprit = self._changed_within(head, newcomers, own)
        blame[culprit] += own

    def _changed_within(self, caller: _Node, newcomers: Sequence[_Node], added: float) -> Key:
        """The edited function under `newcomers` that took most of `added`, or else `caller`."""
        if self._sources.changed(caller.key) == "function":
            # A callee that base's code calls too, but that never ran there, has lost a cache.
            newcomers = [
                node
                for node in newcomers
                if self._sources.is_new(node.key) or self._sources.base_calls(caller.key, node.key)
            ]
        costs: dict[Key, float] = defaultdict(float)
        for _, node in (entry for newcomer in newcomers for entry in newcomer.walk()):
            if self._sources.changed(node.key) == "function" and node.total > added / 2:
                own = self._line_costs[node.key]
                for line, seconds in node.lines.items():
                    own[line] += seconds
                for child in node.children.values():
                    own[child.called_at] += child.total
                deeper = (c for c in node.children.values() if self._sources.is_new(c.key))
                costs[node.key] += node.total - sum(child.total for child in deeper)
        return max(costs, key=costs.__getitem__, default=caller.key)

    def _dearest_line(self, key: Key) -> int:
        costs = self._line_costs[key]
        edited = self._sources.changed_lines(key)
        lines = edited or [line for line in costs if line] or [self._sources.first_line(key)]
        return max(lines, key=lambda line: costs.get(line, 0))
