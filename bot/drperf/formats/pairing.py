"""From two files' entries to one run: which rows match, and the status of each."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from drperf.formats.document import Document
from drperf.formats.results import Entry, Results
from drperf.model import Direction, Failure, Imported, Measurement, Reading, Readings, Run, matches
from drperf.text import first_few, one_line
from drperf.units.quantities import MEMORY, RESIDENT_MEMORY, Quantity

_NO_NUMBER = Failure(kind="error", message="The file has no usable number for it.")
_NO_DIRECTION = "The file does not say which way is better."
# A rate whose change is this close to the inverse of the time's only repeats it.
_ECHO = 1.25
# Closer to base's bound than this, head's memory could be called unchanged, which nothing shows.
_PAST_BOUND = 1.25
_BOUNDED = "Base's memory is only an upper bound, so the growth may be larger."
_IDENTICAL = "The two files are identical, so they may be the same run."

Figures = dict[str, tuple[Quantity, Reading]]


@dataclass(frozen=True)
class Choices:
    """Patterns of ids, for what the files cannot say. For a time, lower is always better."""

    higher_is_better: tuple[str, ...] = ()
    lower_is_better: tuple[str, ...] = ()
    allow_removed: tuple[str, ...] = ()


class File(NamedTuple):
    document: Document
    tool: str
    results: Results


def pair_up(base: File, head: File, choices: Choices) -> Run:
    rows, vanished = [], []
    lost: list[str] = []
    for old, new in _match(_distinct(base.results.entries), _distinct(head.results.entries)):
        row = _row(old, new, choices)
        rows.append(row)
        if row.status == "removed" and row.readings and not _fits(choices.allow_removed, row.id):
            vanished.append(row.id)
        if old and new and row.status == "compared" and not _fits(choices.allow_removed, row.id):
            lost += (f"{name} of {one_line(row.id, 100)}" for name in _lost(old, new, row))
    warnings = [_IDENTICAL] if base.document.text == head.document.text else []
    if lost:
        warnings.append(
            f"Head's file has no usable figure for {first_few(lost)}, although base's has. "
            "Check that it is still measured."
        )
    base_file, head_file = _short_names(base.document.path, head.document.path)
    notes = [*_differences(base, head), *base.results.notes, *head.results.notes]
    return Run(
        base=_identity(base),
        head=_identity(head),
        base_name=base_file,
        head_name=head_file,
        imported=Imported(tool=base.tool, base_file=base_file, head_file=head_file),
        benchmarks=tuple(rows),
        problems=(_vanished(vanished),) if vanished else (),
        warnings=tuple(warnings),
        notes=tuple(dict.fromkeys(notes)),
    )


def _distinct(entries: list[Entry]) -> dict[str, Entry]:
    """The entries by id. A name that is used again gets a number, so that no row hides another."""
    found: dict[str, Entry] = {}
    uses: Counter[str] = Counter()
    for entry in entries:
        name = written = unicodedata.normalize("NFC", one_line(entry.id)) or "(no name)"
        while name in found:
            uses[written] += 1
            name = f"{written} #{uses[written] + 1}"
        found[name] = replace(entry, id=name)
    return found


def _match(
    base: dict[str, Entry], head: dict[str, Entry]
) -> Iterator[tuple[Entry | None, Entry | None]]:
    left = {name: entry for name, entry in base.items() if name not in head}
    old = _by_alias(list(left.values()))
    new = _by_alias([entry for name, entry in head.items() if name not in base])
    for name, entry in head.items():
        if name not in base and entry.alias in old and entry.alias in new:
            yield left.pop(old[entry.alias].id), entry
        else:
            yield base.get(name), entry
    yield from ((entry, None) for entry in left.values())


def _by_alias(entries: list[Entry]) -> dict[str | None, Entry]:
    uses = Counter(entry.alias for entry in entries)
    return {entry.alias: entry for entry in entries if entry.alias and uses[entry.alias] == 1}


def _row(base: Entry | None, head: Entry | None, choices: Choices) -> Measurement:
    shown = head or base
    assert shown is not None
    bound = _exceeded_bound(base, head)
    readings = _readings(shown.id, _figures(base) | bound, _figures(head), choices)
    row = partial(Measurement, id=shown.id, readings=readings)
    if head is None:
        return row(status="removed")
    if failure := _failure(head):
        return row(status="broken_on_base" if _failure(base) else "new_failure", failure=failure)
    if head.skipped:
        return row(status="skipped", note=head.skipped, newly_skipped=bool(_figures(base)))
    if _failure(base):
        return row(status="fixed")
    if base is None or base.skipped:
        return row(status="added", note="It was skipped on base." if base else None)
    if doubt := _why_not_comparable(base, head, readings):
        return Measurement(id=shown.id, status="unmeasured", note=doubt)
    edited = bool(base.version and head.version and base.version != head.version)
    note = _BOUNDED if bound else None
    return row(status="compared", workload="own" if edited else "head", edited=edited, note=note)


def _exceeded_bound(base: Entry | None, head: Entry | None) -> Figures:
    """Base's bound on memory, to stand in for its figure where it proves that head's grew."""
    bound = base.memory_bound if base and _figures(base) else None
    memory = _figures(head).get(MEMORY.metric)
    if bound and memory and memory[1].value > _PAST_BOUND * bound.value:
        return {MEMORY.metric: (RESIDENT_MEMORY, bound)}
    return {}


def _lost(base: Entry, head: Entry, row: Measurement) -> Iterator[str]:
    """Base's metrics that head lacks, has in another unit, or gives as a size of nothing."""
    for name, (quantity, _) in _figures(base).items():
        if quantity.derived or (name == MEMORY.metric and head.memory_bound):
            continue
        pair = row.readings[name]
        if not (pair.base and pair.head) or (
            pair.unit == "B" and pair.head.value <= 0 and pair.base.value > pair.floor
        ):
            yield name


