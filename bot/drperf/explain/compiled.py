"""What `torch.compile` does on head and did not do on base, each at the line that brought it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from drperf.explain.compile_culprits import Culprits
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import Compiled, CompileEvent, Line
from drperf.model import Count, Place, Side
from drperf.text import one_line, plural
from drperf.units import format_seconds

Events = Sequence[CompileEvent]

_GRAPHS = ("graph", "recompilation")
_SIDES: tuple[Side, Side] = ("base", "head")
_LONGEST_REASON = 160


class Finding(NamedTuple):
    place: Place
    entry: Key | None  # the compiled function, if it is the project's
    caller: Key | None  # of that function


class CompileChanges(NamedTuple):
    """How one pair of processes differed in what they compiled. The likeliest cause is first."""

    findings: tuple[Finding, ...] = ()
    counts: tuple[Count, ...] = ()


def compare_compiled(sources: Sources, base: Compiled, head: Compiled) -> CompileChanges:
    comparison = _Comparison(sources, base, head)
    return CompileChanges(comparison.findings(), tuple(comparison.counts()))


class _Comparison:
    def __init__(self, sources: Sources, base: Compiled, head: Compiled) -> None:
        self._sources, self._base, self._head = sources, base.own, head.own
        # What a side did for another benchmark, or on import, is not new when it does it again.
        records = tuple(zip(_SIDES, (base, head), strict=True))
        entries = {self._key(side, event.entry) for side, each in records for event in each.own}
        self._all_base, self._all_head = (
            (*(e for e in each.others if self._key(side, e.entry) in entries), *each.own)
            for side, each in records
        )
        self._culprits = Culprits(sources)
        self._breaks = self._new_breaks()
        self._recompilations = self._new_recompilations()

    def findings(self) -> tuple[Finding, ...]:
        found = [*self._graph_breaks(), *self._fallbacks(), *self._lost_cuda_graphs()]
        # After a break or on the way to the limit, these are part of the same story.
        told = {finding.entry for finding in found}
        for entry, events in self._recompilations.items():
            if entry not in told:
                text = f"{self._cost(events)} The guard that failed: {_quoted(_typical(events))}."
                found += self._finding("recompilation", _typical(events), text, events)
        one_a_line: dict[tuple[str, int], Finding] = {}
        for each in found or self._by_totals():
            one_a_line.setdefault((each.place.file, each.place.line), each)
        return tuple(one_a_line.values())

    def counts(self) -> Iterator[Count]:
        breaks = (len(_breaks_among(events)) for events in (self._base, self._head))
        guards = [_typical(events) for events in self._recompilations.values()]
        for name, (base, head), examples in (
            ("graph breaks", breaks, self._breaks),
            ("compiled graphs", self._totals(*_GRAPHS), []),
            ("recompilations", self._totals("recompilation"), guards),
            ("CUDA graphs", self._totals("cuda_graphs"), []),
            ("generated kernels", self._totals("kernels"), []),
        ):
            location = next((_at(each.lines[-1]) for each in examples if each.lines), None)
            if base != head:
                yield Count(name=name, base=base, head=head, location=location, per_call=False)

    def _graph_breaks(self) -> Iterator[Finding]:
        given_up = self._new(lambda events: _distinct(_of(events, "skip")))
        places = {event.lines[-1:] for event in given_up}
        for event in (*given_up, *(e for e in self._breaks if e.lines[-1:] not in places)):
            text = f"torch's reason: {_quoted(event)}."
            if event.kind == "skip":
                text += f" It cannot resume there, so {self._name(event)} runs uncompiled."
            yield from self._finding("graph_break", event, text)

    def _fallbacks(self) -> Iterator[Finding]:
        for event in self._more_by_function("limit"):
            versions = self._recompilations.get(self._key("head", event.entry), [])
            text = (
                f"{self._name(event)} reaches torch's recompile limit, so each new case runs "
                f"uncompiled. {self._cost(versions)} The guard that failed: {_quoted(event)}."
            )
            # This event has no callers of its own.
            like = event.model_copy(update={"callers": versions[-1].callers}) if versions else event
            yield from self._finding("eager_fallback", like, text, versions)
        for event in self._more_by_function("error"):
            text = f"{self._name(event)} fails to compile: {_quoted(event)}."
            yield from self._finding("eager_fallback", event, text)

    def _lost_cuda_graphs(self) -> Iterator[Finding]:
        skips = self._new(lambda events: _distinct(_of(events, "no_cuda_graph")))
        before, after = self._totals("cuda_graphs")
        if skips:
            yield from self._finding(
                "cuda_graphs", skips[0], f"torch's reason: {_quoted(skips[0])}."
            )
        elif before and not after and (graphs := _of(self._head, *_GRAPHS)):
            yield from self._finding(
                "cuda_graphs", graphs[0], "Base replays them, and head has none."
            )

    def _by_totals(self) -> Iterator[Finding]:
        """Where torch gives no reason."""
        before, after = (_of(events, "graph") for events in (self._base, self._head))
        kernels = self._totals("kernels")
        if lost := self._no_longer_compiled():
            event = CompileEvent(kind="other", entry=lost[0])
            text = f"Base compiles {self._name(event)}, and head runs it eagerly."
            yield from self._finding("eager_fallback", event, text)
        elif len(after) > len(before):
            known = {self._key("base", event.entry) for event in before}
            new = [e for e in after if self._key("head", e.entry) not in known] or after
            seconds = sum(e.seconds for e in self._head) - sum(e.seconds for e in self._base)
            text = f"That takes {format_seconds(seconds)} in each process." if seconds > 0 else ""
            yield from self._finding("compilation", new[0], text)
        elif after and kernels[1] > kernels[0]:
            yield from self._finding("kernels", after[0], "Less is fused, or there is more to do.")

    def _finding(
        self, kind: str, event: CompileEvent, text: str, compilations: Events = ()
    ) -> Iterator[Finding]:
        """None if no line of the project has to do with it."""
        if (line := self._culprits.line_for(kind, event)) is None:
            return
        if event.lines and line != event.lines[-1]:
            text += f" torch meets it at `{_at(event.lines[-1])}`."
        key = self._sources.key("head", *line)
        is_edited = line in self._culprits.settings
        place = Place(
            metric="time",
            file=key.file,
            line=line[1],
            function=key.name,
            added=0,
            share=0,
            changed="function" if is_edited else self._sources.changed(key),
            remark=" ".join(text.split()) or None,
            kind=kind,
            reason=event.reason or None,
            compile_time=sum(each.seconds for each in compilations) or None,
        )
        if self._sources.exists(key):
            caller = self._key("head", event.callers[-1] if event.callers else None)
            yield Finding(place, self._key("head", event.entry), caller)

    def _no_longer_compiled(self) -> list[Line | None]:
        """Where each starts at head. One that is renamed, or now inlined, is not among them."""
        before = {self._key("base", event.entry) for event in self._all_base}
        after = {self._key("head", event.entry) for event in self._all_head}
        sizes = [sum(e.operations for e in events) for events in (self._base, self._head)]
        lost: list[Line | None] = []
        for event in _of(self._base, "graph"):
            key = self._key("base", event.entry)
            has_gone = key not in after and sizes[0] - sizes[1] >= event.operations / 2
            if has_gone and (not key or self._sources.exists(key)):
                lost.append((key.file, self._sources.first_line(key)) if key else None)
        has_successor = any(self._key("head", e.entry) not in before for e in self._head if e.entry)
        is_meant = self._culprits.settings or not self._head  # or else it is just not called
        return lost if is_meant and not has_successor else []

    def _new_breaks(self) -> list[CompileEvent]:
        """Only in a function that has more than it had."""
        before, after = (
            Counter(self._key(side, event.entry) for event in _breaks_among(events))
            for side, events in zip(_SIDES, (self._all_base, self._all_head), strict=True)
        )
        new = self._new(_breaks_among)
        # Before Python 3.11, breaks on one line count as one, so wrapping it seems to add some.
        frames = {len(_of(events, "graph", "other")) for events in (self._all_base, self._all_head)}
        new = [event for event in new if event.column or not before or len(frames) > 1]
        return [event for event in new if self._key("head", event.entry) in after - before]

    def _new(self, chosen: Callable[[Events], Events]) -> list[CompileEvent]:
        """As many of head's as it has more of a reason. Those on lines that base has are old."""
        base, head = chosen(self._all_base), chosen(self._all_head)
        excess = Counter(map(_reason, head)) - Counter(map(_reason, base))
        texts = {self._texts("base", event) for event in base}
        functions = {self._key("base", _last(event)) for event in base}

        def age(event: CompileEvent) -> tuple[bool, bool]:
            return self._texts("head", event) in texts, self._key("head", _last(event)) in functions

        new, own = [], set(map(_place, self._head))
        for event in sorted(head, key=age):
            excess[_reason(event)] -= 1
            new += [event] if excess[_reason(event)] >= 0 and _place(event) in own else []
        return new

    def _new_recompilations(self) -> dict[Key | None, list[CompileEvent]]:
        found: dict[Key | None, list[CompileEvent]] = {}
        for event in self._more_by_function("recompilation"):
            found.setdefault(self._key("head", event.entry), []).append(event)
        return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))

    def _more_by_function(self, kind: str) -> list[CompileEvent]:
        """Head's beyond base's number in each function, unless they have only moved."""
        base, head = _of(self._base, kind), _of(self._head, kind)
        left = Counter(self._key("base", event.entry) for event in base)
        known = {_reason(event) for event in base}
        new = []
        for event in sorted(head, key=lambda event: _reason(event) not in known):
            left[key := self._key("head", event.entry)] -= 1
            new += [event] if left[key] < 0 else []
        return new if len(head) > len(base) else []

    def _totals(self, *kinds: str) -> tuple[int, int]:
        base, head = (sum(e.count for e in _of(side, *kinds)) for side in (self._base, self._head))
        return base, head

    def _cost(self, compilations: Events) -> str:
        seconds = format_seconds(sum(event.seconds for event in compilations))
        more = plural(len(compilations), "more compilation")
        return f"Each process spends {seconds} on {more}." if compilations else ""

    def _key(self, side: Side, line: Line | None) -> Key | None:
        return self._sources.key(side, *line) if line else None

    def _texts(self, side: Side, event: CompileEvent) -> tuple[str, ...]:
        return tuple(self._sources.text(side, *line) for line in event.lines)

    def _name(self, event: CompileEvent) -> str:
        key = self._key("head", event.entry)
        return f"`{key.name}`" if key else "a library's function"


