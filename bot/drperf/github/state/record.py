"""The state's fields. They are a stored format: add optional ones, and never rename."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from drperf.errors import DrPerfError
from drperf.github.state.acceptance import StoredAcceptance, apply_acceptances
from drperf.model import Record, Report, Sha
from drperf.report.markdown import Notice

# Raise it only for a change that an older release would spoil by writing: that release then stops.
FORMAT = 1


class State(Record):
    format: int = FORMAT
    showing: Notice | Literal["result"] | None = None
    head: Sha | None = None  # the commit that `showing` is about
    detail: str | None = None  # the reason that a notice gives
    run_url: str | None = None  # of the run that `showing` is about
    result_count: int = Field(default=0, ge=0)
    raw_report: Report | None = None  # the last result, before acceptances
    acceptances: tuple[StoredAcceptance, ...] = ()
    # Unix times, which only put runs in order.
    started: float = 0  # of the latest run on `head`
    full_run_started: float = 0  # of the latest in the report that had no `-k`
    saved: float = 0
    author: str | None = Field(default=None, pattern=r"^[\w\[\]-]+$")  # of the comment
    muted: bool = False
    notified: bool = False
    check: str | None = None  # the config's, for a job that cannot read the config
    # Comments' ids, by which jobs that write at once find the commands that the other lost.
    obeyed: tuple[int, ...] = ()
    commands_after: int | None = None  # commands up to this id were about an earlier result

    # The fields that we have not changed, exactly as they were stored. They are written back as
    # they are, so what only a later release understands is not lost.
    as_read: dict[str, Any] = Field(default_factory=dict, exclude=True)

    def but(self, **changes: object) -> "State":
        unchanged = {key: value for key, value in self.as_read.items() if key not in changes}
        return self.model_copy(update={"as_read": unchanged} | changes)

    @property
    def report(self) -> Report | None:
        """The last result, with what has been accepted."""
        return self.raw_report and apply_acceptances(self.raw_report, self.acceptances)

    def report_on(self, head: str) -> Report | None:
        return self.report if self.raw_report and self.raw_report.head == head else None


def newest(copies: Sequence[State]) -> State:
    """The later of the comment's and the check's copy, which differ where no comment is written."""
    if (highest := max((state.format for state in copies), default=FORMAT)) > FORMAT:
        raise DrPerfError(
            f"a newer Dr. Perf left a state of format {highest} on this pull request, and this "
            f"version reads up to {FORMAT}; upgrade it, or delete its comment and push a commit"
        )
    return max(copies, key=lambda state: state.saved, default=State())


def later_than(moment: float, now: float) -> float:
    """`now`, or just after `moment` where that came from a runner whose clock is ahead."""
    return round(max(now, moment + 0.002), 3)
