"""Fetching the commits to compare, so that measuring needs neither credentials nor a network."""

import base64
import posixpath
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from drperf.errors import DrPerfError
from drperf.github.api.transport import pause
from drperf.github.runner.job import WorkflowJob
from drperf.history.store import Store
from drperf.workspace.git import Repository
from drperf.workspace.git.clones import store_history
from drperf.workspace.git.lfs import WITHOUT_FILTER, store_objects
from drperf.workspace.git.submodules import fetch_submodules


@dataclass(frozen=True)
class Code:
    repository: Repository
    base: str  # the merge base
    head: str
    history: frozenset[str]  # the commits from base to head

    def touches(self, patterns: Sequence[str]) -> bool:
        """Whether head changes a file that matches, where a leading `!` leaves files out."""
        pathspecs = []
        for pattern in patterns:
            magic = "exclude," if pattern.startswith("!") else ""
            path = pattern.removeprefix("!").lstrip("/")
            # In git's plain form `*` crosses folders; only in the other can `**/` match none.
            pathspecs += [f":({magic}){path}", f":({magic}glob){path}"]
        names = ("diff", "--name-only", "--no-renames", self.base, self.head, "--", *pathspecs)
        return bool(self.repository.run(*names))


class Origin:
    """Fills a bare repository with the base branch's tip, and on request with what to compare."""

    def __init__(self, job: WorkflowJob, base_name: str, destination: Path) -> None:
        failures = []
        for self._url in _origins(job):
            shutil.rmtree(destination, ignore_errors=True)
            self._env = _credentials(job.get("GITHUB_SERVER_URL") or self._url, job.token)
            self._repository = _empty_clone(destination, self._url, self._env)
            try:
                _fetch(self._repository, "--depth=1", tip=f"refs/heads/{base_name}")
                break
            except DrPerfError as error:
                failures.append(error)
        else:
            raise failures[0]
        self.tip = self._repository.run("rev-parse", "refs/heads/tip")

    def read(self, name: str) -> bytes | None:
        # From the branch's tip: an author chooses the merge base, and so could choose old limits.
        return self._repository.read(self.tip, name)

    def has(self, path: str) -> bool:
        name = f"{self.tip}:{posixpath.normpath(path)}"
        return self._repository.ask("cat-file", "-e", name) is not None

    def fetch(self, head: str) -> Code:
        with tempfile.TemporaryDirectory(dir=self._repository.path.parent) as scratch:
            # Only whole histories give the true merge base, but their commits are enough.
            commits = _empty_clone(Path(scratch), self._url, self._env)
            _fetch(commits, "--filter=tree:0", tip=self.tip, head=head)
            base = commits.merge_base(self.tip, head)
            history = frozenset(commits.run("rev-list", f"{base}..{head}").split())
        _fetch(self._repository, "--depth=1", base=base, head=head)
        self._repository.run("symbolic-ref", "HEAD", "refs/heads/head")
        return Code(self._repository, base, head, history)

    def fetch_own(self, commits: Collection[str], head: str) -> None:
        """Some commits of the branch itself, with all that measuring them needs."""
        others = {f"commit-{commit}": commit for commit in commits}
        _fetch(self._repository, "--depth=1", head=head, **others)
        self._repository.run("symbolic-ref", "HEAD", "refs/heads/head")
        _complete(self._repository, commits, trusted=head)

    def commits(self, folder: Path) -> Repository:
        """A repository with all of the branch's commits and the tags, and none of their files."""
        commits = _empty_clone(folder, self._url, self._env)
        _fetch(commits, "--filter=tree:0", "+refs/tags/*:refs/tags/*", tip=self.tip)
        return commits

    def history(self, folder: Path, name: str) -> Store:
        store = Store(_empty_clone(folder, self._url, self._env), name)
        store.pull()
        return store


def complete_code(code: Code) -> None:
    _complete(code.repository, {code.base, code.head}, trusted=code.base)


def _complete(repository: Repository, commits: Collection[str], trusted: str) -> None:
    """Add the submodules, LFS files and history, which measuring could not fetch."""
    for commit in commits:
        fetch_submodules(repository, commit)
        store_objects(repository, commit, trusted=trusted)
    store_history(repository, list(commits))


def _empty_clone(path: Path, url: str, env: dict[str, str]) -> Repository:
    path.mkdir(parents=True, exist_ok=True)
    repository = Repository(path, env)
    repository.run("init", "--quiet", "--bare", "--template=")
    repository.run("remote", "add", "--", "origin", url)
    return repository


def _fetch(repository: Repository, option: str, *tags: str, **branches: str) -> None:
    refspecs = [*tags, *(f"+{source}:refs/heads/{name}" for name, source in branches.items())]
    command = ("fetch", "--quiet", "--no-tags", "--no-auto-gc", option, "origin", *refspecs)
    try:
        if repository.ask(*command) is None:  # git tries nothing twice by itself
            pause(1)
            repository.run(*command)
    except DrPerfError as error:
        raise DrPerfError(
            f"cannot fetch the code (the job needs `permissions: contents: read`): {error}"
        ) from None


def _origins(job: WorkflowJob) -> Iterator[str]:
    """Addresses to fetch from. The workspace's is last, since an earlier job may have left it."""
    if job.repository_url:
        yield job.repository_url
        if not job.get("GITHUB_WORKSPACE"):  # as the action has it
            return
    workspace = Path(job.require("GITHUB_WORKSPACE"))
    if not (workspace / ".git").exists():
        if job.repository_url is None:
            raise DrPerfError(f"{workspace} is not a git checkout; run actions/checkout first")
    elif (url := _origin_of(workspace)).removesuffix(".git") != job.repository_url:
        yield url


def _origin_of(workspace: Path) -> str:
    """The address of the workspace's `origin`, without any credentials in it."""
    url = Repository(workspace).run("remote", "get-url", "origin").strip()
    parts = urlsplit(url)
    if parts.scheme in ("http", "https"):
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return url if ":" in url else str(workspace / url)


def _credentials(server_url: str, token: str) -> dict[str, str]:
    """Git settings that send the token to this server alone, and reach no file or command line."""
    server = urlsplit(server_url)
    if server.scheme not in ("http", "https"):
        return {}
    root = f"{server.scheme}://{server.netloc}/"
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = [
        (f"http.{root}.extraHeader", f"Authorization: Basic {basic}"),
        # Submodules often name SSH addresses, for which a job has no key.
        (f"url.{root}.insteadOf", f"git@{server.hostname}:"),
        (f"url.{root}.insteadOf", f"ssh://git@{server.hostname}/"),
    ]
    env = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def export_files(code: Path, base: str, pathspecs: Sequence[str], destination: Path) -> None:
    """Write the files that the set-up command runs in: all, or those that `pathspecs` match.

    They are base's, since the command's result is cached.
    """
    destination.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        git = Repository(code, {"GIT_INDEX_FILE": f"{scratch}/index"})
        # The LFS filter would try to download, with no token, and fail the checkout.
        checkout = (*WITHOUT_FILTER, f"--work-tree={destination}", "checkout", base)
        try:
            git.run(*checkout, "--", *pathspecs or ["."])
        except DrPerfError as error:
            raise DrPerfError(f"setup-files must match files in {base[:7]}: {error}") from None
