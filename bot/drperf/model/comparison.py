"""What was compared, where and how."""

from typing import Literal, Self

from pydantic import Field, model_validator

from drperf.model.coverage import Coverage
from drperf.model.record import Bytes, Record, Sha
from drperf.model.settings import Settings
from drperf.units import MOST_SHARDS


class Gpu(Record):
    """One card."""

    name: str
    """Its model."""
    memory: Bytes | None = None
    """Bytes."""
    driver: str | None = None
    """The driver's version."""
    clock_mhz: int | None = None
    """The cores' clock, as last seen at work."""
    max_clock_mhz: int | None = None
    """The cores' highest clock."""
    memory_clock_mhz: int | None = None
    """The memory's clock."""
    exclusive: bool = False
    """It takes one process at a time."""


class Machine(Record):
    """The kind of machine. Nothing here names it, its user or its paths."""

    system: str
    """Such as `Linux x86_64`."""
    cpu: str
    """Its model."""
    cores: int
    """Those that the run could use."""
    memory: Bytes
    """Bytes that the run could use."""
    python: str | None = None
    """The version of the workers' interpreter."""
    packages: dict[str, str] = Field(default_factory=dict)
    """Versions of those that shape results, such as torch."""
    gpus: tuple[Gpu, ...] = ()
    """Those that the run could use."""

    @property
    def hardware(self) -> str:
        return ", ".join([self.cpu, *(gpu.name for gpu in self.gpus)])


class Shard(Record):
    """One part of a suite."""

    index: int = Field(ge=1, le=MOST_SHARDS)
    """Counted from 1."""
    count: int = Field(ge=1, le=MOST_SHARDS)
    """The number of parts."""
    suite: str = ""
    """A digest of every shard's ids, once they are known."""

    @model_validator(mode="after")
    def _is_one_of_them(self) -> Self:
        if self.index > self.count:
            raise ValueError("index must not be above count")
        return self


class Imported(Record):
    """The result files of another tool, which `drperf diff` read in place of measuring."""

    tool: str
    """Such as `pytest-benchmark`."""
    base_file: str
    """As much of its path as tells it from head's."""
    head_file: str
    """As much of its path as tells it from base's."""


class Comparison(Record):
    """What a run and its report both say of the whole."""

    format: Literal[1] = 1
    """Within a format, keys may be added, but are never renamed or removed."""
    base: Sha
    """The merge base or, for an imported file that names no commit, the SHA-256 of its text."""
    head: Sha
    """The commit that was measured or, as for `base`, a file's digest."""
    base_name: str | None = None
    """The branch or the imported file, where one is known."""
    head_name: str | None = None
    """The same for head."""
    uncommitted: bool = False
    """Head is the working tree, with changes on top of `head`."""
    settings: Settings = Settings()
    """The run's options."""
    shard: Shard | None = None
    """Null for a whole suite."""
    suite_size: int | None = Field(default=None, ge=0, le=10**7)
    """The number of benchmarks in the whole suite, where some may be in other files."""
    machine: Machine | None = None
    """Null where nothing was run."""
    imported: Imported | None = None
    """Null unless the figures are another tool's."""
    duration: float = Field(default=0, ge=0)
    """Seconds that the run took; for merged shards, the longest."""
    changed_benchmark_files: tuple[str, ...] = ()
    """The suite's files that the change touched."""
    changed_dependency_files: tuple[str, ...] = ()
    """Dependency files that the change touched, although both sides ran on one set."""
    coverage: Coverage | None = None
    """Null where it was not worked out."""
    left_out: tuple[str, ...] = ()
    """The ids of benchmarks that were found, but that `-k` or the suite's own options left out."""
    problems: tuple[str, ...] = ()
    """Why evidence is missing; any of these rules out a pass."""
    warnings: tuple[str, ...] = ()
    """No bar to a pass, but to be shown with it."""
    notes: tuple[str, ...] = ()
    """Worth knowing, but no bar to a pass."""
