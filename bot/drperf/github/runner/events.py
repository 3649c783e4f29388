"""The event that started the job, read from the runner's file.

Most events are ignored, and importing pydantic would triple the time that takes, so these are
dataclasses.
"""

import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from drperf.errors import DrPerfError
from drperf.storage import reading

MAX_EVENT_SIZE = 32 * 2**20  # GitHub sends at most 25 MB


def _at(path: str, kind: type, parse: Callable[[Any], Any] | None = None, **default: Any) -> Any:
    """A field that lies at `path` in the document, as a JSON value of type `kind`."""
    return field(metadata={"path": path, "kind": kind, "parse": parse}, **default)


def _sha(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}([0-9a-f]{24})?", text):
        raise ValueError(text)
    return text


def _present(_: object) -> bool:
    return True


def _unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


@dataclass(frozen=True, kw_only=True)
class PullEvent:
    action: str = _at("action", str)
    number: int = _at("pull_request.number", int)
    head: str = _at("pull_request.head.sha", str, _sha)
    before: str | None = _at("before", str, default=None)
    label: str = _at("label.name", str, default="")
    base_changed: bool = _at("changes.base", dict, _present, default=False)


@dataclass(frozen=True, kw_only=True)
class CommentEvent:
    action: str = _at("action", str)
    number: int = _at("issue.number", int)
    on_pull: bool = _at("issue.pull_request", dict, _present, default=False)
    id: int = _at("comment.id", int, default=0)
    author: str = _at("comment.user.login", str)
    body: str | None = _at("comment.body", str, default=None)


@dataclass(frozen=True, kw_only=True)
class QueueEvent:
    action: str = _at("action", str, default="checks_requested")
    head: str = _at("merge_group.head_sha", str, _sha)
    base_ref: str = _at("merge_group.base_ref", str, default="")


@dataclass(frozen=True, kw_only=True)
class WorkflowRunEvent:
    """Another workflow's run. GitHub states all of this, and the run could change none of it."""

    action: str = _at("action", str)
    id: int = _at("workflow_run.id", int)
    trigger: str = _at("workflow_run.event", str, default="pull_request")
    conclusion: str | None = _at("workflow_run.conclusion", str, default=None)
    head: str = _at("workflow_run.head_sha", str, _sha)
    head_name: str | None = _at("workflow_run.head_branch", str, default=None)
    head_repository: str = _at("workflow_run.head_repository.full_name", str, default="")
    actor: str = _at("workflow_run.actor.login", str, default="")
    started: float | None = _at("workflow_run.run_started_at", str, _unix_time, default=None)


@dataclass(frozen=True, kw_only=True)
class PushEvent:
    ref: str = _at("ref", str)
    head: str = _at("after", str, _sha)
    deleted: bool = _at("deleted", bool, default=False)
    default_branch: str = _at("repository.default_branch", str)


@dataclass(frozen=True, kw_only=True)
class ScheduleEvent:
    """Or a run that somebody started by hand."""


Event = PullEvent | CommentEvent | QueueEvent | WorkflowRunEvent | PushEvent | ScheduleEvent

# Older workflows may have these triggers, so they count only with the input `history`.
FOR_HISTORY: dict[str, type[Event]] = {
    "push": PushEvent,
    "schedule": ScheduleEvent,
    "workflow_dispatch": ScheduleEvent,
}
_EVENTS: dict[str, type[Event]] = {
    "pull_request": PullEvent,
    "issue_comment": CommentEvent,
    "merge_group": QueueEvent,
    "workflow_run": WorkflowRunEvent,
    **FOR_HISTORY,
}


def read_event(name: str, path: Path) -> Event | None:
    """`None` for a kind of event that the bot does not act on."""
    if name not in _EVENTS:
        return None
    try:
        if not (text := reading.text_of(reading.read_bytes(path, MAX_EVENT_SIZE), path)).strip():
            raise DrPerfError(f"{path} is empty")
        document = reading.parse_json(text, path)
        return _EVENTS[name](**_values(_EVENTS[name], document, f"{path} holds no {name} event"))
    except DrPerfError as error:
        raise DrPerfError(f"cannot use the event file: {error}") from None


def _values(event: type, document: object, complaint: str) -> dict[str, Any]:
    values = {}
    for wanted in fields(event):
        path, kind, parse = wanted.metadata.values()
        value: Any = document
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and wanted.default is not MISSING:
            continue
        try:
            if type(value) is not kind:
                raise ValueError(value)
            values[wanted.name] = parse(value) if parse else value
        except ValueError:
            fault = "missing" if value is None else "not valid"
            raise DrPerfError(f"{complaint}: {path} is {fault}") from None
    return values
