"""From an exception, a skip or a dead process to a typed outcome. Only here is their text read."""

import linecache
import re
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path

from drperf.measure.failures.oom import (
    KERNEL_ERROR,
    full_shm_in_text,
    oom_in_chain,
    oom_in_text,
)
from drperf.measure.failures.runner_faults import fault_in_chain, fault_in_text
from drperf.measure.plan.outcomes import Failed, Skipped
from drperf.measure.workers.process import Ending
from drperf.measure.workers.replies import Raised
from drperf.model import Failure, Side
from drperf.units import format_bytes, format_seconds

_LONGEST_MESSAGE, _LONGEST_SOURCE = 500, 200
# These only announce the exception that follows them in the chain.
_WRAPPERS = {"CollectError", "ConftestImportFailure", "BaseExceptionGroup", "Interrupted"}
_QUOTED_FRAME = re.compile(r'^\s*File "(.+)", line (\d+), in ', re.MULTILINE)
_STACK_FRAME = re.compile(r'^\s*File "(.+)", line (\d+) in ', re.MULTILINE)
# What the next library to be called makes of a kernel's error.
_FOLLOWS_ONE = re.compile(r"CU[A-Z]+_STATUS_(ALLOC_FAILED|NOT_INITIALIZED|EXECUTION_FAILED)")
_RANK = re.compile(r"Rank (\d{1,4}):\n")  # heads the stack of one of several
_GPU_REFUSES = "busy or unavailable"  # what one in exclusive mode tells a second process
_NAMES_A_GPU = re.compile("cuda|gpu|accelerator", re.IGNORECASE)
_LAST_WORDS = 2000  # characters of output, in which a dying library names its reason


def failed(side: Side, failure: Failure, log: str, blocks: Sequence[int] = ()) -> Failed:
    full = (failure.kind, failure.device) == ("oom", "gpu")
    return Failed(side, failure, log, tuple(blocks), full or _GPU_REFUSES in failure.message)


def wants_profiler(outcome: Failed) -> bool:
    """From Python 3.12 on, `cProfile` refuses to start beside the recorder of footprints."""
    return "profiling tool is already active" in outcome.failure.message


def skipped(side: Side, reason: str) -> Skipped:
    return Skipped(side, reason, needs_gpu=bool(_NAMES_A_GPU.search(reason)))


def from_exception(
    chain: Sequence[Raised], checkout: Path, output: str = "", *, gpu_had_room: bool = False
) -> Failure:
    causes = [raised for raised in chain if _WRAPPERS.isdisjoint(raised.types)] or chain
    texts = (output, *(raised.text for raised in causes))
    gpu_had_room = gpu_had_room or any(map(KERNEL_ERROR.search, texts))
    failure = (
        oom_in_chain(causes, gpu_had_room=gpu_had_room)
        or _loaders_last_words(causes, output)
        or fault_in_chain(causes)
        or _error(causes, output)
    )
    frames = [frame for raised in reversed(causes) for frame in reversed(raised.frames)]
    if failure.kind == "error":
        frames = [*reversed(causes[0].frames), *frames]
    # A command or a data loader quotes its child's traceback, which lies deeper still.
    quoted = [(file, int(line)) for file, line in _QUOTED_FRAME.findall(causes[0].text)]
    frames = [*reversed(quoted), *frames]
    return _of_rank(_placed(failure, frames, checkout), chain[0].rank)


def from_ending(
    ending: Ending, output: str, stack: str, checkout: Path, memory_limit: int | None
) -> Failure:
    # While pytest collects, its own handler sends the stack to the output.
    frames = [(file, int(line)) for file, line in _STACK_FRAME.findall(stack or output)]
    rank = _RANK.match(stack)
    failure = _placed(_explain(ending, output, memory_limit), frames, checkout)
    return _of_rank(failure, int(rank[1]) if rank else None)


def from_build(failure: Failure) -> Failure:
    """A build's failure, which is the runner's where it has no compiler."""
    fault = fault_in_text(failure.message) if failure.kind == "error" else None
    return failure.model_copy(update={"kind": fault.kind}) if fault else failure


