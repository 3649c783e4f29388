"""history.json: each benchmark's levels on main, with their steps and drift."""

from typing import Literal

from drperf.model.past import Drift
from drperf.model.record import Direction, Record, Sha, Verdict


class Point(Record):
    """A metric at one commit."""

    commit: Sha
    """A tracked commit of main."""
    value: float | None
    """What that day's runner read; null if `untouched = "skip"` spared the benchmark."""
    level: float
    """Relative to the first point, from measuring commits in turns."""


class Step(Record):
    """A change past the threshold, between two commits that were compared."""

    commit: Sha
    """The first commit that is known to have it."""
    ratio: float
    """The level there divided by the level at `base`; 1 for a step that has `values`."""
    values: tuple[float, float] | None = None
    """The figure before and after, if the change has no ratio, as from zero."""
    base: Sha
    """The last commit that is known not to."""
    commits: int
    """Those after `base`, up to `commit`. If more than one, any of them may be the cause."""
    pull: int | None = None
    """The pull request, if it is known that one brought them all."""
    verdict: Verdict
    """`worse`, `better`, or `inconclusive` if nothing says which way is better."""
    accepted: bool = False
    """A maintainer accepted it on the pull request."""


class MetricHistory(Record):
    """One metric of one benchmark."""

    unit: str
    """That of the values."""
    better: Direction | None
    """Null if nothing says."""
    points: tuple[Point, ...]
    """Oldest first."""
    steps: tuple[Step, ...]
    """Oldest first."""
    gaps: tuple[Sha, ...]
    """Points that no comparison joins to the one before. The level is carried over to them."""
    drift: Drift | None
    """Null where no two commits have been compared."""


class BenchmarkHistory(Record):
    """One benchmark, under its latest name."""

    id: str
    """As in `report.json`."""
    formerly: tuple[str, ...] = ()
    """Its earlier ids, oldest first."""
    removed: bool = False
    """Main no longer has it."""
    failing_since: Sha | None = None
    """The tracked commit since which it fails."""
    metrics: dict[str, MetricHistory]
    """By name."""


class Release(Record):
    """A tag that is taken for a release."""

    name: str
    """The tag."""
    commit: Sha
    """Its commit or, for a tag on another branch, the one where that left main."""


class Damage(Record):
    """A file of the history that could not be used."""

    file: str
    """Its path in the ref."""
    reason: str
    """What is wrong with it."""


class History(Record):
    """The history of main."""

    format: Literal[1] = 1
    """Within a format, keys may be added, but are never renamed or removed."""
    releases: tuple[Release, ...] = ()
    """Oldest first."""
    damaged: tuple[Damage, ...] = ()
    """Each costs its own point."""
    benchmarks: tuple[BenchmarkHistory, ...]
    """Worst drift first."""
