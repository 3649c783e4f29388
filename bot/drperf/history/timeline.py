"""The entries of one line of commits, gathered by benchmark."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from drperf.config import Config
from drperf.history import entries
from drperf.history.line import Line
from drperf.history.series import CHANGED, LEVEL, UNDECIDED, Series, Tally
from drperf.history.store import REF, File, Store
from drperf.judge.metrics import METRICS, threshold_of
from drperf.model.entry import BareEntry, Entry, TrackedRow
from drperf.model.history import Damage
from drperf.text import plural

RECENT = 20  # tracked commits

_MOST_NAMED = 20
FOUND = {"worse": CHANGED, "better": CHANGED, "unchanged": LEVEL, "inconclusive": UNDECIDED}


@dataclass(frozen=True)
class Made:
    """A comparison that has been made, without its rows. Commits are places on the line."""

    file: File
    base: int
    commit: int
    is_whole: bool
    is_anchor: bool
    works: bool  # some benchmark ran at the commit
    is_empty: bool  # it only records that it was tried
    selection: str
    machine: str
    pull: int | None

    @property
    def is_next(self) -> bool:
        return self.is_whole and not self.is_anchor


@dataclass
class Track:
    """One benchmark, through its changes of name."""

    id: str
    formerly: list[str] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    series: dict[str, Series] = field(default_factory=dict)  # once all entries are in
    removed: bool = False
    broke_in: tuple[int, int] | None = None  # the comparison since which it fails
    missed_in: tuple[int, int] | None = None  # its latest comparison, if that did not reach it
    selections: set[str] = field(default_factory=set)  # that have taken it
    unfit_anchors: set[int] = field(default_factory=set)  # that it could not be compared with
    edits: set[int] = field(default_factory=set)
    accepted: set[int] = field(default_factory=set)
    # For its latest runs, whether it was flaky, and the spread of its time between pairs.
    runs: deque[tuple[bool, float]] = field(default_factory=lambda: deque(maxlen=RECENT))

    @property
    def failing_since(self) -> int | None:
        return self.broke_in[1] if self.broke_in else None


@dataclass
class Timeline:
    line: Line
    made: list[Made] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    damaged: list[Damage] = field(default_factory=list)
    strays: int = 0  # files of commits that are not on the line

    @cached_property
    def tracked(self) -> list[int]:
        return sorted({each.commit for each in self.made if each.is_next})

    def remarks(self) -> Iterator[str]:
        for each in self.damaged[:_MOST_NAMED]:
            yield f"{each.file} in {REF} is damaged, and was left out: {each.reason}"
        if rest := len(self.damaged[_MOST_NAMED:]):
            yield f"So were {plural(rest, 'more file')}, which history.json names."

    def anchor_for(self, place: int) -> int | None:
        """The release before that commit, or else the first commit at which anything ran."""
        release = self.line.release_before(place)
        working = (each.commit for each in self.made if each.works and each.commit < place)
        return min(working, default=None) if release is None else release

    def entry_that_tracked(self, store: Store, place: int, selection: str) -> Entry | None:
        fitting = [each for each in self.made if each.is_next and each.commit == place]
        best = max(fitting, key=lambda each: (each.selection == selection, each.base), default=None)
        return store.whole(best.file) if best else None

    def record(self, store: Store, entry: Entry) -> None:
        """Store `entry`. This timeline stays as it is."""
        if entry.base != entry.commit and not (entry.anchor or entry.partial):
            of_base = self.entry_that_tracked(store, self.line.places[entry.base], entry.selection)
            entry = entries.after(entry, of_base) if of_base else entry
        store.add(entry)


def read_timeline(
    store: Store, line: Line, config: Config, recent_at: int | None = None
) -> Timeline:
    """With `recent_at`, only as much as that commit's drift and trend need."""
    timeline, places = Timeline(line), line.places
    files = store.files()
    ours = [file for file in files if file.commit is None or file.commit in places]
    timeline.strays = len(files) - len(ours)
    by_prefix = {commit[:12]: place for commit, place in places.items()}

    def order(file: File) -> tuple[int, int]:
        """For each commit, the comparison with its nearest base comes first."""
        return places.get(file.commit or "", line.tip), -by_prefix.get(file.base_prefix or "", 0)

    ours.sort(key=order)
    if recent_at is not None:
        ours = [file for file in ours if order(file)[0] <= recent_at]
        latest = sorted({order(file)[0] for file in ours})[-RECENT - 1 :]
        start = min([line.release_before(recent_at) or 0, *latest])
        ours = [file for file in ours if order(file)[0] >= start]
    gatherer = _Gatherer(timeline, store)
    for file, entry in store.read(ours, BareEntry):
        if isinstance(entry, Damage):
            timeline.damaged.append(entry)
        elif places.get(entry.base, line.tip + 1) <= places.get(entry.commit, -1):
            gatherer.add(file, entry)
        else:
            timeline.strays += 1
    _finish(timeline.tracks.values(), config, len(timeline.tracks))
    return timeline


