"""`/perf accept`."""

import re
from collections.abc import Sequence

from drperf.github.planning.commands.command import Access, Command, Hint, Invocation
from drperf.github.state.acceptance import accept, add_acceptance
from drperf.github.state.encoding import encode
from drperf.github.state.fitting import MAX_LENGTH
from drperf.model import Result, matches
from drperf.report.escape import code
from drperf.report.markdown import title
from drperf.text import one_line, plural

_QUOTED_FIRST = re.compile(r"[\"'`“‘](.+?)[\"'`”’](?: (.*))?")
_LIKE_AN_ID = re.compile(r"\*|\w_|_\w|\w\[|::|\.py$")
_MAX_REASON = 300


def _run(call: Invocation) -> None:
    if not call.arguments:
        raise Hint(f"Say why: {COMMAND.usage}.")
    display = call.display()
    state, who = display.state, title(display.context.name)
    if (report := state.raw_report) is None:
        raise Hint(f"{who} has no result to accept yet.")
    pattern, reason = _split(call.arguments, report.benchmarks)
    flagged = [row for row in report.benchmarks if row.flagged]
    rows = [row for row in flagged if matches(pattern.lower(), row.id.lower())]
    if not rows:
        which = f" that matches {code(pattern, 60)}" if flagged else ""
        raise Hint(f"{who} found no regression or new failure{which}, so nothing was accepted.")
    if not reason:
        raise Hint(f"Say why: {COMMAND.usage}.")
    # Those that are accepted already keep their own reason, unless they are all that was meant.
    open_rows = {row.id for row in (state.report or report).benchmarks if row.flagged}
    rows = [row for row in rows if row.id in open_rows] or rows
    terms = accept(
        rows, report.settings.thresholds, call.request.author, one_line(reason, _MAX_REASON)
    )
    acceptances = add_acceptance(state.acceptances, terms)
    if len(encode(state.but(acceptances=acceptances, raw_report=None))) > MAX_LENGTH // 2:
        raise Hint("That is too many benchmarks to remember. Use the `skip-perf` label instead.")
    display.show_acceptances(acceptances)
    display.failed_writes.raise_first()
    guessed = pattern.isalpha() and call.arguments.startswith(pattern)
    if guessed and (left := open_rows - terms.ceilings.keys()):
        call.reply(
            f"{code(pattern, 60)} was read as a pattern, which leaves "
            f"{plural(len(left), 'benchmark')} flagged. `/perf accept * REASON` accepts all."
        )


def _split(arguments: str, rows: Sequence[Result]) -> tuple[str, str]:
    """The pattern and the reason. In doubt a word is a pattern, which accepts less."""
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


COMMAND = Command(
    "accept",
    "[PATTERN] REASON",
    "Accepts the regressions and new failures that match, or all. It lapses if they grow.",
    Access.WRITE,
    _run,
    changes_state=True,
)