def _of_rank(failure: Failure, rank: int | None) -> Failure:
    if rank is None:
        return failure
    return failure.model_copy(update={"rank": rank, "message": f"Rank {rank}: {failure.message}"})


def _error(causes: Sequence[Raised], output: str) -> Failure:
    if "RankHung" in causes[0].types:
        return Failure(kind="timeout", message=causes[0].text)
    if "ScriptFailed" in causes[0].types:
        return Failure(kind="error", message=causes[0].text.partition("\n")[0])
    if "CommandFailed" in causes[0].types:
        killed = "CommandKilled" in causes[0].types
        return Failure(
            kind="crash" if killed else "error", message=causes[0].text.partition("\n")[0]
        )
    signs = (sign.search(each.text) for each in causes for sign in (KERNEL_ERROR, _FOLLOWS_ONE))
    on_gpu = any(signs) or KERNEL_ERROR.search(output)
    return Failure(kind="error", message=_headline(causes[0]), device="gpu" if on_gpu else None)


def _loaders_last_words(causes: Sequence[Raised], output: str) -> Failure | None:
    """A data loader says only that its worker died. The worker printed why."""
    died = any("DataLoader worker (pid" in raised.text for raised in causes)
    return oom_in_text(output) if died else None


def _explain(ending: Ending, output: str, memory_limit: int | None) -> Failure:
    match ending.cause:
        case "timeout":
            message = f"Still running after {format_seconds(ending.amount)}, so it was stopped."
            # A data loader waits for ever for the batch that its worker could not share.
            return full_shm_in_text(output) or Failure(kind="timeout", message=message)
        case "memory_limit":
            return Failure(
                kind="oom",
                message=f"It went over the memory limit of {format_bytes(memory_limit or 0)}.",
                device="host",
                in_use=int(ending.amount),
                capacity=memory_limit,
            )
        case "kernel_oom":
            message = "The kernel killed it, because the machine ran out of memory."
            return Failure(kind="oom", message=message, device="host")
        case "nonsense":
            message = "It closed or wrote to a file descriptor that was not its own."
            return Failure(kind="crash", message=message)
    last_words = output[-_LAST_WORDS:]
    crash = Failure(kind="crash", message=_death(ending))
    return oom_in_text(last_words) or fault_in_text(last_words) or crash


def _death(ending: Ending) -> str:
    if ending.status >= 0:
        return f"The process exited with status {ending.status}."
    number = -ending.status
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    meaning = (signal.strsignal(number) or "no description").lower()
    return f"The process was killed by {name} ({meaning})."


def _headline(raised: Raised) -> str:
    lines = [line.strip() for line in raised.text.splitlines() if line.strip()]
    if "FixtureLookupError" in raised.types and (name := re.match(r"\('(\w+)'", raised.text)):
        return f"fixture '{name[1]}' not found"
    if not lines:
        return raised.types[0]
    if any(line.endswith("Traceback (most recent call last):") for line in lines):
        return lines[-1]
    return f"{raised.types[0]}: {lines[0]}"


def _placed(failure: Failure, frames: Iterable[tuple[str, int]], checkout: Path) -> Failure:
    """`failure` at the first of `frames` that is the project's, without our temporary paths."""
    prefix = f"{checkout}/"
    file, line = next((frame for frame in frames if frame[0].startswith(prefix)), ("", 0))
    message = failure.message.replace(prefix, "")
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE - 1]}…"
    place = {"location": f"{file[len(prefix) :]}:{line}", "source": _source(file, line, checkout)}
    return failure.model_copy(update={"message": message, **(place if file else {})})


def _source(file: str, line: int, checkout: Path) -> str | None:
    path = Path(file).resolve()
    if not (file and path.is_relative_to(checkout) and path.is_file()):
        return None
    return linecache.getline(str(path), line).strip()[:_LONGEST_SOURCE] or None
