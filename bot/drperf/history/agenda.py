"""Which comparisons the history calls for. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from drperf.history.series import Series
from drperf.history.timeline import RECENT, Timeline
from drperf.judge.metrics import COSTS
from drperf.model.entry import Wanted

_LINKS_PER_ANCHORING = 3  # so that a benchmark which is merely noisy costs a third more at most
_MOST_BRIDGES = 2
_MOST_PARTS = 8  # into which one run cuts a step's range

Spans = Mapping[tuple[int, int], set[str]]  # the benchmarks that need each


def next_link(timeline: Timeline, place: int, selection: str) -> Wanted | None:
    """The comparison that adds a commit to the history, unless it has been made."""
    made = [each for each in timeline.made if each.is_next]
    earlier = [each for each in made if each.commit < place and each.works]
    alike = [each for each in earlier if each.selection == selection]
    base = max((each.commit for each in alike or earlier), default=place)
    bases = {each.base for each in made if (each.commit, each.selection) == (place, selection)}
    # A base that has lost its file since is still the nearer one.
    if any(base <= each < place for each in bases) or (bases and base == place):
        return None
    return Wanted(base=timeline.line.sha(base), commit=timeline.line.sha(place))


def upkeep(timeline: Timeline, place: int, *, thorough: bool = False) -> list[Wanted]:
    """What keeps the series true up to a commit. A `thorough` run has time to spare."""
    bridges = _for_spans(timeline, _gaps(timeline))[:_MOST_BRIDGES]
    narrowing = _for_spans(timeline, _parts_of_a_range(timeline)) if thorough else []
    return [*bridges, *_anchoring(timeline, place, thorough), *narrowing]


def _anchoring(timeline: Timeline, place: int, thorough: bool) -> Iterator[Wanted]:
    line, anchor = timeline.line, timeline.anchor_for(place)
    if anchor is None:
        return
    from_anchor = [each for each in timeline.made if each.base == anchor]
    if any(each.commit == place and (each.is_whole or not thorough) for each in from_anchor):
        return
    latest = max((each.commit for each in from_anchor if each.is_whole), default=anchor)
    is_unmeasured = not any(anchor in (each.base, each.commit) for each in timeline.made)
    is_overdue = sum(latest < each <= place for each in timeline.tracked) >= RECENT
    whole = Wanted(base=line.sha(anchor), commit=line.sha(place), anchor=True)
    if thorough or is_unmeasured or is_overdue or place in line.releases:
        yield whole
    elif only := {id_ for id_, series in _series(timeline) if _needs_anchoring(series, anchor)}:
        yield whole.model_copy(update={"only": tuple(sorted(only))})


def _needs_anchoring(series: Series, anchor: int) -> bool:
    """Its errors have added up too far, or it has drifted by the sum of its comparisons alone."""
    links = series.measured_since_compared_with(anchor)
    drift = series.drift(anchor) if links and series.better else None
    if drift is None or drift.verdict == "unchanged":
        return False
    if drift.verdict == "inconclusive":
        return links >= _LINKS_PER_ANCHORING or abs(drift.change) >= series.drift_limit
    return links > 1 and not series.was_seen_to_differ(anchor, drift.change)


def _gaps(timeline: Timeline) -> Spans:
    """As where a benchmark failed for some commits, or the budget did not reach it."""
    spans, recent = defaultdict(set), min(timeline.tracked[-RECENT:], default=0)
    for benchmark, series in _series(timeline):
        for start, end in series.gaps:
            if end >= recent:
                spans[start, end].add(benchmark)
    return spans


def _parts_of_a_range(timeline: Timeline) -> Spans:
    """The latest range that has a step for the worse and has not been cut up, in even parts."""
    ranges, made = defaultdict(set), {(each.base, each.commit) for each in timeline.made}
    of_one_pull = {(each.base, each.commit) for each in timeline.made if each.pull}
    for benchmark, series in _series(timeline):
        for step in series.steps:
            if step.verdict == "worse" and step.end - step.start > 1:
                ranges[step.start, step.end].add(benchmark)
    for start, end in sorted(ranges.keys() - of_one_pull, reverse=True):
        cuts = {start + (end - start) * part // _MOST_PARTS for part in range(_MOST_PARTS + 1)}
        if parts := [span for span in pairwise(sorted(cuts)) if span not in made]:
            return dict.fromkeys(parts, ranges[start, end])
    return {}


def _for_spans(timeline: Timeline, spans: Spans) -> list[Wanted]:
    """Those that most benchmarks need come first. None is tried twice."""
    sha, made = timeline.line.sha, {(each.base, each.commit) for each in timeline.made}
    return [
        Wanted(base=sha(start), commit=sha(end), only=tuple(sorted(spans[start, end])))
        for start, end in sorted(spans.keys() - made, key=lambda span: (-len(spans[span]), span))
    ]


def _series(timeline: Timeline) -> Iterator[tuple[str, Series]]:
    """Those that a comparison could add to."""
    for track in timeline.tracks.values():
        if not track.removed and track.failing_since is None:
            yield from (
                (track.id, each) for name, each in track.series.items() if name not in COSTS
            )
