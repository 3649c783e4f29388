"""What a bisection found, as bisect.json and as lines on stdout.

Scripts read bisect.json, so add optional fields and never rename one.
"""

from collections.abc import Iterator
from typing import Literal

from drperf.model import Record

FILE = "bisect.json"
_MOST_SUSPECTS = 20

# What a step showed of its head commit. `no_baseline` means that its base does not run.
Mark = Literal["good", "bad", "does_not_run", "inconclusive", "no_baseline"]
Outcome = Literal["found", "no_difference", "range", "unconfirmed", "undecided"]
EXIT_STATUS: dict[Outcome, int] = {
    "found": 0,
    "no_difference": 1,
    "range": 2,
    "unconfirmed": 2,
    "undecided": 2,
}


class Commit(Record):
    sha: str
    author: str
    date: str
    subject: str


class Step(Record):
    base: str
    head: str
    mark: Mark
    detail: str
    folder: str  # relative to the output folder


class Bisection(Record):
    format: Literal[1] = 1
    good: str
    bad: str
    outcome: Outcome
    message: str
    benchmark: str | None = None
    metric: str | None = None  # or the kind of failure
    suite_from: str  # the commit whose benchmark files ran
    culprit: Commit | None = None
    suspects: tuple[Commit, ...] = ()  # oldest first
    notes: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()


def summary_lines(found: Bisection) -> Iterator[str]:
    """The answer comes last, where a terminal still shows it."""
    subject = f" for {found.benchmark} ({found.metric})" if found.benchmark else ""
    yield f"Dr. Perf: bisecting {found.good[:7]}..{found.bad[:7]}{subject}"
    for step in found.steps:
        mark = step.mark.replace("_", " ")
        yield f"{step.head[:7]} against {step.base[:7]}  {mark:<12}  {step.detail}"
    yield from (f"Note: {note}" for note in found.notes)
    for commit in found.suspects[:_MOST_SUSPECTS]:
        title = "Culprit" if found.culprit else "Suspect"
        yield f"{title}: {commit.sha} {commit.subject} ({commit.author}, {commit.date})"
    if rest := found.suspects[_MOST_SUSPECTS:]:
        yield f"... and {len(rest):,} more"
    yield f"{found.outcome.replace('_', ' ').upper()}: {found.message}"
