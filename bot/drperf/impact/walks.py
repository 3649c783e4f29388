"""Footprints that the history of main keeps, so that a pull request need not take base's again.

A benchmark may use a result that an earlier one left in its process, and then does not run the
code behind it. So each stands for all that its process had run by then, and the change must touch
none of that.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from drperf.impact.change import SIDES, Change
from drperf.impact.footprint import MODULE, Footprint, Places, Unseen
from drperf.impact.verdict import Impact, Seen
from drperf.model import Side, Visit, Walk


def visits_of(change: Change, footprints: Iterable[tuple[str, Footprint]]) -> tuple[Visit, ...]:
    """Head's, from one process. Names outlast the lines, which a comment moves."""
    visits, earlier = [], defaultdict[str, set[str]](set)
    for benchmark, footprint in footprints:
        functions = {}
        for file in sorted({*footprint.functions, *footprint.compiled}):
            known = change.outline("head", file).places
            ran = {*footprint.functions.get(file, ()), *footprint.compiled.get(file, ())}
            names = {known[each].name for each in ran if each in known}
            names |= {MODULE} & {name for _, name in ran}
            if new := names - earlier[file]:
                functions[file] = tuple(sorted(new))
                earlier[file] |= new
        unseen = tuple(sorted(footprint.unseen))
        visits.append(Visit(benchmark=benchmark, functions=functions, unseen=unseen))
    return tuple(visits)


def untouched_by(
    impact: Impact, walks: Sequence[Walk], imports: Mapping[Side, Footprint]
) -> set[str]:
    """The benchmarks that base's `walks` show to be untouched. `imports` are this run's own."""
    change = impact.change
    if not walks or impact.known or not _shows_on_base(change):
        return set()
    if impact.of({side: _seen(change, side, imports[side], ()) for side in SIDES}).touched:
        return set()
    aside = Impact(change)  # so that what other runs covered does not count as this one's coverage

    def may_be_touched(visits: Sequence[Visit]) -> bool:
        seen = {side: _seen(change, side, imports[side], visits) for side in SIDES}
        reach = aside.of(seen, compare=False)
        return reach.touched or reach.near

    spared: set[str] = set()
    for visits in (walk.visits for walk in walks):
        ends = range(1, len(visits) + 1)
        clear = bisect_left(ends, True, key=lambda end: may_be_touched(visits[:end]))
        spared |= {visit.benchmark for visit in visits[:clear]}
    return spared


def _shows_on_base(change: Change) -> bool:
    """Files that were read are not kept, and a new override runs with no changed caller."""
    if change.edits_suite or change.has_data_to_read():
        return False
    added = (
        key for key in change.functions if key not in change.outline("base", key.file).functions
    )
    functions = (change.outline("head", key.file).functions.get(key) for key in added)
    return not any(each.is_method or each.name.startswith("__") for each in functions if each)


def _seen(change: Change, side: Side, imports: Footprint, visits: Sequence[Visit]) -> Seen:
    names = defaultdict[str, set[str]](set)
    for visit in visits:
        for file, new in visit.functions.items():
            names[file].update(new)
    ran: Places = {}
    for file, some in names.items():
        places = change.outline(side, file).places.items()
        top = [(1, MODULE)] if MODULE in some else []
        ran[file] = frozenset([*top, *(place for place, key in places if key.name in some)])
    kinds = (kind for visit in visits for kind in visit.unseen)
    unseen = {kind if kind in get_args(Unseen) else "unknown" for kind in kinds}
    footprint = Footprint.model_validate({"functions": ran, "unseen": unseen})
    return Seen(imports, frozenset([*imports.functions, *ran]), footprint)
