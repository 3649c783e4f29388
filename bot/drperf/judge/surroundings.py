"""What happens around the calls: importing, setting up, tearing down, and what they leave."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from drperf.model import Measurement, Side, Surroundings
from drperf.text import one_line, plural
from drperf.units import format_bytes, format_seconds

Pairs = Sequence[Mapping[Side, Surroundings]]

# Each is read once in a process, so a growth must pass these seconds plus this share of base's.
_FLOOR, _SHARE = 0.15, 0.3
# `setup_cache` runs once a side, and the side that comes first may find the disk cold.
_CACHE_FLOOR, _CACHE_SHARE = 1.0, 1.0
_PEAK_FLOOR, _PEAK_SHARE = 32 * 2**20, 0.1
_FILES_PER_CALL = 0.5
# How much garbage there is depends on when the collector last ran, so base must have next to none.
_GARBAGE_FLOOR, _GARBAGE_FACTOR = 2**20, 10
_IN_CYCLES = "memory in reference cycles, where it piles up until garbage is collected"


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
    """At most one warning of each kind, for the whole run."""
    warnings = []
    # The first pair compiles bytecode, and whichever side comes first fills the caches of both.
    later = [each.surroundings[1:] for each in measurements]
    if sizes := [growth.size for pairs in later if (growth := _growth(pairs, "imports"))]:
        longer = format_seconds(statistics.median(sizes))
        warnings.append(f"Importing the project and its benchmarks takes {longer} longer.")
    if sizes := [growth.size for pairs in later if (growth := _import_peak_growth(pairs))]:
        more = format_bytes(statistics.median(sizes))
        warnings.append(f"Importing the project and its benchmarks peaks at {more} more memory.")
    pairs = {each.id: each.surroundings for each in measurements}
    set_ups = {name: _cache_growth(each) or _growth(each, "set_up") for name, each in pairs.items()}
    warnings += _slower("set-up", set_ups)
    warnings += _slower("teardown", {name: _growth(pairs[name], "teardown") for name in pairs})
    for leaves, what in ((_leaves_files, "file descriptors open"), (_leaves_garbage, _IN_CYCLES)):
        if names := [name for name in pairs if leaves(pairs[name])]:
            more = f", and so do those of {plural(len(names) - 1, 'other')}" if names[1:] else ""
            warnings.append(f"Calls of {one_line(names[0], 200)} leave {what}{more}.")
    return warnings


def _slower(stage: str, growths: Mapping[str, _Growth | None]) -> list[str]:
    grown = [(growth, name) for name, growth in growths.items() if growth]
    if not grown:
        return []
    worst, name = max(grown, key=lambda each: each[0].size)
    more = f", and so does that of {plural(len(grown) - 1, 'other')}" if grown[1:] else ""
    return [
        f"The {stage} of {one_line(name, 200)} takes longer "
        f"({format_seconds(worst.base)} → {format_seconds(worst.head)}){more}."
    ]


def _changes(pairs: Pairs, key: str) -> list[_Growth]:
    paired = [(pair["base"], pair["head"]) for pair in pairs if len(pair) == 2]
    return [_Growth(getattr(base, key), getattr(head, key)) for base, head in paired]


def _growth(pairs: Pairs, stage: Literal["imports", "set_up", "teardown"]) -> _Growth | None:
    """Half of the pairs will do: a shared fixture is set up by whichever benchmark is first."""
    changes = _changes(pairs, stage)
    # What base pays in some other pair is only a matter of order. Its first may be cold.
    usual = max((change.base for change in changes[1:]), default=0)
    grown = [c for c in changes if c.head > _FLOOR + (1 + _SHARE) * max(c.base, usual)]
    return _least(grown, len(changes))


def _import_peak_growth(pairs: Pairs) -> _Growth | None:
    changes = _changes(pairs, "import_peak")
    return _least([c for c in changes if c.size > _PEAK_FLOOR + _PEAK_SHARE * c.base], len(changes))


def _least(grown: Sequence[_Growth], pairs: int) -> _Growth | None:
    return min(grown, key=lambda each: each.size) if len(grown) >= max(2, pairs / 2) else None


def _cache_growth(pairs: Pairs) -> _Growth | None:
    changes = _changes(pairs, "setup_cache")
    return next((c for c in changes if c.size > _CACHE_FLOOR + _CACHE_SHARE * c.base), None)


def _leaves_garbage(pairs: Pairs) -> bool:
    changes = _changes(pairs, "garbage")
    least = _GARBAGE_FLOOR + _GARBAGE_FACTOR * max((c.base for c in changes), default=0)
    return _least([c for c in changes if c.head > least], len(changes)) is not None


def _leaves_files(pairs: Pairs) -> bool:
    changes = _changes(pairs, "files_left")
    return len(changes) >= 2 and all(c.head >= _FILES_PER_CALL + 2 * c.base for c in changes)
