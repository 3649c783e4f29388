"""What the comment, the mention and the check say. No requests."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from drperf.github.api.payloads import Comment
from drperf.github.plan import Policy
from drperf.github.runner.job import WorkflowJob, annotate
from drperf.github.state.record import State
from drperf.model import Conclusion, Report
from drperf.report.causes import Cause, unflagged_causes
from drperf.report.escape import code, prose
from drperf.report.markdown import (
    MARKER,
    MAX_COMMENT,
    PullContext,
    TemplateFailure,
    render_comment,
    render_notice,
    title,
)
from drperf.report.view import build_view
from drperf.text import one_line

MAX_TITLE = 140
_MAX_SUMMARY = 16_000  # GitHub's 65,535 may count bytes
# GitHub refuses the whole check for one bad annotation, and the path comes from the pull request.
_PATH = re.compile(r"(?!.*\.\.)\w[\w./ -]{0,200}:[1-9]\d{0,6}")


def pull_context(job: WorkflowJob, number: int, base_name: str, policy: Policy) -> PullContext:
    return PullContext(
        number,
        base_name,
        job.repository_url,
        job.run_url,
        name=policy.name,
        templates=policy.templates,
    )


def with_fallback(context: PullContext, render: Callable[[PullContext], str]) -> str:
    """Render in the project's templates, or in the default ones if those fail."""
    try:
        return render(context)
    except TemplateFailure as error:
        annotate("warning", f"Using the default templates, because {error}")
        return render(replace(context, templates=()))


def render_state(
    state: State, report: Report | None, shown: str | None, context: PullContext, reserve: int
) -> str:
    """The comment's text. It draws `report` anew, or else keeps the result that `shown` has."""
    kind = "muted" if state.muted else state.showing
    if report is None and (shown is None or kind == "result"):
        report = state.report

    def render(pull: PullContext) -> str:
        result = render_comment(report, pull, reserve=reserve) if report else shown
        if report and result and kind in ("result", None):
            return result
        notice = "skipped" if kind in ("result", None) else kind
        head = state.head or pull.latest_head or ""
        return render_notice(notice, pull, head, result, state.detail, reserve=reserve)

    return with_fallback(replace(context, revisions=max(state.result_count - 1, 0)), render)


def mention(report: Report, name: str, author: str, sticky: Comment) -> str:
    """The line that announces the first red result, since editing a comment tells nobody."""
    handle = f"@{author} " if author and not author.endswith("[bot]") else ""
    link = sticky.html_url or f"#issuecomment-{sticky.id}"
    return f"{handle}{title(name)} found {build_view(report).headline}: [see the report]({link})."


@dataclass(frozen=True)
class CheckMessage:
    status: Conclusion | Literal["running", "skipped", "cancelled"]
    title: str
    summary: str
    annotations: tuple[dict[str, object], ...] = ()

    @classmethod
    def of_report(cls, report: Report, context: PullContext) -> "CheckMessage":
        view = build_view(report)
        text = render_comment(report, context, reserve=MAX_COMMENT - _MAX_SUMMARY)
        headline = view.headline[:1].upper() + view.headline[1:]
        levels = [(each, "warning" if each.changed else "notice") for each in view.causes]
        levels += [(each, "notice") for each in unflagged_causes(report, view.causes)]
        marks = tuple(_annotation(*each) for each in levels if _PATH.fullmatch(each[0].location))
        return cls(report.conclusion, headline, text[len(MARKER) :], marks)

    @classmethod
    def of_error(cls, title: str, reason: str) -> "CheckMessage":
        return cls("incomplete", title, str(code(reason, 1000)))

    @classmethod
    def of_skip(cls, reason: str) -> "CheckMessage":
        return cls("skipped", f"Not measured: {reason}", f"Not measured, because {prose(reason)}.")


def _annotation(cause: Cause, level: str) -> dict[str, object]:
    path, _, line = cause.location.rpartition(":")
    effect = cause.effect[:1].upper() + cause.effect[1:]
    lines = [f"{effect} in {', '.join(cause.names)}", *cause.remarks]
    return {
        "path": path,
        "start_line": int(line),
        "end_line": int(line),
        "annotation_level": level,
        "title": one_line(f"Dr. Perf: {cause.function}", MAX_TITLE),
        "message": "\n".join(
            one_line(text, 400) for text in (*lines, *(c[0] for c in cause.counts))
        ),
    }


SUPERSEDED = CheckMessage(
    "cancelled", "Superseded", "The pull request moved on before this finished."
)
