"""Git LFS files. Only downloading needs git-lfs, and it never runs in the user's repository."""

import re
import shutil
from pathlib import Path

from drperf.storage.scratch import scratch_folder
from drperf.workspace.git import Repository, remote_name
from drperf.workspace.git.clones import borrow_objects, with_remotes

WITHOUT_FILTER = [
    word
    for setting in ("process=", "smudge=", "clean=", "required=false")
    for word in ("-c", f"filter.lfs.{setting}")
]
_POINTER = re.compile(rb"version https://\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize ")
_LONGEST_POINTER = 1024


def fill_pointers(repo: Repository, commit: str, checkout: Path, scratch: Path) -> list[Path]:
    """Replace each pointer with its content, and return the files for which there is none."""
    tracked = Repository(checkout).entries("ls-files", "-z", "--", ":(attr:filter=lfs)")
    pointers = {checkout / name: oid for name in tracked if (oid := _oid(checkout / name))}
    stores = [_store(repo), scratch / "lfs"] if pointers else []
    if not all(_find(oid, stores) for oid in pointers.values()):
        _download(repo, commit, commit, stores[-1])
    missing = []
    for file, oid in pointers.items():
        if content := _find(oid, stores):
            shutil.copyfile(content, file)
        else:
            # Reading it must fail: a benchmark would time the pointer as if it were the data.
            file.unlink()
            file.symlink_to("git-lfs-object-not-fetched")
            missing.append(file)
    return missing


def store_objects(repo: Repository, commit: str, trusted: str | None) -> None:
    """Download `commit`'s objects into `repo`. Only the commit `trusted` may name their server."""
    if repo.ask("grep", "--quiet", "filter=lfs", commit, "--", "*.gitattributes") is not None:
        _download(repo, commit, trusted, _store(repo))


def _download(repo: Repository, commit: str, trusted: str | None, store: Path) -> None:
    if (remote := remote_name(repo)) is None:
        return
    with scratch_folder() as folder:
        # With no files checked out, git-lfs reads .lfsconfig from HEAD.
        own = borrow_objects(repo, trusted or "ref: refs/heads/none", folder)
        with with_remotes(repo, own) as helper:
            helper.run("config", "lfs.storage", str(store))
            helper.ask("lfs", "fetch", "--", remote, commit)


def _store(repo: Repository) -> Path:
    git_dir = repo.path / repo.run("rev-parse", "--git-common-dir")
    return (git_dir / (repo.ask("config", "--type=path", "lfs.storage") or "lfs")).resolve()


def _find(oid: str, stores: list[Path]) -> Path | None:
    files = (store / "objects" / oid[:2] / oid[2:4] / oid for store in stores)
    return next(filter(Path.is_file, files), None)


def _oid(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LONGEST_POINTER:
        return None
    found = _POINTER.match(file.read_bytes())
    return found[1].decode() if found else None
