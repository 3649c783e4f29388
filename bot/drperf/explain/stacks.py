"""A flame graph's stacks, in which a function differs between the sides only if it really does.

A tracer slows some lines far more than others, so scaling each side to its measured time would make
a slow function's neighbours slower too. Head is therefore base, plus the changes beyond noise.
"""

import statistics
from collections.abc import Collection, Mapping, Sequence

from drperf.explain.call_trees import Node, Path
from drperf.explain.sources import Key
from drperf.explain.time import AGREEING, TimeBlame, by_function
from drperf.model import Stack, frame_name

_MOST_STACKS = 300
_OUTSIDE = "outside the project"
# Shares of the slowdown, each with the share of its own time that a function must change by.
_IF_EDITED = ((0.15, 0.0), (0.05, 0.1))
_IF_UNCHANGED = ((0.5, 0.1), (0.15, 0.2))
_FEWEST_ROUNDS = 3  # for an unchanged function to stand out by less than half

Seconds = Mapping[Path, float]


def stacks_of(
    blame: TimeBlame,
    blames: Sequence[Seconds],
    base_time: float,
    slowdown: float,
    culprits: Collection[Key],
    *,
    under: str | None = None,
) -> list[Stack]:
    """They add up to `base_time` and `slowdown`, as far as the traces show that.

    `blames` has what the functions answer for in each round. `under` is an outermost frame.
    """
    own = [tuple({n.path: n.own for n in tree.walk()} for tree in pair) for pair in blame.rounds]
    before, after = (_medians([pair[side] for pair in own]) for side in (0, 1))
    whole = max(blame.traced, slowdown / 2, 1e-12)

    def real(changes: Sequence[Seconds]) -> dict[Path, float]:
        costs = by_function([before])
        keys = {
            key
            for key, seconds in by_function(changes).items()
            if key in culprits
            or is_real(seconds, costs[key][0], whole, blame.sources.changed(key) == "function")
        }
        return {path: s for path, s in _medians(changes).items() if path and path[-1] in keys}

    changed = real([{p: h.get(p, 0) - b.get(p, 0) for p in {*b, *h}} for b, h in own])
    changed = changed if slowdown else {}
    scale = base_time / (sum(before.values()) or 1)
    base = {path: scale * before.get(path, 0) for path in {*before, *after}}
    head = base | {
        path: base[path] * min(1, after.get(path, 0) / before[path])
        for path, seconds in changed.items()
        if seconds < 0 < before.get(path, 0)
    }
    to_share = slowdown + sum(base.values()) - sum(head.values())
    grown = {path: seconds for path, seconds in changed.items() if seconds > 0}
    for path, seconds in grown.items():
        head[path] += to_share * seconds / max(sum(grown.values()), whole / 2)
    added = real(blames)
    all_added = max(whole, sum(added.values()))
    calls = [_calls([pair[side] for pair in blame.rounds]) for side in (0, 1)]
    paths = sorted(base, key=lambda path: (not added.get(path), -max(base[path], head[path]), path))
    return [
        Stack(
            frames=(*filter(None, [under]), *(frame_name(*key) for key in path)) or (_OUTSIDE,),
            base=base[path],
            head=max(head[path], 0),
            added=added.get(path, 0) * slowdown / all_added,
            base_calls=calls[0].get(path, 0),
            head_calls=calls[1].get(path, 0),
        )
        for path in paths[:_MOST_STACKS]
    ]


def is_real(changes: Sequence[float], before: float, whole: float, edited: bool) -> bool:
    """Whether a function's `changes`, one a round, are more than noise."""
    typical = statistics.median(changes)
    agreeing = sum(change * typical > 0 for change in changes) / len(changes)
    is_sure = agreeing == 1 and len(changes) >= _FEWEST_ROUNDS
    bars = _IF_EDITED if edited else _IF_UNCHANGED if is_sure else _IF_UNCHANGED[:1]
    return agreeing >= AGREEING and any(
        abs(typical) >= max(of_whole * whole, of_itself * before) for of_whole, of_itself in bars
    )


def _medians(rounds: Sequence[Seconds]) -> dict[Path, float]:
    paths = {path for each in rounds for path in each}
    return {path: statistics.median(each.get(path, 0) for each in rounds) for path in paths}


def _calls(trees: Sequence[Node]) -> dict[Path, float]:
    return _medians([{node.path: node.calls for node in tree.walk()} for tree in trees])
