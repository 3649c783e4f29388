"""What an event asks of the bot, told from the event alone: ignoring one costs no request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from drperf.github.runner.events import (
    CommentEvent,
    Event,
    PullEvent,
    PushEvent,
    QueueEvent,
    ScheduleEvent,
    WorkflowRunEvent,
)

_COMMAND = re.compile(r"/perf(?:\s+(\S+)\s*(.*))?", re.IGNORECASE)
_NOT_PROSE = ("fence", "code_block", "html_block")


@dataclass(frozen=True)
class CommandText:
    name: str
    arguments: str = ""


def find_command(comment: str) -> CommandText | None:
    """The first line that is a command. One that is quoted or shown as code is only mentioned."""
    if "/perf" not in comment.lower() or comment.startswith("<!-- drperf"):
        return None
    for line in _prose(comment):
        if match := _COMMAND.fullmatch(line.strip()):
            return CommandText((match[1] or "").lower(), " ".join((match[2] or "").split()))
    return None


def _prose(markdown: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", markdown)
    blocks = MarkdownIt().disable("inline").parse(markdown)
    code = {n for block in blocks if block.type in _NOT_PROSE for n in range(*block.map or (0,))}
    return (line for number, line in enumerate(lines) if number not in code)


SKIP_LABEL = "skip-perf"
RUN_LABEL = "run-perf"
OPTED_OUT = f"the pull request has the {SKIP_LABEL} label"
CLOSED = "the pull request is closed"
DEPENDABOT = "dependabot[bot]"

_NEW_CODE = ("opened", "reopened", "synchronize", "ready_for_review")


@dataclass(frozen=True)
class Ignore:
    reason: str


@dataclass(frozen=True)
class RunRequest:
    """A wish to have a commit measured, which the pull request's state may yet overrule."""

    number: int
    head: str
    explicit: bool = False  # somebody asked, so drafts, paths and opt-in do not matter
    opting_out: bool = False
    keyword: str | None = None
    before: str | None = None  # the head that this one replaced


@dataclass(frozen=True)
class CommandRequest:
    """A comment that holds a command."""

    number: int
    comment: int
    author: str
    text: CommandText


@dataclass(frozen=True)
class TrackRequest:
    """A wish to have a commit of the default branch in its history."""

    branch: str | None = None  # `None` where the event does not say which that is
    head: str | None = None  # `None` is its tip, in a run with time to spare


Task = RunRequest | CommandRequest | QueueEvent | WorkflowRunEvent | TrackRequest


def task_for(event: Event, repository: str) -> Task | Ignore:
    match event:
        case PullEvent():
            return _for_pull(event)
        case CommentEvent():
            return _for_comment(event)
        case QueueEvent():
            wanted = event.action == "checks_requested"
            return event if wanted else Ignore(f"the merge group was only {event.action}")
        case WorkflowRunEvent():
            return _for_run(event, repository)
        case PushEvent():
            if event.deleted or event.ref != f"refs/heads/{event.default_branch}":
                return Ignore("only the default branch has a history")
            return TrackRequest(event.default_branch, event.head)
        case ScheduleEvent():
            return TrackRequest()


def _for_pull(event: PullEvent) -> RunRequest | Ignore:
    if event.action in ("labeled", "unlabeled"):
        added, label = event.action == "labeled", event.label.casefold()
        if label == SKIP_LABEL or (label == RUN_LABEL and added):
            return RunRequest(event.number, event.head, opting_out=added and label == SKIP_LABEL)
        return Ignore("the label's change calls for nothing")
    if event.action in _NEW_CODE or event.base_changed:
        return RunRequest(event.number, event.head, before=event.before)
    return Ignore(f"the pull request was only {event.action}")


def _for_comment(event: CommentEvent) -> CommandRequest | Ignore:
    if not event.on_pull:
        return Ignore("the comment is not on a pull request")
    if event.action != "created":
        return Ignore(f"the comment was only {event.action}")
    if (text := find_command(event.body or "")) is None:
        return Ignore("the comment holds no /perf command")
    return CommandRequest(event.number, event.id, event.author, text)


def _for_run(event: WorkflowRunEvent, repository: str) -> WorkflowRunEvent | Ignore:
    if event.trigger != "pull_request":
        return Ignore(f"that run was started by {event.trigger}")
    if event.head_repository.casefold() == repository.casefold() and event.actor != DEPENDABOT:
        return Ignore("that run has a token that can publish")
    if event.action == "requested" or event.conclusion in ("skipped", "action_required"):
        return Ignore("that run has not started any job")
    return event
