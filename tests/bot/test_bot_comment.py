"""One comment: made once, edited on every push, and never someone else's."""

import json
import math
import re
from pathlib import Path

import pytest
from fake_github import ACTIONS_BOT, MAX_COMMENT, REPOSITORY, Account
from fake_runner import measurement, visible
from fake_server import Fault

from drperf.errors import DrPerfError


@pytest.mark.usefixtures("real_git")
def test_opening_a_pull_request_posts_one_report(server, github, job):
    opened = job(github.open_pull())
    assert opened.run(ratio=2) == 0

    (comment,) = github.reports()
    pull = github.pulls[7]
    assert comment.startswith("<!-- drperf")
    assert "test_total" in comment
    assert f"/{REPOSITORY}/commit/{pull.head}" in comment
    assert f"{github.url}/{REPOSITORY}/actions/runs/42" in comment
    assert "is measuring" not in comment
    assert "Revised" not in comment
    assert len(server.requests) <= 18

    report = json.loads(Path(opened.outputs["report"]).read_text())
    assert (report["base"], report["head"]) == (pull.base_snapshot, pull.head)
    assert report["conclusion"] == opened.outputs["conclusion"] == "fail"
    kept = {path.name for path in Path(opened.outputs["folder"]).iterdir()}
    assert kept >= {"run.json", "report.json", "comment.md", "report.html"}
    assert '"lanes":' in Path(opened.outputs["folder"], "report.html").read_text()  # its samples
    assert "test_total" in opened.summary


def test_every_push_edits_the_same_comment(server, github, job):
    job(github.open_pull()).run(ratio=2)
    for revised in ("Revised 1 time<", "Revised 2 times<"):
        server.requests.clear()
        pushed = job(github.push())
        pushed.run(ratio=1)

        (comment,) = github.reports()
        assert revised in comment
        assert github.pulls[7].head in comment
        assert pushed.outputs["conclusion"] == "pass"
        assert "issues/create-comment" not in {r.operation for r in server.writes}
        assert len(server.requests) <= 17


def test_while_measuring_the_comment_says_so_and_keeps_the_last_result(github, job):
    job(github.open_pull()).run(ratio=2)
    job(github.push()).step("plan")

    (comment,) = github.reports()
    assert re.search(f"is measuring .*{github.pulls[7].head}", comment)
    assert "test_total" in comment


def test_pull_requests_keep_their_own_comments(github, job):
    job(github.open_pull(number=7)).run()
    job(github.open_pull(number=8)).run()

    for number in (7, 8):
        (comment,) = github.reports(number=number)
        assert github.pulls[number].head in comment


def test_the_comment_is_found_on_a_later_page_behind_a_pasted_marker(github, job):
    opened = github.open_pull()
    pasted = "<!-- drperf -->\nWhat does this mean?"
    github.say("outsider", pasted)
    github.say(ACTIONS_BOT, "Coverage is fine.")
    for _ in range(100):
        github.say("maintainer", "Thanks.")
    job(opened).run()
    job(github.push()).run()

    other, report = github.comments_by()
    assert "Revised 1 time" in report
    assert other == "Coverage is fine."
    assert github.comments_by("outsider") == [pasted]


@pytest.mark.parametrize("login", ["perf-app[bot]", "machine-user"])
def test_another_token_finds_its_own_comment(github, job, login):
    github.accounts["another"] = Account(login)
    job(github.open_pull(), GITHUB_TOKEN="another").run()

    (comment,) = github.reports(login)
    assert "is measuring" not in comment


