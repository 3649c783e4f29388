"""What a failure is called, and what its author can try."""

import re
from dataclasses import dataclass

from drperf.judge.metrics import exhausted_by
from drperf.model import Failure, Result
from drperf.report.figures import format_value
from drperf.text import one_line
from drperf.units import format_bytes


@dataclass(frozen=True)
class Kind:
    """The words for one kind of failure."""

    title: str
    outcome: str  # completes "will make this benchmark …"
    advice: str


# By failure kind and device. The entry with no device covers those that are not listed.
KINDS: dict[tuple[str, str | None], Kind] = {
    ("oom", "host"): Kind(
        "Out of host memory",
        "run out of memory",
        "Look for a large temporary (a broadcast, a one-hot, a dense copy) or for tensors kept "
        "across iterations. If the growth is intended, shrink the input or allow more memory.",
    ),
    ("oom", "gpu"): Kind(
        "Out of GPU memory",
        "run out of memory",
        "Check for tensors that keep their graph alive (`.detach()` them, or use "
        "`torch.no_grad()`) and for large temporaries that can be computed in chunks. If the "
        "growth is intended, use a smaller batch or activation checkpointing.",
    ),
    ("oom", None): Kind(
        "Out of memory",
        "run out of memory",
        "Look for large temporaries and for tensors kept across iterations. If the growth is "
        "intended, shrink the benchmark's input.",
    ),
    ("timeout", None): Kind(
        "Timed out",
        "time out",
        "Look for a loop that no longer ends, or a wait on a lock, a queue or a data loader. "
        "If the benchmark is meant to take this long, raise `timeout`.",
    ),
    ("crash", None): Kind(
        "Crashed",
        "crash",
        "The process died without an exception. Check native code and calls that exit. In Python, "
        "`python -X faulthandler` shows where.",
    ),
    ("shm", None): Kind(
        "The runner's shared memory is full",
        "run out of shared memory",
        "Data loaders pass batches through `/dev/shm`. Raise the action's `shm-size`.",
    ),
    ("compiler", None): Kind(
        "The runner lacks a compiler",
        "fail for want of a compiler",
        "`torch.compile`, Triton and extensions compile on the runner. Give its image `g++`.",
    ),
    ("disk", None): Kind(
        "The runner's disk is full",
        "run out of disk space",
        "Free some space on the runner. Old images often hold most of it.",
    ),
    ("driver", None): Kind(
        "The runner's driver does not suit its torch",
        "fail to use the GPU",
        "Update the driver, or choose an image whose torch is built for it.",
    ),
    ("build", None): Kind(
        "The build failed",
        "fail to build",
        "Run `pip install --no-deps .` on a clean checkout. The whole log is in the results.",
    ),
    ("error", "gpu"): Kind(
        "A GPU kernel failed",
        "fail",
        "Look for an index out of range, as in an embedding, a gather or a loss's targets. The "
        "same code on the CPU usually gives a clearer error.",
    ),
    ("error", None): Kind(
        "Raised an error",
        "fail",
        "Run the benchmark by itself for the full traceback. If an API changed on purpose, "
        "update the benchmark in the same change.",
    ),
}


@dataclass(frozen=True)
class Fault:
    """A `Failure` as it is shown."""

    kind: str
    title: str
    message: str
    excerpt: tuple[str, ...]  # the end of a build's log
    location: str
    source: str  # the code at `location`
    log: str  # relative to the output folder
    amounts: tuple[tuple[str, str], ...]  # label and size, such as ("asked for", "2.00 GiB")
    advice: str


def kind_of(failure: Failure) -> Kind:
    if failure.kind == "error" and failure.in_build:
        return KINDS["build", None]
    return KINDS.get((failure.kind, failure.device)) or KINDS[failure.kind, None]


def fault(result: Result, memory_limit: int | None) -> Fault | None:
    if (failure := result.failure) is None:
        return None
    kind = kind_of(failure)
    excerpt = failure.message.split("\n")[1:11] if failure.in_build else []
    return Fault(
        kind=failure.kind,
        title=kind.title,
        message=one_line(_without_amounts(failure), 300),
        excerpt=tuple(one_line(line, 200) for line in excerpt),
        location=failure.location or "",
        source=one_line(failure.source or "", 160),
        log=failure.log or "",
        amounts=_amounts(result, failure, memory_limit),
        advice=kind.advice,
    )


def _amounts(result: Result, failure: Failure, limit: int | None) -> tuple[tuple[str, str], ...]:
    limited = failure.device == "host" and limit is not None and failure.capacity == limit
    sizes = {
        "asked for": failure.requested,
        "in use": failure.in_use,
        "free": failure.available,
        "limit" if limited else "capacity": failure.capacity,
    }
    amounts = {name: format_bytes(size) for name, size in sizes.items() if size is not None}
    if limited and amounts.get("in use") == amounts["limit"]:  # it was stopped as it got there
        del amounts["in use"]
    peak = result.metrics.get(exhausted_by(failure).name)
    if peak and peak.base is not None and (peak.head is None or failure.kind == "oom"):
        amounts["peak on base"] = format_value(peak.base, peak.unit)
    return tuple(amounts.items())


def _without_amounts(failure: Failure) -> str:
    """The message without the amounts of memory, which are shown beside it."""
    if failure.in_build:
        return failure.message.partition("\n")[0].removeprefix("The build failed: ")
    if not failure.capacity:
        return failure.message
    message = failure.message.replace(f"limit of {format_bytes(failure.capacity)}", "limit")
    return re.split(r" \(?GPU \d", message)[0]
