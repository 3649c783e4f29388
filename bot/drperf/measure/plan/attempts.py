"""What the plan can ask the executor to run. Each attempt's `name` is its row's id."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from drperf.impact.verdict import Reach
from drperf.measure.plan.outcomes import Failed, Pace, Trouble
from drperf.model import Failure, Metric, Schedule, Side, Untouched, Workload


class Part(NamedTuple):
    """A benchmark, and the tree that it runs in."""

    benchmark: str
    code: Side
    files: Side  # whose benchmark files

    @property
    def file(self) -> str:
        return self.benchmark.partition("::")[0]


@dataclass(frozen=True)
class BaseCannotRun:
    """Stands in a lineup in place of base, so that head runs by itself."""

    trouble: Trouble
    with_own_files: Trouble | None  # `None` if base may yet run it with its own benchmark files


@dataclass(frozen=True)
class Lineup:
    """Who runs in a pair, and how. Samples from different lineups are never mixed."""

    head: Part
    base: Part | BaseCannotRun
    schedule: Schedule
    because: str | None = None  # why the sides cannot run together, unless the user chose that

    @property
    def parts(self) -> dict[Side, Part]:
        if isinstance(self.base, Part):
            return {"head": self.head, "base": self.base}
        return {"head": self.head}

    @property
    def workload(self) -> Workload:
        return "own" if len({part.files for part in self.parts.values()}) > 1 else self.head.files


@dataclass(frozen=True)
class Survey:
    """Take both sides' footprints in a pair's set-up and warm-up, and time it as they call for."""

    untouched: Untouched
    known: Reach | None = None  # it is touched in any case, and this is for the coverage


@dataclass(frozen=True)
class Pair:
    """Take one sample from each part of a lineup, in processes that have not run it before."""

    name: str
    lineup: Lineup
    # A quick start imports only these, and may fork. `None` is a full start.
    files: tuple[str, ...] | None = None
    own_processes: bool = False  # that run nothing else, one after the other
    fresh_server: bool = False  # not forked from a server that an earlier pass used
    first: bool = True  # of its lineup
    pace: Pace = field(default_factory=Pace)
    long: bool = False  # make enough calls to meet a rare stall
    brief: bool = False  # make only enough to show a gross change
    thorough: bool = False  # take more rounds, which cost less than more pairs
    survey: Survey | None = None
    queued: bool = False  # take the device's own time too, if it uses one
    peaks: Literal["shared", "alone"] | None = None  # how its peaks of memory count, if at all
    expects_gpu: bool = False  # the pair before it used one
    quick_timeout: float = math.inf  # a hang that a quick start causes must not cost the timeout

    @property
    def quick(self) -> bool:
        return self.files is not None

    @property
    def timeout(self) -> float:
        return self.quick_timeout if self.quick else math.inf


@dataclass(frozen=True)
class Check:
    """Run one part with no other process alive, for the calls that led to `failed`."""

    name: str
    purpose: Literal["repeat", "try_base"]
    part: Part
    failed: Failed
    blocking: bool = False  # so that a GPU kernel's error is raised at the line that launched it
    # Once a check with this key has not failed, it answers for all others that have the key.
    shared_as: object = None


@dataclass(frozen=True)
class Recompile:
    """Have later workers compile their kernels anew."""

    name: str


@dataclass(frozen=True)
class Scrutiny:
    """Confirm a first call, or else leaks, with each side in a process that runs nothing else."""

    name: str
    lineup: Lineup
    metrics: tuple[str, ...]
    files: tuple[str, ...] | None
    calls: int = 1  # over which a leak showed
    kept: float = 0  # the most bytes per call that it showed
    brief: bool = False  # both sides grew alike, so base is not worth a long watch


@dataclass(frozen=True)
class Profile:
    """Find the lines behind a metric that got worse, or behind running out of memory."""

    name: str
    lineup: Lineup
    metric: str
    symptom: Metric | Failure
    files: tuple[str, ...] | None
    pace: Pace
    tries: int = 1


Attempt = Pair | Check | Recompile | Scrutiny | Profile