def test_a_deleted_comment_is_made_again(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    github.comments.clear()
    opened.write_run(ratio=2)
    opened.step("publish")

    (comment,) = github.reports()
    assert "test_total" in comment


def test_a_comment_whose_state_was_edited_is_still_updated(github, job):
    job(github.open_pull()).run()
    github.comments[0].body = '<!-- drperf -->\n<!-- drperf-state {"results": "many"} -->\nEdited.'
    job(github.push()).run()

    (comment,) = github.reports()
    assert github.pulls[7].head in comment


def test_a_result_for_an_older_commit_says_so(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    github.push()
    opened.write_run()
    opened.step("publish")

    (comment,) = github.reports()
    assert "out of date" in comment
    assert github.pulls[7].head in comment


def test_a_late_job_does_not_overwrite_a_newer_result(github, job):
    event = github.open_pull()
    late = job(event)
    late.step("plan")
    job(github.push()).run()
    newer = github.reports()

    late.write_run(ratio=2)
    assert late.step("publish") == 0
    repeated = job(event)
    repeated.run()
    assert github.reports() == newer
    assert (github.check(late.plan["head"]), github.check()) == ("failure", "success")
    assert repeated.outputs == {"conclusion": "skipped"}


def test_a_huge_report_fits_with_a_notice_above_it(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    names = (f"benchmarks/test_sum.py::test_total[{'x' * 100}{n}]" for n in range(600))
    opened.write_run(benchmarks=[measurement(2, name) for name in names])
    assert opened.step("publish") == 0
    job(github.push()).step("plan")

    (comment,) = github.reports()
    assert "is measuring" in comment
    assert MAX_COMMENT / 2 < len(comment) < MAX_COMMENT


@pytest.mark.parametrize(
    ("setting", "ratio", "status"), [("false", 2, 0), ("true", 2, 1), ("True", 1, 0)]
)
def test_a_regression_fails_the_job_only_on_request(github, job, setting, ratio, status):
    opened = job(github.open_pull(), **{"INPUT_FAIL-ON-REGRESSION": setting})
    assert opened.run(ratio) == status
    assert "is measuring" not in github.reports()[0]


@pytest.mark.usefixtures("real_git")
def test_of_two_late_jobs_the_older_gives_way(github, job):
    first_event = github.open_pull()
    first = job(first_event)
    first.step("plan")
    job(github.push()).run()
    github.push()  # whose run has not started
    newer = github.reports()

    first.write_run(ratio=2)
    first.step("publish")
    job(first_event).run(ratio=2)
    assert github.reports() == newer


def test_a_result_that_arrives_after_a_push_has_a_warning(github, job):
    job(github.open_pull()).run()
    late = job(github.push())
    late.step("plan")
    github.push()
    late.write_run(ratio=2)
    late.step("publish")
    assert "out of date" in github.reports()[0]
    assert "slowdown" in github.reports()[0]
    assert github.remarks() == []


def test_of_two_runs_on_one_commit_the_later_wins(github, job):
    older = job(github.open_pull())
    older.step("plan")
    job(github.say("maintainer", "/perf rerun")).run(ratio=1)
    newer = github.reports()

    older.write_run(ratio=2)
    older.step("publish")
    assert (github.reports(), github.check()) == (newer, "success")


def test_a_cancelled_run_leaves_its_successor_running(github, job):
    cancelled = job(github.open_pull())
    cancelled.step("plan")
    job(github.say("maintainer", "/perf rerun")).step("plan")
    cancelled.step("publish")
    assert "is measuring" in github.reports()[0]
    assert [run["status"] for run in github.check_runs] == ["in_progress"]


def test_two_comments_made_at_once_become_one(github, job):
    job(github.open_pull()).run()
    github.say(ACTIONS_BOT, github.reports()[0])
    job(github.push()).run()
    assert len(github.reports()) == 1


def test_an_app_that_github_will_not_name_finds_its_comment_and_not_a_copy(server, github, job):
    server.faults.append(Fault("graphql", 404, "Not Found", times=math.inf))
    github.accounts["app"] = Account("perf-app[bot]")
    job(github.open_pull(), GITHUB_TOKEN="app").run()
    (copied,) = github.reports("perf-app[bot]")
    github.say("echo[bot]", copied)
    github.comments.reverse()
    job(github.push(), GITHUB_TOKEN="app").run()

    (comment,) = github.reports("perf-app[bot]")
    assert "Revised 1 time" in comment
    assert github.reports("echo[bot]") == [copied]


def test_the_author_is_told_once_when_the_report_first_turns_red(github, job):
    job(github.open_pull()).run(ratio=1)
    assert github.remarks() == []
    job(github.push()).run(ratio=2)

    (notice,) = github.remarks()
    link = f"{github.url}/{REPOSITORY}/pull/7#issuecomment-{github.comments[0].id}"
    assert notice.startswith(f"@contributor Dr. Perf found 1 slowdown: [see the report]({link}).")
    assert "\n" not in notice

    github.comments.pop()
    for ratio in (1, 2):
        job(github.push()).run(ratio)
    assert github.remarks() == []


def test_the_notice_can_be_switched_off(github, job):
    github.commit({"drperf.toml": "notify = false"})
    job(github.open_pull()).run(ratio=2)
    assert (len(github.reports()), github.remarks()) == (1, [])


def test_a_notice_that_could_not_be_posted_is_sent_next_time(server, github, job, waits):
    job(github.open_pull()).run()
    server.faults.append(Fault("issues/create-comment", times=4))
    with pytest.raises(DrPerfError, match="cannot comment on #7"):
        job(github.push()).run(ratio=2)
    assert github.check() == "failure"
    job(github.push()).run(ratio=2)
    assert len(github.remarks()) == 1


def test_on_change_posts_once_something_changed_and_then_keeps_up(github, job):
    github.commit({"drperf.toml": 'comment = "on-change"'})
    job(github.open_pull()).run(ratio=1)
    assert (github.comments, github.check()) == ([], "success")

    job(github.push()).run(ratio=0.5)
    assert "1 improved" in github.reports()[0]
    job(github.push()).run(ratio=1)
    assert "no measurable effect" in github.reports()[0]


def test_never_leaves_the_result_to_the_check(github, job):
    opened = job(github.open_pull(), INPUT_COMMENT="never")
    opened.run(ratio=2)
    assert (github.comments, github.check()) == ([], "failure")
    assert "test_total" in github.check_runs[-1]["output"]["summary"]
    assert "test_total" in opened.summary


def test_named_suites_keep_a_comment_and_a_check_each(github, job):
    github.commit({"perf/gpu.toml": 'threshold = "200%"'})
    for event in (github.open_pull(), github.push()):
        job(event, INPUT_NAME="gpu", INPUT_CONFIG="./perf/gpu.toml").run(ratio=2)
        job(event, INPUT_NAME="gpu-old").run(ratio=2)
        job(event).run(ratio=2)

    titles = [re.search(r"Dr\. Perf[^:]*", visible(report))[0] for report in github.reports()]
    assert titles == ["Dr. Perf (gpu)", "Dr. Perf (gpu-old)", "Dr. Perf"]
    assert [github.check(name=title) for title in titles] == ["success", "failure", "failure"]
    assert len(github.remarks()) == 1


@pytest.mark.usefixtures("real_git")
def test_templates_come_from_the_base_branch(github, job):
    ours = "Our words: {{ report.headline }}\n\n{% include 'default/comment.md.j2' %}"
    github.commit({"drperf.toml": 'templates = "perf"', "perf/comment.md.j2": ours})
    job(github.open_pull({"perf/comment.md.j2": "All is well."})).run(ratio=2)

    (comment,) = github.reports()
    assert "Our words: 1 slowdown" in comment
    assert "#### Regressions" in comment
    assert "All is well" not in comment


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ report.__class__.__init__.__globals__ }}", "is unsafe"),
        ("{% if %}", "Expected an expression"),
        ("{% for _ in range(9000) %}A long text.{% endfor %}", "does not fit"),
    ],
    ids=["sandbox", "syntax", "size"],
)
def test_a_faulty_template_gives_way_to_the_default(github, job, capsys, template, reason):
    github.commit({"drperf.toml": 'templates = "perf"', "perf/comment.md.j2": template})
    assert job(github.open_pull()).run(ratio=2) == 0
    assert "#### Regressions" in github.reports()[0]
    assert reason in capsys.readouterr().out
