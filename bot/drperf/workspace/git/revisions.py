"""Which two versions of the code to compare."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from drperf.errors import DrPerfError
from drperf.spelling import nearest
from drperf.workspace.git import Repository

_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")
_RESULTS = ("run.json", "report.json", "report.html", "comment.md", "logs/*.log")
_LITTER = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".benchmarks"}
_SETUPTOOLS = re.compile(r"(^|/)build/(lib|temp|bdist)\.[^/]+$")


@dataclass(frozen=True)
class Revisions:
    base: str
    head: str
    base_name: str | None
    head_name: str | None
    uncommitted: tuple[str, ...]  # paths where the working tree, which is head, differs from it
    changed: tuple[str, ...]  # every path that differs between the two sides

    @property
    def are_same(self) -> bool:
        return self.base == self.head and not self.uncommitted


def resolve_revisions(
    repo: Repository, base: str | None, head: str | None, *, exact_base: bool, out: Path
) -> Revisions:
    """With no `head`, the working tree is head. Earlier results in `out` are no part of it."""
    head_commit = find_commit(repo, head or "HEAD")
    base = base or default_branch(repo)
    base_commit = find_commit(repo, base)
    if not exact_base:
        base_commit = repo.merge_base(base_commit, head_commit)
    uncommitted = [] if head else uncommitted_paths(repo)
    uncommitted = [path for path in uncommitted if not _is_result(repo.path / path, out.resolve())]
    return Revisions(
        base=base_commit,
        head=head_commit,
        base_name=_branch_name(repo, base),
        head_name=_branch_name(repo, head or "HEAD"),
        uncommitted=tuple(uncommitted),
        changed=tuple(sorted({*repo.changed(base_commit, head_commit), *uncommitted})),
    )


def uncommitted_paths(repo: Repository) -> list[str]:
    """Changed, staged, deleted and new files, less the litter that people forget to ignore."""
    if repo.run("rev-parse", "--is-inside-work-tree") != "true":
        return []
    status = repo.entries(
        "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none"
    )
    untracked = [PurePosixPath(entry[3:]) for entry in status if entry.startswith("??")]
    skipped = {path.parent for path in untracked if path.name == "pyvenv.cfg"}
    skipped |= {path.parent.parent for path in untracked if path.parent.name == "conda-meta"}
    # An earlier build's objects would be taken as up to date, or would name the user's folders.
    skipped |= {path.parent for path in untracked if _marks_build_folder(repo, path)}
    skipped |= {up for path in untracked for up in path.parents if _SETUPTOOLS.search(str(up))}
    skipped.discard(PurePosixPath())  # skipping the top folder would hide every new file
    new = [
        str(path)
        for path in untracked
        if skipped.isdisjoint(path.parents)
        and not any(part in _LITTER or part.endswith(".egg-info") for part in path.parts)
    ]
    return [entry[3:] for entry in status if not entry.startswith("??")] + new


def _marks_build_folder(repo: Repository, file: PurePosixPath) -> bool:
    """Whether `file` marks its folder as a build's, and git tracks nothing there."""
    marks = file.name in ("CMakeCache.txt", "build.ninja", "CACHEDIR.TAG")
    return marks and not repo.run("ls-files", "--", f":(literal){file.parent}")


def _is_result(file: Path, out: Path) -> bool:
    return any(
        file.is_relative_to(out) and fnmatch(str(file.relative_to(out)), p) for p in _RESULTS
    )


def find_commit(repo: Repository, revision: str) -> str:
    # A CI clone often has a branch only as origin's.
    if commit := repo.commit(revision) or repo.commit(f"origin/{revision}"):
        return commit
    refs = repo.run("for-each-ref", "--format=%(refname:short)").splitlines()
    if revision == "HEAD" or not (refs or repo.commit("HEAD")):
        raise DrPerfError(f"{repo.path} has no commit yet")
    if ".." in revision:
        raise DrPerfError(f"{revision} is a range; give BASE and HEAD as two arguments")
    hint = _hint(repo, revision, refs)
    raise DrPerfError(f"there is no revision {revision!r} in {repo.path}; {hint}")


def _hint(repo: Repository, revision: str, refs: list[str]) -> str:
    name = re.split(r"[~^:]|@\{", revision)[0]
    steps, hints = revision.removeprefix(name), []
    if repo.commit(name) or repo.commit(f"origin/{name}"):
        hints.append(f"{name} exists, but {steps} leads to no commit from there")
    elif meant := _nearest_ref(name, ["HEAD", *refs]):
        hints.append(f"did you mean {meant}{steps}?")
    elif (repo.path / revision).exists():
        hints.append("that is a path, which goes after --suite")
    elif name in _DEFAULT_BRANCHES and (usual := [b for b in _DEFAULT_BRANCHES if b in refs]):
        hints.append(f"did you mean {usual[0]}{steps}?")
    if repo.is_shallow():
        hints.insert(0, f"the clone is shallow, so {repo.how_to_deepen()}")
    return "; ".join(hints) or "it may need a `git fetch`"


def _nearest_ref(name: str, refs: list[str]) -> str | None:
    """The ref spelled most like `name`. `origin/` is ignored, or all its branches would match."""
    remote, _, branch = name.partition("/")
    if its_own := [ref.partition("/")[2] for ref in refs if ref.startswith(f"{remote}/")]:
        return (meant := nearest(branch, its_own)) and f"{remote}/{meant}"
    by_ending = {ref.partition("/")[2]: ref for ref in refs} | {ref: ref for ref in refs}
    return by_ending.get(nearest(name, filter(None, by_ending)) or "/")


def default_branch(repo: Repository) -> str:
    declared = repo.ask("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    usual = [f"{remote}{name}" for name in _DEFAULT_BRANCHES for remote in ("origin/", "")]
    for name in (declared, *usual, repo.ask("config", "init.defaultBranch")):
        if name and repo.commit(name):
            return name
    if repo.is_shallow():
        raise DrPerfError(f"this shallow clone lacks the default branch; {repo.how_to_deepen()}")
    raise DrPerfError("cannot tell which branch is the default; name it: drperf compare BASE")


def _branch_name(repo: Repository, revision: str) -> str | None:
    name = repo.ask("rev-parse", "--verify", "--quiet", "--abbrev-ref", revision)
    return name if name and name != "HEAD" else None
