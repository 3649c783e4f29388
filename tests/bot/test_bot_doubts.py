"""How far an acceptance reaches, and what the state keeps of doubts and mentions."""

import hashlib

import pytest

from drperf.github.display.texts import CheckMessage
from drperf.github.display.writes import writes_for
from drperf.github.state.acceptance import StoredAcceptance, accept, apply_acceptances
from drperf.github.state.encoding import decode, encode, fit
from drperf.github.state.partial_rerun import merge_rerun
from drperf.github.state.record import State
from drperf.github.state.transitions import ResultsArrived, Situation, advance
from drperf.judge.doubt import doubted_unless_any_is_decided
from drperf.model import Failure, Metric, Report, Result, Thresholds, conclude
from drperf.report.markdown import PullContext, render_comment

HEAD = "b" * 40
DOUBT = "It could be 40% slower. Raise the budget."
CRASH, OOM = (Failure(kind=kind, message="no") for kind in ("crash", "oom"))


def timed(ratio, verdict, spread=1.02, name="test_a", status="compared", better="lower", **fields):
    figures = {"ratio": ratio, "interval": (ratio / spread, ratio * spread), "better": better}
    time = Metric(unit="s", base=1, head=ratio, verdict=verdict, **figures)
    return Result(id=name, status=status, metrics={"time": time}, **fields)


def doubted(ratio=1.05, spread=1.4, **fields):
    return timed(ratio, "inconclusive", spread, doubt=DOUBT, **fields)


def leaking(head, base=0):
    ratio = head / base if base else None
    leak = Metric(unit="B", base=base, head=head, ratio=ratio, verdict="worse")
    return Result(id="test_a", status="compared", metrics={"leak": leak})


def report(*rows, head=HEAD, problems=(), **fields):
    verdict = {"conclusion": conclude(rows, problems), "problems": problems}
    return Report(base="a" * 40, head=head, benchmarks=rows, **verdict, **fields)


@pytest.mark.parametrize(
    ("accepted", "later", "holds"),
    [
        (doubted(), doubted(), True),
        (doubted(), doubted(1.3, 2), True),
        (doubted(0.9), doubted(1.2), True),
        (doubted(), doubted(4, 10), False),
        (doubted(better="higher"), doubted(0.3, 4, better="higher"), False),
        (doubted(), timed(1.1, "worse"), False),
        (doubted(), Result(id="test_a", status="new_failure", failure=CRASH), False),
        (doubted(), doubted(status="flaky", failure=CRASH), False),
        (doubted(status="flaky", failure=CRASH), doubted(), True),
        (doubted(status="flaky", failure=CRASH), doubted(status="flaky", failure=OOM), False),
        (
            doubted(status="flaky", failure=CRASH),
            Result(id="test_a", status="new_failure", failure=CRASH),
            False,
        ),
        (timed(2, "worse"), doubted(1.9), True),
        (timed(2, "worse"), doubted(3, 2), False),
        (leaking(1000), doubted(), False),
        (leaking(100_000), leaking(105_000), True),
        (leaking(100_000), leaking(102_000, base=2000), True),
        (leaking(100_000), leaking(200_000), False),
        (leaking(4000, base=2000), leaking(200_000), False),
    ],
)
def test_an_acceptance_reaches_no_further_than_what_was_seen(accepted, later, holds):
    terms = accept([accepted], Thresholds(), "maintainer", "fine")
    stored = decode(encode(State(acceptances=(terms,)))).acceptances
    assert apply_acceptances(report(accepted), stored).conclusion == "pass"
    after = apply_acceptances(report(later), stored)
    assert (after.conclusion == "pass") == holds
    assert ("has lapsed" in render_comment(after)) != holds


def test_the_first_releases_acceptance_of_a_change_with_no_ratio_holds():
    terms = StoredAcceptance(by="a", reason="b", ceilings={"test_a": {"leak": 1.1e12}})
    assert apply_acceptances(report(leaking(5000)), [terms]).conclusion == "pass"


def test_the_check_says_why_it_is_incomplete():
    message = CheckMessage.of_report(report(doubted()), PullContext(7, "main"))
    assert message.status == "incomplete"
    assert message.title == "Incomplete, a regression cannot be ruled out in 1 benchmark"
    assert DOUBT in message.summary


def test_a_partial_rerun_settles_only_the_doubts_that_it_measured():
    earlier = report(doubted(), doubted(name="test_b"), left_out=("test_c",))
    again = report(timed(1, "unchanged"), left_out=("test_b", "test_c"))
    merged = merge_rerun(earlier, again, "test_a")
    assert (merged.conclusion, merged.left_out) == ("incomplete", ("test_c",))
    last = report(timed(1, "unchanged", name="test_b"))
    assert merge_rerun(merged, last, "test_b").conclusion == "pass"

    pushed = merge_rerun(earlier, again.model_copy(update={"head": "c" * 40}), "test_a")
    assert [bool(row.doubt) for row in pushed.benchmarks] == [False, True]
    assert pushed.left_out == ("test_c",)


@pytest.mark.parametrize(
    ("verdict", "conclusion"), [("unchanged", "incomplete"), ("worse", "fail")]
)
def test_a_rerun_that_stopped_short_can_confirm_a_doubt_but_not_clear_it(verdict, conclusion):
    short = report(timed(1.02, verdict), problems=("The budget ran out.",))
    assert merge_rerun(report(doubted()), short, "test_a").conclusion == conclusion


def test_a_shortened_state_keeps_what_the_comment_names_and_counts_the_rest():
    names = [hashlib.sha256(bytes(n)).hexdigest() for n in range(900)]
    rows = [timed(0.5, "better", name=name) for name in names[:500]]
    rows += [Result(id="test_gone", status="removed"), doubted()]
    kept = fit(State(raw_report=report(*rows, left_out=names[500:]))).report
    assert len(kept.benchmarks) < 500
    assert (kept.conclusion, kept.problems) == ("incomplete", ())
    visible = render_comment(kept).partition("<details>")[0]
    assert all(text in visible for text in ("test_gone", DOUBT, "47 more", "350 more benchmarks"))


def test_doubts_that_the_state_forgets_still_bar_a_pass():
    rows = [doubted(name=hashlib.sha256(bytes(n)).hexdigest()) for n in range(600)]
    assert "no room to remember" in fit(State(raw_report=report(*rows))).report.problems[0]


@pytest.mark.parametrize(
    ("other", "news"),
    [
        (Result(id="test_b", status="removed"), True),
        (Result(id="test_b", status="skipped", newly_skipped=True), True),
        (timed(1, "unchanged", name="test_b", edited=True), True),
        (timed(0.01, "better", name="test_b", cautions=("It is too good.",)), True),
        (Result(id="test_b", status="skipped"), False),
    ],
)
def test_a_change_to_the_suite_is_worth_a_first_comment(other, news):
    event, at = ResultsArrived(1, report(timed(1, "unchanged"), other)), Situation(HEAD, HEAD)
    writes = writes_for(event, State(), advance(State(), event, at), at, "on-change")
    assert (writes.comment == "edit or create") == news


def test_a_partial_rerun_of_a_narrowly_undecided_row_keeps_the_pass():
    narrow = timed(1.02, "inconclusive", 1.05)
    earlier = report(narrow, timed(1, "unchanged", name="test_b"))
    again = report(*doubted_unless_any_is_decided([narrow]))
    assert (earlier.conclusion, again.conclusion) == ("pass", "incomplete")
    assert merge_rerun(earlier, again, "test_a").conclusion == "pass"
