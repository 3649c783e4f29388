"""Histories whose figures are given, kept in memory or in a real repository's ref."""

import subprocess

from drperf.config import Config
from drperf.history.findings import Findings
from drperf.history.line import Commit, Line, read_line
from drperf.history.store import File, Store
from drperf.history.timeline import read_timeline
from drperf.model.entry import Entry
from drperf.model.history import Damage
from drperf.workspace.git import Repository
from projects import git

ID = "bench/test_it.py::test_it"


def row(
    ratio=1.0, error=0.005, *, id=ID, value=0.01, metric="time", unit="s", better="lower", **fields
):
    """With the verdict that the judge would give. A `ratio` of `None` has only a value."""
    verdict = "unchanged" if ratio is None or error < 0.03 else "inconclusive"
    if ratio and abs(ratio - 1) >= max(0.03, 4 * error):
        verdict = "worse" if (ratio > 1) == (better == "lower") else "better"
    figures = {"unit": unit, "value": value, "ratio": ratio, "error": error, "better": better}
    return {"id": id, "metrics": {metric: figures | {"verdict": verdict}}, **fields}


class InMemory:
    """Stands in for a `Store`. A file that is `None` is damaged."""

    def __init__(self):
        self.entries = {}

    def files(self):
        return list(self.entries)

    def read(self, files, kind):
        return [(f, self.entries[f] or Damage(file=f.path, reason="cut off")) for f in files]

    def whole(self, file):
        return self.entries[file]

    def add(self, entry):
        path = f"default/{entry.commit}-{entry.base[:12]}-{len(self.entries)}.json"
        self.entries[File(path, "", 0)] = entry


class Main:
    """Commits are numbers. Commit 0 starts the history, unless `start` is empty."""

    def __init__(self, length=50, releases=(), *, repo=None, start=None, **config):
        self.config = Config.read(config, "")
        if repo:
            self.store, self.line = (
                Store(Repository(repo)),
                real_line(repo, length, dict(releases)),
            )
        else:
            commits = [
                Commit(f"{n:04x}" * 10, "2026-01-01", f"Change (#{n + 100})") for n in range(length)
            ]
            self.store, self.line = InMemory(), Line(commits, dict(releases))
        if start is None or start:
            self.compare(0, 0, *(start or [row(None)]))

    def sha(self, number):
        return self.line.sha(number)

    def compare(self, base, commit, *rows, **fields):
        entry = Entry(base=self.sha(base), commit=self.sha(commit), benchmarks=rows, **fields)
        self.timeline(commit).record(self.store, entry)
        return self

    def chain(self, *ratios, start=0, **options):
        """Each of the next commits against the one before it."""
        for base, ratio in enumerate(ratios, start):
            self.compare(base, base + 1, row(ratio, **options))
        return self

    def damage(self, commit):
        self.store.entries |= {f: None for f in self.store.entries if f.commit == self.sha(commit)}
        return self

    def timeline(self, recent_at=None):
        return read_timeline(self.store, self.line, self.config, recent_at)

    def course(self, since=None):
        (subject,) = Findings(self.timeline(), since).subjects()
        return subject.courses[0]

    def steps(self):
        places, steps = self.line.places, self.course().steps
        return [(places[s.base], places[s.commit], round(s.ratio, 2)) for s in steps]


def real_line(repo, length, releases):
    """A new repository with empty commits. `releases` are tags by their commits' numbers."""
    repo.mkdir(parents=True, exist_ok=True)
    git(repo, "init", "--initial-branch=main", "--template=")
    script = "".join(
        "commit refs/heads/main\n"
        f"committer drperf <drperf@example.invalid> {1_767_225_600 + n} +0000\n"
        f"data <<END\nChange <b> (#{n + 100})\nEND\n"
        for n in range(length)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=script, text=True, check=True)
    for number, name in releases.items():
        git(repo, "tag", name, f"main~{length - 1 - number}")
    return read_line(Repository(repo), git(repo, "rev-parse", "main"))
