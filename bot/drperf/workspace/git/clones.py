"""Temporary clones that read the user's objects in place, and the tags that they need.

`git worktree` would write to the user's repository, and `git clone --shared` copies a shallow one.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from drperf.storage.scratch import scratch_folder
from drperf.workspace.git import Repository, remote_name

# Signs that a project asks git for its version. Both Python and `git grep -E` read the pattern.
VERSION_FROM_GIT = (
    "setuptools[_-]scm|use_scm_version|hatch-vcs|versioneer|versioningit|dunamai|pbr"
    "|(dynamic|git)-versioning|source *= *.(scm|vcs).|git.{1,6}describe"
)
_MAY_ASK_GIT = (
    *("pyproject.toml", "setup.py", "setup.cfg"),
    *("meson.build", "CMakeLists.txt", "version*.py", "__init__.py"),
)
_STORED = "drperf-history"
_REMOTE_SETTINGS = r"^((lfs|http|credential|url|protocol)\.|remote\..*url$|core\.sshcommand$)"


def borrow_objects(repo: Repository, commit: str, folder: Path) -> Repository:
    """Give `folder` a repository of its own, which reads `repo`'s objects."""
    own = _empty(repo, folder)
    git_dir = folder / ".git"
    (git_dir / "objects/info/alternates").write_bytes(bytes(repo.git_path("objects")) + b"\n")
    (git_dir / "HEAD").write_text(f"{commit}\n")
    _write_tags([repo], git_dir)
    if (shallow := repo.git_path("shallow")).exists():
        shutil.copyfile(shallow, git_dir / "shallow")
    return own


def lacks_tags(repo: Repository, commits: Iterable[str]) -> bool:
    """Whether a commit asks git for its version, and the clone stops short of its tag."""
    files = [f":(glob)**/{name}" for name in _MAY_ASK_GIT]
    return repo.is_shallow() and any(
        repo.ask("describe", "--tags", commit) is None
        and repo.ask("grep", "--quiet", "-E", VERSION_FROM_GIT, commit, "--", *files) is not None
        for commit in commits
    )


def store_history(repo: Repository, commits: Sequence[str]) -> None:
    """Keep in `repo` what `deepen` would fetch, for a later step that has no credentials."""
    if lacks_tags(repo, commits):
        _fetch_history(repo, repo.git_path(_STORED))


def deepen(repo: Repository, checkouts: Sequence[Path], scratch: Path) -> bool:
    """Give the checkouts of a shallow clone every commit and tag, if the remote can be reached."""
    folder = repo.git_path(_STORED)
    if not folder.exists() and not _fetch_history(repo, folder := scratch / _STORED):
        return False
    history = Repository(folder).with_env(GIT_DIR=str(folder / ".git"))
    for checkout in checkouts:
        with (checkout / ".git/objects/info/alternates").open("ab") as alternates:
            alternates.write(bytes(folder / ".git/objects") + b"\n")
        (checkout / ".git/shallow").unlink()
        _write_tags([history, repo], checkout / ".git")
    return True


@contextmanager
def with_remotes(repo: Repository, other: Repository) -> Iterator[Repository]:
    """Lend `other` the settings that reach `repo`'s remotes. They may hold credentials."""
    listing = repo.ask("config", "-z", "--local", "--includes", "--get-regexp", _REMOTE_SETTINGS)
    env = {k: v for k, v in repo.env.items() if k not in ("GIT_DIR", "GIT_WORK_TREE")}
    with scratch_folder() as private:
        settings = f"{private}/config"
        for key, _, value in (entry.partition("\n") for entry in (listing or "").split("\0")[:-1]):
            if key.endswith(".url") and ":" not in value:
                value = str((repo.path / value).resolve())
            if key != "lfs.storage":
                other.run("config", "--file", settings, "--add", "--", key, value)
        other.run("config", "include.path", settings)
        yield Repository(other.path, env)


def _fetch_history(repo: Repository, folder: Path) -> bool:
    """Fetch commits and tags into `folder`, without the files, which are most of the size."""
    if (remote := remote_name(repo)) is None:
        return False
    edges = repo.git_path("shallow").read_text().split()
    wanted = ["+refs/tags/*:refs/tags/*", *(f"{edge}:refs/edges/{edge}" for edge in edges)]
    with with_remotes(repo, _empty(repo, folder)) as history:
        fetched = history.ask("fetch", "--quiet", "--filter=tree:0", "--", remote, *wanted)
    if fetched is None:
        shutil.rmtree(folder)
    return fetched is not None


def _empty(like: Repository, folder: Path) -> Repository:
    folder.mkdir(parents=True, exist_ok=True)
    object_format = like.run("rev-parse", "--show-object-format")
    own = Repository(folder, {"GIT_DEFAULT_REF_FORMAT": "files"})
    own.run("init", "--quiet", "--template=", f"--object-format={object_format}")
    return own


def _write_tags(sources: Sequence[Repository], git_dir: Path) -> None:
    listing = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/tags")
    tags = dict(
        line.split(" ") for repo in sources for line in repo.run(*listing).split("\n") if line
    )
    lines = (f"{target} {name}\n" for name, target in tags.items())
    (git_dir / "packed-refs").write_text("".join(lines), errors="surrogateescape")