def _finish(tracks: Iterable[Track], config: Config, suite_size: int) -> None:
    thresholds = config.thresholds
    for track in tracks:
        for name, tally in track.tallies.items():
            if tally.points:
                threshold = threshold_of(thresholds, track.id, name)
                floor = METRICS[name].floor if name in METRICS else 0
                drift = config.drift_threshold
                track.series[name] = Series(tally, threshold, drift, floor, suite_size)
        track.tallies = {}


class _Gatherer:
    """Takes entries in the order of their commits."""

    def __init__(self, timeline: Timeline, store: Store) -> None:
        self._timeline, self._tracks, self._store = timeline, timeline.tracks, store
        self._tracked: set[int] = set()
        self._failing: set[str] = set()  # at some time

    def add(self, file: File, entry: BareEntry) -> None:
        places = self._timeline.line.places
        base, commit = places[entry.base], places[entry.commit]
        if is_next := not (entry.anchor or entry.partial):
            if base < commit and base not in self._tracked:
                self._restore(file, base)
            self._tracked.add(commit)
        works = any(row.is_point for row in entry.benchmarks)
        facts = entry.selection, entry.machine, entry.pull
        self._timeline.made.append(
            Made(
                file,
                base,
                commit,
                not entry.partial,
                entry.anchor,
                works,
                not entry.benchmarks,
                *facts,
            )
        )
        self._rename(entry.renamed)
        for row in entry.benchmarks:
            if (track := self._tracks.get(row.id)) is None:
                track = self._tracks[row.id] = Track(row.id)
            _add_figures(track, row, base, commit, entry.anchor)
            if row.accepted:
                track.accepted.add(commit)
            track.selections.add(entry.selection)
            if not entry.anchor:
                _add_state(track, row, base, commit, is_next=is_next)
                if track.broke_in:
                    self._failing.add(track.id)
            elif not (row.untouched or any(each.ratio for each in row.metrics.values())):
                track.unfit_anchors.add(base)
        if is_next and self._failing and not entry.problems:
            self._forget_failures(entry)

    def _forget_failures(self, entry: BareEntry) -> None:
        """A file that could not be loaded has a row only for as long as that lasts."""
        for benchmark in self._failing - {row.id for row in entry.benchmarks}:
            track = self._tracks.get(benchmark)
            if track and track.broke_in and entry.selection in track.selections:
                track.broke_in, track.removed = None, True

    def _rename(self, renamed: Mapping[str, str]) -> None:
        for new, old in renamed.items():
            if old in self._tracks and (new not in self._tracks or not self._tracks[new].tallies):
                track = self._tracks[new] = self._tracks.pop(old)
                track.id, track.formerly = new, [*track.formerly, old]

    def _restore(self, successor: File, commit: int) -> None:
        """Join a commit whose own file is lost to the one before it."""
        backup = entry.backup if (entry := self._store.whole(successor)) else None
        if not backup or (base := self._timeline.line.places.get(backup.base, commit)) >= commit:
            return
        self._tracked.add(commit)
        self._rename(backup.renamed)
        for benchmark in backup.changes.keys() & self._tracks.keys():
            changes = backup.changes[benchmark]
            for name, tally in self._tracks[benchmark].tallies.items():
                if name in changes or not changes:
                    tally.add_link(base, commit, *changes.get(name, (1, 0)), UNDECIDED, False)


def _add_figures(track: Track, row: TrackedRow, base: int, commit: int, anchor: bool) -> None:
    for name, metric in row.metrics.items():
        tally = track.tallies.get(name)
        if tally is None or (tally.unit != metric.unit and not anchor):
            tally = track.tallies[name] = _in_unit(tally, metric.unit)
        tally.better = metric.better
        tally.add_point(commit, metric.value)
        if metric.ratio and base < commit:
            found = FOUND[metric.verdict]
            tally.add_link(base, commit, metric.ratio, metric.error, found, anchor)
        elif metric.before is not None and not anchor:
            tally.jumps[base, commit] = metric.before, metric.value
    if row.untouched and len(row.metrics) < len(track.tallies):
        for name in track.tallies.keys() - row.metrics.keys():
            track.tallies[name].add_point(commit)
            if base < commit:
                track.tallies[name].add_link(base, commit, 1, 0, LEVEL, anchor)


def _in_unit(earlier: Tally | None, unit: str) -> Tally:
    """Levels outlive a change of unit, and values do not."""
    tally = Tally(unit, None, links=earlier.links) if earlier else Tally(unit, None)
    for place in earlier.points[::2] if earlier else ():
        tally.add_point(int(place))
    return tally


def _add_state(track: Track, row: TrackedRow, base: int, commit: int, *, is_next: bool) -> None:
    if row.status in ("new_failure", "broken_on_base"):
        track.broke_in = track.broke_in or (base, commit)
    elif row.is_point or row.status == "removed":
        track.broke_in = None
    if is_next or row.status != "unmeasured":
        track.missed_in = (base, commit) if row.status == "unmeasured" else None
    if not is_next:
        return
    track.removed = row.status == "removed"
    if row.edited:
        track.edits.add(commit)
    if row.metrics or row.flaky:
        error = time.error if (time := row.metrics.get("time")) else 0
        track.runs.append((row.flaky, error * row.pairs**0.5))
