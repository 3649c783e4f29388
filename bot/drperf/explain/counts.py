"""The operators and other work that torch does more often on head than on base."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from drperf.explain.traces import Tally
from drperf.model import Count

# These counts are shown first, however small their growth.
_TELLING = ("scalar reads", "host-device copies")
_MOST_COUNTS = 4


def grown_counts(base: Sequence[Tally], head: Sequence[Tally]) -> tuple[Count, ...]:
    before, after = _by_name(base), _by_name(head)
    counts = [
        Count(
            name=name,
            base=sum(before[name].values()),
            head=sum(places.values()),
            location=_where_it_grew(before[name], places),
        )
        for name, places in after.items()
    ]
    grown = [count for count in counts if count.head > count.base]
    grown.sort(key=lambda c: (c.name not in _TELLING, c.base - c.head, c.name != "torch calls"))
    return tuple(grown[:_MOST_COUNTS])


def _by_name(tallies: Sequence[Tally]) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for tally in tallies:
        found[tally.name][tally.location] = tally.count
    return found


def _where_it_grew(before: dict[str, float], after: dict[str, float]) -> str | None:
    """The location on head with the highest count, among those that differ from base.

    Line numbers move, so a location matches any of base's with the same file and count.
    """
    old = Counter((location.rpartition(":")[0], count) for location, count in before.items())
    new = {}
    for location, count in sorted(after.items(), key=lambda entry: entry[0] not in before):
        if old[same := (location.rpartition(":")[0], count)] > 0:
            old[same] -= 1
        else:
            new[location] = count
    return max(new, key=new.__getitem__, default="") or None
