"""The state's transitions and the writes that they call for, as pure functions."""

from dataclasses import replace

import pytest
from fake_runner import FILE, measurement
from hypothesis import given, settings
from hypothesis import strategies as st

from drperf.github.display.writes import writes_for
from drperf.github.state.acceptance import accept
from drperf.github.state.encoding import decode, encode
from drperf.github.state.record import State
from drperf.github.state.transitions import (
    Accepted,
    MentionFailed,
    Muted,
    OptedOut,
    ResultsArrived,
    RunFailed,
    RunStarted,
    Situation,
    Skipped,
    Unaccepted,
    WritesCrossed,
    advance,
)
from drperf.judge import judge
from drperf.model import Report, Run, Thresholds

OLD, NEW = COMMITS = ("a" * 40, "b" * 40)
ROW = f"{FILE}::test_total"
REPORTS = {
    (head, ratio): judge(
        Run(base="0" * 40, head=head, benchmarks=[measurement(ratio)]), Thresholds()
    )
    for head in COMMITS
    for ratio in (1, 2)
}
TERMS = accept(REPORTS[NEW, 2].benchmarks, Thresholds(), "maintainer", "fine")
CURRENT = Situation(NEW, latest=NEW)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

commits, moments, ids = st.sampled_from(COMMITS), st.integers(1, 9), st.integers(1, 5)
rarely, keywords = st.sampled_from([False, False, True]), st.sampled_from([None, None, "total"])


def steps_on(head):
    """An event, with the situation of the job that reports it. Clocks may disagree."""
    reports = st.sampled_from([1, 2]).map(lambda ratio: REPORTS[head, ratio])
    events = st.one_of(
        st.builds(RunStarted, moments, st.just("blocking")),
        st.builds(ResultsArrived, moments, reports, keywords, st.booleans()),
        st.builds(RunFailed, moments, st.just("It crashed."), keywords),
        st.builds(Accepted, ids, st.just(TERMS)),
        st.builds(Unaccepted, ids, st.just(frozenset([ROW]))),
        st.builds(Muted, ids, st.booleans()),
        st.sampled_from([Skipped("it is a draft"), OptedOut(), MentionFailed(), WritesCrossed()]),
    )
    pull = {"closed": rarely, "opted_out": rarely, "fork": rarely}
    return st.tuples(events, st.builds(Situation, st.just(head), commits, moments, **pull))


steps = steps_on(OLD) | steps_on(NEW)


def after(*history, state=None):
    """The state after events, each of which may be paired with its situation."""
    state = state or State()
    for step in history:
        state = advance(state, *(step if isinstance(step, tuple) else (step, CURRENT)))
    return state


def result(started, ratio, head=NEW, **fields):
    return ResultsArrived(started, REPORTS[head, ratio], **fields)


states = st.lists(steps, max_size=6).map(lambda history: after(*history))


@seeded
@given(states, steps)
def test_what_holds_after_any_event(state, step):
    event, at = step
    once = advance(state, event, at)
    writes = writes_for(event, state, once, at, "always")

    # Repeating it changes nothing, except that each result counts as a revision.
    twice = advance(once, event, at)
    assert twice.but(saved=once.saved, result_count=once.result_count) == once
    # A change is saved as later, whatever the runner's clock says.
    assert once is state or once.saved > state.saved
    # What changes nothing leaves the comment alone.
    assert once is not state or writes.comment == "leave"
    # Only a command changes what commands decide.
    assert isinstance(event, Accepted | Unaccepted) or once.acceptances == state.acceptances
    assert isinstance(event, Muted) or once.muted == state.muted
    # A check passes or fails on a report only if that is of the check's own commit.
    assert not isinstance(writes.check, Report) or writes.check.head == at.head
    # The author is told only of a red result on the latest commit, and once.
    if writes.mention:
        assert (once.report.conclusion, at.moved_on, state.notified) == ("fail", False, False)
    stored = decode(encode(once)).but(as_read={})
    assert stored.but(raw_report=None) == once.but(raw_report=None)


@seeded
@given(states, commits, moments, st.booleans(), st.booleans())
def test_an_older_run_never_overwrites_a_newer_one(state, head, started, closed, opted_out):
    newer = after(RunStarted(10, "blocking"), result(10, 1), state=state)
    at = Situation(head, latest=NEW, closed=closed, opted_out=opted_out)
    for event in (RunStarted(started, "off"), result(started, 2, head), RunFailed(started, "")):
        assert advance(newer, event, at) is newer
        # The older run still ends its own commit's check.
        ends_a_check = head == OLD and not isinstance(event, RunStarted)
        assert bool(writes_for(event, newer, newer, at, "always").check) == ends_a_check


@seeded
@given(states, st.sampled_from([result(10, 2), RunFailed(10, "")]), st.booleans(), st.booleans())
def test_a_run_that_ends_is_not_left_running(state, ending, closed, opted_out):
    at = replace(CURRENT, closed=closed, opted_out=opted_out)
    running = after(RunStarted(10, "blocking"), state=state)
    ended = advance(running, ending, at)
    check = writes_for(ending, running, ended, at, "always").check
    assert (running.showing, ended.showing == "running") == ("running", False)
    assert isinstance(check, Report) or check.status != "running"


@pytest.mark.parametrize(
    ("history", "showing"),
    [
        ([Skipped("it is a draft")], "skipped"),
        ([RunStarted(1, "off"), Skipped("it is a draft")], "running"),
        (
            [RunStarted(1, "off"), (Skipped("it is a draft"), replace(CURRENT, fork=True))],
            "skipped",
        ),
        ([result(1, 2), Skipped("it is a draft")], "result"),
        ([result(1, 2), OptedOut(), Skipped("it is a draft")], "result"),
        ([(result(1, 2), replace(CURRENT, opted_out=True))], "paused"),
        ([(result(1, 2), replace(CURRENT, closed=True))], "result"),
        ([(RunFailed(1, "It crashed."), replace(CURRENT, closed=True))], "skipped"),
        ([RunStarted(2, "off"), RunFailed(1, "It crashed.")], "running"),
        ([result(2, 1, keyword="total"), RunStarted(3, "off"), result(1, 2)], "result"),
    ],
)
def test_what_a_history_leaves_showing(history, showing):
    assert after(*history).showing == showing


def test_a_command_is_obeyed_once():
    history = [
        result(1, 2),
        Accepted(5, TERMS),
        Unaccepted(6, frozenset([ROW])),
        Accepted(5, TERMS),
    ]
    conclusions = [after(*history[:count]).report.conclusion for count in (1, 2, 3, 4)]
    assert conclusions == ["fail", "pass", "fail", "fail"]
