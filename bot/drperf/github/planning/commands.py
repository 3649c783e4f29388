"""The `/perf` commands. Each is a function and a line in `COMMANDS`."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from drperf.github.api.transport import ApiError
from drperf.github.display.comments import Comments
from drperf.github.display.display import Display
from drperf.github.planning.pull_handle import PullHandle
from drperf.github.runner.job import log
from drperf.github.runner.tasks import (
    CLOSED,
    OPTED_OUT,
    RUN_LABEL,
    SKIP_LABEL,
    CommandRequest,
    RunRequest,
)
from drperf.github.state.acceptance import accept, add_acceptance, needs_acceptance
from drperf.github.state.encoding import MAX_LENGTH, encode
from drperf.github.state.transitions import Accepted, Muted, OptedOut, Unaccepted
from drperf.model import Result, matches
from drperf.report.escape import code
from drperf.report.markdown import title
from drperf.text import one_line, plural

_COMMIT = r"(?:\S+/commits?/)?`?([0-9a-f]{7,64})`?"
# The expression runs to the end of the line, so a commit after it must be spelled in full.
_RERUN_ARGUMENTS = re.compile(
    rf"(?:{_COMMIT})? ?(?:-k[ =]?(.+?)(?: ([0-9a-f]{{40}}))?)?", re.IGNORECASE | re.ASCII
)
_QUOTED = re.compile(r"[\"'`“‘](.*)[\"'`”’]")
_EXPRESSION = re.compile(r"(?!-)[\w:+\-.\[\]/\\() ]{1,300}")
_QUOTED_FIRST = re.compile(r"[\"'`“‘](.+?)[\"'`”’](?: (.*))?")
_LIKE_AN_ID = re.compile(r"\*|\w_|_\w|\w\[|::|\.py$")
_MAX_REASON = 300


class Access(Enum):
    ANYONE = "anyone"
    AUTHOR = "the author, or write access"
    WRITE = "write access"


class Hint(Exception):
    """The command cannot be carried out as written. The message is Markdown, for a reply."""


class Denial(Exception):
    """The command will not be carried out. The message is Markdown, and completes "because …"."""


class AlreadyObeyed(Exception):
    """Another job, or an earlier attempt, has carried the command out."""


@dataclass(frozen=True)
class Invocation:
    """One comment's command, with the means to carry it out and to answer."""

    handle: PullHandle
    request: CommandRequest

    @property
    def arguments(self) -> str:
        return self.request.text.arguments

    @property
    def title(self) -> str:
        return title(self.handle.job.inputs.name)

    def display(self) -> Display:
        """The display, freshly read, for a command that changes the state."""
        display = self.handle.display()
        if self.request.comment in display.state.obeyed:
            raise AlreadyObeyed
        return display

    def react(self, reaction: str) -> None:
        """A reaction is a courtesy, which is never worth a failed job."""
        try:
            self.handle.client.react(self.request.comment, reaction)
        except ApiError as error:
            log(str(error))

    def reply(self, markdown: str) -> None:
        """Answer once, however many suites or attempts handle this comment."""
        digest = hashlib.sha256(markdown.encode()).hexdigest()[:8]
        comments = Comments(self.handle.client, self.request.number, self.handle.job.inputs.name)
        comments.say_once(f"reply {self.request.comment} {digest}", markdown)


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str  # as help shows them
    summary: str
    access: Access
    run: Callable[[Invocation], RunRequest | None]  # gives what to measure, if anything
    changes_state: bool = False  # through `Invocation.display`

    @property
    def usage(self) -> str:
        return f"`{f'/perf {self.name} {self.arguments}'.strip()}`"


def _rerun(call: Invocation) -> RunRequest:
    pull = call.handle.pull
    if pull.state != "open":
        raise Denial(CLOSED)
    if pull.has_label(SKIP_LABEL):
        # Where forks start no run, nothing else could resolve the check.
        call.handle.display().apply(OptedOut(), tolerate=lambda error: error.refused)
        raise Denial(OPTED_OUT)
    if not (match := _RERUN_ARGUMENTS.fullmatch(call.arguments)):
        raise Hint(
            f"{code(call.arguments, 60)} is not understood. Write {COMMANDS['rerun'].usage}."
        )
    head = _commit(call, (match[1] or match[3] or "").lower())
    return RunRequest(pull.number, head, explicit=True, keyword=match[2] and _keyword(match[2]))


def _commit(call: Invocation, named: str) -> str:
    head = call.handle.pull.head
    if len(named) == len(head):
        return named
    # The author could push between the review and our look-up, and can match an abbreviation.
    if call.handle.fork:
        raise Hint(
            "On a fork, name the commit that you have reviewed, in full. "
            f"For the current head, that is `/perf rerun {head}`."
        )
    if not head.startswith(named):
        raise Hint(f"`{named}` is not the head of this pull request. Name an earlier one in full.")
    return head


