"""All that is remembered of a benchmark: what collecting found, and each attempt's outcome."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Self, TypeVar

from drperf.impact.verdict import Reach
from drperf.measure.plan.attempts import Attempt, Check, Lineup, Pair, Part
from drperf.measure.plan.odds import patience_within
from drperf.measure.plan.outcomes import Failed, Measured, NoRoom, Outcome, Surveyed, Trouble
from drperf.model import Measurement, OnMain, ParityRule, Schedule, Thresholds, Untouched


@dataclass(frozen=True)
class Policy:
    """The choices that hold for every benchmark of a run."""

    thresholds: Thresholds
    suite_size: int = 1  # all of its benchmarks share one rate of false alarms
    exact_pairs: int | None = None  # take this many, whatever they show
    budget: float = math.inf  # seconds for the whole run
    untouched: Untouched = "measure"
    surveys: bool = False  # footprints are taken
    # The run's new failures so far. Another benchmark that fails so needs only the fewest tries.
    confirmed: tuple[Failed, ...] = ()

    @property
    def patience(self) -> float:
        return patience_within(self.budget)

    def has_confirmed(self, failed: Failed) -> bool:
        return any(map(failed.resembles, self.confirmed))


@dataclass(frozen=True)
class Collected:
    """A benchmark, with whatever kept each tree from loading it."""

    name: str
    schedule: Schedule = "together"
    on_head: Trouble | None = None
    on_base: Trouble | None = None  # with base's own benchmark files
    on_base_with_heads_files: Trouble | None = None
    files_changed: bool = False  # the sides' benchmark files differ
    whole_file: bool = False  # it stands for a file whose benchmarks are unknown
    reach: Reach | None = None  # where that takes no footprint
    on_main: OnMain | None = None


@dataclass(frozen=True)
class Rule:
    """A parity rule, with the rows of the two benchmarks that it names."""

    name: str
    rule: ParityRule | None  # `None` if one of them is missing
    schedule: Schedule = "together"
    rows: tuple[Measurement, ...] = ()


Subject = TypeVar("Subject", Collected, Rule)


class Step(NamedTuple):
    attempt: Attempt
    outcome: Outcome


@dataclass(frozen=True)
class History(Generic[Subject]):
    subject: Subject
    steps: tuple[Step, ...] = ()

    def then(self, attempt: Attempt, outcome: Outcome) -> Self:
        return type(self)(self.subject, (*self.steps, Step(attempt, outcome)))

    def shared_gpu_since(self, step: int) -> Self:
        """A copy in which the times taken on a GPU from that step on are suspect."""
        doubted: list[Step] = [
            Step(attempt, outcome.suspected("contention"))
            if isinstance(outcome, Measured) and outcome.used_gpu
            else Step(attempt, outcome)
            for attempt, outcome in self.steps[step:]
        ]
        return type(self)(self.subject, (*self.steps[:step], *doubted))

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def on_main(self) -> OnMain | None:
        return self.subject.on_main if isinstance(self.subject, Collected) else None

    @property
    def pairs(self) -> list[tuple[Pair, Outcome]]:
        return [(attempt, outcome) for attempt, outcome in self.steps if isinstance(attempt, Pair)]

    @property
    def lineup(self) -> Lineup:
        """The latest pair's. At first, both sides run head's benchmark files."""
        if pairs := self.pairs:
            return pairs[-1][0].lineup
        head, base = Part(self.name, "head", "head"), Part(self.name, "base", "head")
        return Lineup(head, base, self.subject.schedule)

    def passed(self, lineup: Lineup | None = None) -> list[tuple[Pair, Measured]]:
        """The pairs that gave a sample, in one lineup or in any."""
        return [
            (pair, outcome)
            for pair, outcome in self.pairs
            if isinstance(outcome, Measured) and lineup in (None, pair.lineup)
        ]

    def checks(self, purpose: str) -> list[tuple[Check, Outcome]]:
        """Those since the latest pair."""
        found: list[tuple[Check, Outcome]] = []
        for attempt, outcome in self.steps:
            if isinstance(attempt, Pair):
                found = []
            elif isinstance(attempt, Check) and attempt.purpose == purpose:
                found.append((attempt, outcome))
        return found

    @property
    def flakes(self) -> list[tuple[Lineup, Failed]]:
        """The failures that did not happen again when repeated, and later ones of their kind."""
        found: list[tuple[Lineup, Failed]] = []
        unchecked: list[tuple[Lineup, Failed]] = []  # left for the next pair to repeat
        lineup = None
        for attempt, outcome in self.steps:
            if isinstance(attempt, Pair):
                lineup = attempt.lineup
                if isinstance(outcome, Measured):
                    found, unchecked = found + unchecked, []
                elif isinstance(outcome, Failed) and is_known_flake(attempt, outcome, found):
                    found.append((lineup, outcome))
                elif isinstance(outcome, Failed) and outcome.on_base and not attempt.quick:
                    both = (outcome.on_base, outcome)
                    unchecked += [(lineup, each) for each in both if isinstance(each, Failed)]
            elif isinstance(attempt, Check) and lineup:
                unchecked = []
                found += [(lineup, attempt.failed)] if disproves_failure(attempt, outcome) else []
        return found

    @property
    def surveyed(self) -> Reach | None:
        """What the footprints showed, once they have."""
        surveys = (each for _, each in self.steps if isinstance(each, Measured | Surveyed))
        return next((each.reach for each in surveys if each.reach), None)

    @property
    def needs_full_starts(self) -> bool:
        return any(went_wrong_quickly(*step) for step in self.steps)


AnyHistory = History[Any]


def disproves_failure(check: Check, outcome: Outcome) -> bool:
    """Whether a repeat did anything but fail. One with blocking launches may hide a race."""
    return check.purpose == "repeat" and not check.blocking and not isinstance(outcome, Failed)


def is_known_flake(pair: Pair, failed: Failed, flakes: Iterable[tuple[Lineup, Failed]]) -> bool:
    """Repeating such a failure would only use up a process that might have given a sample."""
    kinds = {(each.side, each.failure.kind) for where, each in flakes if where == pair.lineup}
    return not pair.quick and (failed.side, failed.failure.kind) in kinds


def went_wrong_quickly(attempt: Attempt, outcome: Outcome) -> bool:
    """Nobody is blamed for that: a benchmark may need another file's imports, or no fork."""
    quick = isinstance(attempt, Pair) and attempt.quick
    return quick and not isinstance(outcome, Measured | NoRoom)
