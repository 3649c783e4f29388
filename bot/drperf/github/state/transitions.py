"""`advance`, the one function by which the state changes. No I/O and no clock."""

from dataclasses import dataclass
from typing import ClassVar, assert_never

from drperf.github.runner.tasks import CLOSED, OPTED_OUT
from drperf.github.state.acceptance import (
    StoredAcceptance,
    add_acceptance,
    apply_acceptances,
    withdraw,
)
from drperf.github.state.partial_rerun import merge_rerun
from drperf.github.state.record import State, later_than
from drperf.model import Report
from drperf.text import one_line

_REMEMBERED_COMMANDS = 30


@dataclass(frozen=True)
class Situation:
    """What a job knows, besides the state, when it reports an event."""

    head: str  # the commit that the job is about
    latest: str  # the pull request's head
    now: float = 0
    run_url: str | None = None
    newest_comment: int = 0  # its id
    closed: bool = False
    opted_out: bool = False  # the pull request has the skip label
    fork: bool = False

    @property
    def moved_on(self) -> bool:
        return self.head != self.latest


@dataclass(frozen=True)
class RunStarted:
    started: float
    check: str  # the config's


@dataclass(frozen=True)
class ResultsArrived:
    started: float
    measured: Report
    keyword: str | None = None  # of `/perf rerun -k`
    notify: bool = False  # the config wants the author told of the first red result

    def raw_report(self, state: State) -> Report:
        """What was measured, with the rows of the state's report that `-k` did not select."""
        if self.keyword:
            return merge_rerun(state.raw_report, self.measured, self.keyword)
        return self.measured

    def report(self, state: State) -> Report:
        """The same, with the state's acceptances."""
        return apply_acceptances(self.raw_report(state), state.acceptances)


@dataclass(frozen=True)
class RunFailed:
    """A run ended without results, or could not start."""

    started: float
    reason: str
    keyword: str | None = None


@dataclass(frozen=True)
class Skipped:
    """The project's settings leave the commit unmeasured."""

    reason: str


@dataclass(frozen=True)
class OptedOut:
    """The pull request has the skip label."""

    reason: ClassVar[str] = OPTED_OUT


@dataclass(frozen=True)
class Accepted:
    command: int  # the id of the comment that asked
    terms: StoredAcceptance


@dataclass(frozen=True)
class Unaccepted:
    command: int
    rows: frozenset[str]


@dataclass(frozen=True)
class Muted:
    command: int | None  # `None` where the command came before there was a comment to remember it
    muted: bool


@dataclass(frozen=True)
class MentionFailed:
    """The author could not be told of the red result, so the next one must tell them."""


@dataclass(frozen=True)
class WritesCrossed:
    """Two jobs wrote at once, and left the comment and the check with different acceptances."""


StateEvent = (
    RunStarted
    | ResultsArrived
    | RunFailed
    | Skipped
    | OptedOut
    | Accepted
    | Unaccepted
    | Muted
    | MentionFailed
    | WritesCrossed
)


def advance(state: State, event: StateEvent, at: Situation) -> State:
    """The state after `event`. It is `state` itself where the event is late or repeated."""
    changed = _changed(state, event, at)
    return state if changed is None else changed.but(saved=later_than(state.saved, at.now))


def _changed(state: State, event: StateEvent, at: Situation) -> State | None:
    match event:
        case RunStarted():
            return _start(state, event, at)
        case ResultsArrived() | RunFailed():
            return _end(state, event, at)
        case Skipped(reason):
            return _skip(state, reason, at)
        case OptedOut():
            return _take_over(state, at).but(showing="paused", detail=OPTED_OUT)
        case Accepted(command, terms):
            return _obey(state, command, acceptances=add_acceptance(state.acceptances, terms))
        case Unaccepted(command, rows):
            return _obey(state, command, acceptances=withdraw(state.acceptances, rows))
        case Muted(command, muted):
            return _obey(state, command, muted=muted)
        case MentionFailed():
            return state.but(notified=False)
        case WritesCrossed():
            return state  # saved anew, so that it replaces both copies
        case _:
            assert_never(event)


def _start(state: State, event: RunStarted, at: Situation) -> State | None:
    is_late = state.started >= event.started if state.head == at.head else state.head == at.latest
    if is_late:
        return None
    return _take_over(state, at, event.started).but(showing="running", check=event.check)


def _end(state: State, event: ResultsArrived | RunFailed, at: Situation) -> State | None:
    if _shows_a_newer_run(state, event, at):
        return None
    if at.opted_out:
        return _changed(state, OptedOut(), at)
    if at.closed and (
        isinstance(event, RunFailed) or event.report(state).conclusion == "incomplete"
    ):
        return _take_over(state, at).but(showing="skipped", detail=CLOSED)
    ended = _take_over(state, at, event.started)
    if isinstance(event, RunFailed):
        return ended.but(showing="error", detail=one_line(event.reason, 1000))
    ended = ended.but(
        showing="result",
        raw_report=event.raw_report(state),
        result_count=state.result_count + 1,
        commands_after=at.newest_comment,
    )
    if not event.keyword:
        ended = ended.but(full_run_started=event.started)
    is_current = not (at.moved_on or at.closed)
    if event.notify and is_current and event.report(state).conclusion == "fail":
        ended = ended.but(notified=True)
    return ended


def _shows_a_newer_run(state: State, event: ResultsArrived | RunFailed, at: Situation) -> bool:
    if state.head != at.head:
        return at.moved_on and (state.head == at.latest or state.started > event.started)
    # Results are worth showing unless later ones cover every benchmark.
    rival = state.started if isinstance(event, RunFailed) else state.full_run_started
    return rival > event.started


def _skip(state: State, reason: str, at: Situation) -> State | None:
    """A run that somebody asked for outlasts a skip, as when the pull request is reopened."""
    if state.report_on(at.head):
        return state.but(showing="result") if state.showing == "paused" else None
    if (state.showing, state.head) == ("running", at.head) and not at.fork:
        return None
    return _take_over(state, at).but(showing="skipped", detail=reason)


def _take_over(state: State, at: Situation, started: float = 0) -> State:
    """The state, made to be about this job's commit and run."""
    if state.head == at.head:
        state = state.but(started=max(started, state.started))
    else:
        state = state.but(started=started, full_run_started=0)
    if state.commands_after is None:
        state = state.but(commands_after=at.newest_comment)
    return state.but(head=at.head, run_url=at.run_url, detail=None)


def _obey(state: State, command: int | None, **changes: object) -> State | None:
    if command is None:
        return state.but(**changes)
    if command in state.obeyed:
        return None
    obeyed = sorted([*state.obeyed, command])[-_REMEMBERED_COMMANDS:]
    return state.but(obeyed=tuple(obeyed), **changes)
