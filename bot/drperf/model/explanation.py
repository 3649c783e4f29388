"""What tracing a flagged benchmark found."""

from typing import Literal

from pydantic import Field

from drperf.model.record import Record

# The outermost frames of work that is done beside the calling thread's.
THREADS, PROCESSES = "other threads", "child processes"
_TITLES = {
    "graph_break": "new graph break",
    "recompilation": "new recompilations",
    "eager_fallback": "falls back to eager",
    "cuda_graphs": "loses CUDA graphs",
    "compilation": "more to compile",
    "kernels": "more generated kernels",
}


class Place(Record):
    """A line at head, and what its function added to one metric."""

    metric: str
    """`time`, `gpu_time`, `memory`, `gpu_memory`, `leak` or `gpu_leak`."""
    file: str
    """Relative to the repository."""
    line: int = Field(ge=1)
    """Counted from 1."""
    function: str
    """Its qualified name."""
    added: float
    """Seconds per call, bytes at the peak, or bytes that each call keeps."""
    share: float
    """The fraction of all that was added."""
    changed: Literal["function", "file", "nothing"]
    """What the change touched: this function, only other parts of its file, or neither."""
    remark: str | None = None
    """What else is known of it."""
    rank: int | None = None
    """Of a script's several ranks, the one in which it added this, if one stands out."""
    kind: str | None = None
    """What `torch.compile` newly does here: `graph_break`, `recompilation`, `eager_fallback`,
    `cuda_graphs`, `compilation` or `kernels`. Its `added` and `share` are then what nothing else
    accounts for."""
    reason: str | None = None
    """For a `kind`, torch's own words, such as the guard that failed."""
    compile_time: float | None = None
    """For a `kind`, the seconds that a process spends on the added compilations."""

    @property
    def title(self) -> str:
        """Its `kind` in a few words."""
        return _TITLES.get(self.kind or "", "")


class Count(Record):
    """Something that torch does a different number of times."""

    name: str
    """Such as "scalar reads", or an operator."""
    base: float
    """Times per call on base."""
    head: float
    """Times per call on head."""
    location: str | None = None
    """The `path:line` of most of the increase."""
    per_call: bool = True
    """False for what `torch.compile` does once in a process, such as "graph breaks"."""


class Kernel(Record):
    """A GPU kernel that is new, more frequent or slower on head."""

    name: str
    """As the profiler gives it, less namespaces and arguments."""
    base_launches: float = Field(ge=0)
    """Per call on base."""
    head_launches: float = Field(ge=0)
    """Per call on head."""
    base: float = Field(ge=0)
    """Seconds per call on base, over all of its launches."""
    head: float = Field(ge=0)
    """The same for head."""
    location: str | None = None
    """The `path:line` that launched most of the increase."""


class Explanation(Record):
    """Why a flagged benchmark changed, from a pass of its own."""

    places: tuple[Place, ...] = ()
    """The likeliest cause first; none if nothing stands out."""
    counts: tuple[Count, ...] = ()
    """What torch did differently."""
    kernels: tuple[Kernel, ...] = ()
    """Those that added the most time first."""
    ran_changed_code: bool | None = None
    """Whether it ran a Python line that the change touched, where that is known."""
    note: str | None = None
    """Why there is no more."""
    log: str | None = None
    """What it printed, if it failed under the profiler; relative to the output folder."""


def frame_name(file: str, function: str) -> str:
    return f"{function} ({file})"


class Stack(Record):
    """Time spent in the last frame itself, and in what it calls outside the project."""

    frames: tuple[str, ...]
    """Outermost first, each `function (path)`. A helper's begin with "other threads" or
    "child processes", and are no part of the call's own time."""
    base: float = Field(ge=0)
    """Seconds per call on base."""
    head: float = Field(ge=0)
    """Seconds per call on head. It is the same as `base` unless they differ by more than noise."""
    added: float | None = None
    """Seconds per call that the last frame answers for, as a `Place` does; 0 within noise."""
    base_calls: float | None = Field(default=None, ge=0)
    """How often the last frame is entered in a call on base."""
    head_calls: float | None = Field(default=None, ge=0)
    """The same for head."""
