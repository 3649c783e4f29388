"""Which of the comment, the mention and the check a change of state calls for. No I/O."""

from dataclasses import dataclass, replace
from typing import Literal

from drperf.github.display.texts import SUPERSEDED, CheckMessage
from drperf.github.runner.tasks import CLOSED, OPTED_OUT
from drperf.github.state.record import State
from drperf.github.state.transitions import (
    Accepted,
    Muted,
    OptedOut,
    ResultsArrived,
    RunFailed,
    RunStarted,
    Situation,
    Skipped,
    StateEvent,
    Unaccepted,
    WritesCrossed,
)
from drperf.model import Report
from drperf.report.groups import group_results
from drperf.report.mentions import is_news

Posting = Literal["leave", "edit", "edit or create"]


@dataclass(frozen=True)
class Writes:
    comment: Posting = "leave"
    check: Report | CheckMessage | None = None
    redraw: bool = False  # draw the result anew, in place of keeping the comment's text of it
    mention: bool = False
    # The comment is written even where it is muted, and the check only if that write succeeds.
    amendment: bool = False
    remark: str | None = None  # for the log


def writes_for(event: StateEvent, before: State, after: State, at: Situation, mode: str) -> Writes:
    """`after` is what `advance` made of `before`. `mode` is the config's `comment`."""
    if after is before:
        return _for_late(event, before, at)
    report = after.report_on(at.head)

    def posting(*, news: bool) -> Posting:
        return "edit or create" if mode == "always" or (mode == "on-change" and news) else "edit"

    match event, after.showing:
        case Muted(muted=muted), _:
            # With no comment there is nothing to edit, and later runs find the command itself.
            return Writes("edit", redraw=not muted, amendment=True)
        case Accepted() | Unaccepted() | WritesCrossed(), showing:
            check = None if showing == "paused" else report
            return Writes("edit or create", check, redraw=True, amendment=True)
        case RunStarted(), _:
            measuring = CheckMessage("running", "Measuring", f"Measuring {at.head[:7]}.")
            return Writes(posting(news=False), measuring)
        case Skipped(), "result":
            return Writes("edit or create", report, amendment=True)
        case Skipped(reason), _:
            return Writes("edit", CheckMessage.of_skip(reason))
        case _, "paused":
            comment: Posting = "leave" if before.showing == "paused" else "edit"
            meanwhile = "not posting: the pull request opted out meanwhile"
            remark = None if isinstance(event, OptedOut) else meanwhile
            return Writes(comment, CheckMessage.of_skip(OPTED_OUT), remark=remark)
        case _, "skipped":  # closed during the run; unlike a skip, that lets no check pass
            stopped = replace(CheckMessage.of_skip(CLOSED), status="cancelled")
            return Writes("edit", report or stopped)
        case RunFailed(reason=reason, keyword=keyword), _:
            failed = (
                SUPERSEDED if at.moved_on else CheckMessage.of_error("Could not measure", reason)
            )
            # Most often a push cancelled the run, which is no reason for a first comment.
            return Writes(posting(news=not at.moved_on), report if keyword and report else failed)
        case ResultsArrived() as arrived, _:
            result, mention = arrived.report(before), after.notified and not before.notified
            return Writes(posting(news=_is_news(result)), result, redraw=True, mention=mention)
    return Writes()


def _for_late(event: StateEvent, state: State, at: Situation) -> Writes:
    if not isinstance(event, ResultsArrived | RunFailed):
        return Writes()
    remark = "not posting: the comment is already about a newer run"
    if state.head == at.head:
        return Writes(remark=remark)
    # The newer run is of another commit, so no other job will finish this one's check.
    check = SUPERSEDED if isinstance(event, RunFailed) else event.report(state)
    return Writes(check=check, remark=remark)


def _is_news(report: Report) -> bool:
    groups = group_results(report)
    if report.conclusion != "pass" or groups["improved"] or groups["suspect"] or groups["fixed"]:
        return True
    return bool(report.warnings) or any(map(is_news, report.benchmarks))
