"""Which functions caused a slowdown, going by the two sides' call trees.

A function answers for its own lines, and for calling others more often. It does not answer for a
callee that has become dearer, and that callee does not answer for being called more.
"""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from drperf.explain.call_trees import Node, Path
from drperf.explain.ranking import rank
from drperf.explain.sources import Key, Sources
from drperf.model import Place

AGREEING = 0.75  # the share of rounds in which a function must have added something


class TimeBlame:
    def __init__(self, sources: Sources, rounds: Sequence[tuple[Node, Node]]) -> None:
        """Each round has base's tree, then head's."""
        self.sources, self.rounds = sources, rounds
        # For each function at head, the seconds of each line, with those of what the line calls.
        self._line_costs: dict[Key, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self.blames: list[dict[Path, float]] = []  # the seconds added, by round
        for base, head in rounds:
            self.blames.append(blame := defaultdict[Path, float](float))
            self._compare(base, head, blame)
        self.traced = statistics.median(head.total - base.total for base, head in rounds)

    @property
    def ran(self) -> set[Key]:
        """The functions that ran on head."""
        nodes = (node for _, head in self.rounds for node in head.walk())
        return {node.key for node in nodes if node.path and node.calls}

    def added(self) -> dict[Key, float]:
        """The seconds that each function adds, if the rounds agree that it does."""
        return {
            key: statistics.median(added)
            for key, added in by_function(self.blames).items()
            if sum(seconds > 0 for seconds in added) >= AGREEING * len(added)
        }

    def shares(self, least: float) -> dict[Key, float]:
        """Tracing slows Python down, so only these carry over. They are of at least `least`."""
        added = self.added()
        whole = max(self.traced, least, sum(added.values()), 1e-12)
        return {key: seconds / whole for key, seconds in added.items()}

    def places(self, shares: Mapping[Key, float], slowdown: float) -> tuple[Place, ...]:
        return rank(self.sources, "time", shares, slowdown, self._dearest_line)

    def _compare(self, base: Node, head: Node, blame: dict[Path, float]) -> None:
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
        blame[self._changed_within(head, newcomers, own)] += own

    def _changed_within(self, caller: Node, newcomers: Sequence[Node], added: float) -> Path:
        """The edited function under `newcomers` that took most of `added`, or else `caller`."""
        sources = self.sources
        if sources.changed(caller.key) == "function":
            # A callee that base's code calls too, but that never ran there, has lost a cache.
            newcomers = [
                node
                for node in newcomers
                if sources.is_new(node.key) or sources.base_calls(caller.key, node.key)
            ]
        costs: dict[Path, float] = {}
        for node in (node for newcomer in newcomers for node in newcomer.walk()):
            if sources.changed(node.key) == "function" and node.total > added / 2:
                own = self._line_costs[node.key]
                for line, seconds in node.lines.items():
                    own[line] += seconds
                for child in node.children.values():
                    own[child.called_at] += child.total
                deeper = (child for child in node.children.values() if sources.is_new(child.key))
                costs[node.path] = node.total - sum(child.total for child in deeper)
        return max(costs, key=costs.__getitem__, default=caller.path)

    def _dearest_line(self, key: Key) -> int:
        costs = self._line_costs[key]
        edited = self.sources.changed_lines(key)
        lines = edited or [line for line in costs if line] or [self.sources.first_line(key)]
        return max(lines, key=lambda line: costs.get(line, 0))


def by_function(rounds: Sequence[Mapping[Path, float]]) -> dict[Key, list[float]]:
    """For each function and round, the sum over the paths that lead to it."""
    found: dict[Key, list[float]] = defaultdict(lambda: [0.0] * len(rounds))
    for number, seconds_by_path in enumerate(rounds):
        for path, seconds in seconds_by_path.items():
            if path:
                found[path[-1]][number] += seconds
    return found
