"""A stateful GitHub with one repository: what it holds, and what people do on it.

Methods such as `push` return the event that GitHub would send.
"""

import io
import itertools
import os
import subprocess
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from fake_documents import (
    REPOSITORY,
    comment_document,
    label_document,
    link,
    pull_document,
    repository_document,
)

FORK = "outsider/lib"
ACTIONS_BOT = "github-actions[bot]"
TOKEN = "ghs_" + "w" * 36  # a workflow's own
READ_ONLY = "ghs_" + "r" * 36  # what a fork's workflow gets
FOR_HISTORY = "ghs_" + "h" * 36  # that of the job which pushes it
AUTHOR = "contributor"
MAX_COMMENT = 65_536


@dataclass
class Account:
    login: str
    # What it may write; a token can read all of these.
    scopes: set = field(default_factory=lambda: {"pull-requests", "checks", "statuses"})


@dataclass
class Pull:
    number: int
    head: str
    base_snapshot: str  # `base.sha`, which does not follow the branch
    repository: str
    base: str = "main"
    state: str = "open"
    labels: list[str] = field(default_factory=list)
    author: str = AUTHOR
    draft: bool = False
    merged_as: tuple[str, ...] = ()  # commits of the base branch


@dataclass
class Issue:
    number: int
    author: str
    title: str
    body: str
    state: str = "open"


@dataclass
class Comment:
    id: int
    number: int
    author: str
    body: str
    edited: bool = False


@dataclass
class Event:
    name: str
    payload: dict


def git(folder, *args):
    config = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    options = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    options += ["-c", "maintenance.auto=false"]
    command = ["git", "-C", folder, *options, *args]
    return subprocess.check_output(command, env=os.environ | config, text=True).strip()


