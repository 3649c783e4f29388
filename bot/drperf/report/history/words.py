"""The history in words, and as a table in Markdown."""

from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from drperf.history.findings import Course, Findings, Subject
from drperf.history.line import Line
from drperf.model import Drift, Report
from drperf.model.entry import Wanted
from drperf.model.history import Step
from drperf.report.escape import cell, code, link, prose
from drperf.report.figures import format_interval, label
from drperf.report.groups import group_results
from drperf.report.html.names import readable
from drperf.report.names import shortener
from drperf.report.summary import headline
from drperf.report.trends import change_of, revision_name
from drperf.text import plural

_MOST_ROWS, _MOST_STEPS = 200, 3


def title_of(wanted: Wanted, line: Line) -> str:
    if wanted.base == wanted.commit:
        return wanted.commit[:7]
    release = line.releases.get(line.places[wanted.base])
    some = "" if wanted.only is None else f", for {plural(len(wanted.only), 'benchmark')}"
    return f"{wanted.commit[:7]} against {release or wanted.base[:7]}{some}"


def outcome_of(wanted: Wanted, report: Report) -> str:
    if wanted.base == wanted.commit:
        return f"the history starts here, with {plural(len(report.benchmarks), 'benchmark')}"
    if wanted.only is not None:  # what a few benchmarks do not run says nothing of the suite
        report = report.model_copy(update={"coverage": None})
    return headline(report, group_results(report), report.conclusion)


def span_of(findings: Findings) -> str:
    """Such as `since v1.0`. It is plain text."""
    return f"since {revision_name(findings.name_of(findings.start))}"


def release_notes(
    findings: Findings, subjects: Sequence[Subject], url: str | None
) -> Iterator[str]:
    """Lines of Markdown: what got worse, worst first, and then what got better, best first."""
    name = shortener(subject.track.id for subject in subjects)
    since = code(revision_name(findings.name_of(findings.start)))
    latest = commit_link(findings.line.sha(findings.end), url)
    yield f"### Performance since {since}, up to {latest}"
    worse, better = ([(s, c) for s in subjects for c in s.having(v)] for v in ("worse", "better"))
    worse.sort(key=lambda each: -each[1].badness)
    better.sort(key=lambda each: each[1].badness)
    if worse or better:
        yield ""
        rows = [(subject, course, course.drift) for subject, course in worse + better]
        yield from table(findings, rows, name, url)
    current = [subject for subject in subjects if not subject.track.removed]
    failing = [subject for subject in current if subject.track.failing_since is not None]
    rest = [s for s in current if not (s.having("worse") or s.having("better") or s in failing)]
    steady = sum(is_steady(findings, subject) for subject in rest)
    sentences = [f"{plural(steady, 'benchmark')} did not change."] if steady else []
    if unclear := len(rest) - steady:
        sentences.append(f"For {plural(unclear, 'benchmark')}, the history does not tell.")
    for subject in failing[:_MOST_STEPS]:
        at = commit_link(findings.line.sha(subject.track.failing_since or 0), url)
        sentences.append(f"{code(readable(name(subject.track.id)), 120)} fails since {at}.")
    if failing[_MOST_STEPS:]:
        sentences.append(f"{len(failing) - _MOST_STEPS:,} more fail.")
    yield from ("", " ".join(sentences)) if sentences else ()


def is_steady(findings: Findings, subject: Subject) -> bool:
    """Its first metric must have been compared up to the end: a skipped benchmark shows nothing."""
    first = next(iter(subject.courses), None)
    compared = bool(first and first.drift and first.places[-1] == findings.end)
    return compared and not any(map(subject.having, ("worse", "better", "inconclusive")))


def table(
    findings: Findings,
    rows: Sequence[tuple[Subject, Course, Drift | None]],
    name: Callable[[str], str],
    url: str | None,
    most: int = _MOST_ROWS,
) -> Iterator[str]:
    yield "| Benchmark | Metric | Change | 95% interval | Steps |"
    yield "|:--|:--|--:|:--|:--|"
    usual = findings.name_of(findings.start)
    for subject, course, drift in rows[:most]:
        assert drift
        unit, steps = course.series.unit, findings.steps_in_drift(course)
        change = f"{prose(change_of(drift, unit))}, {drift.verdict}"
        if drift.since != usual:
            change += f" since {code(revision_name(drift.since))}"
        change += ", apart from a gap" * (drift.has_gap and not drift.values)
        texts = [_step(step, unit, url) for step in steps[:_MOST_STEPS]]
        texts += [f"and {len(steps) - _MOST_STEPS} more"] if steps[_MOST_STEPS:] else []
        cells = [
            code(readable(name(subject.track.id)), 120),
            label(course.metric),
            Markup(change),
            Markup(interval_of(drift) or "–"),
            Markup(
                "; ".join(texts) or "none" + ": it came gradually" * findings.is_gradual(course)
            ),
        ]
        yield f"| {' | '.join(map(cell, cells))} |"
    if rows[most:]:
        yield from ("", f"… and {len(rows) - most:,} more in `history.json`.")


def interval_of(drift: Drift) -> str:
    return "" if drift.values else format_interval(drift.ratio, drift.interval)


def commit_link(commit: str, url: str | None) -> str:
    return link(Markup(commit[:7]), f"{url}/commit/{commit}") if url else code(commit[:7])


def _step(step: Step, unit: str, url: str | None) -> str:
    where = f"at {commit_link(step.commit, url)}"
    if step.commits > 1:
        span = f"{step.base[:7]}..{step.commit[:7]}"
        linked = (
            link(Markup(span), f"{url}/compare/{step.base}...{step.commit}") if url else code(span)
        )
        where = f"in {linked}"
    facts = [f"#{step.pull}"] * bool(step.pull) + ["accepted"] * step.accepted
    return f"{prose(change_of(step, unit))} {where}" + (f" ({', '.join(facts)})" if facts else "")