def _why_not_comparable(base: Entry, head: Entry, readings: dict[str, Readings]) -> str | None:
    if not any(pair.base and pair.head for pair in readings.values()):
        return f"Base is in {_units(base)} and head is in {_units(head)}, which cannot be compared."
    time = readings.get("time")
    if time and time.base and time.head and time.head.value == 0 < time.base.value:
        return "Head's time is zero, so it may not have run."
    return None


def _failure(entry: Entry | None) -> Failure | None:
    if entry is None or entry.skipped:
        return None
    return entry.failure or (None if _figures(entry) else _NO_NUMBER)


def _figures(entry: Entry | None) -> Figures:
    """A failed benchmark's numbers are left out: they say only how soon it failed."""
    found: Figures = {}
    if entry and not (entry.failure or entry.skipped) and entry.figures and entry.figures[0][1]:
        for quantity, reading in entry.figures:
            if reading and not (quantity.unit == "s" and reading.value < 0):
                name = quantity.metric
                found[f"{name} ({quantity.unit})" if name in found else name] = quantity, reading
    return found


def _readings(name: str, base: Figures, head: Figures, choices: Choices) -> dict[str, Readings]:
    readings: dict[str, Readings] = {}
    figures, given = base | head, _given_direction(name, choices)
    for metric, (quantity, _) in figures.items():
        # Beside other figures, a size is the memory that the tool measured.
        is_given = (
            bool(given) and quantity.unit != "s" and (quantity.unit != "B" or len(figures) == 1)
        )
        better = given if is_given else quantity.better
        old, new = (
            side[metric][1]
            if metric in side and side[metric][0].unit.casefold() == quantity.unit.casefold()
            else None
            for side in (base, head)
        )
        pair = Readings(
            unit=quantity.unit,
            higher_is_better=better == "higher",
            direction_given=is_given,
            timed=quantity.timed,
            floor=quantity.floor,
            caveat=None if better else _NO_DIRECTION,
            base=old,
            head=new,
        )
        if not (quantity.derived and "time" in readings and _echoes(pair, readings["time"])):
            readings[metric] = pair
    return readings


def _given_direction(name: str, choices: Choices) -> Direction | None:
    if _fits(choices.lower_is_better, name):
        return "lower"
    return "higher" if _fits(choices.higher_is_better, name) else None


def _echoes(rate: Readings, time: Readings) -> bool:
    if not (rate.base and rate.head and time.base and time.head):
        return True
    before, after = rate.base.value * time.base.value, rate.head.value * time.head.value
    return before / _ECHO <= after <= before * _ECHO


def _fits(patterns: tuple[str, ...], name: str) -> bool:
    return any(matches(pattern, name) for pattern in patterns)


def _units(entry: Entry) -> str:
    return " and ".join(quantity.unit or "no unit" for quantity, _ in _figures(entry).values())


def _vanished(names: list[str]) -> str:
    listed = first_few([one_line(name, 100) for name in names])
    return (
        f"Head's file has no result for {listed}. A benchmark that crashed looks just like one "
        "that was removed; if this is intended, say so with allow-removed."
    )


def _differences(base: File, head: File) -> Iterator[str]:
    old, new = base.results.machine, head.results.machine
    if isinstance(old, str) and isinstance(new, str) and old and new and old != new:
        old, new = one_line(old, 80), one_line(new, 80)
        yield f"The runs were on different machines: {old} for base, and {new} for head."


def _identity(file: File) -> str:
    """The commit that the file names, or else a digest of the file to stand in for one."""
    commit = file.results.commit
    if isinstance(commit, str) and re.fullmatch(r"[0-9a-f]{40}", commit.lower()):
        return commit.lower()
    return hashlib.sha256(file.document.text.encode(errors="replace")).hexdigest()


def _short_names(base: Path, head: Path) -> tuple[str, str]:
    """As many of each path's last parts as tell them apart."""
    depths = range(1, max(len(base.parts), len(head.parts)) + 1)
    depth = next((n for n in depths if base.parts[-n:] != head.parts[-n:]), 1)
    old, new = (one_line(str(Path(*path.parts[-depth:])), 200) for path in (base, head))
    return old, new
