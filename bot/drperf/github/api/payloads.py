"""GitHub's documents, parsed once into the few facts that the bot uses."""

from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BeforeValidator, Field

from drperf.model import Record, Sha

Payload = TypeVar("Payload", bound=Record)


def _at(*path: str, **options: Any) -> Any:
    """A field that lies deeper in the document."""
    return Field(validation_alias=AliasPath(*path), **options)


class Label(Record):
    name: str


class PullRequest(Record):
    """A pull request as the API gives it now; an event's copy may be hours old."""

    number: int
    state: str = "open"
    draft: bool = False
    author: str = _at("user", "login", default="")
    labels: tuple[Label, ...] = ()
    head: Sha = _at("head", "sha")
    head_name: str = _at("head", "ref", default="")
    # Missing when the fork was deleted.
    head_repository: str = _at("head", "repo", "full_name", default="")
    # Not `base.sha`: that is a snapshot of the branch, and neither its tip nor the merge base.
    base_name: str = _at("base", "ref")
    merged_at: str | None = None

    def is_fork_of(self, repository: str) -> bool:
        return self.head_repository.casefold() != repository.casefold()

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name for label in self.labels)


class Comment(Record):
    id: int
    author: str = _at("user", "login", default="")
    body: Annotated[str, BeforeValidator(lambda body: body or "")] = ""
    html_url: str | None = None
    created_at: str | None = None
    updated_at: str | None = None


class Issue(Record):
    number: int
    state: str
    author: str = _at("user", "login", default="")
    title: str = ""
    body: Annotated[str, BeforeValidator(lambda body: body or "")] = ""
    html_url: str | None = None


class RepositoryFacts(Record):
    default_branch: str


class CheckRun(Record):
    id: int
    name: str = ""
    status: str = ""
    text: str | None = _at("output", "text", default=None)


class Artifact(Record):
    id: int
    name: str
    expired: bool = False
    created_at: str | None = None


class WorkflowRun(Record):
    status: str | None = None


class Permission(Record):
    permission: str


class User(Record):
    login: str


class Viewer(Record):
    login: str = _at("data", "viewer", "login")


class ApprovalPolicy(Record):
    approval_policy: str