class FakeGitHub:
    def __init__(self, folder: Path):
        self.folder = folder  # holds repositories as `owner/name`
        self.url = self.api_url = None  # set by the server
        self.accounts = {TOKEN: Account(ACTIONS_BOT), READ_ONLY: Account(ACTIONS_BOT, set())}
        self.accounts[FOR_HISTORY] = Account(ACTIONS_BOT, {"contents", "issues", "pull-requests"})
        self.issues = []
        self.roles = {"maintainer": "write"}
        self.pulls = {}
        self.comments = []
        self.reactions = []  # of comment ids and contents
        self.check_runs = []
        self.annotations = []
        self.statuses = []
        self.artifacts = {}  # by id: the run's id, the name and the zip file
        self.run_statuses = {}  # by id, as of the run's latest event
        self.approval_policy = "first_time_contributors"
        self.ids = itertools.count(1001)
        self.origin = self.create_repository(REPOSITORY)

    def create_repository(self, name):
        path = self.folder / name
        path.mkdir(parents=True)
        git(path, "init", "--quiet", "--template=", "--initial-branch=main")
        git(path, "config", "uploadpack.allowFilter", "true")
        return path

    def tip(self, branch):
        return git(self.origin, "rev-parse", branch)

    def commit(self, files, ref="refs/heads/main", parent=None):
        """Add a commit with `files` to `ref`."""
        if git(self.origin, "for-each-ref"):
            git(self.origin, "checkout", "--quiet", "--detach", parent or ref)
        for name, text in files.items():
            (self.origin / name).parent.mkdir(parents=True, exist_ok=True)
            (self.origin / name).write_text(text)
            git(self.origin, "add", name)
        git(self.origin, "commit", "--quiet", "--allow-empty", f"--message={next(self.ids)}")
        git(self.origin, "update-ref", ref, "HEAD")
        return git(self.origin, "rev-parse", "HEAD")

    def open_pull(self, files=None, *, number=7, repository=REPOSITORY, labels=(), **fields):
        base = self.tip("main")
        head = self.commit(files or {}, f"refs/pull/{number}/head", parent=base)
        self.pulls[number] = Pull(number, head, base, repository, labels=list(labels), **fields)
        return self.pull_event("opened", number)

    def push(self, files=None, *, number=7):
        pull = self.pulls[number]
        before, pull.head = pull.head, self.commit(files or {}, f"refs/pull/{number}/head")
        return self.pull_event("synchronize", number, before=before, after=pull.head)

    def close(self, *, number=7):
        self.pulls[number].state = "closed"
        return self.pull_event("closed", number)

    def merge(self, *commits, number=7):
        """Close the pull request with a commit on main for each of `commits`, which are files."""
        pull = self.pulls[number]
        pull.state, pull.merged_as = "closed", tuple(map(self.commit, commits or [{}]))
        return self.push_event()

    def push_event(self, ref="refs/heads/main"):
        payload = {"ref": ref, "after": git(self.origin, "rev-parse", ref), "deleted": False}
        return Event("push", payload | {"repository": repository_document(REPOSITORY)})

    def open_issue(self, author, title, body):
        self.issues.append(Issue(next(self.ids), author, title, body))
        return self.issues[-1]

    def label(self, name, *, number=7):
        self.pulls[number].labels.append(name)
        return self.pull_event("labeled", number, label=label_document(name))

    def unlabel(self, name, *, number=7):
        self.pulls[number].labels.remove(name)
        return self.pull_event("unlabeled", number, label=label_document(name))

    def say(self, author, body, *, number=7):
        """Comment on a pull request, or on an issue where `number` is none of them."""
        comment = self.add_comment(number, author, body)
        issue = {"number": number}
        if number in self.pulls:
            issue["pull_request"] = {"url": link(self, f"pulls/{number}")}
        return self._event(
            "issue_comment", "created", issue=issue, comment=comment_document(self, comment)
        )

    def pull_event(self, action, number=7, **fields):
        pull = pull_document(self, self.pulls[number])
        return self._event("pull_request", action, number=number, pull_request=pull, **fields)

    def run_event(self, action="completed", *, number=7, **fields):
        """The `workflow_run` of a run that starts now, on the pull request's head."""
        pull = self.pulls[number]
        run = {
            "id": next(self.ids),
            "event": "pull_request",
            "conclusion": "success" if action == "completed" else None,
            "head_sha": pull.head,
            "head_branch": f"topic-{number}",
            "head_repository": {"full_name": pull.repository},
            "actor": {"login": pull.author},
            "run_started_at": datetime.now(UTC).isoformat(),
            "pull_requests": [],
        }
        run |= fields
        self.run_statuses[run["id"]] = action
        return self._event("workflow_run", action, workflow_run=run)

    def queue_event(self):
        head = self.commit({}, "refs/heads/gh-readonly-queue/main/pr-7", parent="main")
        group = {"head_sha": head, "base_ref": "refs/heads/main"}
        return self._event("merge_group", "checks_requested", merge_group=group)

    def upload(self, event, name, files):
        """Add an artifact to the run of a `run_event`. `files` are texts by name, or a zip file."""
        if isinstance(files, dict):
            with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as contents:
                for path, text in files.items():
                    contents.writestr(path, text)
            files = archive.getvalue()
        # Their ids are not in the order of time.
        self.artifacts[10**6 - next(self.ids)] = (event.payload["workflow_run"]["id"], name, files)

    def comments_by(self, author=ACTIONS_BOT, *, number=7):
        return [c.body for c in self.comments if (c.author, c.number) == (author, number)]

    def reports(self, author=ACTIONS_BOT, *, number=7):
        return [c for c in self.comments_by(author, number=number) if c.startswith("<!-- drperf")]

    def remarks(self):
        """The bot's other comments."""
        return [body for body in self.comments_by() if body not in self.reports()]

    def check(self, head=None, name="Dr. Perf"):
        """What branch protection sees: the conclusion, or else the status, of the latest run."""
        wanted = (head or self.pulls[7].head, name)
        runs = [run for run in self.check_runs if (run["head_sha"], run["name"]) == wanted]
        return (runs[-1]["conclusion"] or runs[-1]["status"]) if runs else None

    def add_comment(self, number, author, body):
        self.comments.append(Comment(next(self.ids), number, author, body))
        return self.comments[-1]

    def _event(self, name, action, **fields):
        return Event(
            name, {"action": action, "repository": repository_document(REPOSITORY), **fields}
        )