def _keyword(text: str) -> str:
    keyword = (quoted[1] if (quoted := _QUOTED.fullmatch(text)) else text).strip()
    depths = [keyword.count("(", 0, i) - keyword.count(")", 0, i) for i in range(len(keyword) + 1)]
    if not _EXPRESSION.fullmatch(keyword) or min(depths) < 0 or depths[-1]:
        raise Hint(f"{code(keyword, 60)} is not a `-k` expression, such as `adam and not large`.")
    return keyword


def _accept(call: Invocation) -> None:
    say_why = Hint(f"Say why: {COMMANDS['accept'].usage}.")
    if not call.arguments:
        raise say_why
    display = call.display()
    state, who = display.state, call.title
    if (report := state.raw_report) is None:
        raise Hint(f"{who} has no result to accept yet.")
    pattern, reason = _split(call.arguments, report.benchmarks)
    candidates = list(filter(needs_acceptance, report.benchmarks))
    rows = [row for row in candidates if matches(pattern.lower(), row.id.lower())]
    if not rows:
        which = f" that matches {code(pattern, 60)}" if candidates else ""
        raise Hint(
            f"{who} found no regression, new failure or doubt{which}, so nothing was accepted."
        )
    if not reason:
        raise say_why
    # Those that are accepted already keep their own reason, unless they are all that was meant.
    open_rows = {row.id for row in (state.report or report).benchmarks if needs_acceptance(row)}
    rows = [row for row in rows if row.id in open_rows] or rows
    terms = accept(
        rows, report.settings.thresholds, call.request.author, one_line(reason, _MAX_REASON)
    )
    acceptances = add_acceptance(state.acceptances, terms)
    if len(encode(state.but(acceptances=acceptances, raw_report=None))) > MAX_LENGTH // 2:
        raise Hint("That is too many benchmarks to remember. Use the `skip-perf` label instead.")
    display.apply(Accepted(call.request.comment, terms))
    guessed = pattern.isalpha() and call.arguments.startswith(pattern)
    if guessed and (left := open_rows - terms.ceilings.keys()):
        call.reply(
            f"{code(pattern, 60)} was read as a pattern, which leaves "
            f"{plural(len(left), 'benchmark')} flagged. `/perf accept * REASON` accepts all."
        )


def _split(arguments: str, rows: Sequence[Result]) -> tuple[str, str]:
    """Split into a pattern and a reason. In doubt a word is a pattern, which accepts less."""
    if quoted := _QUOTED_FIRST.fullmatch(arguments):
        if quoted[2]:
            return quoted[1], quoted[2]
        arguments = quoted[1]
    first, _, rest = arguments.partition(" ")
    word = first.rstrip(",:")
    if _LIKE_AN_ID.search(word) and "://" not in word:
        return word, rest
    # A plain word is one if it tells the benchmarks apart; "the" in `test_theta` does not.
    whole = re.compile(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", re.IGNORECASE)
    named = sum(bool(whole.search(row.id)) for row in rows)
    return (word, rest) if len(word) > 1 and 0 < named < len(rows) else ("*", arguments)


def _unaccept(call: Invocation) -> None:
    display = call.display()
    stored, pattern = display.state.acceptances, call.arguments.strip("\"'`“”‘’").lower() or "*"
    rows = {row for terms in stored for row in terms.ceilings if matches(pattern, row.lower())}
    if not rows:
        raise Hint(f"{call.title} has no such acceptance to withdraw.")
    display.apply(Unaccepted(call.request.comment, frozenset(rows)))


def _mute(call: Invocation) -> None:
    call.display().apply(Muted(call.request.comment, muted=True))


def _unmute(call: Invocation) -> None:
    call.display().apply(Muted(call.request.comment, muted=False))


def _help(call: Invocation) -> None:
    rows = (f"| {c.usage} | {c.summary} | {c.access.value} |" for c in COMMANDS.values())
    labels = (
        f"The `{SKIP_LABEL}` label opts a pull request out. "
        f"The `{RUN_LABEL}` label measures one that would be skipped."
    )
    call.reply("\n".join(["| Dr. Perf command | Does | Who |", "|:--|:--|:--|", *rows, "", labels]))


_ALL = (
    Command(
        "rerun",
        "[COMMIT] [-k EXPR]",
        "Measures again: all benchmarks, or those that match. On a fork, name the commit in full.",
        Access.WRITE,
        _rerun,
    ),
    Command(
        "accept",
        "[PATTERN] REASON",
        "Accepts the regressions, new failures and doubts that match, or all, until they grow.",
        Access.WRITE,
        _accept,
        changes_state=True,
    ),
    Command(
        "unaccept",
        "[PATTERN]",
        "Withdraws the acceptances that match, or all.",
        Access.WRITE,
        _unaccept,
        changes_state=True,
    ),
    Command(
        "mute",
        "",
        "Stops the comments on this pull request. The check still runs.",
        Access.AUTHOR,
        _mute,
        changes_state=True,
    ),
    Command("unmute", "", "Resumes the comments.", Access.AUTHOR, _unmute, changes_state=True),
    Command("help", "", "Shows this list.", Access.ANYONE, _help),
)
COMMANDS = {command.name: command for command in _ALL}
