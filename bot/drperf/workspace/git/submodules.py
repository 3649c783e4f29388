"""Finding, or fetching, the commits that a tree's submodules point at.

`git submodule update` needs a work tree, which the action's clone lacks, and would not find the
commits that the user has not pushed.
"""

from dataclasses import dataclass
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.workspace.git import Repository, lfs


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    url: str
    commit: str


def list_submodules(repo: Repository, commit: str) -> list[Submodule]:
    listing = repo.ask("config", "-z", "--blob", f"{commit}:.gitmodules", "--list") or ""
    config = dict(entry.partition("\n")[::2] for entry in listing.split("\0") if entry)
    found = []
    for key, path in config.items():
        if not (key.startswith("submodule.") and key.endswith(".path")):
            continue
        name = key.removeprefix("submodule.").removesuffix(".path")
        # The name and the path both become folders, and the pull request wrote them.
        if any(Path(part).is_absolute() or ".." in Path(part).parts for part in (name, path)):
            raise DrPerfError(f"submodule {name!r} points outside the repository")
        entry = repo.run("ls-tree", "--full-tree", commit, "--", path).split()
        # As in `git submodule update`, the repository's settings win over the tree's.
        url, update = (
            repo.ask("config", "--get", setting) or config.get(setting, "")
            for setting in (f"submodule.{name}.url", f"submodule.{name}.update")
        )
        wanted = update != "none" or (repo.path / path / ".git").exists()
        if wanted and entry[:2] == ["160000", "commit"]:
            found.append(Submodule(name, path, _absolute_url(repo, url), entry[2]))
    return found


def locate_submodule(repo: Repository, submodule: Submodule, download_to: Path) -> Repository:
    """A repository that has the submodule's commit: one of `repo`'s own, or else a new one."""
    # A worktree has a store of its own, and the main checkout has another.
    main_store = repo.path / repo.run("rev-parse", "--git-common-dir") / "modules" / submodule.name
    for git_dir in (repo.path / submodule.path / ".git", _store(repo, submodule), main_store):
        if git_dir.exists() and _open(repo, git_dir).commit(submodule.commit):
            return _open(repo, git_dir)
    return _fetch(repo, submodule, download_to)


def fetch_submodules(repo: Repository, commit: str) -> None:
    """Store `commit`'s submodules in `repo`, so that checking it out later needs no credentials."""
    for submodule in list_submodules(repo, commit):
        store = locate_submodule(repo, submodule, _store(repo, submodule))
        lfs.store_objects(store, submodule.commit, trusted=None)
        fetch_submodules(store, submodule.commit)


def _store(repo: Repository, submodule: Submodule) -> Path:
    return repo.git_path("modules") / submodule.name


def _open(parent: Repository, git_dir: Path) -> Repository:
    folder = git_dir.parent if git_dir.name == ".git" else git_dir
    # Naming a work tree overrides a `core.worktree` that may no longer exist.
    return Repository(folder, parent.env).with_env(GIT_DIR=str(git_dir), GIT_WORK_TREE=str(folder))


def _fetch(parent: Repository, submodule: Submodule, git_dir: Path) -> Repository:
    git_dir.mkdir(parents=True, exist_ok=True)
    Repository(git_dir).run("init", "--quiet", "--bare")
    store = _open(parent, git_dir)
    store.run("config", "--", "remote.origin.url", submodule.url)
    # As `git submodule` does: a URL from the tree may not name a folder on this machine,
    # unless the project itself came from one.
    if not Path(_origin(parent).removeprefix("file://")).exists():
        store = store.with_env(GIT_PROTOCOL_FROM_USER="0")
    try:
        wanted = f"{submodule.commit}:refs/pinned/{submodule.commit}"
        if store.ask("fetch", "--quiet", "--depth=1", "origin", wanted) is None:
            store.run("fetch", "--quiet", "origin", "+refs/heads/*:refs/remotes/origin/*")
    except DrPerfError as error:
        raise DrPerfError(f"cannot fetch submodule {submodule.path}: {error}") from None
    if not store.commit(submodule.commit):
        raise DrPerfError(
            f"submodule {submodule.path} points at {submodule.commit[:7]}, "
            "which its remote does not have; push that commit"
        )
    return store


def _origin(repo: Repository) -> str:
    return repo.ask("config", "remote.origin.url") or str(repo.path)


def _absolute_url(repo: Repository, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    prefix = _origin(repo).rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            prefix = prefix[: max(prefix.rfind("/", 0, -1), prefix.rfind(":", 0, -1)) + 1]
    return prefix + url
