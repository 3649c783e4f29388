"""The pull request comment: a report, or a notice above the last report."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal
from urllib.parse import quote

from jinja2 import (
    ChoiceLoader,
    DictLoader,
    Environment,
    PackageLoader,
    PrefixLoader,
    StrictUndefined,
)
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from drperf.errors import DrPerfError
from drperf.model import Report
from drperf.report import escape
from drperf.report.fitting import fullest, size
from drperf.report.view import OPEN_ROWS, Group, View, build_view
from drperf.text import plural

MARKER = "<!-- drperf -->"
# In bytes. GitHub refuses 65,536, and the rest is room for a notice and the bot's hidden state.
MAX_COMMENT = 60_000
MAX_NOTICE = 64_000
_MAX_ROWS = MAX_COMMENT // 8  # no row is shorter

_BANNER, _END_BANNER = "<!-- drperf-banner -->", "<!-- /drperf-banner -->"
_FOOTER = "<!-- drperf-footer -->"
_HIDDEN = re.compile(r"<!--\s*drperf(?:-state\b| ).*?(?:-->|\Z)", re.DOTALL)
_PLACE = re.compile(r"(?P<path>\w[^:]{0,200})(?::(?P<line>\d{1,9}))?")

Notice = Literal["running", "paused", "skipped", "muted", "error"]
TEMPLATES = tuple(f"{name}.md.j2" for name in ("comment", "rows", "banner", "footer"))


class TemplateFailure(DrPerfError):
    """One of the project's own templates failed, where the built-in ones would work."""


@dataclass(frozen=True)
class PullContext:
    """What a comment needs to know of its pull request."""

    number: int
    base_name: str
    repository_url: str | None = None
    run_url: str | None = None
    revisions: int = 0
    latest_head: str | None = None
    name: str = ""  # tells several reports on one pull request apart
    fork: bool = False
    templates: tuple[tuple[str, str], ...] = ()  # the project's own, as names and sources


def title(name: str) -> str:
    return f"Dr. Perf ({name})" if name else "Dr. Perf"


def render_comment(report: Report, pull: PullContext | None = None, *, reserve: int = 0) -> str:
    """`reserve` is how many of the comment's bytes the caller needs for itself."""
    view = build_view(report, pull.base_name, f"#{pull.number}") if pull else build_view(report)
    moved = pull.latest_head if pull and pull.latest_head != report.head else None
    banner = _render("banner", pull, kind="stale", head=moved) if moved else ""
    open_to_accept = {"failed": view.conclusion == "fail", "in_doubt": bool(view.doubts)}
    footer = (
        _render("footer", pull, kind="result", head=report.head, **open_to_accept) if pull else ""
    )
    limit = MAX_COMMENT - reserve
    view = _with_suspects_as_inconclusive(view)

    def comment(rows: int) -> str:
        result = _render("comment", pull, report=view.cut_to(rows), open_rows=OPEN_ROWS)
        return _assemble(banner, result, footer)

    rows = sum(group.total for group in view.groups.values())
    rows += len(view.touched_by) + (len(view.coverage.uncovered) if view.coverage else 0)
    if fitted := fullest(comment, min(rows, _MAX_ROWS), limit):
        return fitted
    if pull and pull.templates:
        raise TemplateFailure("a custom template's output does not fit in a comment")
    brief = _render("brief", pull, report=view)
    return _assemble(banner, brief, footer)


def _with_suspects_as_inconclusive(view: View) -> View:
    """So that a project's template, which may not know of suspect rows, gives no all-clear."""
    both = view.groups["suspect"], view.groups["inconclusive"]
    rows = tuple(row for group in both for row in group.rows[:_MAX_ROWS])
    joined = Group(rows, sum(group.total for group in both))
    return replace(view, groups=view.groups | {"inconclusive": joined})


def render_notice(
    kind: Notice,
    pull: PullContext,
    head: str,
    previous: str | None = None,
    detail: str | None = None,
    *,
    reserve: int = 0,
) -> str:
    """A banner about `head`, above the result that the `previous` comment held."""
    footer = _render("footer", pull, kind=kind, head=None, failed=False, in_doubt=False)

    def notice(result: str) -> str:
        banner = _render("banner", pull, kind=kind, head=head, detail=detail, kept=bool(result))
        return _assemble(banner, result, footer)

    # The last result is kept whole or dropped, since cutting it could leave a block open.
    for result in (_last_result(previous or ""), ""):
        if size(text := notice(result)) < MAX_NOTICE - reserve:
            return text
    raise TemplateFailure("a custom template's output does not fit in a comment")


def _assemble(banner: str, result: str, footer: str) -> str:
    parts = [
        MARKER,
        banner and f"{_BANNER}\n\n{banner}\n\n{_END_BANNER}",
        result,
        footer and f"{_FOOTER}\n\n{footer}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _last_result(comment: str) -> str:
    body = _HIDDEN.sub("", comment.replace("\r\n", "\n"))
    return body.rpartition(_END_BANNER)[2].partition(_FOOTER)[0].strip()


def _render(template: str, pull: PullContext | None, **context: object) -> str:
    custom = pull.templates if pull else ()
    context |= {"pull": pull, "title": Markup(title(pull.name if pull else ""))}
    try:
        text = _environment(custom).get_template(f"{template}.md.j2").render(context)
    except Exception as error:  # a template can raise whatever Python can
        if not custom:
            raise
        raise TemplateFailure(f"a custom template failed in {template}.md.j2: {error}") from None
    return re.sub(r"\n{3,}", "\n\n", text).strip()


@cache
def _environment(custom: tuple[tuple[str, str], ...]) -> Environment:
    own = PackageLoader("drperf.templates", ".")
    # Every value is escaped as prose unless a filter has made it `Markup`, so a template that
    # forgets a filter is still safe.
    # The sandbox doubles the time, and only a project's own templates call for it.
    environment = (ImmutableSandboxedEnvironment if custom else Environment)(
        loader=ChoiceLoader([PrefixLoader({"default": own}), DictLoader(dict(custom)), own]),
        autoescape=True,
        finalize=escape.prose,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    return environment


def _commit(sha: str, pull: PullContext | None) -> Markup:
    if pull and pull.repository_url:
        return escape.link(Markup(quote(sha[:7])), f"{pull.repository_url}/commit/{sha}")
    return escape.code(sha[:7])


def _source(text: object, place: str, sha: str, pull: PullContext | None) -> Markup:
    """`text`, linked to `path` or `path:line` if that is inside the repository."""
    found = _PLACE.fullmatch(place)
    if not (pull and pull.repository_url and found) or ".." in found["path"].split("/"):
        return escape.prose(text)
    line = f"#L{found['line']}" if found["line"] else ""
    path = quote(found["path"], errors="replace")
    return escape.link(text, f"{pull.repository_url}/blob/{sha}/{path}{line}")


FILTERS: dict[str, Callable[..., str]] = {
    "code": escape.code,
    "cell": escape.cell,
    "figure_cell": escape.figure_cell,
    "fence": escape.fence,
    "plural": plural,
    "link": escape.link,
    "commit": _commit,
    "source": _source,
}
