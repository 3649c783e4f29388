"""The jobs that keep main's history, on real git over HTTP. The runs' figures are given."""

import json
import tarfile
from pathlib import Path

import pytest
import tiny_library
from fake_github import ACTIONS_BOT, FOR_HISTORY, READ_ONLY, Event, git
from fake_runner import BENCHMARK, Job, measurement
from fake_server import Fault

from drperf.errors import DrPerfError
from drperf.history.store import REF, Store
from drperf.model import Run
from drperf.model.entry import Entry
from drperf.workspace.git import Repository
from made_up_history import row

pytestmark = pytest.mark.usefixtures("real_git")

SCHEDULE = Event("schedule", {"schedule": "17 3 * * *"})


class Tracked:
    """Main, with a tracked release. `speeds` has the time at each commit that changes it."""

    def __init__(self, github, job):
        self.github, self._job, self.speeds = github, job, {}
        self.store = Store(Repository(github.origin))
        git(github.origin, "tag", "v1.0", start := github.tip("main"))
        self.store.add(Entry(base=start, commit=start, benchmarks=[row(None, id=BENCHMARK)]))

    def speed(self, commit):
        known = (c for c in git(self.github.origin, "rev-list", commit).split() if c in self.speeds)
        return self.speeds.get(next(known, None), 1)

    def merge(self, speed, **options):
        event = self.github.merge(**options)
        self.speeds[event.payload["after"]] = speed
        return event

    def push(self, speed):
        self.speeds[self.github.commit({})] = speed
        return self.github.push_event()

    def measured(self, event, **variables):
        job = self._job(
            event, checkout=False, INPUT_HISTORY="true", GITHUB_TOKEN=READ_ONLY, **variables
        )
        assert job.step("plan") == 0
        for number, wanted in enumerate(job.plan["wanted"] if job.plan else ()):
            base, head = wanted["base"], wanted["commit"]
            run = Run(
                base=base, head=head, benchmarks=[measurement(self.speed(head) / self.speed(base))]
            )
            (folder := job.results / f"comparison-{number:03}").mkdir(parents=True)
            (folder / "run.json").write_text(run.model_dump_json())
        job.environ["GITHUB_TOKEN"] = FOR_HISTORY
        return job

    def run(self, event):
        job = self.measured(event)
        assert job.step("publish") == 0
        return job


@pytest.fixture
def main(github, job):
    return Tracked(github, job)


def time_in(job):
    (only,) = json.loads(Path(job.outputs["folder"], "history.json").read_text())["benchmarks"]
    return only["metrics"]["time"]


def test_a_step_is_stored_and_said_once_and_a_later_pull_request_sees_it(main, github, job):
    github.open_pull()
    pushed = main.run(event := main.merge(1.4))
    (notice,) = github.remarks()
    assert notice.startswith("@contributor Dr. Perf measured `main` before and after")
    assert "`test_total`: time 10.0 ms → 14.0 ms (**+40%**)" in notice
    assert [(step["commit"], step["pull"]) for step in time_in(pushed)["steps"]] == [
        (github.tip("main"), 7)
    ]
    assert "+40% at" in pushed.summary and pushed.outputs["conclusion"] == "fail"
    with tarfile.open(pushed.outputs["page"]) as archive:
        assert archive.getnames() == ["index.html"]

    assert pushed.step("publish") == 0
    assert (len(main.store.files()), len(github.remarks()), len(github.issues)) == (2, 1, 1)
    assert main.measured(event).outputs["conclusion"] == "skipped"

    (opened := job(github.open_pull(number=8))).step("plan")
    ((name, past),) = opened.plan["past"]["rows"]
    assert (name, past["metrics"]["time"]["drift"]["since"]) == (BENCHMARK, "v1.0")


@pytest.mark.parametrize(("on_main", "is_said"), [(1.4, False), (3, True)])
def test_an_accepted_step_is_not_said_unless_it_is_larger(main, github, job, on_main, is_said):
    job(github.open_pull(), INPUT_NOTIFY="false").run(1.4)
    job(github.say("maintainer", "/perf accept it is worth it")).step("plan")
    (step,) = time_in(main.run(main.merge(on_main)))["steps"]
    assert (bool(github.remarks()), bool(github.issues), step["accepted"]) == (
        is_said,
        is_said,
        not is_said,
    )


def test_a_step_among_several_pull_requests_is_said_once_the_schedule_has_placed_it(main, github):
    for number, speed in ((7, 1.4), (8, 1.4)):
        github.open_pull(number=number)
        event = main.merge(speed, number=number)
    assert [step["commits"] for step in time_in(main.run(event))["steps"]] == [2]
    assert github.comments == []
    assert [step["pull"] for step in time_in(main.run(SCHEDULE))["steps"]] == [7]
    assert [comment.number for comment in github.comments] == [7]


