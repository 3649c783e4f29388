"""Which of a script's ranks is behind a change. The others only wait for it, and seem as slow."""

import re
import statistics
from collections.abc import Sequence
from functools import cache

from drperf.explain.sources import Sources
from drperf.explain.traces import Held, Trace
from drperf.model import Place, Side

# Lines in which a rank may be waiting for the others.
_WAITS = re.compile(
    r"(backward|reduce\w*|barrier|broadcast\w*|gather\w*|scatter\w*|all_to_all\w*|recv|wait"
    r"|synchronize|\.fit|\.train)\("
)
_STANDS_OUT = 2  # times what the rank in the middle has added
_SOME = 0.3  # of the slowdown


def slow_rank(
    sources: Sources, ranks: Sequence[tuple[Sequence[Trace], Sequence[Trace]]]
) -> int | None:
    """Each has base's traces and head's. `None` if they have all slowed alike."""
    if len(ranks) < 2:
        return None

    @cache
    def edited(file: str, line: int) -> list[int]:
        key = sources.key("head", file, line)
        return sources.changed_lines(key) if sources.changed(key) == "function" else []

    def seconds(side: Side, traces: Sequence[Trace], wanted: str) -> float:
        def counts(file: str, line: int) -> bool:
            if wanted == "edited":
                return line in edited(file, line)
            return wanted == "all" or not _WAITS.search(sources.text(side, file, line))

        return statistics.median(
            sum(spent for f in trace[1:] for line, spent in f.lines.items() if counts(f.file, line))
            for trace in traces
        )

    def added(wanted: str) -> list[float]:
        return [seconds("head", h, wanted) - seconds("base", b, wanted) for b, h in ranks]

    least = _SOME * max(added("all"))
    in_edits = [seconds("head", head, "edited") for _, head in ranks]
    found = _standing_out(in_edits, least)
    return _standing_out(added("working"), least) if found is None else found


def fullest_rank(base: Sequence[Held], head: Sequence[Held]) -> tuple[Held, Held, int | None]:
    """What the rank that has grown most holds on each side, and its number if it stands out."""
    ranks = list(zip(base, head, strict=False))
    added = [float(_size(after) - _size(before)) for before, after in ranks]
    return *ranks[added.index(max(added))], _standing_out(added, 0) if ranks[1:] else None


def on_rank(places: Sequence[Place], rank: int | None) -> tuple[Place, ...]:
    if rank is None:
        return tuple(places)
    return tuple(
        place.model_copy(
            update={"rank": rank, "remark": f"This is on rank {rank}. {place.remark or ''}".strip()}
        )
        for place in places
    )


def _standing_out(amounts: Sequence[float], least: float) -> int | None:
    most = max(amounts)
    stands_out = most > max(least, _STANDS_OUT * statistics.median_low(amounts), 0)
    return amounts.index(most) if stands_out else None


def _size(held: Held) -> int:
    return sum(holder.size for holders in held.held.values() for holder in holders)
