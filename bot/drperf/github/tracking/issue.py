"""The one issue that lists main's drift. It is open for as long as there is any."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence

from drperf.github.api.client import Client
from drperf.github.api.payloads import Issue
from drperf.github.api.transport import create_once
from drperf.github.display.comments import ACTIONS_BOT
from drperf.github.plan import Plan
from drperf.github.runner.job import WorkflowJob, log
from drperf.history.findings import WITHOUT_RATIO, Course, Findings, Subject
from drperf.report.escape import code, link
from drperf.report.history.words import commit_link, span_of, table
from drperf.report.markdown import title
from drperf.report.names import shortener
from drperf.report.trends import revision_name
from drperf.text import plural

Drifted = Sequence[tuple[Subject, Course]]

_MOST_ROWS, _MOST_REMEMBERED = 40, 1000  # which keeps the body under GitHub's 65,536 characters
_MOST_OF = 0.5  # of the threshold, below which an inconclusive drift counts as gone
# On the second line, each drift that the issue is about, as a digest and a log ratio.
_LISTED = re.compile(r"([0-9a-f]{8})=(\d{1,3}\.\d{1,3})")


def keep_issue(
    job: WorkflowJob, client: Client, plan: Plan, findings: Findings, subjects: Sequence[Subject]
) -> None:
    name = plan.policy.name
    marker = f"<!-- drperf-drift name={name} -->" if name else "<!-- drperf-drift -->"

    def find() -> Issue | None:
        login = client.login or ACTIONS_BOT
        ours = (
            each for each in client.issues_by(login) if each.author.casefold() == login.casefold()
        )
        return next((each for each in ours if each.body.startswith(marker)), None)

    issue = find()
    drifted = _drifted(subjects, _listed(issue) if issue else {})
    remembered = " ".join(
        f"{_key(*each)}={_size(each[1]):.3f}" for each in drifted[:_MOST_REMEMBERED]
    )
    lines = _body(job, plan, findings, subjects, drifted)
    body = "\n".join([marker, f"<!-- {remembered} -->", "", *lines])
    count = plural(len({subject.track.id for subject, _ in drifted}), "benchmark")
    heading = f"{title(name)}: {count} drifted on {plan.base_name} {span_of(findings)}"[:250]
    if issue is None:
        if drifted:
            opened = create_once(lambda: client.create_issue(heading, body), find)
            log(f"opened issue #{opened.number} for the drift")
    elif not drifted:
        if issue.state == "open" or _listed(issue):
            client.edit_issue(issue.number, {"body": body, "state": "closed"})
            log(f"issue #{issue.number} is closed, since no drift is left")
    elif issue.state == "open" or _is_news(drifted, _listed(issue)):
        if (issue.state, issue.title, issue.body.strip()) != ("open", heading, body):
            client.edit_issue(issue.number, {"title": heading, "body": body, "state": "open"})
        log(f"issue #{issue.number} lists the drift")


def _drifted(subjects: Sequence[Subject], listed: Mapping[str, float]) -> Drifted:
    """Worst first, less what was accepted. What is `listed` stays until it is seen to be gone."""

    def counts(subject: Subject, course: Course) -> bool:
        verdict = course.unaccepted and course.unaccepted.verdict
        may_last = (
            verdict == "inconclusive"
            and min(course.badness, _size(course)) >= _MOST_OF * course.series.drift_limit
        )
        return verdict == "worse" or (may_last and _key(subject, course) in listed)

    found = [
        (subject, course)
        for subject in subjects
        for course in (*subject.having("worse"), *subject.having("inconclusive"))
        if counts(subject, course)
    ]
    return sorted(found, key=lambda each: -_size(each[1]))


def _size(course: Course) -> float:
    shift = course.unaccepted
    return abs(shift.change) + WITHOUT_RATIO * bool(shift.values) if shift else 0


def _key(subject: Subject, course: Course) -> str:
    first_id = next(iter(subject.track.formerly), subject.track.id)
    words = first_id, course.metric, course.drift and course.drift.since
    return hashlib.sha256(repr(words).encode()).hexdigest()[:8]


def _listed(issue: Issue) -> dict[str, float]:
    second_line = issue.body.partition("\n")[2].partition("\n")[0]
    return {key: float(size) for key, size in _LISTED.findall(second_line)}


def _is_news(drifted: Drifted, listed: Mapping[str, float]) -> bool:
    """Whoever closed the issue knew what it listed, and need not hear of that again."""
    return any(
        _size(course) - listed.get(_key(subject, course), 0) >= course.series.drift_limit
        for subject, course in drifted[: _MOST_REMEMBERED // 2]
    )


def _body(
    job: WorkflowJob, plan: Plan, findings: Findings, subjects: Sequence[Subject], drifted: Drifted
) -> Iterator[str]:
    url, branch = job.repository_url, code(plan.base_name, 60)
    since = code(revision_name(findings.name_of(findings.start)))
    latest = commit_link(findings.line.sha(findings.end), url)
    if not drifted:
        yield f"As of {latest}, no drift of {branch} since {since} is confirmed."
        return
    yield f"These have got worse on {branch} since {since}, as of {latest}."
    yield ""
    rows = [(s, c, c.unaccepted and findings.drift_of(c.unaccepted)) for s, c in drifted]
    yield from table(findings, rows, shortener(s.track.id for s in subjects), url, _MOST_ROWS)
    run = link("the run", job.run_url) if job.run_url else "the run"
    yield ""
    yield (
        "Commits are measured in turns, so a change of runner is not the cause, and steps that "
        f"were accepted are not counted. `history.html`, from {run} or `drperf history`, has plots."
    )
    yield ""
    yield "Close this to accept the drift. It opens again if there is more."
