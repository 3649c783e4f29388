"""Which events start a run: labels, drafts, paths, the merge queue and everything else."""

import json
import subprocess
import sys

import pytest
from fake_github import FORK, Event
from fake_runner import machine_environ

SKIPPED = {"conclusion": "skipped"}


def test_the_label_stops_a_pull_request_from_ever_getting_a_comment(server, github, job):
    events = [
        github.open_pull(labels=["skip-perf"]),
        github.push(),
        github.say("maintainer", "/perf rerun"),
    ]
    for skipped in map(job, events):
        assert skipped.step(None) == 0
        assert skipped.outputs == SKIPPED
    assert (github.reports(), github.check()) == ([], "skipped")
    (reply,) = github.remarks()
    assert reply.startswith("Refused `/perf rerun`, because the pull request has the skip-perf")


@pytest.mark.parametrize("label", ["skip-perf", "Skip-Perf"])
def test_the_label_pauses_a_report_and_removing_it_resumes(server, github, job, label):
    job(github.open_pull()).run(ratio=2)

    labelled = job(github.label(label))
    labelled.run()
    (paused,) = github.reports()
    assert labelled.plan is None
    assert "no longer updated" in paused
    assert "test_total" in paused

    server.requests.clear()
    job(github.push()).run()
    written = [request.operation for request in server.writes]
    assert written == ["checks/create", "repos/create-commit-status"]
    assert github.check() == "skipped"

    job(github.unlabel(label)).run()
    (resumed,) = github.reports()
    assert "no longer updated" not in resumed
    assert github.pulls[7].head in resumed
    assert "Revised 1 time" in resumed


