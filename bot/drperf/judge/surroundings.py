"""What happens around the calls: importing, setting up, and work that is left running."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from drperf.model import Measurement, Side, Surroundings
from drperf.text import one_line, plural
from drperf.units import format_seconds

Pairs = Sequence[Mapping[Side, Surroundings]]

# Each is read once in a process, so a growth must pass these seconds plus this share of base's.
_FLOOR, _SHARE = 0.15, 0.3


class _Growth(NamedTuple):
    base: float
    head: float

    @property
    def size(self) -> float:
        return self.head - self.base


def leaves_work(pairs: Pairs, side: Side = "head") -> bool:
    """Whether `side` mostly left more running than the other ever did, with its own threads."""
    other: Side = "base" if side == "head" else "head"
    own, others = (
        [count for pair in pairs if each in pair for count in pair[each].unfinished]
        for each in (side, other)
    )
    return bool(others) and sum(count > max(others) for count in own) >= max(2, len(own) / 2)


def preparation_warnings(measurements: Sequence[Measurement]) -> list[str]:
    """At most one warning for importing the project, and one for setting benchmarks up."""
    warnings = []
    # The first pair compiles bytecode, and whichever side comes first fills the caches of both.
    imports = [_growth(each.surroundings[1:], "imports") for each in measurements]
    if sizes := [growth.size for growth in imports if growth]:
        longer = format_seconds(statistics.median(sizes))
        warnings.append(f"Importing the project and its benchmarks takes {longer} longer.")
    set_ups = [(_growth(each.surroundings, "set_up"), each.id) for each in measurements]
    if grown := [(growth, name) for growth, name in set_ups if growth]:
        worst, name = max(grown, key=lambda each: each[0].size)
        more = f", and so does that of {plural(len(grown) - 1, 'other')}" if grown[1:] else ""
        warnings.append(
            f"The set-up of {one_line(name, 200)} takes longer "
            f"({format_seconds(worst.base)} → {format_seconds(worst.head)}){more}."
        )
    return warnings


def _growth(pairs: Pairs, stage: Literal["imports", "set_up"]) -> _Growth | None:
    """Half of the pairs will do: a shared fixture is set up by whichever benchmark is first."""
    paired = [(pair["base"], pair["head"]) for pair in pairs if len(pair) == 2]
    changes = [_Growth(getattr(base, stage), getattr(head, stage)) for base, head in paired]
    # What base pays in some other pair is only a matter of order. Its first may be cold.
    usual = max((change.base for change in changes[1:]), default=0)
    grown = [c for c in changes if c.head > _FLOOR + (1 + _SHARE) * max(c.base, usual)]
    if len(grown) < max(2, len(changes) / 2):
        return None
    return min(grown, key=lambda change: change.size)
