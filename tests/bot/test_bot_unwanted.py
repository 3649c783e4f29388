"""Runs whose result nobody wants any more."""

import signal
import threading

import pytest
from fake_github import TOKEN
from fake_server import Fault

from drperf import pipeline
from drperf.github import chores
from drperf.github.runner.job import WorkflowJob

CHANGES = {
    "has superseded": lambda github: github.push(),
    "is closed": lambda github: github.close(),
    "skip-perf": lambda github: github.label("skip-perf"),
}


def test_a_superseded_commit_is_not_planned(server, github, job):
    late = job(github.open_pull())
    github.push()
    assert late.step("plan") == 0
    assert (late.plan, late.outputs, server.writes) == (None, {"conclusion": "skipped"}, [])


def test_a_slow_plan_does_not_cancel_the_run_of_a_later_push(server, github, job):
    slow = job(github.open_pull())

    def before_its_second_look():
        server.before["pulls/get"] = lambda: job(github.push()).step("plan")

    server.before["pulls/get"] = before_its_second_look
    assert slow.step("plan") == 0
    assert (slow.plan, slow.outputs) == (None, {"conclusion": "skipped"})
    assert github.pulls[7].head[:7] in github.reports()[0]


@pytest.mark.usefixtures("real_git")
def test_a_push_that_the_api_does_not_show_yet_is_measured(github, job):
    github.open_pull()
    before = github.pulls[7].head
    pushed = job(github.push())
    after, github.pulls[7].head = github.pulls[7].head, before
    pushed.step("plan")
    assert pushed.plan["head"] == after
    assert chore("look", pushed) is None
    github.pulls[7].head = after
    assert chore("look", pushed) is None


def chore(name, planned):
    """The reason that it gives for stopping."""
    (folder := planned.handover / "watch").mkdir(exist_ok=True)
    assert chores.do(name, WorkflowJob(planned.environ)) == 0
    return (folder / "stop").read_text() if (folder / "stop").exists() else None


@pytest.fixture
def planned(github, job):
    planned = job(github.open_pull())
    planned.step("plan")
    return planned


@pytest.mark.parametrize("reason", CHANGES)
def test_a_job_that_waited_for_its_runner_looks_first(github, planned, reason):
    github.label("bug")
    assert chore("look", planned) is None
    CHANGES[reason](github)
    assert reason in chore("look", planned)


def test_an_earlier_commit_that_was_asked_for_is_not_superseded(github, job):
    github.open_pull()
    earlier = github.pulls[7].head
    github.push()
    rerun = job(github.say("maintainer", f"/perf rerun {earlier}"))
    rerun.step("plan")
    assert chore("look", rerun) is None


def test_watching_outlasts_an_outage_and_costs_only_for_changes(
    server, github, planned, monkeypatch
):
    seconds = []

    def sleep(_):
        seconds.append(1)
        if len(seconds) == 100:
            server.faults.append(Fault("pulls/get", times=6))
        if len(seconds) == 600:
            github.close()

    monkeypatch.setattr("time.sleep", sleep)
    before = server.rate_used
    assert "is closed" in chore("watch", planned)
    assert server.rate_used - before == 2
    assert len(seconds) <= 630


def test_watching_ends_with_the_measuring_or_with_the_token(server, github, planned, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: (planned.handover / "watch").rmdir())
    server.requests.clear()
    assert (chore("watch", planned), server.requests) == (None, [])

    monkeypatch.setattr("time.sleep", lambda _: None)
    del github.accounts[TOKEN]
    assert chore("watch", planned) is None


@pytest.mark.parametrize(
    ("reason", "check"),
    [("has superseded", "cancelled"), ("is closed", "cancelled"), ("skip-perf", "skipped")],
)
def test_a_run_without_containers_is_stopped(github, job, monkeypatch, request, reason, check):
    def measure(*_):
        CHANGES[reason](github)
        threading.Event().wait()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(pipeline, "measure", measure)
    monkeypatch.setattr("drperf.github.watching.INTERVAL", 0.02)
    opened = job(github.open_pull())
    head = github.pulls[7].head
    assert opened.step(None) == 0
    (comment,) = github.reports()
    assert reason in comment
    assert "is measuring" not in comment
    assert (github.check(head), opened.outputs["conclusion"]) == (check, "incomplete")
