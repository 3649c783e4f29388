"""What a worker records of a flagged benchmark."""

from typing import Annotated, Literal

from pydantic import Field

from drperf.model import Record

Elapsed = Annotated[float, Field(ge=0, le=1e9)]
Line = tuple[str, Annotated[int, Field(ge=1)]]  # a file, and a line's number


class TracedFunction(Record):
    """A node of a call tree. A trace's first node is the root: all outside the project."""

    parent: int = Field(ge=0)  # the caller's index in the trace
    file: str
    line: int
    called_at: int  # the caller's line
    calls: Elapsed
    lines: dict[int, Elapsed]  # seconds, by line
    waits: dict[int, Elapsed] = Field(default_factory=dict)  # those of them with no work done


Trace = Annotated[tuple[TracedFunction, ...], Field(min_length=1)]


class Traces(Record):
    """One round on one side, per call."""

    own: Trace  # of the thread that makes the calls
    threads: Trace
    processes: Trace


class CompileEvent(Record):
    """One thing that `torch.compile` did. Its lines are the project's only, outermost first."""

    kind: Literal[
        "graph",  # a function's first
        "recompilation",
        "break",
        "skip",  # a break after which torch could not resume, so that it gave the function up
        "limit",  # on recompilations
        "error",  # which the project has torch suppress
        "no_cuda_graph",
        "cuda_graphs",
        "kernels",
        "other",  # such as a backward pass, of which only the time matters
    ]
    entry: Line | None = None  # in the function that was being compiled
    lines: tuple[Line, ...] = ()  # at which torch met the reason
    column: int = 0  # which tells two breaks on one line apart
    callers: tuple[Line, ...] = ()  # of that function
    reason: str = ""
    seconds: Elapsed = 0
    count: int = Field(default=1, ge=1)
    operations: int = 0  # in a graph


class Compiled(Record):
    """One process's record, as far as the end of a benchmark."""

    own: tuple[CompileEvent, ...] = ()
    others: tuple[CompileEvent, ...] = ()  # for its imports, and for other benchmarks


class Tally(Record):
    """How often one line made torch do one thing, in a call."""

    name: str
    location: str = Field(pattern=r"(?s)^(.+:[0-9]{1,9})?$")  # empty if it is not the project's
    count: float


class Launches(Tally):
    """How often one line launched one kernel in a call, and how long those ran."""

    count: Elapsed
    seconds: Elapsed


class DeviceActivity(Record):
    """What a call asked of a GPU."""

    tallies: tuple[Tally, ...]  # waits and copies
    kernels: tuple[Launches, ...]
    lost_kernels: bool = False  # some launches have no record


class Holder(Record):
    """Bytes that one call stack allocated, and that were still held at the peak."""

    stack: tuple[tuple[str, int], ...] = Field(min_length=1)  # outermost first
    size: int


class Held(Record):
    """What held memory at the peak. It comes in a file, which outlives a worker that is killed."""

    held: dict[str, tuple[Holder, ...]] = Field(default_factory=dict)  # by metric
    ran: tuple[tuple[str, int], ...] = ()  # files and lines
    graph_owners: tuple[tuple[str, str], ...] = ()  # files and classes that keep an autograd graph
