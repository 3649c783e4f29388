"""A file in the ref refs/drperf/history: what one comparison of two commits of main showed."""

from typing import Annotated, Literal

from pydantic import Field

from drperf.model.benchmark import Status
from drperf.model.past import Walk
from drperf.model.record import Amount, Direction, Record, Sha, Verdict

Ratio = Annotated[float, Field(ge=1e-12, le=1e12)]
Error = Annotated[float, Field(ge=0, le=100)]


class TrackedMetric(Record):
    """One quantity at the commit, and how it differs from base's."""

    unit: str
    """`s`, `B` or the suite's own."""
    value: Amount
    """What the runner read."""
    ratio: Ratio | None = None
    """The commit's figure divided by base's; null if they cannot be compared."""
    before: Amount | None = None
    """Base's figure, for a change that has no ratio, as from zero."""
    error: Error = 0
    """The standard error of the ratio's logarithm; 0 where the change cannot reach it."""
    verdict: Verdict = "unchanged"
    """As a pull request would have got it."""
    better: Direction | None = "lower"
    """Null if nothing says."""


class TrackedRow(Record):
    """One benchmark at the commit."""

    id: str
    """As in `report.json`."""
    status: Status = "compared"
    """As in `report.json`."""
    untouched: bool = False
    """Its footprints show that it runs the same code on both commits."""
    edited: bool = False
    """Its own code differs between them. Both ran one version of it."""
    flaky: bool = False
    """It failed in only some processes."""
    accepted: bool = False
    """A maintainer accepted this regression on the pull request."""
    pairs: int = Field(default=0, ge=0, le=10**6)
    """The pairs of processes behind its time."""
    metrics: dict[str, TrackedMetric] = Field(default_factory=dict)
    """By name."""

    @property
    def is_point(self) -> bool:
        return self.untouched or bool(self.metrics)


class Backup(Record):
    """A copy of the changes in base's own file, so that the series outlives the loss of that."""

    base: Sha
    """What base was compared with."""
    renamed: dict[str, str] = Field(default_factory=dict)
    """As in that file."""
    changes: dict[str, dict[str, tuple[Ratio, Error]]]
    """By benchmark and metric, the ratio and its error. An untouched benchmark has no metrics."""


class BareEntry(Record):
    """As much of an entry as a series needs, which is read in half the time."""

    format: Literal[1] = 1
    """Within a format, keys may be added, but are never renamed or removed."""
    commit: Sha
    """The commit that was measured."""
    base: Sha
    """The earlier one that it took turns with, or itself at the start of a series."""
    anchor: bool = False
    """Base is a release or the series' start, and not the commit tracked before."""
    partial: bool = False
    """Only some benchmarks were asked for."""
    selection: str = ""
    """A digest of the settings that chose the benchmarks."""
    machine: str = ""
    """The runner's processor and GPUs."""
    pull: int | None = Field(default=None, ge=1, le=10**12)
    """The pull request that brought every commit after base, if GitHub named one."""
    problems: tuple[str, ...] = ()
    """Why evidence is missing."""
    renamed: dict[str, str] = Field(default_factory=dict)
    """By a benchmark's new id, the one that it had on base."""
    benchmarks: tuple[TrackedRow, ...]
    """Those that were asked for."""


class Entry(BareEntry):
    """One comparison. Its file is never changed."""

    backup: Backup | None = None
    """Null if base has no file of its own to copy."""
    footprints: tuple[Walk, ...] = ()
    """The commit's, for pull requests that have it as their base."""


class Wanted(Record):
    """A comparison that the history calls for."""

    base: Sha
    commit: Sha
    anchor: bool = False
    only: tuple[str, ...] | None = None  # ids; `None` is the whole suite

    @property
    def is_next(self) -> bool:
        """Whether it is the one that adds the commit to the history."""
        return not self.anchor and self.only is None
