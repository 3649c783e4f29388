"""`/perf accept`, and the state in which it is kept."""

import hashlib
import json
from pathlib import Path

import pytest
from fake_github import AUTHOR, MAX_COMMENT
from fake_runner import BENCHMARK

from drperf.model import Failure, Measurement, TimeSample

TWO_OF_THREE = {"test_adam[large]": 2, "test_theta": 2, "test_sgd": 1}


def accept(github, job, arguments, **variables):
    accepting = job(github.say("maintainer", f"/perf accept {arguments}"), **variables)
    assert accepting.step(None) == 0
    assert accepting.outputs == {"conclusion": "skipped"}


def test_an_acceptance_turns_the_check_green_survives_pushes_and_lapses(github, job):
    job(github.open_pull()).run(ratio=2)
    accept(github, job, "Needed for Correctness, says @everyone <b>", GITHUB_RUN_ID="43")
    (comment,) = github.reports()
    assert "/actions/runs/42" in comment
    assert "✅ **Dr. Perf: 1 accepted regression.**" in comment
    assert "`maintainer` **accepted** `test_total`: Needed for Correctness" in comment
    assert "`@everyone` `<b>`" in comment
    assert ["!", "Accepted", "1"] in map(str.split, comment.splitlines())
    assert (github.check(), github.reactions[-1][1]) == ("success", "+1")

    pushed = job(github.push(), INPUT_FAIL_ON_REGRESSION="true")
    assert pushed.run(ratio=2.05) == 0
    (row,) = json.loads(Path(pushed.outputs["report"]).read_text())["benchmarks"]
    assert (row["accepted"]["by"], row["metrics"]["time"]["verdict"]) == ("maintainer", "worse")
    assert github.check() == "success"

    job(github.push()).run(ratio=2.3)
    assert "The acceptance by `maintainer` has lapsed" in github.reports()[0]
    assert github.check() == "failure"

    accept(github, job, "still fine")
    assert github.check() == "success"
    job(github.push()).run({"test_total": 2.3, "test_other": 1.5})
    assert "1 slowdown, 1 accepted" in github.reports()[0]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("test_adam a better default", "`test_adam[large]`: a better default"),
        ("ADAM a better default", "`test_adam[large]`: a better default"),
        ("`*[large]` known", "`test_adam[large]`: known"),
        ("the price of safety", "2 benchmarks: the price of safety"),
        ('"test the new way"', "2 benchmarks: test the new way"),
        ("* known", "2 benchmarks: known"),
    ],
)
def test_a_pattern_is_told_from_a_reason(github, job, arguments, shown):
    job(github.open_pull()).run(TWO_OF_THREE)
    accept(github, job, arguments)
    assert f"**accepted** {shown}\n" in github.reports()[0]
    assert github.check() == ("success" if shown.startswith("2") else "failure")


def test_a_pattern_that_fits_no_regression_accepts_nothing(github, job):
    job(github.open_pull()).run(TWO_OF_THREE)
    before = github.reports()
    for arguments in ("test_adma a typo", "sgd is unchanged", "test_adam"):
        accept(github, job, arguments)
    assert [content for _, content in github.reactions] == ["confused"] * 3
    assert (github.reports(), github.check()) == (before, "failure")


def test_a_failure_is_accepted_for_its_kind_only(github, job):
    def fail(event, kind):
        failing = job(event)
        failing.step("plan")
        failure = Failure(kind=kind, message="too much")
        failing.write_run(
            benchmarks=[Measurement(id=BENCHMARK, status="new_failure", failure=failure)]
        )
        failing.step("publish")
        return github.check()

    assert fail(github.open_pull(), "oom") == "failure"
    accept(github, job, "the runner is too small")
    assert "too much" in github.reports()[0]
    assert [fail(github.push(), kind) for kind in ("oom", "crash")] == ["success", "failure"]


