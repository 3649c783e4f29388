"""Running git. Nothing in this package writes to the user's own repository."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.storage import janitor

# Git sets these for hooks. They would point every command at the caller's repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


@dataclass(frozen=True)
class Repository:
    path: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold credentials

    def run(self, *args: str) -> str:
        return os.fsdecode(self.feed(b"", *args)).removesuffix("\n")

    def feed(self, data: bytes, *args: str) -> bytes:
        """The output of a command that reads `data`."""
        done = self._call(args, data)
        if done.returncode != 0:
            lines = os.fsdecode(done.stderr).strip().splitlines() or ["no message"]
            causes = (line.strip() for line in lines if line.startswith(("fatal:", " ! ")))
            cause = next(causes, lines[-1])
            raise DrPerfError(f"git failed in {self.path}: {cause.removeprefix('fatal: ')}")
        return done.stdout

    def ask(self, *args: str) -> str | None:
        """The command's output, or `None` if it fails."""
        done = self._call(args)
        return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None

    def entries(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*args).split("\0")[:-1]

    def read(self, commit: str, path: str) -> bytes | None:
        done = self._call(("cat-file", "blob", f"{commit}:{path}"))
        return done.stdout if done.returncode == 0 else None

    def commit(self, revision: str) -> str | None:
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if not found or found.startswith("^"):
            return None
        return self.ask("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")

    def changed(self, one: str, other: str) -> list[str]:
        """The paths that differ between two commits."""
        return self.entries("diff-tree", "-r", "-z", "--name-only", "--no-renames", one, other)

    def merge_base(self, base: str, head: str) -> str:
        if found := self.ask("merge-base", base, head):
            return found
        if self.is_shallow():
            raise DrPerfError(
                f"this clone is too shallow to hold the merge base of {base[:7]} and {head[:7]}; "
                f"{self.how_to_deepen()}"
            )
        raise DrPerfError(f"{base[:7]} and {head[:7]} have unrelated histories: no merge base")

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def how_to_deepen(self) -> str:
        """Advice that fetches every branch, since a shallow clone usually follows only one."""
        remote = remote_name(self) or "origin"
        return (
            f"run `git fetch --unshallow {remote} '+refs/heads/*:refs/remotes/{remote}/*'`, "
            "or set `fetch-depth: 0` on actions/checkout"
        )

    def git_path(self, name: str) -> Path:
        return (self.path / self.run("rev-parse", "--git-path", name)).resolve()

    def with_env(self, **variables: str) -> "Repository":
        return Repository(self.path, {**self.env, **variables})

    def _call(self, args: tuple[str, ...], data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        env = {key: value for key, value in os.environ.items() if key not in LOCATION_VARIABLES}
        # Without optional locks, `git status` leaves the user's index as it is.
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.env}
        env[janitor.MARK] = janitor.GIT_MARK  # or it would go on writing a killed run's checkout
        command = ["git", "-C", str(self.path), *args]
        try:
            return subprocess.run(command, env=env, input=data, capture_output=True)
        except FileNotFoundError:
            raise DrPerfError("git is not installed, or not on PATH") from None


def remote_name(repo: Repository) -> str | None:
    names = repo.run("remote").split()
    return "origin" if "origin" in names else next(iter(names), None)


def open_repository(path: Path) -> Repository:
    """The repository that holds `path`, at its top folder."""
    if not path.is_dir():
        raise DrPerfError(f"{path} is not a folder")
    inside = Repository(path.resolve())
    try:
        git_dir = inside.run("rev-parse", "--absolute-git-dir")
    except DrPerfError as error:
        if "not a git repository" in str(error):
            raise DrPerfError(f"{inside.path} is not in a git repository; use --repo") from None
        if "dubious ownership" in str(error):
            raise DrPerfError(
                f"git does not trust {inside.path}, since another user owns it; if you do, add its "
                "top folder with `git config --global --add safe.directory FOLDER`"
            ) from None
        raise
    return Repository(Path(inside.ask("rev-parse", "--show-toplevel") or git_dir))
