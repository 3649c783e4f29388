"""The options that a run was made with."""

import math
import posixpath
import shlex
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field, field_validator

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


class Figure(Record):
    """A number that a command prints."""

    name: str
    """Its metric's name."""
    pattern: str
    """A regular expression. The number is the first group of its last match."""
    unit: str = ""
    """As the command counts it."""
    better: Direction | None = None
    """Null leaves it to the unit."""


class Command(Record):
    """A command that is timed as a benchmark."""

    name: str
    """Its id is `command::NAME`."""
    run: str
    """What is timed."""
    setup: str | None = None
    """Runs untimed before each run."""
    figures: tuple[Figure, ...] = ()
    """What to take from its output. With these or `results`, its wall time is not judged."""
    results: str | None = None
    """A file that it writes, in a format that `drperf diff` reads."""


class Script(Record):
    """A Python script that is measured at its timing calls, or else a step at a time."""

    run: str
    """A file or `-m module`, with its arguments."""
    name: str | None = None
    """Its ids begin with this, or else with the file."""
    processes: int = Field(default=1, ge=1)
    """Ranks, which are started as torchrun starts them."""
    step: str | None = None
    """The `module:function` whose return ends a step. Null is the optimizer's step."""

    @property
    def words(self) -> list[str]:
        return shlex.split(self.run)

    @property
    def target(self) -> str:
        """The file, or the module."""
        first, *rest = self.words
        return rest[0] if first == "-m" else posixpath.normpath(first)

    @property
    def file(self) -> str | None:
        return None if self.words[0] == "-m" else self.target

    @field_validator("run")
    @classmethod
    def _names_something(cls, run: str) -> str:
        try:
            words = shlex.split(run)
        except ValueError as error:
            raise ValueError(f"{run[:200]!r} cannot be split into words: {error}") from None
        if words in ([], ["-m"]):
            raise ValueError("give a file or `-m module`, with its arguments")
        return run


def script_titles(scripts: Sequence[Script]) -> dict[str, Script]:
    """The scripts by what their ids begin with. Those that share a file add their arguments."""
    uses = Counter(each.target for each in scripts if not each.name)
    return {
        each.name or (each.target if uses[each.target] == 1 else _with_arguments(each)): each
        for each in scripts
    }


def _with_arguments(script: Script) -> str:
    words = [script.target, *script.words[1 if script.file else 2 :]]
    ranks = [f"({script.processes} ranks)"] if script.processes > 1 else []
    return " ".join([*words, *ranks]).replace("::", ":")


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
    scripts: tuple[Script, ...] = ()
    """Those of the config or of `--script`."""
    tests: tuple[str, ...] = ()
    """The files and folders whose ordinary tests are measured."""
    parity: tuple[ParityRule, ...] = ()
    """With names as the config gives them."""
    series_length: int = Field(default=1, ge=1, le=10**7)
    """The fewest tests that share the rate of false alarms: for main's history, 200 commits."""
