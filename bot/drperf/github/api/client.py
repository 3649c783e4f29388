"""The GitHub API calls that the bot makes. Every failure leaves here as an `ApiError`."""

from collections.abc import Mapping
from functools import cached_property
from typing import IO
from urllib.parse import quote

from pydantic import ValidationError

from drperf.errors import DrPerfError
from drperf.github.api.payloads import (
    ApprovalPolicy,
    Artifact,
    CheckRun,
    Comment,
    Issue,
    Payload,
    Permission,
    PullRequest,
    RepositoryFacts,
    User,
    Viewer,
    WorkflowRun,
)
from drperf.github.api.transport import ApiError, Call, Transport
from drperf.github.runner.job import WorkflowJob
from drperf.model.validation import first_fault

_PULLS, _CHECKS, _ACTIONS = "pull-requests: write", "checks: write", "actions: read"
_ISSUES = "issues: write"


class Client:
    def __init__(self, job: WorkflowJob) -> None:
        self._api = Transport(job.api_url, job.token)
        self._root = f"/repos/{job.repository}"

    def pull(self, number: int) -> PullRequest:
        call = Call(f"read pull request #{number}", f"{self._root}/pulls/{number}", _PULLS)
        return self._get(PullRequest, call)

    def poll_pull(self, number: int) -> PullRequest:
        path = f"{self._root}/pulls/{number}"
        call = Call(f"watch pull request #{number}", path, "pull-requests: read")
        return _parse(PullRequest, call, self._api.poll(call))

    def open_pulls(self, owner: str, branch: str) -> list[PullRequest]:
        call = Call("list the pull requests", f"{self._root}/pulls", _PULLS)
        return self._list(PullRequest, call, state="open", head=f"{owner}:{branch}")

    def pulls_with(self, commit: str) -> list[PullRequest]:
        path = f"{self._root}/commits/{commit}/pulls"
        return self._list(PullRequest, Call(f"find the pull request of {commit[:7]}", path, _PULLS))

    def issues_by(self, author: str) -> list[Issue]:
        """Open or closed, oldest first. Pull requests are among them."""
        call = Call("list the issues", f"{self._root}/issues", _ISSUES)
        return self._list(Issue, call, creator=author, state="all", direction="asc")

    def create_issue(self, title: str, body: str) -> Issue:
        """Not repeated after a transient error; call it through `create_once`."""
        call, fields = (
            Call("open an issue", f"{self._root}/issues", _ISSUES),
            {"title": title, "body": body},
        )
        return _parse(Issue, call, self._api.send("POST", call, fields, once=True))

    def edit_issue(self, number: int, fields: Mapping[str, object]) -> None:
        call = Call(f"edit issue #{number}", f"{self._root}/issues/{number}", _ISSUES)
        self._api.send("PATCH", call, fields)

    def can_write(self, login: str) -> bool:
        # A payload's `author_association` is no use: it hides private members and ignores roles.
        path = f"{self._root}/collaborators/{quote(login)}/permission"
        try:
            found = self._get(Permission, Call(f"read the permission of {login}", path))
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return found.permission in ("admin", "maintain", "write")

    def comments(self, number: int) -> list[Comment]:
        path = f"{self._root}/issues/{number}/comments"
        return self._list(Comment, Call(f"list the comments of #{number}", path, _PULLS))

    def create_comment(self, number: int, body: str) -> Comment:
        """Not repeated after a transient error; call it through `create_once`."""
        call = Call(f"comment on #{number}", f"{self._root}/issues/{number}/comments", _PULLS)
        return _parse(Comment, call, self._api.send("POST", call, {"body": body}, once=True))

    def edit_comment(self, comment: int, body: str) -> None:
        call = Call("edit the comment", f"{self._root}/issues/comments/{comment}", _PULLS)
        self._api.send("PATCH", call, {"body": body})

    def delete_comment(self, comment: int) -> None:
        path = f"{self._root}/issues/comments/{comment}"
        self._api.send("DELETE", Call("delete a duplicate comment", path, _PULLS))

    def react(self, comment: int, reaction: str) -> None:
        path = f"{self._root}/issues/comments/{comment}/reactions"
        self._api.send("POST", Call("react to the command", path, _PULLS), {"content": reaction})

    def check_runs(self, commit: str, name: str) -> list[CheckRun]:
        call = Call("list the checks", f"{self._root}/commits/{commit}/check-runs", _CHECKS)
        runs = self._list(CheckRun, call, key="check_runs", check_name=name)
        return [run for run in runs if run.name == name]

    def create_check(self, fields: Mapping[str, object]) -> CheckRun:
        """Not repeated after a transient error; call it through `create_once`."""
        call = Call("create the check", f"{self._root}/check-runs", _CHECKS)
        return _parse(CheckRun, call, self._api.send("POST", call, fields, once=True))

    def update_check(self, check: int, fields: Mapping[str, object]) -> None:
        call = Call("update the check", f"{self._root}/check-runs/{check}", _CHECKS)
        self._api.send("PATCH", call, fields)

    def set_status(self, commit: str, fields: Mapping[str, object]) -> None:
        call = Call("set the commit's status", f"{self._root}/statuses/{commit}", "statuses: write")
        self._api.send("POST", call, fields)

    def has_ended(self, run: int) -> bool:
        call = Call("read the run", f"{self._root}/actions/runs/{run}", _ACTIONS)
        return self._get(WorkflowRun, call).status == "completed"

    def artifacts(self, run: int) -> list[Artifact]:
        path = f"{self._root}/actions/runs/{run}/artifacts"
        return self._list(Artifact, Call("list the run's artifacts", path, _ACTIONS), "artifacts")

    def download(self, artifact: Artifact, file: IO[bytes], limit: int) -> None:
        path = f"{self._root}/actions/artifacts/{artifact.id}/zip"
        call = Call(f"download the artifact {artifact.name}", path, _ACTIONS)
        self._api.download(call, file, limit)

    def default_branch(self) -> str:
        return self._get(RepositoryFacts, Call("read the repository", self._root)).default_branch

    def reach_repository(self) -> None:
        self._api.send("GET", Call("read the repository", self._root))

    def fork_approval(self) -> str:
        """Whose workflows wait for a maintainer's approval. Only an administrator may ask."""
        path = f"{self._root}/actions/permissions/fork-pr-contributor-approval"
        return self._get(ApprovalPolicy, Call("read the policy", path)).approval_policy

    @cached_property
    def login(self) -> str | None:
        """Who the bot's comments appear to be from, if GitHub will say."""
        call = Call("identify the token", "/user")
        try:
            return self._get(User, call).login
        except ApiError as error:
            if not error.refused or error.status == 401:
                raise
        # An app's token, the workflow's own included, may ask only through GraphQL.
        try:
            reply = self._api.graphql(call, "query { viewer { login } }")
            return f"{_parse(Viewer, call, reply).login.removesuffix('[bot]')}[bot]"
        except DrPerfError:
            return None

    def _get(self, kind: type[Payload], call: Call) -> Payload:
        return _parse(kind, call, self._api.send("GET", call))

    def _list(self, kind: type[Payload], call: Call, key: str = "", **query: str) -> list[Payload]:
        return [_parse(kind, call, item) for item in self._api.items(call, key, query)]


def _parse(kind: type[Payload], call: Call, document: object) -> Payload:
    try:
        return kind.model_validate(document)
    except ValidationError as invalid:
        said = f"GitHub's reply is not as documented: {first_fault(invalid)}"
        raise ApiError(f"cannot {call.purpose}: {said}", None) from None
