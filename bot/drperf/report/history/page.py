"""history.html: its rows as plain data, which the page's script sorts, filters and draws."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from drperf.history.findings import Course, Findings, Subject
from drperf.model.history import Step
from drperf.report.figures import format_value, label
from drperf.report.history.words import interval_of, is_steady, span_of
from drperf.report.html.names import readable
from drperf.report.html.page import render
from drperf.report.names import shortener
from drperf.report.trends import change_of, revision_name
from drperf.text import one_line, plural

Data = dict[str, Any]

# Each with its tone, in the order of importance.
_GROUPS = {
    "drifted": "worse",
    "failing": "worse",
    "improved": "better",
    "inconclusive": "inconclusive",
    "steady": "",
    "removed": "",
    "stepped": "",
}
_TITLES = {"stepped": "with steps"}
_MOST_HIGHLIGHTS = 4
_LEVEL_STEPS = 10_000  # in a log ratio of 1
_LONGEST_TEXT = 1000


def render_page(findings: Findings, subjects: Sequence[Subject], url: str | None) -> str:
    line, timeline = findings.line, findings.timeline
    shown = _places(findings, subjects)
    index = {place: number for number, place in enumerate(shown)}
    name = shortener(subject.track.id for subject in subjects)
    rows = [_row(findings, each, name(each.track.id), index) for each in subjects]
    counts = Counter(group for row in rows for group in row["groups"])
    metrics = Counter(metric["key"] for row in rows for metric in row["metrics"])
    machines = {each.commit: each.machine for each in reversed(timeline.made) if each.machine}
    pulls = {each.commit: each.pull for each in timeline.made if each.pull and each.is_next}
    commits = [
        {
            "sha": commit.sha,
            "date": commit.date,
            "subject": one_line(commit.subject, 120),
            "pull": commit.pull or pulls.get(place),
            "release": one_line(line.releases.get(place, ""), 60),
            "machine": one_line(machines.get(place, ""), 120),
        }
        for place, commit in ((place, line.commits[place]) for place in shown)
    ]
    data = {
        "rows": rows,
        "groups": {
            group: {"title": _TITLES.get(group, group), "tone": tone, "count": counts[group]}
            for group, tone in _GROUPS.items()
            if counts[group]
        },
        "metrics": [(key, label(key)) for key, _ in metrics.most_common()],
        "commits": commits,
        "url": url,
    }
    worst = [row for row in rows if row["groups"][0] in ("drifted", "failing")]
    tracked = [place for place in shown if place in machines] or shown
    return render(
        "history.html.j2",
        ("history.js", "levels.js"),
        data,
        headline=_headline(counts, span_of(findings)),
        tone="worse" if worst else "inconclusive" if counts["inconclusive"] else "better",
        span=span_of(findings),
        tracked=plural(len(tracked), "tracked commit"),
        first=line.commits[tracked[0]],
        last=line.commits[tracked[-1]],
        url=url,
        highlights=worst[:_MOST_HIGHLIGHTS],
        more=len(worst[_MOST_HIGHLIGHTS:]),
        remarks=list(timeline.remarks()),
        plain_rows=_plain_rows(rows),
    )


def _places(findings: Findings, subjects: Sequence[Subject]) -> list[int]:
    """The commits along the plots: those with a point or a step, and the releases among them."""
    line = findings.line
    courses = [course for subject in subjects for course in subject.courses]
    places = {line.places[step.commit] for course in courses for step in course.steps}
    places.update(
        np.unique(np.concatenate([[], *(c.places for c in courses)])).astype(int).tolist()
    )
    places = places or {findings.end}
    first, last = min(places), max(places)
    return sorted(places | {place for place in line.releases if first <= place <= last})


def _headline(counts: Counter[str], span: str) -> str:
    words = {"drifted": "drifted for the worse", "failing": "failing", "improved": "improved"}
    found = [(counts[group], text) for group, text in words.items() if counts[group]]
    if not found:
        return f"no {'confirmed ' * bool(counts['inconclusive'])}drift {span}"
    (count, text), *rest = found
    parts = [f"{plural(count, 'benchmark')} {text}", *(f"{n:,} {each}" for n, each in rest)]
    return f"{span}: {', '.join(parts)}"


def _row(findings: Findings, subject: Subject, name: str, index: dict[int, int]) -> Data:
    track, line = subject.track, findings.line
    notes = [f"It was called `{readable(each)}`." for each in reversed(track.formerly)]
    if track.failing_since is not None:
        notes.insert(0, f"It fails since {line.sha(track.failing_since)[:7]}.")
    if any(course.gaps for course in subject.courses):
        notes.append("Where the line breaks, no ratio joins its parts, and drift leaves that out.")
    if flaky := sum(flaky for flaky, _ in track.runs):
        notes.append(f"It was flaky in {flaky} of its last {plural(len(track.runs), 'run')}.")
    data: Data = {
        "id": one_line(track.id, _LONGEST_TEXT),
        "name": one_line(name, _LONGEST_TEXT),
        "groups": list(_groups(findings, subject)),
        "notes": [one_line(note, _LONGEST_TEXT) for note in notes],
        "summary": notes[0] if track.failing_since is not None else _summary(findings, subject),
        "edits": [index[place] for place in sorted(track.edits) if place in index],
        "metrics": [_metric(findings, course, index) for course in subject.courses],
    }
    if (shown_as := readable(data["name"])) != data["name"]:
        data |= {"name": shown_as, "escaped": data["name"]}
    return data


def _groups(findings: Findings, subject: Subject) -> Iterator[str]:
    if subject.track.removed:
        yield "removed"
        return
    verdicts = {"drifted": subject.having("worse"), "improved": subject.having("better")}
    found = verdicts | {"failing": subject.track.failing_since is not None}
    groups = [group for group in _GROUPS if found.get(group)]
    yield from groups or ["steady" if is_steady(findings, subject) else "inconclusive"]
    if any(course.steps for course in subject.courses):
        yield "stepped"


def _summary(findings: Findings, subject: Subject) -> str:
    """Where most of its worst drift came from."""
    if not (changed := subject.having("worse") or subject.having("better")):
        return ""
    course = max(changed, key=lambda each: abs(each.badness))
    verdict = course.drift and course.drift.verdict
    if not (steps := [s for s in findings.steps_in_drift(course) if s.verdict == verdict]):
        return "Gradually, with no step." * findings.is_gradual(course)
    step = max(steps, key=lambda each: abs(math.log(each.ratio)))
    where = f"at {step.commit[:7]}" if step.commits == 1 else f"in {_range(step)}"
    facts = f" (#{step.pull}{', accepted' * step.accepted})" if step.pull else ""
    largest = f"The largest of {len(steps)} steps is" if steps[1:] else "A step of"
    return f"{largest} {change_of(step, course.series.unit)} {where}{facts}."


def _range(step: Step) -> str:
    return f"{step.base[:7]}..{step.commit[:7]}"


def _metric(findings: Findings, course: Course, index: dict[int, int]) -> Data:
    drift, series = course.drift, course.series
    positions = np.array([index[place] for place in course.places.tolist()])
    levels = np.rint(np.log(course.levels) * _LEVEL_STEPS).astype(np.int64)
    return {
        "key": one_line(course.metric, _LONGEST_TEXT),
        "label": label(course.metric),
        "unit": one_line(series.unit, 20),
        "verdict": drift.verdict if drift else "",
        "badness": course.badness if drift else None,
        "latest": series.latest,
        "stepCount": len(course.steps),
        "since": f"since {revision_name(drift.since)}" if drift else "",
        "text": {
            "latest": format_value(series.latest, series.unit),
            "change": change_of(drift, series.unit) if drift else "",
            "interval": interval_of(drift) if drift else "",
        },
        # As text, which is parsed only when it is drawn. The first two are running differences.
        "positions": ",".join(map(str, np.diff(positions, prepend=0).tolist())),
        "levels": ",".join(map(str, np.diff(levels, prepend=0).tolist())),
        "values": ",".join(f"{value:.3g}" for value in course.values.tolist()),
        "gaps": [index[place] for place in course.gaps],
        "steps": [
            step.model_dump()
            | {
                "at": index[findings.line.places[step.commit]],
                "change": change_of(step, series.unit),
            }
            for step in course.steps
        ],
    }


def _plain_rows(rows: Sequence[Data]) -> Iterator[tuple[str, str, list[str]]]:
    """For a browser that runs no script."""
    for row in rows:
        lines = [f"{m['label']} {m['text']['change']} {m['since']}" for m in row["metrics"]]
        yield readable(row["id"]), row["groups"][0], [*lines, row["summary"]]
