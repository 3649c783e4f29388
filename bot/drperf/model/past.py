"""What the history of main tells a run, and what a tracked run leaves for later ones."""

from pydantic import Field

from drperf.model.record import Amount, Fraction, Record, Verdict


class Drift(Record):
    """The whole change of a metric on main, from a release to its latest point."""

    since: str
    """A release's tag, the revision given to `--since`, or else the commit where it starts."""
    ratio: Fraction
    """The latest level divided by the level there."""
    interval: tuple[Fraction, Fraction]
    """The ratio's 95% interval, low end first."""
    verdict: Verdict
    """By the larger of `drift-threshold` and the metric's own threshold."""
    has_gap: bool = False
    """Some of the way has no ratio. This is that of the rest, and is never `unchanged`."""
    values: tuple[Amount, Amount] | None = None
    """The figure before and after its changes that have no ratio, as from zero."""


class Trend(Record):
    """One metric on main, up to the merge base."""

    levels: tuple[Fraction, ...] = Field(max_length=100)
    """At the latest tracked commits, oldest first, relative to the last of them."""
    drift: Drift | None = None
    """Null where no two commits have been compared."""


class OnMain(Record):
    """How a benchmark has behaved on main. It changes no verdict."""

    metrics: dict[str, Trend] = Field(default_factory=dict)
    """By name."""
    runs: int = Field(default=0, ge=0, le=10**6)
    """The latest tracked commits at which it ran."""
    flaky_runs: int = Field(default=0, ge=0, le=10**6)
    """Those of them at which it failed in only some processes."""
    noise: Fraction | None = None
    """The spread of its time between pairs, as a fraction, if that is large for its threshold."""


class Visit(Record):
    """A benchmark's footprint, less what the same process had run before."""

    benchmark: str
    """Its id."""
    functions: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By file, their qualified names."""
    unseen: tuple[str, ...] = ()
    """The ways in which it ran code that has no frames to record."""


class Walk(Record):
    """The footprints that one of head's processes left."""

    setup: str
    """A digest of the settings and the environment that they hold for."""
    visits: tuple[Visit, ...]
    """In the order in which they ran."""


class Past(Record):
    """All that a run is told of main."""

    # Not a mapping, whose keys would be taken for field names in another letter case.
    rows: tuple[tuple[str, OnMain], ...] = ()
    footprints: tuple[Walk, ...] = ()  # of the run's very base
