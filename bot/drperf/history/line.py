"""Main's commits in order, with its releases. Merged branches are no part of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from drperf.errors import DrPerfError
from drperf.text import one_line
from drperf.workspace.git import Repository
from drperf.workspace.git.revisions import default_branch, find_commit

# As in v2, 1.4.0, torchx-0.7 or release/3.1.post1, and not 2.0rc1 or ciflow/trunk/123.
_RELEASE = re.compile(
    r"(?!.*nightly)(?:[a-z][\w./-]*?[-_/])??(?:v\d+(?:\.\d+)*|\d+(?:\.\d+)+)(?:\.?post\d+)?",
    re.IGNORECASE,
)
# The subjects that GitHub gives a merge and a squash.
_PULL = re.compile(r"^Merge pull request #([1-9]\d{0,8})\b|\(#([1-9]\d{0,8})\)$")


class Commit(NamedTuple):
    sha: str
    date: str
    subject: str

    @property
    def pull(self) -> int | None:
        found = _PULL.search(self.subject)
        return int(found[1] or found[2]) if found else None


@dataclass(frozen=True)
class Line:
    """A commit's `place` is its index, from the oldest."""

    commits: Sequence[Commit]
    releases: dict[int, str]  # by place

    @cached_property
    def places(self) -> dict[str, int]:
        return {commit.sha: place for place, commit in enumerate(self.commits)}

    @property
    def tip(self) -> int:
        return len(self.commits) - 1

    def sha(self, place: int) -> str:
        return self.commits[place].sha

    def release_before(self, place: int) -> int | None:
        return max((each for each in self.releases if each < place), default=None)


def read_line(repo: Repository, tip: str, release_tags: Sequence[str] = ()) -> Line:
    """The first parents of the commit `tip`. Without `release_tags`, versions are releases."""
    listing = repo.run("rev-list", "--first-parent", "--reverse", "--format=%cs %s", tip, "--")
    lines = listing.split("\n")
    commits = [
        Commit(header.removeprefix("commit "), *text.partition(" ")[::2])
        for header, text in zip(lines[::2], lines[1::2], strict=True)
    ]
    bare, ranked = Line(commits, {}), []
    for name, commit in _tags(repo):
        wanted = any(fnmatchcase(name, each) for each in release_tags)
        if wanted or (not release_tags and _RELEASE.fullmatch(name)):
            place, is_exact = place_of(repo, bare, commit), commit in bare.places
            if place is not None and (is_exact or place < bare.tip):
                # v1.2.0 says more than a moving v1, and comes before v1.2.1 on its branch.
                version = tuple(-int(part) for part in re.findall(r"\d{1,20}", name))
                ranked.append((place, is_exact, min(len(version), 3), version, one_line(name)))
    return Line(commits, {place: name for place, *_, name in sorted(ranked)})


def place_of(repo: Repository, line: Line, commit: str) -> int | None:
    """The last commit of the line that `commit` descends from, itself included."""
    if commit in line.places:
        return line.places[commit]
    shared = repo.ask("merge-base", commit, line.sha(line.tip))
    if shared is None or shared in line.places:
        return line.places.get(shared or "")
    ancestors = repo.run("rev-list", shared, "--").split()
    return max((line.places[each] for each in ancestors if each in line.places), default=None)


def require_place(repo: Repository, line: Line, revision: str) -> int:
    """For `--since`."""
    commit, tip = find_commit(repo, revision), line.sha(line.tip)
    place = place_of(repo, line, commit)
    if place is None or (place == line.tip and commit != tip):
        advice = f"; the clone is shallow, so {repo.how_to_deepen()}" if repo.is_shallow() else ""
        raise DrPerfError(f"--since {revision} does not come before {tip[:7]}{advice}")
    return place


def main_tip(repo: Repository) -> str:
    """The default branch: the local one, unless it is merely behind the remote's."""
    try:
        name = default_branch(repo)
    except DrPerfError:
        return find_commit(repo, "HEAD")
    tip = find_commit(repo, name)
    local = repo.commit(f"refs/heads/{name.removeprefix('origin/')}")
    return local if local and repo.ask("merge-base", local, tip) != local else tip


def _tags(repo: Repository) -> Iterator[tuple[str, str]]:
    """Those of commits, each with its commit."""
    fields = "%(refname:lstrip=2) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
    for row in filter(
        None, repo.run("for-each-ref", f"--format={fields}", "refs/tags").split("\n")
    ):
        name, *rest = row.rstrip(" ").split(" ")
        if rest[-2] == "commit":
            yield name, rest[-1]
