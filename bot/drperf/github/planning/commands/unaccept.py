"""`/perf unaccept`."""

from drperf.github.planning.commands.command import Access, Command, Hint, Invocation
from drperf.github.state.acceptance import withdraw
from drperf.model import matches
from drperf.report.markdown import title


def _run(call: Invocation) -> None:
    display = call.display()
    stored, pattern = display.state.acceptances, call.arguments.strip("\"'`“”‘’").lower() or "*"
    rows = {row for terms in stored for row in terms.ceilings if matches(pattern, row.lower())}
    if not rows:
        raise Hint(f"{title(display.context.name)} has no such acceptance to withdraw.")
    display.show_acceptances(withdraw(stored, rows))
    display.failed_writes.raise_first()


COMMAND = Command(
    "unaccept",
    "[PATTERN]",
    "Withdraws the acceptances that match, or all.",
    Access.WRITE,
    _run,
    changes_state=True,
)