def _of(events: Events, *kinds: str) -> list[CompileEvent]:
    return [event for event in events if event.kind in kinds]


def _breaks_among(events: Events) -> list[CompileEvent]:
    """After giving a function up, torch may meet the same break in what that calls."""
    skips = _distinct(_of(events, "skip"))
    given_up = {_last(event) for event in skips}
    return [*skips, *(e for e in _distinct(_of(events, "break")) if _last(e) not in given_up)]


def _distinct(events: Events) -> list[CompileEvent]:
    """torch meets one again in each version of a function."""
    return list({_place(event): event for event in events}.values())


def _place(event: CompileEvent) -> object:
    return event.lines or event.reason, event.column


def _typical(events: Events) -> CompileEvent:
    """The first at the line where most of them are."""
    lines = Counter(map(_last, events))
    return max(events, key=lambda event: lines[_last(event)])


def _last(event: CompileEvent) -> Line | None:
    return event.lines[-1] if event.lines else None


def _reason(event: CompileEvent) -> str:
    """Less the numbers and addresses, which vary."""
    return re.sub(r"0x\w+|\d+", "", event.reason)


def _quoted(event: CompileEvent) -> str:
    words = one_line(event.reason.replace("`", ""), _LONGEST_REASON)
    return f"`{words}`" if words else "not recorded"


def _at(line: Line) -> str:
    return f"{line[0]}:{line[1]}"
