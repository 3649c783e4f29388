"""Which commit to measure next, going by the commit graph and the marks so far."""

from collections.abc import Callable, Collection, Iterable
from itertools import pairwise

from drperf.commands.bisect.answer import Commit, Mark
from drperf.errors import DrPerfError
from drperf.workspace.git import Repository

# Takes the commit to compare against, and the commit to mark.
Probe = Callable[[str, str], Mark]


class CommitGraph:
    """What a search asks git about commits and their parents."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def start(self, good: str, bad: str) -> str:
        """The commit to search from: `good`, or its merge base if it is on another branch."""
        if good == bad:
            raise DrPerfError(f"GOOD and BAD are the same commit, {bad[:7]}")
        shared = self._repo.merge_base(good, bad)
        if shared == bad:
            raise DrPerfError(
                f"BAD ({bad[:7]}) is an ancestor of GOOD ({good[:7]}); give the older commit first"
            )
        return shared

    def line(self, old: str, new: str) -> list[str]:
        """A chain of parents from `old` to `new`, which keeps to first parents where it can."""
        listing = self._repo.run("rev-list", "--ancestry-path", "--parents", f"{old}..{new}", "--")
        parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
        chain = [new]
        while chain[-1] != old:
            chain.append(next(p for p in parents[chain[-1]] if p == old or p in parents))
        return chain[::-1]

    def branches(self, merge: str, mainline: str) -> list[tuple[str | None, str]]:
        """Where each branch that `merge` brought in left `mainline`, if ever, and its tip."""
        parents = self._repo.run("rev-list", "--parents", "-1", merge, "--").split()[1:]
        forks = [(self._repo.ask("merge-base", mainline, tip), tip) for tip in parents]
        return [(fork, tip) for fork, tip in forks if fork != tip]

    def only_in(self, commit: str, others: Iterable[str]) -> list[str]:
        """`commit` and its ancestors that none of `others` has, oldest first."""
        excluded = (f"^{other}" for other in others)
        return self._repo.run(
            "rev-list", "--topo-order", "--reverse", commit, *excluded, "--"
        ).split()

    def describe(self, commit: str) -> Commit:
        fields = self._repo.run("rev-list", "-1", "--format=%an%x00%as%x00%s", commit, "--")
        # Git passes on bytes that are not UTF-8, and JSON cannot hold them.
        text = fields.encode(errors="replace").decode().partition("\n")[2]
        author, date, subject = text.split("\0", 2)
        return Commit(sha=commit, author=author, date=date, subject=subject)


class Search:
    """A binary search. `suspects` is right at every moment, so one cut short gives a range."""

    def __init__(self, graph: CommitGraph, probe: Probe, good: str, bad: str) -> None:
        self._graph = graph
        self._probe = probe
        self._cleared = [good]
        self.before, self.after = good, bad  # the closest pair known to differ

    @property
    def suspects(self) -> list[str]:
        return self._graph.only_in(self.after, self._cleared)

    def run(self) -> None:
        """Search the main line, and then the branch of a merge that is found at fault."""
        found = self._narrow(self._graph.line(self.before, self.after))
        while found and (line := self._guilty_branch()):
            found = self._narrow(line)

    def _narrow(self, line: list[str], tried: Collection[int] = ()) -> bool:
        """Halve `line`, which starts good and ends bad. Says whether one commit is left."""
        low, high, unknown = 0, len(line) - 1, set(tried)
        while (index := _choose(low, high, unknown)) is not None:
            mark = self._probe(line[0], line[index])
            if mark == "no_baseline":
                return False
            if mark == "good":
                low = index
                self._cleared.append(line[low])
            elif mark == "bad":
                high = index
            else:
                unknown.add(index)
            # A merge that stands in for its branch's tip keeps its own parent for comparison.
            if line[high] != self.after or self.before in line:
                self.before, self.after = line[low], line[high]
        return high - low == 1

    def _guilty_branch(self) -> list[str] | None:
        """The commits of the branch that brought the regression into the merge `after`, if any.

        A branch is compared with its own start, since it lacks what the main line gained.
        """
        doubtful = []
        for fork, tip in self._graph.branches(self.after, self.before):
            mark = self._probe(fork, tip) if fork else "no_baseline"
            if fork and mark == "bad":
                self.before, self.after = fork, tip
                return self._graph.line(fork, tip)
            if mark == "good":
                self._cleared.append(tip)
            elif fork and mark != "no_baseline":
                doubtful.append([*self._graph.line(fork, tip), self.after])
        # Where a tip cannot be marked, the merge stands in for it.
        for line in doubtful:
            merge = self.after
            found = self._narrow(line, tried=[len(line) - 2])
            if self.after != merge:
                return [self.before, self.after] if found else None
        return None


def _choose(low: int, high: int, unknown: Collection[int]) -> int | None:
    """The middle of the longest stretch of untried commits.

    A stretch between two commits that could not be marked is likely broken too, and comes last.
    """
    edges = sorted({low, high, *(index for index in unknown if low < index < high)})
    gaps = [(start, end) for start, end in pairwise(edges) if end - start > 1]
    if not gaps:
        return None
    start, end = max(gaps, key=lambda gap: (gap[0] == low or gap[1] == high, gap[1] - gap[0]))
    return (start + end) // 2