def test_a_label_added_during_a_run_keeps_its_result_out_of_the_comment(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    github.label("skip-perf")
    opened.write_run(ratio=2)
    opened.step("publish")

    (comment,) = github.reports()
    assert "no longer updated" in comment
    assert "test_total" not in comment
    assert [run["conclusion"] for run in github.check_runs] == ["skipped"]


def test_a_label_that_was_removed_again_pauses_nothing(server, github, job):
    job(github.open_pull()).run()
    labelled = github.label("skip-perf")
    github.unlabel("skip-perf")
    server.requests.clear()

    assert job(labelled).step(None) == 0
    assert server.writes == []


@pytest.mark.parametrize(
    "body",
    [
        "Looks good.",
        "Try /perf rerun",
        "`/perf rerun`",
        "> /perf rerun",
        "    /perf rerun",
        "```\n/perf rerun\n```",
        "````\n```\n/perf rerun\n````",
        "/performance rerun",
        "- Like so:\n  ~~~\n  /perf rerun\n  ~~~",
        "<!--\n/perf rerun\n-->",
        "<pre>\n/perf rerun\n</pre>",
    ],
)
def test_other_comments_cost_no_request(server, github, job, body):
    github.open_pull()
    ignored = job(github.say("maintainer", body))
    assert ignored.step(None) == 0
    assert ignored.outputs == SKIPPED
    assert server.requests == []


def test_other_events_cost_no_request(server, github, job):
    github.open_pull()
    command = github.say("maintainer", "/perf rerun")
    events = [
        github.label("bug"),
        github.unlabel("bug"),
        github.label("run-perf") and github.unlabel("run-perf"),
        github.pull_event("edited", changes={"title": {"from": "Old"}}),
        github.run_event(),
        github.run_event(event="push", head_repository={"full_name": FORK}),
        github.run_event(conclusion="skipped", head_repository={"full_name": FORK}),
        github.run_event(conclusion="action_required", head_repository={"full_name": FORK}),
        github.pull_event("closed"),
        github.say("maintainer", "/perf rerun", number=99),
        Event(command.name, command.payload | {"action": "edited"}),
        Event("push", {"ref": "refs/heads/main"}),
        Event("pull_request_target", github.pull_event("opened").payload),
    ]
    for event in events:
        ignored = job(event, GITHUB_TOKEN=None)
        assert [ignored.step(step) for step in ("plan", "measure", "publish")] == [0, 0, 0]
        assert ignored.outputs == SKIPPED
    assert server.requests == []


def test_a_closed_pull_request_is_measured_once_reopened(server, github, job):
    github.open_pull()
    github.pulls[7].state = "closed"
    job(github.say("maintainer", "/perf rerun")).run()
    assert (github.reports(), github.check()) == ([], None)
    assert "because the pull request is closed" in github.remarks()[0]

    github.pulls[7].state = "open"
    job(github.pull_event("reopened")).run()
    assert len(github.reports()) == 1


def test_ignoring_an_event_imports_nothing_heavy(github, job):
    github.open_pull()
    events = [
        github.say("maintainer", "Try `/perf rerun`."),
        github.label("bug"),
        github.run_event(),
        Event("push", {}),
    ]
    script = """
import json, os, sys, drperf.cli
for variables in json.load(sys.stdin):
    os.environ.update(variables)
    for step in ([], ["plan"], ["measure"], ["publish"]):
        assert drperf.cli.main(["action", *step]) == 0
print(*sys.modules)
"""
    jobs = json.dumps([job(event).environ for event in events])
    command = [sys.executable, "-c", script]
    modules = subprocess.check_output(command, input=jobs, env=machine_environ(), text=True)
    heavy = {"github", "requests", "jinja2", "numpy", "scipy", "rich", "psutil", "pydantic"}
    assert not heavy & set(modules.split())


def test_a_new_base_branch_is_measured(github, job):
    github.open_pull()
    edited = job(github.pull_event("edited", changes={"base": {"ref": {"from": "old"}}}))
    edited.step("plan")
    assert edited.plan


def test_with_opt_in_the_label_starts_the_runs(github, job):
    github.commit({"drperf.toml": "opt-in = true"})
    opened = job(github.open_pull({"drperf.toml": "opt-in = false"}))
    opened.run()
    assert (opened.outputs, github.comments, github.check()) == (SKIPPED, [], "skipped")

    job(github.label("run-perf")).run(ratio=2)
    assert github.check() == "failure"
    job(github.push()).run()
    assert github.check() == "success"

    github.unlabel("run-perf")
    job(github.push()).run()
    assert github.check() == "skipped"
    assert "does not have the run-perf label" in github.reports()[0]


def test_a_draft_is_skipped_until_it_is_ready(github, job):
    job(github.open_pull(draft=True), INPUT_SKIP_DRAFTS="true").run()
    assert (github.comments, github.check()) == ([], "skipped")

    github.pulls[7].draft = False
    job(github.pull_event("ready_for_review"), INPUT_SKIP_DRAFTS="true").run()
    assert github.check() == "success"


def test_a_command_overrules_a_skip_and_reopening_keeps_its_verdict(github, job):
    github.commit({"drperf.toml": "skip-drafts = true"})
    github.open_pull(draft=True)
    job(github.say("maintainer", "/perf rerun")).run(ratio=2)
    job(github.pull_event("reopened")).run()
    assert github.check() == "failure"


@pytest.mark.parametrize(
    ("changed", "check"),
    [
        ("docs/index.md", "skipped"),
        ("src/lib/README.md", "skipped"),
        ("src/lib/kernel.cu", "in_progress"),
        ("setup.py", "in_progress"),
    ],
)
@pytest.mark.usefixtures("real_git")
def test_only_listed_paths_start_a_run(github, job, changed, check):
    github.commit({"drperf.toml": 'paths = ["src/", "**/*.py", "!*.md"]'})
    opened = job(github.open_pull({changed: ""}))
    github.commit({"src/on_main.py": ""})
    opened.step("plan")
    assert github.check() == check


@pytest.mark.usefixtures("real_git")
def test_the_check_resolves_in_a_merge_queue(github, job):
    event = github.queue_event()
    queued = job(event)
    assert queued.step(None) == 0
    assert github.check(event.payload["merge_group"]["head_sha"]) == "skipped"
    assert (queued.outputs, github.comments) == (SKIPPED, [])
