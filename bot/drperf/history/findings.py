"""What a timeline shows, benchmark by benchmark, with commits and releases by their names."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drperf.history.fit import Floats, Places
from drperf.history.series import Series, Shift
from drperf.history.timeline import Timeline, Track
from drperf.model import Drift
from drperf.model.history import Step

WITHOUT_RATIO = 1.0  # the log ratio that such a change is ranked by


@dataclass(frozen=True)
class Course:
    """One metric of one benchmark."""

    metric: str
    series: Series
    places: Places  # of its points
    values: Floats  # NaN where it was not timed
    levels: Floats
    steps: tuple[Step, ...]
    gaps: tuple[int, ...]
    drift: Drift | None
    unaccepted: Shift | None  # the drift, less the steps that were accepted

    @property
    def badness(self) -> float:
        """How far it drifted the wrong way, as a log ratio."""
        change = math.log(self.drift.ratio) if self.drift else 0
        if self.drift and (values := self.drift.values):
            change += math.copysign(WITHOUT_RATIO, values[1] - values[0])
        return {"lower": change, "higher": -change, None: 0}[self.series.better]


@dataclass(frozen=True)
class Subject:
    track: Track
    courses: tuple[Course, ...]

    def having(self, verdict: str) -> list[Course]:
        """Those whose drift has that verdict, unless main no longer has the benchmark."""
        courses = () if self.track.removed else self.courses
        return [each for each in courses if each.drift and each.drift.verdict == verdict]

    @property
    def rank(self) -> tuple[object, ...]:
        """Confirmed drift for the worse comes first, and what has been removed last."""
        worse = self.having("worse")
        badness = max((each.badness for each in worse or self.courses), default=0)
        is_failing = self.track.failing_since is not None
        return self.track.removed, not worse, not is_failing, -badness, self.track.id


class Findings:
    def __init__(self, timeline: Timeline, since: tuple[int, str] | None = None) -> None:
        """`since` is a place, with the user's name for it. Earlier points are left out."""
        self.timeline, self.line = timeline, timeline.line
        self.end = max(
            (each.commit for each in timeline.made if each.works or each.is_next),
            default=self.line.tip,
        )
        self._first = since[0] if since else 0
        self._names = self.line.releases | dict([since] if since else [])
        anchor = since[0] if since else timeline.anchor_for(self.end)
        self.start = self.end if anchor is None else anchor
        self._pulls = {(e.base, e.commit): e.pull for e in timeline.made if e.pull}

    def name_of(self, place: int) -> str:
        return self._names.get(place) or self.line.sha(place)

    def subjects(self, is_selected: Callable[[str], bool] = lambda _: True) -> list[Subject]:
        found = []
        for track in self.timeline.tracks.values():
            if is_selected(track.id):
                names = (name for name, s in track.series.items() if s.places[-1] >= self._first)
                courses = tuple(self._course(track, name) for name in names)
                if courses or track.failing_since is not None:
                    found.append(Subject(track, courses))
        return sorted(found, key=lambda subject: subject.rank)

    def steps_in_drift(self, course: Course) -> list[Step]:
        return [step for step in course.steps if self.line.places[step.commit] > self.start]

    def is_gradual(self, course: Course) -> bool:
        """Whether it was tracked closely enough for having no step to mean that."""
        return not self.steps_in_drift(course) and int(np.sum(course.places > self.start)) > 1

    def drift_of(self, shift: Shift) -> Drift:
        since = self.name_of(shift.start)
        return Drift(
            since=since,
            ratio=shift.ratio,
            interval=shift.interval,
            verdict=shift.verdict,
            has_gap=shift.has_gap,
            values=shift.values,
        )

    def _course(self, track: Track, metric: str) -> Course:
        series = track.series[metric]
        shown, shift = series.places >= self._first, series.drift(self.start)
        steps = [step for step in series.steps if step.end > self._first]
        accepted = [s for s in steps if s.end in track.accepted and s.verdict == "worse"]
        unaccepted = series.drift(self.start, track.accepted) if accepted else shift
        return Course(
            metric=metric,
            series=series,
            places=series.places[shown],
            values=series.values[shown],
            levels=np.exp(series.levels[shown] - series.levels[shown][0]),
            steps=tuple(self._step(step, step in accepted) for step in steps),
            gaps=tuple(end for start, end in series.gaps if start >= self._first),
            drift=shift and self.drift_of(shift),
            unaccepted=unaccepted,
        )

    def _step(self, step: Shift, accepted: bool) -> Step:
        named = {each.pull for each in self.line.commits[step.start + 1 : step.end + 1]}
        return Step(
            commit=self.line.sha(step.end),
            ratio=step.ratio,
            values=step.values,
            base=self.line.sha(step.start),
            commits=step.end - step.start,
            pull=self._pulls.get((step.start, step.end))
            or (named.pop() if len(named) == 1 else None),
            verdict=step.verdict,
            accepted=accepted,
        )
