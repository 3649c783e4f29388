"""Forks and Dependabot: a run that may only read, and the `workflow_run` job that posts for it."""

import math

import pytest
from fake_github import FORK, READ_ONLY, REPOSITORY
from fake_server import Fault

from drperf.errors import DrPerfError
from drperf.model import Settings, Shard, Thresholds

RESULTS = "drperf.default.results1"
SKIPPED = {"conclusion": "skipped"}


@pytest.fixture
def theirs(github, job):
    """The fork's own job, once it has planned."""
    opened = job(github.open_pull(repository=FORK), GITHUB_TOKEN=READ_ONLY)
    assert opened.step("plan") == 0
    return opened


def test_a_fork_is_not_run_beside_the_token(server, github, job, capsys):
    opened = job(github.open_pull(repository=FORK))
    assert opened.step(None) == 0
    assert (opened.outputs, server.writes) == (SKIPPED, [])
    assert "a fork's code could read the token" in capsys.readouterr().out


@pytest.mark.parametrize(
    "source", [{"repository": FORK}, {"author": "dependabot[bot]"}], ids=["fork", "dependabot"]
)
def test_a_result_is_relayed(server, github, job, source):
    opened = job(github.open_pull(**source), GITHUB_TOKEN=READ_ONLY)
    started = github.run_event("in_progress")
    job(started).step(None)
    assert "is measuring" in github.reports()[0]
    assert opened.run(ratio=2) == 0
    assert "test_total" in opened.summary

    run = started.payload["workflow_run"]
    completed = github.run_event(id=run["id"], run_started_at=run["run_started_at"])
    github.upload(completed, "coverage", {"run.json": "someone else's"})
    github.upload(completed, RESULTS, {"run.json": opened.run_json(1)})  # of an earlier attempt
    github.upload(completed, RESULTS, {"run.json": opened.run_json(2), "logs/a.log": ""})
    server.requests.clear()
    relay = job(completed)
    assert [relay.step(step) for step in ("plan", "measure", "publish")] == [0, 0, 0]
    assert len(server.requests) <= 20

    job(started).step(None)  # delivered late
    (comment,) = github.reports()
    assert "1 slowdown" in comment
    assert "is measuring" not in comment
    assert f"/actions/runs/{run['id']}" in comment
    assert [run["conclusion"] for run in github.check_runs] == ["failure"]
    assert ("@" in github.remarks()[0]) == ("repository" in source)


def test_dependabot_with_write_access_is_not_published_twice(github, job):
    event = github.open_pull(author="dependabot[bot]")
    completed = github.run_event()
    opened = job(event)
    opened.run()
    published = github.reports()
    github.upload(completed, RESULTS, {"run.json": opened.run_json()})
    job(completed).step(None)
    assert github.reports() == published


def test_of_two_attempts_the_later_is_relayed(github, job, theirs):
    completed = github.run_event()
    for ratio in (1, 2):
        github.upload(completed, RESULTS, {"run.json": theirs.run_json(ratio)})
    job(completed).step("publish")
    assert github.check() == "failure"


@pytest.mark.usefixtures("real_git")
def test_only_samples_are_taken_from_the_artifact(github, job, theirs):
    github.open_pull(number=8)
    loose = Settings(thresholds=Thresholds(default=9))
    completed = github.run_event(pull_requests=[{"number": 8}])
    files = {
        "../../run.json": theirs.run_json(2, settings=loose, base_name="@everyone"),
        "plan/plan.json": '{"format": 1, "number": 8}',
    }
    github.upload(completed, RESULTS, files)
    relay = job(completed)
    relay.step("publish")

    assert (github.reports(number=8), github.check()) == ([], "failure")
    assert "@everyone" not in github.reports()[0]
    assert [path.name for path in relay.temp.iterdir()] == [relay.handover.name]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (lambda job: None, "ended without a run.json"),
        (lambda job: b"no zip", "not a usable zip file"),
        (lambda job: {"run.json": " " * 129 * 2**20}, "over the size limit"),
        (lambda job: {"error.txt": "The set-up command failed."}, "The set-up command failed."),
        (lambda job: {"run.json": job.run_json(base=job.plan["head"])}, "is not a comparison of"),
    ],
    ids=["none", "damaged", "huge", "error", "own-baseline"],
)
def test_a_run_without_usable_results_fails_the_check(github, job, theirs, files, reason):
    completed = github.run_event()
    if content := files(theirs):
        github.upload(completed, RESULTS, content)
    assert job(completed).step(None) == 0
    assert reason in github.reports()[0]
    assert github.check() == "failure"


