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
    own, working = _of_caller(sources, rounds, "all"), None
    helpers = {
        THREADS: _of_helpers(sources, [(b.threads, h.threads) for b, h in rounds]),
        PROCESSES: _of_helpers(sources, [(b.processes, h.processes) for b, h in rounds]),
    }
    # An unchanged line may only be waiting for a helper.
    shares = own.shares(least)
    if uncompiled:  # whose noise can dwarf the slowdown
        clear = _clear_growth(own, contested=True)
        shares = {key: share for key, share in shares.items() if key in clear}
    found = own.places(shares, slowdown)
    places = [place for place in found if place.changed == "function" or not had_helpers]
    grown = {name: _clear_growth(each, contested=bool(places)) for name, each in helpers.items()}
    if in_helpers := sum(seconds for each in grown.values() for seconds in each.values()):
        without_waits = _of_caller(sources, rounds, "none")
        # Several may share the work, and what the caller does not wait for costs it nothing.
        waiting = slowdown - max(0, without_waits.traced)
        if waiting >= _WORTH_ASKING_HELPERS * slowdown and in_helpers >= _ENOUGH_WORK * waiting:
            working, scale = without_waits, waiting / in_helpers / max(slowdown, 1e-12)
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


def _clear_growth(blame: TimeBlame, *, contested: bool) -> dict[Key, float]:
    """Work that has only moved into helpers is the doing of whoever sends it there."""
    base, _ = blame.rounds[-1]
    before = by_function([{node.path: node.own for node in base.walk()}])

    def least(key: Key) -> float:
        is_sole_suspect = blame.sources.changed(key) == "function" and not contested
        return (_GROWTH_IF_SOLE_SUSPECT if is_sole_suspect else _GROWTH) * before[key][0]

    return {key: s for key, s in blame.added().items() if base.total and s >= least(key)}