def test_a_doubt_can_be_accepted_but_not_the_regression_that_it_becomes(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    pairs = [TimeSample(base=[1] * 5, head=[ratio] * 5) for ratio in (0.7, 1.1, 1.6)]
    opened.write_run(benchmarks=[Measurement(id=BENCHMARK, status="compared", time=pairs)])
    opened.step("publish")
    assert "**In doubt:** `test_total`" in github.reports()[0]
    assert github.check() == "failure"

    accept(github, job, "the runner is noisy")
    assert "1 accepted doubt" in github.reports()[0]
    assert github.check() == "success"

    job(github.push()).run(ratio=1.2)
    assert "has lapsed" in github.reports()[0]
    assert github.check() == "failure"


def test_missing_evidence_cannot_be_accepted(github, job):
    opened = job(github.open_pull())
    opened.step("plan")
    opened.write_run(ratio=2, problems=["The budget ran out."])
    opened.step("publish")
    accept(github, job, "fine")
    assert github.check() == "failure"


def test_accepting_during_a_run_leaves_it_running_and_counts_for_it(github, job):
    job(github.open_pull()).run(ratio=2)
    pushed = job(github.push())
    pushed.step("plan")
    accept(github, job, "fine")
    assert "is measuring" in github.reports()[0]
    assert github.check() == "in_progress"

    pushed.write_run(ratio=2)
    pushed.step("publish")
    assert github.check() == "success"


@pytest.mark.parametrize("silence", ["never", "mute"])
def test_a_result_that_is_only_in_the_check_can_be_accepted(github, job, silence):
    github.commit({"drperf.toml": 'comment = "never"' if silence == "never" else ""})
    opened = github.open_pull()
    if silence == "mute":
        github.say(AUTHOR, "/perf mute")
    job(opened).run(ratio=2)
    assert github.comments_by() == []

    accept(github, job, "fine")
    job(github.push()).run(ratio=2)
    assert (len(github.comments_by()), github.check()) == (1, "success")


def test_a_copied_state_accepts_nothing(github, job):
    job(github.open_pull(number=8)).run(ratio=2)
    job(github.say("maintainer", "/perf accept fine", number=8)).step(None)
    opened = github.open_pull()
    github.say(AUTHOR, github.reports(number=8)[0])
    job(opened).run(ratio=2)
    assert github.check() == "failure"


def test_what_a_long_report_forgets_is_never_a_pass(github, job):
    names = [f"test_{hashlib.sha256(bytes(n)).hexdigest()}" for n in range(500)]
    job(github.open_pull()).run(dict.fromkeys(names, 2) | {"test_worst": 3})
    assert len(github.reports()[0]) < MAX_COMMENT

    rerun = job(github.say("maintainer", "/perf rerun -k worst"))
    rerun.run({"test_worst": 1})
    assert len(github.reports()[0]) < MAX_COMMENT
    assert "no room to remember" in github.reports()[0]
    assert rerun.verdicts["test_worst"] == "unchanged"


def test_a_word_that_was_taken_for_a_pattern_gets_a_reply(github, job):
    job(github.open_pull()).run(TWO_OF_THREE)
    accept(github, job, "adam is slower now")
    assert "`adam` was read as a pattern, which leaves 1 benchmark" in github.comments[-1].body


def test_an_acceptance_can_be_withdrawn_by_whoever_may_accept(github, job):
    job(github.open_pull()).run(TWO_OF_THREE)
    accept(github, job, "all known")
    job(github.say(AUTHOR, "/perf unaccept")).step(None)
    assert github.check() == "success"
    job(github.say("maintainer", "/perf unaccept `test_ADAM`")).step(None)
    assert (github.check(), "1 slowdown, 1 accepted" in github.reports()[0]) == ("failure", True)
    job(github.say("maintainer", "/perf unaccept")).step(None)
    job(github.push()).run(TWO_OF_THREE)
    assert (github.check(), "**accepted**" in github.reports()[0]) == ("failure", False)