def test_a_later_run_that_measured_nothing_leaves_the_result(github, job, theirs):
    completed = github.run_event()
    github.upload(completed, "drperf.default.report", {"run.json": theirs.run_json()})
    job(completed).step(None)
    job(github.run_event()).step(None)
    assert github.check() == "success"


def test_a_run_whose_jobs_were_all_skipped_leaves_nothing_running(server, github, job, theirs):
    completed = github.run_event()
    github.upload(completed, RESULTS, {"run.json": theirs.run_json()})
    job(completed).step(None)

    labelled = github.run_event("in_progress")
    skipped = github.run_event(id=labelled.payload["workflow_run"]["id"], conclusion="skipped")
    server.requests.clear()
    assert [job(event).step(None) for event in (labelled, skipped)] == [0, 0]
    assert (server.writes, github.check()) == ([], "success")


def test_rerun_resolves_the_check_of_an_opted_out_fork(github, job):
    github.open_pull(repository=FORK, labels=["skip-perf"])
    job(github.say("maintainer", "/perf rerun")).run()
    assert (github.reports(), github.check()) == ([], "skipped")


def test_a_forks_shards_are_counted_by_our_config(github, job, theirs):
    github.commit({"drperf.toml": "shards = 3"})
    completed = github.run_event()
    for index in (1, 2):
        part = theirs.run_json({f"test_{index}": 1}, shard=Shard(index=index, count=3))
        github.upload(
            completed, f"drperf.default.results{index}", {f"shard-{index}/run.json": part}
        )
    relay = job(completed)
    relay.step(None)
    assert list(relay.verdicts) == ["test_1", "test_2"]
    assert "Shard `3/3` is missing" in github.reports()[0]


def test_a_skipped_fork_has_its_check_resolved(github, job):
    github.open_pull(repository=FORK, labels=["skip-perf"])
    job(github.run_event()).step(None)
    assert (github.comments, github.check()) == ([], "skipped")


def test_a_run_of_no_open_pull_request_posts_nothing(server, github, job, theirs):
    server.requests.clear()
    job(github.run_event(head_repository={"full_name": "outsider/other"})).step(None)
    github.pulls[7].state = "closed"
    job(github.run_event()).step(None)
    assert server.writes == []


def test_a_relay_that_may_not_read_artifacts_names_the_permission(server, github, job, theirs):
    server.faults.append(Fault("actions/list-workflow-run-artifacts", 403, times=math.inf))
    with pytest.raises(DrPerfError, match="permissions: actions: read"):
        job(github.run_event()).step(None)
    assert github.check() == "failure"


@pytest.mark.parametrize("named", ["", "{:.12}"], ids=["nothing", "abbreviated"])
def test_rerun_on_a_fork_must_name_the_commit(github, job, named):
    github.open_pull(repository=FORK)
    head = github.pulls[7].head
    rerun = job(github.say("maintainer", f"/perf rerun {named.format(head)}"))
    rerun.step("plan")
    assert rerun.plan is None
    assert f"`/perf rerun {head}`" in github.remarks()[0]


@pytest.mark.usefixtures("real_git")
def test_rerun_on_a_fork_runs_only_the_named_commit(github, job):
    github.open_pull(repository=FORK)
    reviewed = github.pulls[7].head
    link = f"{github.url}/{REPOSITORY}/pull/7/commits/{reviewed}"
    rerun = job(github.say("maintainer", f"/perf rerun {link}"))
    github.push()
    rerun.run()

    assert rerun.plan["head"] == reviewed
    assert (github.check(reviewed), github.check()) == ("success", None)
    assert "out of date" in github.reports()[0]
    assert "`/perf mute` to opt out" in github.reports()[0]
