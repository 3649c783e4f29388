"""Adding what `torch.compile` newly does to a row's explanation.

It comes from the processes that were timed, so it costs no profile, and no tracer has a hand in it.
"""

from collections import Counter
from collections.abc import Sequence

from drperf.explain.compiled import CompileChanges, Finding
from drperf.explain.ranking import in_order
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.history import AnyHistory
from drperf.measure.plan.outcomes import Profiled
from drperf.model import Explanation, Metric, Place

# These say only that there is more of something, and give way to a line that a trace has found.
_VAGUE = ("compilation", "kernels")
_ENTERING = 50e-6  # seconds that torch's own settings can add to the line that calls compiled code
_OWN_LINE = 0.5  # the share for which a line is named beside a finding in its function


def with_compile_changes(traced: Explanation | None, history: AnyHistory) -> Explanation | None:
    times = (
        (attempt.symptom, outcome)
        for attempt, outcome in history.steps
        if isinstance(attempt, Profile) and isinstance(outcome, Profiled)
        if attempt.metric in ("time", "gpu_time") and isinstance(attempt.symptom, Metric)
    )
    time, profiled = next(times, (None, Profiled(Explanation())))
    # An earlier benchmark or an import may have done its compiling, which a profile's record has.
    changes = _agreed(history) or profiled.compile_changes
    if not changes or not (changes.findings or (traced and changes.counts)):
        return traced
    traced, ran = traced or Explanation(), profiled.ran
    # A script compiles for its other rows too.
    found = [f for f in changes.findings if ran is None or f.entry is None or f.entry in ran]
    if changes is profiled.compile_changes and not found:
        return traced
    slowdown = (time.head or 0) - (time.base or 0) if time else 0
    timed = [place for place in traced.places if place.metric in ("time", "gpu_time")]
    others = tuple(place for place in traced.places if place not in timed)
    places = _merged(found, timed, max(slowdown, 0), profiled.inside)
    places = (*places, *others) if time else (*others, *places)  # what was flagged comes first
    return traced.model_copy(update={"places": places, "counts": (*changes.counts, *traced.counts)})


def _agreed(history: AnyHistory) -> CompileChanges | None:
    """The fullest account of what most pairs found. Random shapes can make one pair differ."""
    pairs = [
        (pair.survey is None, found.compile_changes)
        for pair, found in history.passed(history.lineup)
        if found.compile_changes
    ]
    votes = Counter(kind for _, each in pairs for kind in {f.place.kind for f in each.findings})
    agreed = {kind for kind, count in votes.items() if 2 * count > len(pairs)}

    def fullness(pair: tuple[bool, CompileChanges]) -> tuple[object, ...]:
        """Recording a footprint slows compiling, and the slowest of the rest had cold caches."""
        kinds = {finding.place.kind for finding in pair[1].findings}
        seconds = sum(finding.place.compile_time or 0 for finding in pair[1].findings)
        return len(kinds & agreed), kinds <= agreed, pair[0], seconds

    if not pairs:
        return None
    findings, counts = max(pairs, key=fullness)[1]
    return CompileChanges(tuple(f for f in findings if f.place.kind in agreed), counts)


def _merged(
    findings: Sequence[Finding],
    traced: Sequence[Place],
    slowdown: float,
    inside: Sequence[Place] | None,
) -> tuple[Place, ...]:
    """A finding stands for its function, and for what the trace leaves unexplained."""
    found = [each.place for each in findings if not (inside and each.place.kind in _VAGUE)]
    if not found:
        return tuple(traced)
    functions = {(place.file, place.function) for place in found}
    callers = {each.caller for each in findings}
    # Compiled, a graph's time and its guards' are those of one line, which says nothing more.
    known = [p for p in traced if p.changed == "function"] if inside is None else inside
    known = [p for p in known if (p.file, p.function) not in callers or p.added > _ENTERING]
    # A line next to a break is mostly the test that it makes, or the branch that it takes.
    others = [
        place
        for place in known
        if (place.file, place.function) not in functions
        or (inside and place.share >= _OWN_LINE and not _is_beside(place, found))
    ]
    share = max(0, 1 - sum(place.share for place in others)) if slowdown else 0
    first = found[0].model_copy(update={"share": share, "added": share * slowdown})
    return in_order([first, *found[1:], *others])


def _is_beside(place: Place, found: Sequence[Place]) -> bool:
    return any(each.file == place.file and abs(each.line - place.line) <= 1 for each in found)
