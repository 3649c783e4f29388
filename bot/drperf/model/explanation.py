"""What tracing a flagged benchmark found."""

from typing import Literal

from pydantic import Field

from drperf.model.record import Record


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


class Stack(Record):
    """Time spent in the last frame itself, and in what it calls outside the project."""

    frames: tuple[str, ...]
    """Outermost first, each `function (path)`."""
    base: float = Field(ge=0)
    """Seconds per call on base."""
    head: float = Field(ge=0)
    """Seconds per call on head."""
