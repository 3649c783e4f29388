"""The options that a run was made with."""

import math
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from drperf.model.record import Bytes, Direction, Fraction, Record, Seconds

Schedule = Literal["together", "one_at_a_time"]
Untouched = Literal["check", "skip", "measure"]

_USUAL_THRESHOLD = 0.03


def matches(pattern: str, benchmark: str) -> bool:
    """Whether `pattern` is found in the id. Brackets are plain text, since ids are full of them."""
    return fnmatchcase(benchmark, f"*{pattern.replace('[', '[[]')}*")


class ThresholdRule(Record):
    """Another threshold for some benchmarks."""

    pattern: str = "*"
    """Part of an id, in which `*` and `?` are wildcards."""
    metric: str | None = None
    """Null is every metric."""
    value: Fraction
    """A fraction: 0.1 is 10%."""


class DirectionRule(Record):
    """Which way is better for the figures that some benchmarks work out themselves."""

    pattern: str = "*"
    """Part of an id, in which `*` and `?` are wildcards."""
    better: Direction
    """It never applies to a time."""


class Thresholds(Record):
    """The smallest changes worth flagging, and in which direction."""

    default: Fraction = _USUAL_THRESHOLD
    """A fraction: 0.03 is 3%."""
    rules: tuple[ThresholdRule, ...] = ()
    """The last that fits wins."""
    chosen: bool = False
    """`default` is the user's choice."""
    directions: tuple[DirectionRule, ...] = ()
    """The last that fits wins."""

    def of(self, benchmark: str, metric: str) -> float:
        rule = self._rule(benchmark, metric)
        return rule.value if rule else self.default

    def is_chosen(self, benchmark: str, metric: str) -> bool:
        """Whether the user set another threshold than the usual one, which sets nothing."""
        rule = self._rule(benchmark, metric)
        written = [self.default] * self.chosen + ([rule.value] if rule else [])
        return not all(math.isclose(value, _USUAL_THRESHOLD) for value in written)

    def _rule(self, benchmark: str, metric: str) -> ThresholdRule | None:
        fitting = [rule for rule in reversed(self.rules) if matches(rule.pattern, benchmark)]
        # A row whose time was given more room must not fail for a part of that time.
        if metric == "gpu_time" and all(rule.metric != metric for rule in fitting):
            metric = "time"
        return next((rule for rule in fitting if rule.metric in (None, metric)), None)


class Allowance(Record):
    """How far a benchmark may exceed its baseline."""

    ratio: float = Field(default=1, ge=1e-12)
    """A multiple of the baseline, unless there is an amount."""
    amount: Fraction | None = None
    """Seconds per call, or bytes, above the baseline."""

    def most(self, baseline: float) -> float:
        return baseline * self.ratio if self.amount is None else baseline + self.amount


class ParityRule(Record):
    """One benchmark must stay within some limits of another."""

    benchmark: str
    """The one that is limited."""
    baseline: str
    """The one that it is held against."""
    limits: dict[Literal["time", "memory", "gpu_memory"], Allowance]
    """By metric."""


class Command(Record):
    """A command that is timed as a benchmark."""

    name: str
    """Its id is `command::NAME`."""
    run: str
    """What is timed."""
    setup: str | None = None
    """Runs untimed before each run."""


class Settings(Record):
    """The options that a run was made with, enough to judge it and to repeat it."""

    suites: tuple[str, ...] = ()
    """The suite's files and folders, relative to the repository."""
    keyword: str | None = None
    """The `-k` expression."""
    pytest_args: tuple[str, ...] = ()
    """More arguments for pytest."""
    thresholds: Thresholds = Thresholds()
    """In a report, those that it was judged by."""
    memory_limit: Bytes | None = None
    """Bytes of host memory for each worker."""
    timeout: Seconds = 600
    """Seconds for one benchmark in one worker."""
    budget: Seconds = 1800
    """Seconds for the whole run."""
    threads: int | None = None
    """For OpenMP and BLAS, where the user chose a number."""
    gpu: bool = False
    """A GPU was asked for."""
    gpu_wait: Seconds = 300
    """Seconds to wait for a GPU that is in use."""
    cold_l2: bool = False
    """`gpu_time` is taken with the GPU's L2 cache flushed before each call."""
    schedule: Schedule | None = None
    """Null chooses for each benchmark."""
    untouched: Untouched = "measure"
    """What a benchmark got that the change cannot reach."""
    commands: tuple[Command, ...] = ()
    """Those of the config."""
    parity: tuple[ParityRule, ...] = ()
    """With names as the config gives them."""
