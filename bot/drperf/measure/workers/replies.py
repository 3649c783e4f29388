"""What a worker may say. It runs the code under test, so every line is validated."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from drperf.explain.traces import CompileEvent, DeviceActivity, Elapsed, Tally, Traces
from drperf.impact.footprint import Footprint
from drperf.model import Bytes, Cost, Direction, Labels, Record, Surroundings


class Raised(Record):
    """One exception of a chain."""

    types: tuple[str, ...] = Field(min_length=1)  # its class, then the classes above that
    text: str
    frames: tuple[tuple[str, int], ...]  # innermost last
    rank: int | None = None  # of a script's several, the one that raised it


Chain = Annotated[tuple[Raised, ...], Field(min_length=1)]  # outermost first


class Unusable(Record):
    event: Literal["unusable"]
    reason: str


class Importing(Record):
    event: Literal["importing"]
    path: str


class Card(Record):
    uuid: str
    reserved: Bytes  # the peak of torch's cache, warm-up included
    free: Bytes
    capacity: Bytes = Field(gt=0)


class GpuUse(Record):
    allocated: Bytes | None  # the peak, where the library counts it
    leftovers: int
    squeezed: bool  # an allocation found the card full
    tuned: bool  # cuDNN picks its algorithms by timing them
    cards: tuple[Card, ...]


class GpuFound(Record):
    event: Literal["gpu"]
    available: bool | None  # `None` where no library that could use a GPU is installed
    reason: str


class WorkerState(Record):
    started_gpu: bool
    gpu_reserved: dict[str, Bytes]  # torch's cache, by card
    libraries: tuple[str, ...]  # newly imported, and fit to be imported before a fork
    may_fork: bool
    slow_threads: bool  # the recorder of footprints stays on in some
    footprint: Footprint | None = None


class Ready(WorkerState):
    event: Literal["ready"]
    benchmarks: tuple[str, ...]
    kinds: dict[str, str]
    timeouts: dict[str, Annotated[float, Field(gt=0)]]
    errors: dict[str, Chain]
    skips: dict[str, str]
    bystanders: frozenset[str]
    left_out: tuple[str, ...]
    tests: frozenset[str]  # the benchmarks that are ordinary tests
    keys: dict[str, str]  # by id, what pairs a timing call with its twin on the other side
    foreign: dict[str, str]
    python: str
    packages: dict[str, str]
    sees_queue: bool
    resets_peak: bool


class Opened(Record):
    event: Literal["opened"]
    resident: Bytes
    leftovers: int
    outside: bool  # its calls run in processes of their own, whose memory is what counts
    timed: bool
    once: bool  # it may be called only once
    growth: Bytes  # of the host's memory, over the imports
    footprint: Footprint | None
    in_rounds: bool  # each with a set-up or a teardown, for which the device is waited for
    in_steps: bool  # a training loop, whose calls are its steps
    steps_left: int | None  # where an earlier run has met its end
    ranks: int = 0  # the processes that make the calls in this one's place
    compiled: bool
    on_device: bool
    gpu: GpuUse | None
    started_gpu: bool


class Block(Record):
    """Seconds for all the calls of one turn."""

    event: Literal["ran"]
    calls: int = Field(ge=1)
    elapsed: Elapsed  # untimed set-up included
    wall: Elapsed
    net: Elapsed
    cpu: Elapsed
    helpers: Elapsed


class Ended(Record):
    """A loop has too few steps left for the request."""

    event: Literal["ended"]


class Queued(Record):
    event: Literal["queued"]
    seconds: Elapsed | None  # the device's, for a call; `None` if the call waits for it


class Value(Record):
    value: float
    unit: str
    better: Direction | None = None  # where the user or a file says so


class Printed(Record):
    text: str
    unit: str
    better: Direction | None


class Scanned(Record):
    """Calls that head made by itself, once the pair's figures had been taken."""

    blocks: tuple[Elapsed, ...] = Field(min_length=1)
    costs: dict[str, Cost]


class Done(WorkerState):
    event: Literal["done"]
    error: Chain | None
    skip: str | None
    departure: tuple[str, str] | None = None  # the benchmark, and how it was not run as written
    foreign: dict[str, str]
    peak: Bytes | None = None
    gpu: GpuUse | None = None
    gpu_had_room: bool = False  # so an error that could mean a full card does not
    figures: dict[str, float] = Field(default_factory=dict)  # from probes, by metric
    costs: dict[str, Cost] = Field(default_factory=dict)  # the same
    surroundings: Surroundings = Surroundings()
    values: dict[str, Value] = Field(default_factory=dict)  # the suite's own
    printed: dict[str, Printed] = Field(default_factory=dict)  # a command's figures
    results: str | None = None  # the file in which a command has left more
    spent: bool = False  # the process can run no other benchmark
    scanned: Scanned | None = None
    compiled: tuple[CompileEvent, ...] = ()
    compiled_before: tuple[CompileEvent, ...] = ()  # on import, or since the last benchmark
    group: str | None = None
    extra_info: Labels = Field(default_factory=dict)


class Traced(Record):
    event: Literal["traced"]
    traces: Traces
    unseen: bool  # there were other threads or processes, and not all that they do is traced
    can_uncompile: bool  # it has compiled functions, and can run them as they are written
    met_compiled_code: bool
    by_rank: "tuple[Traced, ...]" = ()


class Counted(Record):
    event: Literal["counted"]
    tallies: tuple[Tally, ...]
    by_rank: "tuple[Counted, ...]" = ()


class Watched(Record):
    event: Literal["watched"]
    activity: DeviceActivity | None  # `None` if torch cannot profile the device
    by_rank: "tuple[Watched, ...]" = ()


class Kept(Record):
    event: Literal["kept"]
    costs: dict[str, Cost]


class Followed(Record):
    event: Literal["followed"]
    footprint: Footprint


class Serving(Record):
    usable: bool


class Forked(Record):
    pid: int = Field(gt=1)


class Reaped(Record):
    status: int | None


# About an open benchmark.
Answer = Opened | Block | Queued | Traced | Counted | Watched | Kept | Followed
Reply = Unusable | Importing | Ready | GpuFound | Answer | Ended | Done
REPLY: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="event")])
