"""Writing a version of the code to a new folder, without writing to the user's repository."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from drperf.workspace.git import Repository, lfs
from drperf.workspace.git.revisions import uncommitted_paths
from drperf.workspace.git.submodules import list_submodules, locate_submodule
from drperf.workspace.git.tags import borrow_history


def check_out(repo: Repository, commit: str, folder: Path, scratch: Path) -> list[Path]:
    """Put `commit`'s files, with its submodules, in `folder`. Returns LFS files that are absent."""
    borrow_history(repo, commit, folder)
    # Through the user's repository, so that its filters and a partial clone's remote apply.
    repo.with_env(
        GIT_DIR=repo.run("rev-parse", "--absolute-git-dir"),
        GIT_WORK_TREE=str(folder),
        GIT_INDEX_FILE=str(folder / ".git" / "index"),
    ).run(
        *("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"),
        *("-c", "core.hooksPath=/dev/null", *lfs.WITHOUT_FILTER),
        *("read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", commit),
    )
    absent = lfs.fill_pointers(repo, commit, folder, scratch)
    for submodule in list_submodules(repo, commit):
        download = Path(tempfile.mkdtemp(prefix="submodule-", dir=scratch))
        store = locate_submodule(repo, submodule, download)
        absent += check_out(store, submodule.commit, folder / submodule.path, scratch)
    return absent


def copy_uncommitted(repo: Repository, paths: Iterable[str], folder: Path, scratch: Path) -> None:
    """Bring `folder`, a checkout of HEAD, up to the state of the working tree."""
    for path in paths:
        source = repo.path / path
        if (source / ".git").exists():
            nested = Repository(source, repo.env)
            _remove(folder / path)
            if commit := nested.commit("HEAD"):
                check_out(nested, commit, folder / path, scratch)
            copy_uncommitted(nested, uncommitted_paths(nested), folder / path, scratch)
        else:
            mirror(repo.path, folder, path)


def mirror(source: Path, target: Path, path: str) -> None:
    """Make `target/path` what `source/path` is, be that a file, a link, a folder or nothing."""
    original, copy = source / path, target / path
    exists = original.is_symlink() or original.exists()
    # A link or a file may stand where the other side has a folder; never write through it.
    for parent in reversed(Path(path).parents[:-1]):
        if (target / parent).is_symlink() or (target / parent).is_file():
            if not exists:
                return
            (target / parent).unlink()
    _remove(copy)
    if not exists:
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir() and not original.is_symlink():
        shutil.copytree(original, copy, symlinks=True)
    else:
        # An editor's or another run's file can come and go.
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(original, copy, follow_symlinks=False)


def _remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.is_dir():
        shutil.rmtree(path)
