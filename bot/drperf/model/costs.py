"""What a benchmark costs beside the time of its calls and the peak of its memory."""

from pydantic import Field

from drperf.model.record import Bytes, Record

# The model cannot import the metrics that declare these, so a test holds the two together.
COST_NAMES = ("first_call", "leak", "gpu_leak")


class Cost(Record):
    """What one process spent on its first call, or kept of each later one."""

    amount: float = Field(ge=0, le=1e24)
    """Seconds, or bytes per call."""
    calls: int = Field(default=0, ge=0, le=10**15)
    """For a leak, the calls that were watched."""
    later: float = Field(default=0, ge=0, le=1e9)
    """For a first call, the seconds that a typical later one took."""
    before: float = Field(default=0, ge=0, le=1e10)
    """For a first call under scrutiny, the seconds of importing and setting up that led to it."""
    prepared: bool = False
    """The first call imported modules, or had a compiler or a GPU to get ready."""


class CostSample(Record):
    """One cost from one pair of processes."""

    base: Cost | None = None
    """Null if base gave none."""
    head: Cost | None = None
    """The same for head."""
    scrutiny: bool = False
    """The processes ran nothing else, and were started to confirm what other pairs suggested."""
    recorded: bool = False
    """A first call whose footprint was taken, which slows it down on both sides."""


class Surroundings(Record):
    """What one process did around a benchmark's calls. None of it gets a verdict."""

    imports: float = Field(default=0, ge=0, le=1e9)
    """Seconds to load the suite, less the libraries that a quick start finds loaded."""
    import_peak: Bytes = 0
    """The most resident memory until the suite was loaded."""
    setup_cache: float = Field(default=0, ge=0, le=1e9)
    """Seconds that asv's `setup_cache` took, the one time that this side ran it."""
    set_up: float = Field(default=0, ge=0, le=1e9)
    """Seconds from the start of the benchmark's set-up to its first call."""
    teardown: float = Field(default=0, ge=0, le=1e9)
    """Seconds from its last call to its end, plus the teardown of one round."""
    files_left: float = Field(default=0, ge=0, le=1e9)
    """The file descriptors that a call left open, on average."""
    garbage: Bytes = 0
    """What reference cycles alone still held after the last call."""
    unfinished: tuple[int, ...] = ()
    """For a few blocks, the threads, processes and asyncio tasks still at work at their end."""
