"""Writing a version of the code to a new folder, without writing to the user's repository."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from drperf.workspace.files import mirror, remove
from drperf.workspace.git import Repository, lfs
from drperf.workspace.git.clones import borrow_objects
from drperf.workspace.git.revisions import uncommitted_paths
from drperf.workspace.git.submodules import list_submodules, locate_submodule


def export_commit(repo: Repository, commit: str, folder: Path, scratch: Path) -> list[Path]:
    """Put `commit`'s files, with its submodules, in `folder`. Returns LFS files that are absent."""
    borrow_objects(repo, commit, folder)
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
        absent += export_commit(store, submodule.commit, folder / submodule.path, scratch)
    return absent


def export_uncommitted(repo: Repository, paths: Iterable[str], folder: Path, scratch: Path) -> None:
    """Bring `folder`, a checkout of HEAD, up to the state of the working tree."""
    for path in paths:
        source = repo.path / path
        if (source / ".git").exists():
            nested = Repository(source, repo.env)
            remove(folder / path)
            if commit := nested.commit("HEAD"):
                export_commit(nested, commit, folder / path, scratch)
            export_uncommitted(nested, uncommitted_paths(nested), folder / path, scratch)
        else:
            mirror(repo.path, folder, path)
