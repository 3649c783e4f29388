"""Which functions raised a peak, going by the lines that held memory on each side."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator

from drperf.explain.ranking import rank
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import Held, Holder
from drperf.model import Failure, Place, Side

_KEEPS_GRAPH = "It keeps a tensor with its autograd graph; `.detach()` it."


def memory_places(
    sources: Sources,
    metric: str,
    base: Held,
    head: Held,
    added: float | None,
    failure: Failure | None,
) -> tuple[Place, ...]:
    """`added` is the growth that was measured, or `None` where head ran out with `failure`."""
    growth: Counter[Key] = Counter()
    lines: dict[Key, Counter[int]] = defaultdict(Counter)
    holders = list(head.held.get(metric, ()))
    if failure:
        holders += _last_request(failure, holders)
    for holder in holders:
        key, line = _answerable(sources, "head", holder)
        growth[key] += holder.size
        lines[key][line] += holder.size
    for holder in base.held.get(metric, ()):
        growth[_answerable(sources, "base", holder, lines)[0]] -= holder.size
    found = sum(size for size in growth.values() if size > 0)
    whole = max(found, added or 0, 1)
    shares = {key: size / whole for key, size in growth.items()}
    if added and found < added / 2:
        shares = {}
    places = rank(sources, metric, shares, added or whole, lambda k: lines[k].most_common(1)[0][0])
    keepers = list(_graph_keepers(sources, metric, base, head, added or whole))
    named = {(keeper.file, keeper.function) for keeper in keepers}
    others = (place for place in places if (place.file, place.function) not in named)
    return (*keepers, *(place for place in others if not (keepers and place.changed == "nothing")))


def _answerable(
    sources: Sources, side: Side, holder: Holder, blamed: Container[Key] = ()
) -> tuple[Key, int]:
    """The function and line to blame: the innermost that a change reached, or the innermost."""
    frames = [(sources.key(side, file, line), line) for file, line in reversed(holder.stack)]
    if side == "base":  # the change is not in base, so follow the functions `blamed` on head
        return next((frame for frame in frames if frame[0] in blamed), frames[0])
    return next((frame for frame in frames if sources.is_affected(*frame)), frames[0])


def _last_request(failure: Failure, holders: list[Holder]) -> list[Holder]:
    """The allocation that failed, as a holder. Its line never finished, so the trace lacks it."""
    file, _, line = (failure.location or "").rpartition(":")
    size = failure.requested or (failure.in_use or 0) - sum(holder.size for holder in holders)
    if not line.isdecimal() or size <= 0:
        return []
    return [Holder(stack=((file, int(line)),), size=size)]


def _graph_keepers(
    sources: Sources, metric: str, base: Held, head: Held, added: float
) -> Iterator[Place]:
    """The edited functions that keep an autograd graph alive.

    The lines that allocated the graph's memory are not at fault, so this goes by who holds it.
    """
    ran = {sources.key("head", file, line) for file, line in head.ran}
    for file, owner in sorted(set(head.graph_owners) - set(base.graph_owners)):
        prefix = f"{owner}." if owner else ""
        inside = (key for key in ran if key.file == file and key.name.startswith(prefix))
        edited = sorted(key for key in inside if sources.changed(key) == "function")
        for key in edited if len(edited) == 1 else filter(sources.lost_a_detach, edited):
            yield Place(
                metric=metric,
                file=file,
                line=next(iter(sources.changed_lines(key)), sources.first_line(key)),
                function=key.name,
                added=added,
                share=1,
                changed="function",
                remark=_KEEPS_GRAPH,
            )