def test_one_issue_follows_the_drift_and_respects_whoever_closed_it(main, github):
    github.open_issue("outsider", "A copy", "<!-- drperf-drift -->")
    main.run(main.push(1.028))
    assert len(github.issues) == 1
    main.run(main.push(1.2))
    (issue,) = (each for each in github.issues if each.author == ACTIONS_BOT)
    assert issue.title == "Dr. Perf: 1 benchmark drifted on main since v1.0"
    assert "| `test_total` | time | +20%, worse |" in issue.body
    issue.state = "closed"
    states = []
    for speed in (1.21, 1.5, 1.0):
        main.run(main.push(speed))
        states.append(issue.state)
    assert (states, len(github.issues), github.comments) == (["closed", "open", "closed"], 2, [])


def test_the_schedule_meets_the_anchor_once_even_after_a_push_has_for_some(main, github):
    start, middle, tip = github.tip("main"), github.commit({}), github.commit({})
    for base, commit, some in ((start, middle, False), (middle, tip, False), (start, tip, True)):
        rows = [row(id=BENCHMARK)]
        main.store.add(Entry(base=base, commit=commit, benchmarks=rows, anchor=some, partial=some))
    assert [each["anchor"] for each in main.run(SCHEDULE).plan["wanted"]] == [True]
    assert main.measured(SCHEDULE).plan is None


def test_a_job_that_measured_nothing_or_something_else_fails_and_stores_nothing(main):
    job = main.measured(main.push(1))
    file = job.results / "comparison-000/run.json"
    file.write_text(file.read_text().replace(job.plan["head"], "f" * 40))
    assert job.step("publish") == 2
    file.unlink()
    assert job.step("publish") == 2
    assert (len(main.store.files()), job.outputs["conclusion"]) == (1, "incomplete")


def test_a_missing_permission_is_named_and_disabled_issues_are_no_fault(main, server, waits):
    job = main.measured(main.push(2))
    job.environ["GITHUB_TOKEN"] = READ_ONLY
    with pytest.raises(DrPerfError, match="permissions: contents: write"):
        job.step("publish")
    assert Path(job.outputs["report"]).exists()
    job.environ["GITHUB_TOKEN"] = FOR_HISTORY
    for status, exit_status in ((403, 2), (410, 0)):
        server.faults.append(Fault("issues/create", status))
        assert (job.step("publish"), len(main.store.files())) == (exit_status, 2)


def test_a_step_that_could_not_be_said_fails_the_job_and_a_rerun_says_it(main, github, server):
    github.open_pull()
    job = main.measured(main.merge(2))
    server.faults.append(Fault("repos/list-pull-requests-associated-with-commit", 403))
    assert (job.step("publish"), len(main.store.files()), len(github.remarks())) == (2, 2, 0)
    assert (job.step("publish"), len(main.store.files()), len(github.remarks())) == (0, 2, 1)


def test_nothing_but_the_default_branch_is_measured(main, github, server):
    github.commit({}, "refs/heads/topic", parent="main")
    elsewhere, forged = github.push_event("refs/heads/topic"), github.push_event()
    forged.payload["after"] = elsewhere.payload["after"]
    assert [main.measured(event).plan for event in (elsewhere, forged)] == [None, None]
    assert server.requests == []


def test_a_pull_request_is_measured_whatever_is_wrong_with_the_history(github, job, capsys):
    git(github.origin, "update-ref", REF, git(github.origin, "rev-parse", "main:README.md"))
    assert (opened := job(github.open_pull())).run(2) == 0
    assert opened.verdicts == {"test_total": "worse"}
    assert "The history of main was not used" in capsys.readouterr().out


def test_a_real_run_in_shards_starts_the_history_with_no_token(github, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    second = "def test_second(benchmark): benchmark(int)"
    github.commit(tiny_library.BASE | {"benchmarks/test_second.py": second})
    inputs = {"INPUT_HISTORY": "true", "INPUT_SHARDS": "2", "GITHUB_TOKEN": FOR_HISTORY}
    job = Job(github, tmp_path / "job", github.push_event(), checkout=False, **inputs)
    assert job.step("plan") == 0
    del job.environ["GITHUB_TOKEN"]
    for shard in json.loads(job.outputs["shards"]):
        job.environ["INPUT_SHARD"] = shard
        assert job.step("measure") == 0
    job.environ["GITHUB_TOKEN"] = FOR_HISTORY
    assert job.step("publish") == 0
    store = Store(Repository(github.origin))
    (entry,) = map(store.whole, store.files())
    assert [bool(each.metrics) for each in entry.benchmarks] == [True, True]
    assert len(entry.footprints) == 2
