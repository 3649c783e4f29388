"""Which comparisons the history calls for. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from drperf.history.series import Series, Shift
from drperf.history.timeline import RECENT, Timeline, Track
from drperf.judge.metrics import COSTS
from drperf.model.entry import Wanted

_LINKS_PER_ANCHORING = 3  # so that a benchmark which is merely noisy costs a third more at most
_MOST_SPANS = 2  # of each kind in one run
_MOST_PARTS = 8  # into which one run cuts a step's range

Spans = dict[tuple[int, int], list[Track]]  # the benchmarks that need each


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


def upkeep(
    timeline: Timeline, place: int, selection: str, *, thorough: bool = False
) -> list[Wanted]:
    """What keeps the series true up to a commit. A `thorough` run has time to spare."""
    agenda = _Upkeep(timeline, place, selection)
    wanted = [*agenda.unfinished(), *agenda.bridges(), *agenda.anchoring(thorough)]
    return [*wanted, *agenda.narrowing()] if thorough else wanted


class _Upkeep:
    """Only what was measured with the same selection counts, as each shard has its own."""

    def __init__(self, timeline: Timeline, place: int, selection: str) -> None:
        self._timeline, self._place = timeline, place
        self._made = [each for each in timeline.made if each.selection == selection]
        self._tried = {(each.base, each.commit) for each in self._made}
        tracks = timeline.tracks.values()
        self._tracks = [
            each for each in tracks if selection in each.selections and not each.removed
        ]

    def unfinished(self) -> list[Wanted]:
        """What the commit's own comparison did not reach."""
        spans: Spans = defaultdict(list)
        for track in self._tracks:
            if track.missed_in and track.missed_in[1] == self._place:
                spans[track.missed_in].append(track)
        return self._wanted(spans, again=True)

    def bridges(self) -> list[Wanted]:
        """Over gaps, as where a benchmark failed for some commits."""
        spans: Spans = defaultdict(list)
        recent = min(self._timeline.tracked[-RECENT:], default=0)
        for track, series in self._series():
            for span in series.gaps:
                if span[1] >= recent:
                    spans[span].append(track)
        return self._wanted(spans)[:_MOST_SPANS]

    def anchoring(self, thorough: bool) -> list[Wanted]:
        line, place = self._timeline.line, self._place
        if (anchor := self._timeline.anchor_for(place)) is None:
            return []
        whole = [each.commit for each in self._made if each.base == anchor and each.is_whole]
        is_unmeasured = not any(anchor in (each.base, each.commit) for each in self._made)
        since = sum(max(whole, default=anchor) < each <= place for each in self._timeline.tracked)
        is_due = thorough or is_unmeasured or since >= RECENT or place in line.releases
        if is_due and place not in whole:
            return [Wanted(base=line.sha(anchor), commit=line.sha(place), anchor=True)]
        spans: Spans = defaultdict(list)
        broken = {each.base for each in self._made if each.is_empty and each.is_anchor}
        for track, series in self._series():
            # One that is younger than the anchor has its own start for one.
            drift = series.drift(anchor)
            is_fit = drift and drift.start not in broken and drift.start not in track.unfit_anchors
            if drift and is_fit and _needs_anchoring(series, drift):
                spans[drift.start, place].append(track)
        return self._wanted(spans, anchor=True)[:_MOST_SPANS]

    def narrowing(self) -> list[Wanted]:
        """The latest range with a failure or a step for the worse that is not cut up yet."""
        ranges: Spans = defaultdict(list)
        for track, series in self._series():
            for step in (step for step in series.steps if step.verdict == "worse"):
                ranges[step.start, step.end].append(track)
        for track in self._tracks:
            if track.broke_in:
                ranges[track.broke_in].append(track)
        of_one_pull = {(each.base, each.commit) for each in self._timeline.made if each.pull}
        for start, end in sorted(ranges.keys() - of_one_pull, reverse=True):
            cuts = {start + (end - start) * part // _MOST_PARTS for part in range(_MOST_PARTS + 1)}
            parts = dict.fromkeys(pairwise(sorted(cuts)), ranges[start, end])
            if end - start > 1 and (wanted := self._wanted(parts)):
                return wanted
        return []

    def _wanted(self, spans: Spans, *, anchor: bool = False, again: bool = False) -> list[Wanted]:
        """Those that most benchmarks need come first. Older commits may know them by older ids."""
        sha, untried = self._timeline.line.sha, spans.keys() - (() if again else self._tried)
        return [
            Wanted(base=sha(start), commit=sha(end), anchor=anchor, only=_ids(spans[start, end]))
            for start, end in sorted(untried, key=lambda span: (-len(spans[span]), span))
        ]

    def _series(self) -> Iterator[tuple[Track, Series]]:
        """Those that a comparison could add to."""
        for track in (track for track in self._tracks if not track.broke_in):
            yield from ((track, each) for name, each in track.series.items() if name not in COSTS)


def _ids(tracks: Iterable[Track]) -> tuple[str, ...]:
    return tuple(sorted({id_ for track in tracks for id_ in (track.id, *track.formerly)}))


def _needs_anchoring(series: Series, drift: Shift) -> bool:
    """Its errors have added up too far, or it has drifted by the sum of its comparisons alone."""
    links = series.measured_since_compared_with(drift.start)
    if not links or not series.better or drift.verdict == "unchanged" or drift.values:
        return False
    if drift.verdict == "inconclusive":
        return links >= _LINKS_PER_ANCHORING or abs(drift.change) >= series.drift_limit
    return links > 1 and not series.was_seen_to_differ(drift.start, drift.change)
