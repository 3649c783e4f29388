"""The lines behind a slowdown, in the calling thread or in the helpers that it waits for."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from drperf.explain.call_trees import Path, Waits, call_tree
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
_GROWTH = 0.2
_GROWTH_IF_SOLE_SUSPECT = 0.05  # it is edited, and nothing that the caller runs is named
_ENOUGH_WORK = 0.25  # of the added waiting; on a busy machine, helpers wait for cores too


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
    own = _of_caller(sources, rounds, "all")
    working = _of_caller(sources, rounds, "none") if had_helpers else own
    helpers = {
        THREADS: _of_helpers(sources, [(b.threads, h.threads) for b, h in rounds]),
        PROCESSES: _of_helpers(sources, [(b.processes, h.processes) for b, h in rounds]),
    }

    def places_in(blame: TimeBlame, least: float) -> tuple[Place, ...]:
        shares = blame.shares(least)
        # Uncompiled calls have a noise of their own, which can dwarf the slowdown.
        clear = _clear_growth(blame, contested=True) if uncompiled else shares
        return blame.places({key: share for key, share in shares.items() if key in clear}, slowdown)

    # An unchanged line may only be waiting for a helper, so it answers for its work alone.
    places = [place for place in places_in(own, least) if place.changed == "function"]
    places += (place for place in places_in(working, least) if place.changed != "function")
    grown = {name: _clear_growth(each, contested=bool(places)) for name, each in helpers.items()}
    in_helpers = sum(seconds for each in grown.values() for seconds in each.values())
    # Several may share the work, and what the caller does not wait for costs it nothing.
    waiting = slowdown - max(0, working.traced)
    of_helpers: dict[str, tuple[Place, ...]] = {}
    if waiting > max(_WORTH_ASKING_HELPERS * slowdown, 0) and in_helpers >= _ENOUGH_WORK * waiting:
        places = list(places_in(working, slowdown))
        for name, added in grown.items():
            shares = {key: s / in_helpers * waiting / slowdown for key, s in added.items()}
            of_helpers[name] = found = helpers[name].places(shares, slowdown)
            places += (place.model_copy(update={"remark": _REMARKS[name]}) for place in found)
    named = in_order(places)
    culprits = {Key(place.file, place.function) for place in named}
    blames = [  # a longer wait is coloured only where it has been named
        work if of_helpers else work | _within(culprits, everything)
        for work, everything in zip(working.blames, own.blames, strict=True)
    ]
    stacks = stacks_of(own, blames, time.base or 0, slowdown, culprits)
    for name, helper in helpers.items():
        stacks += _helpers_stacks(helper, name, of_helpers.get(name, ()), own, time)
    ran = own.ran.union(*(helper.ran for helper in helpers.values()))
    return Blamed(named, tuple(stacks), frozenset(ran))


def _within(functions: Collection[Key], blame: Mapping[Path, float]) -> dict[Path, float]:
    return {path: seconds for path, seconds in blame.items() if path and path[-1] in functions}


def _helpers_stacks(
    helper: TimeBlame, name: str, named: Sequence[Place], caller: TimeBlame, time: Metric
) -> list[Stack]:
    """With no rounds to tell noise by, they differ only by what has been named."""
    ((base, head),), (blame,) = helper.rounds, helper.blames
    if not (base.total or head.total):
        return []
    untraced = min(1, (time.base or 0) / (caller.rounds[-1][0].total or 1))
    added = sum(place.added for place in named) if base.total else untraced * head.total
    culprits = {Key(place.file, place.function) for place in named}
    blames = [_within(culprits, blame)]
    return stacks_of(helper, blames, untraced * base.total, added, culprits, under=name)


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


def _clear_growth(blame: TimeBlame, *, contested: bool) -> dict[Key, float]:
    """Work that has only moved into helpers is the doing of whoever sends it there."""
    base, _ = blame.rounds[-1]
    before = by_function([{node.path: node.own for node in base.walk()}])

    def least(key: Key) -> float:
        is_sole_suspect = blame.sources.changed(key) == "function" and not contested
        return (_GROWTH_IF_SOLE_SUSPECT if is_sole_suspect else _GROWTH) * before[key][0]

    return {key: s for key, s in blame.added().items() if base.total and s >= least(key)}
