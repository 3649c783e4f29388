"""history.json and history.html."""

import math
from collections.abc import Sequence
from pathlib import Path

from drperf import storage
from drperf.history.findings import Course, Findings, Subject
from drperf.model.history import BenchmarkHistory, History, MetricHistory, Release
from drperf.report.history.page import render_page

DATA_FILE, PAGE_FILE = "history.json", "history.html"


def write_history(
    findings: Findings, subjects: Sequence[Subject], out: Path, url: str | None
) -> None:
    """`url` is the repository's, for links."""
    line = findings.line
    releases = (Release(name=name, commit=line.sha(at)) for at, name in line.releases.items())
    whole = History(
        releases=tuple(releases), damaged=tuple(findings.timeline.damaged), benchmarks=()
    )
    commits = [commit.sha for commit in line.commits]
    # A benchmark at a time, since a million points as records would take a gigabyte.
    rows = ",\n".join(_benchmark(subject, commits).model_dump_json() for subject in subjects)
    start = whole.model_dump_json(exclude={"benchmarks"}).removesuffix("}")
    storage.write_text(out / DATA_FILE, f'{start},"benchmarks":[\n{rows}\n]}}\n')
    storage.write_text(out / PAGE_FILE, render_page(findings, subjects, url))


def _benchmark(subject: Subject, commits: Sequence[str]) -> BenchmarkHistory:
    track = subject.track
    return BenchmarkHistory(
        id=track.id,
        formerly=tuple(track.formerly),
        removed=track.removed,
        failing_since=None if track.failing_since is None else commits[track.failing_since],
        metrics={course.metric: _metric(course, commits) for course in subject.courses},
    )


def _metric(course: Course, commits: Sequence[str]) -> MetricHistory:
    levels = (float(f"{level:.5g}") for level in course.levels.tolist())
    points = [
        {"commit": commits[place], "value": None if math.isnan(value) else value, "level": level}
        for place, value, level in zip(
            course.places.tolist(), course.values.tolist(), levels, strict=True
        )
    ]
    return MetricHistory.model_validate(
        {
            "unit": course.series.unit,
            "better": course.series.better,
            "points": points,
            "steps": course.steps,
            "gaps": [commits[place] for place in course.gaps],
            "drift": course.drift,
        }
    )
