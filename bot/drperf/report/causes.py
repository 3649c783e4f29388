"""Why the flagged benchmarks got worse, with each cause stated once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drperf.judge.cautions import worth_a_caution
from drperf.judge.metrics import LEAKS, TIMES
from drperf.model import Count, Explanation, Kernel, Place, Report, Result
from drperf.report.figures import format_value, label, unit_of
from drperf.text import one_line
from drperf.worker.tracing.device_trace import DOWNLOADS, UPLOADS, WAITS

_MOST_CAUSES, _MOST_COUNTS, _MOST_LINES, _MOST_NAMES = 5, 3, 8, 3
_NO_CHANGED_LINE = "ran no changed Python line; look at its set-up, its data or compiled code"
_NOT_PROFILED = "was not profiled"
_UNCLEAR = "has no clear cause in the profile"


@dataclass(frozen=True)
class Cause:
    """One function, and the benchmarks that it made worse."""

    location: str  # `path:line` at head
    function: str
    changed: bool  # this pull request changed the function
    effect: str  # on the worst benchmark, such as "+1.20 ms per call (92% of the slowdown)"
    names: tuple[str, ...]  # of the first few benchmarks
    count: int
    kind: str  # as in `Place`, or empty
    remarks: tuple[str, ...]
    counts: tuple[tuple[str, str], ...]  # "scalar reads 0 → 80 per call", and where, if known


@dataclass(frozen=True)
class Unexplained:
    """The benchmarks that have no cause to show, for one same reason."""

    names: tuple[str, ...]
    count: int
    reason: str  # completes a sentence about one benchmark
    counts: tuple[tuple[str, str], ...]
    note: str  # why the first was not profiled, and where its output is


def causes(flagged: Sequence[Result], name: Callable[[str], str]) -> tuple[Cause, ...]:
    """The causes: changed functions first, then those that are behind the most benchmarks."""
    found: dict[tuple[str, str, int], list[tuple[Result, Place]]] = {}
    for result in flagged:
        for place in result.explanation.places if result.explanation else ():
            key = place.file, place.function, place.line if place.kind else 0
            found.setdefault(key, []).append((result, place))
    ranked = sorted(found.values(), key=_importance)
    return tuple(_cause(entries, name) for entries in ranked[:_MOST_CAUSES])


def unflagged_causes(report: Report, stated: Sequence[Cause]) -> tuple[Cause, ...]:
    """What `torch.compile` newly does for benchmarks that are no worse for it here."""
    rows = [
        row.model_copy(update={"explanation": why.model_copy(update={"places": places})})
        for row in report.benchmarks
        if not row.regressed and (why := row.explanation) and (places := worth_a_caution(why))
    ]
    known = {cause.location for cause in stated}
    found = causes(rows, lambda id_: id_.partition("::")[2] or id_)
    return tuple(cause for cause in found if cause.location not in known)


def unexplained(flagged: Sequence[Result], name: Callable[[str], str]) -> tuple[Unexplained, ...]:
    groups: dict[str, list[Result]] = {}
    for result in flagged:
        if why := result.explanation:
            if why.ran_changed_code is False and not any(place.kind for place in why.places):
                groups.setdefault(_NO_CHANGED_LINE, []).append(result)
            elif not why.places:
                groups.setdefault(_NOT_PROFILED if why.note else _UNCLEAR, []).append(result)
    return tuple(
        Unexplained(
            names=tuple(name(result.id) for result in results[:_MOST_NAMES]),
            count=len(results),
            reason=reason,
            counts=_counts(results[0]),
            note=_why_not(results[0].explanation) if reason == _NOT_PROFILED else "",
        )
        for reason, results in groups.items()
    )


def _why_not(why: Explanation | None) -> str:
    assert why
    note = one_line(why.note or "", 250).rstrip(".")
    return f"{note}. Its output is in `{why.log}`." if why.log else f"{note}."


def effect_of(place: Place) -> str:
    if place.title:
        return place.title
    added = format_value(place.added, unit_of(place.metric))
    if place.metric in TIMES:
        kind = "" if place.metric == "time" else f" of {label(place.metric)}"
        return f"+{added}{kind} per call ({place.share:.0%} of the slowdown)"
    if place.metric in LEAKS:
        return f"+{added} kept per call"
    return f"+{added} of {label(place.metric)}"


def _importance(entries: Sequence[tuple[Result, Place]]) -> tuple[bool, float]:
    first = entries[0][1]
    return not (first.kind or first.changed == "function"), -sum(
        place.share for _, place in entries
    )


def _cause(entries: Sequence[tuple[Result, Place]], name: Callable[[str], str]) -> Cause:
    worst, place = entries[0]
    names = list(dict.fromkeys(name(result.id) for result, _ in entries))
    return Cause(
        location=f"{place.file}:{place.line}",
        function=place.function,
        changed=place.changed == "function",
        effect=" and ".join(effect_of(each) for result, each in entries if result is worst),
        names=tuple(names[:_MOST_NAMES]),
        count=len(names),
        kind=place.kind or "",
        remarks=tuple(dict.fromkeys(each.remark for _, each in entries if each.remark))[:1],
        counts=_counts(worst, place),
    )


def _counts(result: Result, under: Place | None = None) -> tuple[tuple[str, str], ...]:
    """They go under the first place, but those of `torch.compile` under the first of its own."""
    if (why := result.explanation) is None:
        return ()
    first = next(iter(why.places), None)
    of_compile = next((place for place in why.places if place.kind), first)
    kept = tuple(c for c in why.counts if under == (first if c.per_call else of_compile))
    why = why.model_copy(update={"counts": kept, "kernels": why.kernels if under == first else ()})
    kernels = [(_describe_kernel(each), each.location or "") for each in why.kernels[:_MOST_COUNTS]]
    # What is compiled, waits and copies say more than a kernel does. Other counts say less.
    telling, others = list[tuple[str, str]](), list[tuple[str, str]]()
    for count in why.counts:
        tells = not count.per_call or count.name.startswith((WAITS, UPLOADS, DOWNLOADS))
        (telling if tells else others).append((describe_count(count), count.location or ""))
    others = others[: max(0, _MOST_COUNTS - len(telling) - len(kernels))]
    return tuple([*telling, *kernels, *others][:_MOST_LINES])


def _describe_kernel(kernel: Kernel) -> str:
    base, head = (format_value(seconds, "s") for seconds in (kernel.base, kernel.head))
    old, new = (f"{count:,.4g}" for count in (kernel.base_launches, kernel.head_launches))
    name = f"`{kernel.name}`"
    if not kernel.base_launches:
        return f"new kernel {name}: {head} per call, launches 0 → {new}"
    launches = f", launches {old} → {new}" if old != new else ""
    return f"kernel {name}: {base} → {head} per call{launches}"


def describe_count(count: Count) -> str:
    name = count.name if " " in count.name or count.name == "recompilations" else f"`{count.name}`"
    change = f"{name} {count.base:,.10g} → {count.head:,.10g}"
    return f"{change} per call" if count.per_call else change
