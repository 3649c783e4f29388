"""The lines behind a slowdown, in the calling thread or in the helpers that it waits for."""

from collections.abc import Sequence
from typing import NamedTuple

from drperf.explain.call_trees import Waits, call_tree
from drperf.explain.ranking import in_order
from drperf.explain.sources import Key, Sources
from drperf.explain.stacks import stacks_of
from drperf.explain.time import TimeBlame, by_function
from drperf.explain.traces import Trace, Traces
from drperf.model import PROCESSES, THREADS, Metric, Place, Stack

_REMARKS = {
    THREADS: "This runs in another thread.",
    PROCESSES: "This runs in a child process, such as a loader's worker.",
}
_ROUNDS_TO_DROP_ONE = 4  # the first pays for Python's setting up the tracing
_WORTH_ASKING_HELPERS = 0.15  # of the slowdown, which the calling thread spends waiting
# Helpers work ahead, so theirs is one sum with no rounds to agree. It must grow by this much.
_GROWTH_IF_EDITED, _GROWTH_IF_UNCHANGED = 0.05, 0.25


class Blamed(NamedTuple):
    places: tuple[Place, ...]
    stacks: tuple[Stack, ...]
    ran: frozenset[Key]  # on head


def blame_slowdown(
    sources: Sources,
    rounds: Sequence[tuple[Traces, Traces]],
    time: Metric,
    *,
    had_helpers: bool = False,
    uncompiled: bool = False,
) -> Blamed:
    """Each round has base's traces, then head's. `uncompiled` calls are not what was measured."""
    slowdown = (time.head or 0) - (time.base or 0)
    least = slowdown if uncompiled else slowdown / 2
    own, working = _of_caller(sources, rounds, "all"), None
    helpers = {
        THREADS: _of_helpers(sources, [(b.threads, h.threads) for b, h in rounds]),
        PROCESSES: _of_helpers(sources, [(b.processes, h.processes) for b, h in rounds]),
    }
    grown = {name: _clear_growth(blame) for name, blame in helpers.items()}
    # An unchanged line may only be waiting for a helper.
    found = own.places(own.shares(least), slowdown)
    places = [place for place in found if place.changed == "function" or not had_helpers]
    if in_helpers := sum(seconds for each in grown.values() for seconds in each.values()):
        without_waits = _of_caller(sources, rounds, "none")
        # Several may share the work, and what the caller does not wait for costs it nothing.
        waiting = slowdown - max(0, without_waits.traced)
        if waiting >= _WORTH_ASKING_HELPERS * slowdown and in_helpers >= waiting / 2:
            working, scale = without_waits, min(1, waiting / in_helpers) / max(slowdown, 1e-12)
            places = list(working.places(working.shares(slowdown), slowdown))
            for name, added in grown.items():
                found = helpers[name].places({k: s * scale for k, s in added.items()}, slowdown)
                places += (place.model_copy(update={"remark": _REMARKS[name]}) for place in found)
    named = in_order(places)
    culprits = {Key(place.file, place.function) for place in named}
    # Beside helpers, a longer wait is no function's own doing unless that has been named.
    blames = [
        {
            path: s
            for path, s in blame.items()
            if not had_helpers or culprits.intersection(path[-1:])
        }
        for blame in (working or own).blames
    ]
    stacks = stacks_of(own, blames, time.base or 0, slowdown, culprits)
    for name, helper in helpers.items():
        ((base, head),), (blame,) = helper.rounds, helper.blames
        if base.total or head.total:
            blame = {path: s for path, s in blame.items() if path and path[-1] in grown[name]}
            more = max(0, helper.traced) if blame or not base.total else 0
            stacks += stacks_of(helper, [blame], base.total, more, culprits, under=name)
    ran = own.ran.union(*(helper.ran for helper in helpers.values()))
    return Blamed(named, tuple(stacks), frozenset(ran))


def _of_caller(
    sources: Sources, rounds: Sequence[tuple[Traces, Traces]], waits: Waits
) -> TimeBlame:
    trees = [
        (call_tree(sources, "base", [b.own], waits), call_tree(sources, "head", [h.own], waits))
        for b, h in rounds[len(rounds) >= _ROUNDS_TO_DROP_ONE :]
    ]
    return TimeBlame(sources, trees)


def _of_helpers(sources: Sources, rounds: Sequence[tuple[Trace, Trace]]) -> TimeBlame:
    """They wait for work and for each other, so a wait counts only where the change made it."""
    base = call_tree(sources, "base", [base for base, _ in rounds], "edited")
    head = call_tree(sources, "head", [head for _, head in rounds], "edited")
    base.lines.clear()
    head.lines.clear()
    return TimeBlame(sources, [(base, head)])


def _clear_growth(blame: TimeBlame) -> dict[Key, float]:
    """Work that has only moved into helpers is the doing of whoever sends it there."""
    ((base, _),) = blame.rounds
    before = by_function([{node.path: node.own for node in base.walk()}])
    return {
        key: seconds
        for key, seconds in blame.added().items()
        if base.total and seconds >= _least_growth(blame.sources, key) * before[key][0]
    }


def _least_growth(sources: Sources, key: Key) -> float:
    return _GROWTH_IF_EDITED if sources.changed(key) == "function" else _GROWTH_IF_UNCHANGED
