"""The state that the comment hides, as a format that lasts.

format1/ holds a comment that the first release posted, and the commits that it is about. Never
change them: every later release must pass these tests as they are.
"""

import json
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from fake_github import ACTIONS_BOT, AUTHOR, REPOSITORY, Pull, git
from fake_runner import FILE, visible

from drperf.errors import DrPerfError
from drperf.github.state.encoding import decode, encode

FORMAT1 = Path(__file__).with_name("format1")
COMMENT = (FORMAT1 / "comment.md").read_text(encoding="utf-8")
LINE = re.compile(r"<!-- drperf-state (.*) -->")
ACCEPTED = "`maintainer` **accepted** `test_adam`: the new rule is worth it"


def fields_of(comment):
    """Written out here, so that a change to the product cannot change it too."""
    fields = json.loads(LINE.search(comment)[1])
    return fields | json.loads(zlib.decompress(bytes.fromhex(fields.pop("packed"))))


def with_fields(comment, **changes):
    fields = fields_of(comment) | changes
    plain = {key: fields.pop(key) for key in ("format", "author")}
    line = json.dumps(plain | {"packed": zlib.compress(json.dumps(fields).encode()).hex()})
    return LINE.sub(f"<!-- drperf-state {line} -->", comment)


def holds(whole, part):
    """Whether `whole` is `part`, but for keys that have been added."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.fixture
def posted(real_git, github):
    """The frozen comment, on its pull request."""
    with (FORMAT1 / "commits.fast-export").open("rb") as commits:
        command = ["git", "-C", github.origin, "fast-import", "--quiet", "--force"]
        subprocess.run(command, stdin=commits, check=True, capture_output=True)
    git(github.origin, "reset", "--quiet", "--hard")
    base, head = git(github.origin, "rev-parse", "main", "refs/pull/7/head").split()
    github.pulls[7] = Pull(7, head, base, REPOSITORY)
    return github.add_comment(7, ACTIONS_BOT, COMMENT)


def test_every_stored_value_is_understood():
    understood = decode(COMMENT.splitlines()[1]).but(as_read={})
    assert holds(fields_of(encode(understood)), fields_of(COMMENT))


def test_a_later_run_keeps_the_result_then_the_count_and_the_acceptance(github, job, posted):
    posted.body = COMMENT.replace("\n", "\r\n")  # as GitHub's editor saves it
    pushed = job(github.push())
    pushed.step("plan")
    assert all(text in visible(posted.body) for text in ("is measuring", ACCEPTED, "test_sgd"))

    pushed.write_run({"test_adam": 2, "test_sgd": 1})
    pushed.step("publish")
    assert ACCEPTED in posted.body
    assert "Revised 2 times" in posted.body
    assert (github.comments_by(), github.check()) == ([posted.body], "success")


def test_accept_redraws_every_row_from_the_state(github, job, posted):
    posted.body = "\n".join(COMMENT.splitlines()[:2])
    job(github.say("maintainer", "/perf accept known")).step(None)
    shown = visible(posted.body)
    assert ACCEPTED in shown
    assert "**accepted** 2 benchmarks: known" in shown
    assert all(text in shown for text in ("test_idle", "no such layer", "Revised 1 time"))
    assert github.check() == "success"
    assert fields_of(posted.body)["raw_report"] == fields_of(COMMENT)["raw_report"]


def test_a_filtered_rerun_keeps_the_other_rows(github, job, posted):
    rerun = job(github.say("maintainer", "/perf rerun -k sgd"))
    rerun.run({"test_sgd": 1})
    rows = json.loads(Path(rerun.outputs["report"]).read_text())["benchmarks"]
    now = {row["id"]: row for row in rows}
    for row in fields_of(COMMENT)["raw_report"]["benchmarks"]:
        assert row["id"].endswith("test_sgd") or holds(now[row["id"]], row)
    assert now[f"{FILE}::test_sgd"]["metrics"]["time"]["verdict"] == "unchanged"
    assert ACCEPTED in posted.body
    assert "Revised 2 times" in posted.body
    assert (github.comments_by(), github.check()) == ([posted.body], "failure")


def test_what_a_later_release_added_outlives_our_changes(github, job, posted):
    before = fields_of(COMMENT)
    report, (terms,) = before["raw_report"], before["acceptances"]
    report["benchmarks"][0]["later"] = 1234567.891
    added = {"later": "-->", "raw_report": report, "acceptances": [terms | {"until": 3}]}
    posted.body = with_fields(COMMENT, **added)

    job(github.say("maintainer", "/perf accept test_sgd known")).step(None)
    after = fields_of(posted.body)
    assert after["acceptances"].pop()["reason"] == "known"
    assert {key: after[key] for key in added} == added
    assert posted.body.splitlines()[1].count("-->") == 1


def test_a_value_that_we_cannot_read_costs_no_other_and_is_kept(github, job, posted):
    unknown = {"showing": "<later -->", "raw_report": {"format": 2}}
    posted.body = with_fields(COMMENT, **unknown)
    job(github.say(AUTHOR, "/perf mute")).step(None)
    assert holds(fields_of(posted.body), unknown | {"muted": True})
    assert posted.body.splitlines()[1].count("-->") == 1

    job(github.push()).run({"test_adam": 2})
    assert github.check() == "success"


def test_damage_to_the_packed_part_spares_the_rest():
    state = decode(COMMENT.splitlines()[1].replace('"packed":"', '"packed":"zz'))
    assert (state.result_count, state.acceptances, state.raw_report) == (2, (), None)


def test_a_newer_format_is_refused_and_left_as_it_is(server, github, job, posted):
    running = job(github.push())
    running.step("plan")
    running.write_run(ratio=2)
    posted.body = newer = with_fields(posted.body, format=2)
    accept = job(github.say("maintainer", "/perf accept known"))

    for step, late in [("publish", running), ("plan", accept), ("plan", job(github.push()))]:
        with pytest.raises(DrPerfError, match=r"format 2 .* reads up to 1; upgrade"):
            late.step(step)
        assert github.comments_by() == [newer]
    assert running.verdicts == {"test_total": "worse"}
    assert github.check(running.plan["head"]) == "failure"
