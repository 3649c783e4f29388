"""report.json: the verdict on each benchmark, and the conclusion that follows from them."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from drperf.model.benchmark import Benchmark
from drperf.model.comparison import Comparison
from drperf.model.record import Direction, Record, Verdict

Conclusion = Literal["pass", "fail", "incomplete"]
EXIT_STATUS: dict[Conclusion, int] = {"pass": 0, "fail": 1, "incomplete": 2}


class Metric(Record):
    """One quantity on both sides."""

    unit: str
    """`s`, `B`, `×` for a parity rule's overhead, or the suite's own."""
    base: float | None
    """Null, never 0, if base was not measured."""
    head: float | None
    """Null, never 0, if head was not measured."""
    ratio: float | None = None
    """Head divided by base, where that means something."""
    interval: tuple[float, float] | None = None
    """The ratio's 95% interval, low end first."""
    verdict: Verdict = "inconclusive"
    """Only `worse` fails a report."""
    better: Direction | None = "lower"
    """Which way is better; null if nothing says, so that a change is `inconclusive`."""
    samples: int = 0
    """Pairs of processes behind the figures; 0 for another tool's figures, or for one side's."""
    calls: int | None = None
    """For `time` and `gpu_time`, the timed calls that each side made."""
    note: str | None = None
    """A remark on the figures."""

    @property
    def has_verdict(self) -> bool:
        """Whether anything was compared: both sides, or head with a parity rule's limit."""
        return self.verdict != "inconclusive" or None not in (self.base, self.head)

    @property
    def magnitude(self) -> float:
        """The factor between the sides, 1 or more, whichever way the change went."""
        if self.ratio is None or self.ratio <= 0:
            return float("inf") if self.verdict in ("worse", "better") else 1
        return max(self.ratio, 1 / self.ratio)


class Acceptance(Record):
    """A maintainer's word that a regression or a new failure is intended."""

    by: str
    """Their login."""
    reason: str
    """In their words."""


class Result(Benchmark):
    """A benchmark with its verdicts."""

    accepted: Acceptance | None = None
    """An accepted row does not fail the report."""
    metrics: dict[str, Metric] = Field(default_factory=dict)
    """By name, such as `time`, `memory` (the host's peak) and `gpu_memory`, if measured."""
    doubt: str | None = None
    """What the samples cannot rule out, and the remedy. Unless accepted, it rules out a pass."""
    cautions: tuple[str, ...] = ()
    """Why the figures may not mean what they seem to. They are no bar to a pass."""

    @property
    def regressed(self) -> bool:
        return any(metric.verdict == "worse" for metric in self.metrics.values())

    @property
    def flagged(self) -> bool:
        return (self.regressed or self.status == "new_failure") and not self.accepted

    @property
    def has_verdict(self) -> bool:
        return any(metric.has_verdict for metric in self.metrics.values())

    @property
    def lacks_evidence(self) -> bool:
        if self.doubt:
            return not self.accepted
        return self.status == "unmeasured" or (self.status == "compared" and not self.has_verdict)


class Report(Comparison):
    """The verdicts on a run."""

    conclusion: Conclusion
    """`fail` if anything is flagged; otherwise `incomplete` if evidence is missing."""
    benchmarks: tuple[Result, ...]
    """In the run's order."""


def conclude(results: Sequence[Result], problems: Sequence[str]) -> Conclusion:
    if any(result.flagged for result in results):
        return "fail"
    compared = any(result.accepted or result.status == "compared" for result in results)
    missing = problems or any(result.lacks_evidence for result in results)
    return (
        "pass" if (compared or _has_nothing_to_compare(results)) and not missing else "incomplete"
    )


def _has_nothing_to_compare(results: Sequence[Result]) -> bool:
    """Benchmarks were spared as untouched, and no touched one is left without a word."""
    spared = any(each.is_untimed for each in results)
    touched = [each for each in results if each.touched or each.newly_skipped]
    return spared and all(each.status in ("added", "fixed", "removed") for each in touched)
