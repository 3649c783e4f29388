"""Every setting. The string below a key is its description in schemas/config.schema.json."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator
from pydantic.fields import FieldInfo

from drperf.config import values
from drperf.config.entries import Commands, Scripts
from drperf.config.table import Entry, Table
from drperf.config.values import Duration, Paths, Percent, Several, Switch, Text
from drperf.judge.metrics import METRICS
from drperf.model import (
    COMMAND_SUITE,
    Allowance,
    DirectionRule,
    ParityRule,
    Settings,
    ThresholdRule,
    Thresholds,
)


def _as_if_written(text: str) -> Any:
    """A default that is read as a user's value is, so that the schema shows it in that form."""
    return Field(default=text, validate_default=True)


class Rule(Entry):
    """Thresholds for some benchmarks, some metrics, or both; and which way is better."""

    pattern: Text = "*"
    """Anywhere in the id; `*` and `?` are wildcards, and brackets are plain text."""
    threshold: Percent | None = None
    """For every metric."""
    better: values.Better | None = None
    """For a figure that a benchmark works out itself, such as a score. Never for a time."""

    def expand(self) -> list[ThresholdRule]:
        return [
            ThresholdRule(
                pattern=self.pattern, metric=None if key == "threshold" else key, value=value
            )
            for key, value in self
            if key not in ("pattern", "better") and value is not None
        ]


# A rule also has one key for each metric, such as `time = "20%"`.
_threshold = Rule.model_fields["threshold"]
for _metric in METRICS.values():
    Rule.model_fields[_metric.name] = FieldInfo(
        annotation=_threshold.annotation,
        default=None,
        description=f"For {_metric.long_label or _metric.label}.",
    )
Rule.model_rebuild(force=True)


