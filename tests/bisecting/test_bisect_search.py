"""`drperf bisect` on real histories and the real judge, with made-up samples for speed."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from drperf import pipeline
from drperf.cli import main
from drperf.commands.bisect import steps
from drperf.errors import DrPerfError
from drperf.model import Failure, Measurement, MemorySample, Run, TimeSample
from projects import git

BENCHMARK = "bench/test_a.py::test_step"
FAILURES = {"broken": "error", "oom": "oom", "hangs": "timeout"}


class Project:
    """Commits have names. One has the traits of its ancestors, less those that were mended."""

    def __init__(self, path, monkeypatch, capsys):
        self.path, self.out, self._capsys = path / "repo", path / "out", capsys
        self.calls, self.now, self.interrupt_at = [], 0, None
        self.path.mkdir()
        git(self.path, "init", "--initial-branch=main")
        monkeypatch.setattr(pipeline, "measure", self._measure)
        monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=lambda: self.now))

    def grow(self, parents, **traits):
        self._ancestors, script = {}, ""
        marks = {name: number for number, name in enumerate(parents, 1)}
        for name, older in parents.items():
            self._ancestors[name] = {name}.union(*(self._ancestors[p] for p in older))
            script += f"commit refs/tags/{name}\nmark :{marks[name]}\n"
            script += f"committer A <a@example.invalid> 0 +0000\ndata {len(name)}\n{name}\n"
            script += "".join(
                f"{'merge' if i else 'from'} :{marks[p]}\n" for i, p in enumerate(older)
            )
        command = ["git", "fast-import", "--quiet"]
        subprocess.run(command, cwd=self.path, input=script.encode(), check=True)
        self._names = dict(zip(git(self.path, "rev-parse", *parents).split(), parents, strict=True))
        self._traits = traits
        return self

    def _factor(self, trait, name):
        factor = 1
        for origin, value in self._traits.get(trait, {}).items():
            factor *= value if origin in self._ancestors[name] else 1
        return factor

    def _failure(self, name, suite):
        if suite in self._traits.get("new_api", ()) and name not in self._traits["new_api"]:
            return Failure(kind="error", message="AttributeError")
        kinds = (kind for trait, kind in FAILURES.items() if name in self._traits.get(trait, ()))
        return next((Failure(kind=kind, message=f"{kind}!") for kind in kinds), None)

    def _measure(self, asked, config, out, progress):
        base, head, suite_from, explain = asked.base, asked.head, asked.suite_from, asked.explain
        old, new, suite = (self._names[commit] for commit in (base, head, suite_from))
        self.calls.append(SimpleNamespace(head=new, suite=suite, explain=explain, config=config))
        self.now += 60
        if len(self.calls) == self.interrupt_at:
            raise KeyboardInterrupt
        if new in self._traits.get("unfetchable", ()):
            raise DrPerfError("cannot fetch a submodule")
        before, after = self._failure(old, suite), self._failure(new, suite)
        if before or after:
            status = "broken_on_base" if before and after else "fixed" if before else "new_failure"
            rows = [Measurement(id=BENCHMARK, status=status, failure=after or before)]
        else:
            swings = (0.3, 1, 3) if new in self._traits.get("noisy", ()) else (1,) * 8
            times = [self._factor("time", name) for name in (old, new)]
            peaks = [int(2**28 * self._factor("memory", name)) for name in (old, new)]
            time = [TimeSample(base=[times[0]] * 9, head=[times[1] * s] * 9) for s in swings]
            memory = [MemorySample(base=peaks[0], head=peaks[1])] * 3
            rows = [Measurement(id=BENCHMARK, status="compared", time=time, memory=memory)]
        if "sibling" in self._traits and not config.k:
            rows.append(Measurement(id=f"{BENCHMARK}_small", status="skipped"))
        return Run(base=base, head=head, benchmarks=rows)

    def bisect(self, *args):
        self.status = main(["bisect", *args, "--repo", str(self.path), "--out", str(self.out)])
        self.stdout, self.stderr = self._capsys.readouterr()
        if not (self.out / "bisect.json").exists():
            return self.status, None, []
        self.found = json.loads((self.out / "bisect.json").read_text())
        return self.status, self.found["outcome"], [c["subject"] for c in self.found["suspects"]]


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    return Project(tmp_path, monkeypatch, capsys)


def chain(count):
    return {f"c{i}": [f"c{i - 1}"] if i else [] for i in range(count + 1)}


def span(first, last):
    return [f"c{i}" for i in range(first, last + 1)]


MERGED = chain(3) | {"b1": ["c1"], "b2": ["b1"], "b3": ["b2"], "m": ["c3", "b3"], "end": ["m"]}


@pytest.mark.parametrize("culprit", ["c1", "c11", "c16"])
def test_a_slowdown_is_found_in_few_steps_and_only_the_last_is_explained(project, culprit):
    project.grow(chain(16), time={culprit: 1.3}, sibling=True)
    assert project.bisect("c0", "c16") == (0, "found", [culprit])
    assert [call.explain for call in project.calls] == [False] * 5 + [True]
    assert {call.config.k for call in project.calls[1:]} == {"(test_step and not test_step_small)"}
    report = json.loads((project.out / "report.json").read_text())
    assert report["head"] == project.found["culprit"]["sha"]
    assert project.stdout.splitlines()[-1].startswith(f"FOUND: {report['head'][:7]} is the first")


@pytest.mark.parametrize(
    ("traits", "outcome", "suspects"),
    [
        ({"memory": {"c3": 1.5}}, "found", ["c3"]),
        ({"memory": {"c3": 1.5}, "oom": ["c4"]}, "found", ["c3"]),
        ({"oom": span(6, 8), "memory": {"c2": 1.5}, "broken": ["c4"]}, "found", ["c6"]),
        ({"hangs": span(3, 8)}, "found", ["c3"]),
        ({"time": {"c2": 1.06, "c6": 1.5}}, "found", ["c6"]),
        ({"time": {"c2": 0.5, "c6": 3}}, "found", ["c6"]),
        ({"time": {"c7": 2}, "broken": span(2, 5)}, "found", ["c7"]),
        ({"time": {"c2": 2}, "unfetchable": ["c4"]}, "found", ["c2"]),
        ({"time": {"c4": 2}, "broken": span(3, 5)}, "range", span(3, 6)),
        ({"time": {"c4": 2}, "noisy": ["c4"]}, "range", span(4, 5)),
        ({"time": dict.fromkeys(span(1, 7), 1.015)}, "unconfirmed", ["c4"]),
    ],
)
def test_what_a_line_of_commits_comes_to(project, traits, outcome, suspects):
    status, reached, named = project.grow(chain(8), **traits).bisect("c0", "c8")
    assert (status, reached) == (0 if outcome == "found" else 2, outcome)
    assert named == suspects
    assert bool(project.found["culprit"]) == (outcome == "found")


@pytest.mark.parametrize(
    ("traits", "suspects"),
    [
        ({"time": {"c2": 2}}, ["c2"]),
        ({"time": {"b2": 2}}, ["b2"]),
        ({"time": {"m": 2}}, ["m"]),
        # The branch lacks the speed-up in c2, so all of it is slower than GOOD.
        ({"time": {"c2": 0.2, "b3": 2}}, ["b3"]),
        ({"time": {"b2": 2}, "broken": ["b3"]}, ["b2"]),
        ({"time": {"b3": 2}, "broken": ["b3"]}, ["b3", "m"]),
        ({"time": {"b2": 2}, "broken": ["c1"]}, ["b1", "b2", "b3", "m"]),
    ],
)
def test_merges(project, traits, suspects):
    good = "c0" if traits == {"time": {"c2": 2}} else "c2"
    outcome = (0, "found") if len(suspects) == 1 else (2, "range")
    assert project.grow(MERGED, **traits).bisect(good, "end") == (*outcome, suspects)


def test_good_may_be_on_the_merged_branch_or_on_another(project):
    project.grow(MERGED | {"other": ["c1"]}, time={"c3": 2})
    assert project.bisect("b2", "end") == (0, "found", ["c3"])
    assert project.bisect("other", "c3") == (0, "found", ["c3"])
    assert "merge base" in project.found["notes"][0]


def test_a_second_cause_is_mentioned(project):
    project.grow(chain(4), time={"c1": 1.4, "c3": 1.6})
    assert project.bisect("c0", "c4") == (0, "found", ["c3"])
    assert "accounts for about 58%" in project.stdout


@pytest.mark.parametrize(
    ("traits", "status", "words"),
    [
        ({}, 1, "NO DIFFERENCE: The ends do not differ"),
        ({"time": {"c1": 0.5}}, 1, "BAD is better than GOOD"),
        ({"noisy": ["c2"]}, 2, "is inconclusive"),
        ({"broken": ["c2"]}, 2, "does not run on BAD: error!"),
        ({"broken": ["c0"]}, 2, "does not run on GOOD: error!"),
    ],
)
def test_ends_that_give_nothing_to_follow(project, traits, status, words):
    assert project.grow(chain(2), **traits).bisect("c0", "c2")[::2] == (status, [])
    assert words in project.stdout.splitlines()[-1]


def test_goods_benchmark_files_are_used_when_bads_cannot_run_on_good(project):
    project.grow(chain(4), time={"c2": 2}, new_api=["c3", "c4"])
    assert project.bisect("c0", "c4") == (0, "found", ["c2"])
    assert [call.suite for call in project.calls] == ["c4", "c0", "c0", "c0", "c0"]


def test_the_budget_is_for_the_whole_search(project):
    project.grow(chain(8), time={"c6": 2})
    assert project.bisect("c0", "c8", "--budget", "150s") == (2, "range", ["c5", "c6"])
    assert [call.config.budget for call in project.calls] == [150, 90, 30]
    assert "ran out" in project.found["message"]


def test_an_interrupted_search_leaves_its_range(project):
    project.grow(chain(8), time={"c6": 2}).interrupt_at = 3
    assert project.bisect("c0", "c8") == (130, "range", span(5, 8))


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [("c1", "c1", "same commit"), ("c2", "c0", "older commit first"), ("c0", "x", "no revision")],
)
def test_bad_input(project, good, bad, words):
    assert project.grow(chain(2)).bisect(good, bad) == (2, None, [])
    assert words in project.stderr
