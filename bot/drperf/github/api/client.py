"""The GitHub API calls that the bot makes. Every failure leaves here as an `ApiError`."""

from collections.abc import Mapping
from functools import cached_property
from typing import IO
from urllib.parse import quote, urlencode

from pydantic import ValidationError

from drperf.errors import DrPerfError
from drperf.github.api.payloads import (
    ApprovalPolicy,
    Artifact,
    CheckRun,
    Comment,
    Payload,
    Permission,
    PullRequest,
    User,
    Viewer,
    WorkflowRun,
)
from drperf.github.api.transport import ApiError, Purpose, Transport
from drperf.model.validation import first_fault

_PULLS = "pull-requests: write"
_LARGEST = {"per_page": "100"}


class Client:
    def __init__(self, api_url: str, token: str, repository: str) -> None:
        self._api = Transport(api_url, token)
        self._root = f"/repos/{repository}"

    def pull(self, number: int) -> PullRequest:
        purpose = Purpose(f"read pull request #{number}", _PULLS)
        return self._one(PullRequest, purpose, "GET", f"/pulls/{number}")

    def poll_pull(self, number: int) -> PullRequest:
        purpose = Purpose(f"watch pull request #{number}", "pull-requests: read")
        return _parse(PullRequest, purpose, self._api.poll(purpose, f"{self._root}/pulls/{number}"))

    def open_pulls(self, owner: str, branch: str) -> list[PullRequest]:
        purpose = Purpose("list the pull requests", _PULLS)
        return self._all(PullRequest, purpose, "/pulls", state="open", head=f"{owner}:{branch}")

    def can_write(self, login: str) -> bool:
        # A payload's `author_association` is no use: it hides private members and ignores roles.
        purpose = Purpose(f"read the permission of {login}")
        try:
            found = self._one(
                Permission, purpose, "GET", f"/collaborators/{quote(login)}/permission"
            )
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return found.permission in ("admin", "maintain", "write")

    def comments(self, number: int) -> list[Comment]:
        purpose = Purpose(f"list the comments of #{number}", _PULLS)
        return self._all(Comment, purpose, f"/issues/{number}/comments")

    def create_comment(self, number: int, body: str) -> Comment:
        """Sent once. After a transient error, look for the comment before calling again."""
        purpose, path = Purpose(f"comment on #{number}", _PULLS), f"/issues/{number}/comments"
        return self._one(Comment, purpose, "POST", path, {"body": body}, once=True)

    def edit_comment(self, comment: int, body: str) -> None:
        purpose = Purpose("edit the comment", _PULLS)
        self._api.send(purpose, "PATCH", f"{self._root}/issues/comments/{comment}", {"body": body})

    def delete_comment(self, comment: int) -> None:
        purpose = Purpose("delete a duplicate comment", _PULLS)
        self._api.send(purpose, "DELETE", f"{self._root}/issues/comments/{comment}")

    def react(self, comment: int, reaction: str) -> None:
        path = f"{self._root}/issues/comments/{comment}/reactions"
        self._api.send(Purpose("react to the command", _PULLS), "POST", path, {"content": reaction})

    def check_runs(self, commit: str, name: str) -> list[CheckRun]:
        purpose, path = Purpose("list the checks", "checks: write"), f"/commits/{commit}/check-runs"
        runs = self._all(CheckRun, purpose, path, key="check_runs", check_name=name)
        return [run for run in runs if run.name == name]

    def create_check(self, fields: Mapping[str, object]) -> CheckRun:
        """Sent once, like a comment."""
        purpose = Purpose("create the check", "checks: write")
        return self._one(CheckRun, purpose, "POST", "/check-runs", fields, once=True)

    def update_check(self, check: int, fields: Mapping[str, object]) -> None:
        purpose = Purpose("update the check", "checks: write")
        self._api.send(purpose, "PATCH", f"{self._root}/check-runs/{check}", fields)

    def set_status(self, commit: str, fields: Mapping[str, object]) -> None:
        purpose = Purpose("set the commit's status", "statuses: write")
        self._api.send(purpose, "POST", f"{self._root}/statuses/{commit}", fields)

    def has_ended(self, run: int) -> bool:
        purpose = Purpose("read the run", "actions: read")
        return self._one(WorkflowRun, purpose, "GET", f"/actions/runs/{run}").status == "completed"

    def artifacts(self, run: int) -> list[Artifact]:
        purpose = Purpose("list the run's artifacts", "actions: read")
        return self._all(Artifact, purpose, f"/actions/runs/{run}/artifacts", key="artifacts")

    def download(self, artifact: Artifact, file: IO[bytes], limit: int) -> None:
        purpose = Purpose(f"download the artifact {artifact.name}", "actions: read")
        path = f"{self._root}/actions/artifacts/{artifact.id}/zip"
        self._api.download(purpose, path, file, limit)

    def reach_repository(self) -> None:
        self._api.send(Purpose("read the repository"), "GET", self._root)

    def fork_approval(self) -> str:
        """Whose workflows wait for a maintainer's approval. Only an administrator may ask."""
        path = "/actions/permissions/fork-pr-contributor-approval"
        return self._one(ApprovalPolicy, Purpose("read the policy"), "GET", path).approval_policy

    @cached_property
    def login(self) -> str | None:
        """Who our comments appear to be from, if GitHub will say."""
        purpose = Purpose("identify the token")
        try:
            return _parse(User, purpose, self._api.send(purpose, "GET", "/user")).login
        except ApiError as error:
            if not error.refused or error.status == 401:
                raise
        # An app's token, the workflow's own included, may ask only through GraphQL.
        try:
            reply = self._api.graphql(purpose, "query { viewer { login } }")
            return f"{_parse(Viewer, purpose, reply).login.removesuffix('[bot]')}[bot]"
        except DrPerfError:
            return None

    def _one(
        self,
        kind: type[Payload],
        purpose: Purpose,
        verb: str,
        path: str,
        body: object = None,
        *,
        once: bool = False,
    ) -> Payload:
        reply = self._api.send(purpose, verb, self._root + path, body, once=once)
        return _parse(kind, purpose, reply)

    def _all(
        self, kind: type[Payload], purpose: Purpose, path: str, key: str = "", **query: str
    ) -> list[Payload]:
        found = []
        for page in self._api.pages(purpose, f"{self._root}{path}?{urlencode(query | _LARGEST)}"):
            items = page.get(key) if isinstance(page, dict) else page
            if not isinstance(items, list):
                raise ApiError(f"cannot {purpose.what}: GitHub's reply is not a list", None)
            found += [_parse(kind, purpose, item) for item in items]
        return found


def _parse(kind: type[Payload], purpose: Purpose, document: object) -> Payload:
    try:
        return kind.model_validate(document)
    except ValidationError as invalid:
        said = f"GitHub's reply is not as documented: {first_fault(invalid)}"
        raise ApiError(f"cannot {purpose.what}: {said}", None) from None