class Parity(Entry):
    """One benchmark must stay within these limits of another in the same commit."""

    benchmark: Text
    """The one that is limited: its id, or a part that no other has."""
    baseline: Text
    """The one that it is held against."""
    time: values.TimeAllowance | None = None
    """How much slower it may be."""
    memory: values.SizeAllowance | None = None
    """How much more host memory it may take."""
    gpu_memory: values.SizeAllowance | None = None
    """How much more GPU memory it may take."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.benchmark == self.baseline:
            raise ValueError(f"a rule compares {self.benchmark!r} with itself")
        if not self.rule.limits:
            raise ValueError("a rule needs a limit on time, memory or gpu-memory")
        return self

    @property
    def rule(self) -> ParityRule:
        limits = {name: value for name, value in self if isinstance(value, Allowance)}
        return ParityRule.model_validate({**dict(self), "limits": limits})


class Config(Table):
    """Dr. Perf's settings: drperf.toml, or the table `tool.drperf` in pyproject.toml."""

    suite: Paths = ()
    """The suite's files or folders. By default it is found."""
    k: Text | None = None
    """Only the benchmarks that match, as with pytest's `-k`."""
    pytest_args: Several[Text] = ()
    """More arguments for pytest, such as the option that a suite's benchmarks need."""
    python: Text | None = None
    """The interpreter that has the project's dependencies. By default, the active one."""
    threshold: Percent = _as_if_written("3%")
    """The smallest change that is flagged."""
    memory_limit: values.MemoryLimit = None
    """Host memory for each worker, its child processes included."""
    timeout: Duration = _as_if_written("10m")
    """How long a benchmark may take to set up, to run one block of calls, or to finish."""
    budget: Duration = _as_if_written("30m")
    """For the whole run. What it does not reach is listed as unmeasured."""
    explain_budget: Duration | None = None
    """For profiling what is flagged. By default, a quarter of the time that measuring took."""
    threads: values.Threads | None = None
    """For OpenMP and BLAS. By default 1, unless the environment or the suite sets them."""
    gpu: Switch = False
    """A run with no GPU is an error."""
    gpu_wait: Duration = _as_if_written("5m")
    """How long to wait for a GPU that something else is using."""
    cold_l2: Switch = False
    """Flush the GPU's L2 cache before each call that `gpu_time` counts."""
    schedule: values.ScheduleChoice = _as_if_written("auto")
    """Whether both sides hold a benchmark's memory at once."""
    untouched: values.UntouchedChoice = "check"
    """What a benchmark gets that the change cannot reach: one short pair, nothing, or it all."""
    shard: values.Shard | None = None
    """Measure one part of the suite."""
    import_path: Paths = ()
    """Folders that hold the project's packages. By default they are found."""
    build: values.Build = _as_if_written("auto")
    """Whether each side is built with pip: auto, true, false, or a command to run instead."""
    build_cache: values.CacheSize = _as_if_written("5GiB")
    """The most that cached builds may take, or false."""
    install_dependencies: Switch = False
    """Give each side its own dependencies when a pull request changes them."""
    commands: Commands = ()
    """Command lines to measure."""
    scripts: Scripts = ()
    """Python scripts to measure at their timing calls, or a training step at a time."""
    tests: Paths = ()
    """Files or folders whose ordinary tests are measured as benchmarks."""
    parity: Several[Parity] = ()
    """Limits on one benchmark against another."""
    overrides: Several[Rule] = ()
    """Thresholds and directions for some benchmarks or metrics. The last that fits wins."""
    drift_threshold: Percent = _as_if_written("5%")
    """The smallest drift of main that is flagged, unless a metric's own threshold is larger."""
    release_tags: Several[Text] = ()
    """Patterns for the tags that are releases. By default, those that are a final version."""

    # Only the action reads these.
    comment: values.CommentMode = "always"
    """When to create the comment."""
    check: values.CheckMode = "blocking"
    """Whether there is a check on the head commit, and whether it can fail."""
    notify: Switch = True
    """Mention the author when the pull request first turns red."""
    opt_in: Switch = False
    """Measure only pull requests with the `run-perf` label."""
    skip_drafts: Switch = False
    """Do not measure drafts."""
    paths: Paths = ()
    """Measure only pull requests that change one of these; `!` leaves files out."""
    shards: values.Shards | None = None
    """How many `measure` jobs share the suite."""
    templates: Text | None = None
    """A folder whose files replace the comment's templates of the same name."""

    @property
    def suites(self) -> tuple[str, ...]:
        return (*self.suite, *([COMMAND_SUITE] if self.commands else []))

    @property
    def wants_no_suite(self) -> bool:
        """`suite = []` beside scripts or tests stops the search for one."""
        is_empty = "suite" in self.model_fields_set and not self.suite
        return is_empty and bool(self.scripts or self.tests)

    @property
    def thresholds(self) -> Thresholds:
        rules = tuple(rule for override in self.overrides for rule in override.expand())
        chosen = "threshold" in self.model_fields_set
        directions = tuple(
            DirectionRule(pattern=each.pattern, better=each.better)
            for each in self.overrides
            if each.better
        )
        return Thresholds(default=self.threshold, rules=rules, chosen=chosen, directions=directions)

    def settings(self, suites: tuple[str, ...]) -> Settings:
        """What a run records of this config, once its `suites` have been found."""
        return Settings(
            suites=suites,
            keyword=self.k,
            pytest_args=self.pytest_args,
            thresholds=self.thresholds,
            memory_limit=self.memory_limit,
            timeout=self.timeout,
            budget=self.budget,
            threads=self.threads,
            gpu=self.gpu,
            gpu_wait=self.gpu_wait,
            cold_l2=self.cold_l2,
            schedule=self.schedule,
            untouched=self.untouched,
            commands=self.commands,
            scripts=self.scripts,
            tests=self.tests,
            parity=tuple(entry.rule for entry in self.parity),
        )

    def with_flags(self, flags: Mapping[str, object], prefix: str = "--") -> "Config":
        """This config under the given values; `None` means not given. Errors use `prefix`."""
        given = Config.read({k: v for k, v in flags.items() if v is not None}, prefix)
        return self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


Entry.top_level_keys = frozenset(Config.spellings())
