"""The controller's half of the conversation with one worker."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Protocol, TypeVar

from pydantic import ValidationError

from drperf.errors import DrPerfError
from drperf.explain.traces import CompileEvent, DeviceActivity, Held, Tally
from drperf.impact.footprint import Footprint
from drperf.judge.metrics.kinds import Probed
from drperf.measure import failures
from drperf.measure.plan.outcomes import Readout
from drperf.measure.plan.subjects import Listing
from drperf.measure.stops import Departed, NotMeasured, OutOfSteps, OutOfTime, WrongCode
from drperf.measure.workers.process import Ending, Process
from drperf.measure.workers.readout import BadFigure, readout_of
from drperf.measure.workers.replies import (
    REPLY,
    Answer,
    Block,
    Counted,
    Done,
    Ended,
    Followed,
    GpuFound,
    GpuUse,
    Importing,
    Kept,
    Opened,
    Queued,
    Ready,
    Reply,
    Scanned,
    Traced,
    Unusable,
    Watched,
    WorkerState,
)
from drperf.measure.workers.trail import Trail
from drperf.model import Cost, Failure
from drperf.worker.startup.drperf_launch import TOO_OLD
from drperf.workspace.trees import Tree

Expected = TypeVar("Expected", bound=Answer)

# A short --timeout is meant for benchmarks, not for importing torch on a cold disk.
_SHORTEST_START = 30.0
_LONGEST_STRETCH = 30.0  # seconds; one request for what calls keep may hold all of a long pair's
_CLOSE_WATCH, _WATCH, _GLANCE = 0.002, 0.01, 0.1


class Watch(Protocol):
    """What is done for all live workers while one of them is waited for."""

    def check_memory(self) -> bool:
        """Returns whether any has children, whose peak only polling finds."""

    def pass_time(self, waited: float) -> None: ...

    def files_read(self, tree: Tree) -> frozenset[str]: ...


@dataclass(frozen=True)
class Limits:
    timeout: float  # for one request
    deadline: float  # on the monotonic clock
    memory: int | None


class Scan(NamedTuple):
    blocks: int
    calls: int  # in each
    core: int | None


class Worker:
    def __init__(self, tree: Tree, process: Process, limits: Limits, watch: Watch) -> None:
        self.tree = tree
        self.side = tree.side
        self.process = process
        self.listing = Listing(tree.side)
        self.own_ids: Mapping[str, str] = {}  # where the run knows a benchmark by another
        self.importing = ""  # the file that it was on, should it die before it is ready
        self.facts: Ready | None = None
        self.libraries: list[str] = []
        self.may_fork = True
        self.is_open = self.is_out_of_steps = False
        self.started_gpu = False
        self.gpu_uuids: set[str] = set()
        self.gpu_reserved: Mapping[str, int] = {}  # by card, between benchmarks
        self.limits = limits
        self.trail = Trail(self._seen_from_outside)
        self.slow_threads = False  # the recorder of footprints has stayed on in some
        self.compiled: list[CompileEvent] = []  # in all, up to the last benchmark's end
        # Of the benchmark that was opened last.
        self.opened: Opened
        self.gpu: GpuUse | None = None
        self.scanned: Scanned | None = None
        self.growth = 0  # of the host's memory, children included
        self._own_timeout = math.inf
        self._watch = watch
        self._blocks: list[int] = []
        self._older_children: set[int] = set()  # of the imports, or of a benchmark that is touched
        self._family_peak = 0

    def wait_until_ready(self) -> Ready:
        timeout = max(self.limits.timeout, _SHORTEST_START)
        while isinstance(
            reply := self._receive(timeout, watch=bool(self.limits.memory)), Importing
        ):
            self.importing = reply.path
        if isinstance(reply, Unusable):
            raise DrPerfError(reply.reason)
        if not isinstance(reply, Ready):
            self._die(Ending("nonsense"))
        self._refuse(reply.foreign)
        self.facts = reply
        self._note(reply)
        log = self._log()
        errors = {
            path: failures.failed(
                self.side, failures.from_exception(chain, self.tree.checkout), log
            )
            for path, chain in reply.errors.items()
        }
        benchmarks = dict.fromkeys(reply.benchmarks)
        skips = {path: failures.skipped(self.side, why) for path, why in reply.skips.items()}
        self.listing = Listing(
            self.side, benchmarks, errors, skips, reply.bystanders, reply.left_out, reply.tests
        )
        return reply

    def open(
        self,
        benchmark: str,
        following: str | None = None,
        *,
        weigh: bool = False,
        record: bool = False,
        timeout: float = math.inf,
    ) -> None:
        """Set the benchmark up and, unless it has only one call to give, call it."""
        if obstacle := self.listing.obstacle(benchmark):
            raise NotMeasured(obstacle)
        self._blocks = []
        self._own_timeout = min(
            timeout, self.facts.timeouts.get(benchmark, timeout) if self.facts else timeout
        )
        self.process.forget_output()
        self.process.family_peak = 0
        self.trail.begin_benchmark()
        self._older_children = self._children() if record else set()
        benchmark = self.own_ids.get(benchmark, benchmark)
        following = following and self.own_ids.get(following, following)
        options = {"following": following, "weigh": weigh, "record": record}
        self.process.send({"do": "open", "id": benchmark, **options})
        self.opened = opened = self._expect(Opened, watch=True)
        if opened.footprint:
            self.trail.add(opened.footprint)
        self._check_limit(opened.resident)
        self.is_open, self.gpu, self._family_peak = True, opened.gpu, self.process.family_peak
        self.growth = max(opened.growth, self._family_peak - opened.resident)
        self.started_gpu |= opened.started_gpu
        self.gpu_uuids |= {card.uuid for card in opened.gpu.cards} if opened.gpu else set()

    def run(
        self, count: int, core: int | None = None, depth: int = 0, *, last: bool = False
    ) -> Block:
        """Time `count` calls. Saying that they are the last saves one more, for the result."""
        self._blocks.append(count)
        self.process.send({"do": "run", "count": count, "core": core, "depth": depth, "keep": last})
        block = self._expect(Block, watch=self.opened.once or bool(self.limits.memory))
        if self.opened.once:
            self._family_peak = self.process.family_peak
        return block

    def follow(self, count: int) -> None:
        """Add `count` more calls, which are not timed, to the benchmark's footprint."""
        self._blocks.append(count)
        self.process.send({"do": "follow", "count": count})
        followed = self._expect(Followed, watch=bool(self.limits.memory), grace=_LONGEST_STRETCH)
        self.trail.add(followed.footprint)

    def queue(self, count: int, *, cold: bool) -> float | None:
        """The device's seconds for a call: 0 if it launches nothing, and `None` if it waits."""
        self._blocks.append(count)
        self.process.send({"do": "queue", "count": count, "cold": cold})
        seconds = self._expect(Queued, watch=bool(self.limits.memory)).seconds
        return seconds and max(seconds, 1e-12)

    # These four give one answer for each rank, or else just one.

    def watch_device(self, count: int) -> Sequence[DeviceActivity | None]:
        self.process.send({"do": "watch_device", "count": count})
        watched = self._expect(Watched, watch=bool(self.limits.memory))
        return [each.activity for each in watched.by_rank or [watched]]

    def trace(self, count: int, core: int | None, *, uncompiled: bool) -> Sequence[Traced]:
        self.process.send({"do": "trace", "count": count, "core": core, "uncompiled": uncompiled})
        traced = self._expect(Traced, watch=bool(self.limits.memory))
        return traced.by_rank or [traced]

    def count_operators(self) -> Sequence[Sequence[Tally]]:
        self.process.send({"do": "count"})
        counted = self._expect(Counted, watch=bool(self.limits.memory))
        return [each.tallies for each in counted.by_rank or [counted]]

    def held(self) -> Sequence[Held]:
        """For a benchmark that was opened with `weigh`, however it ended."""
        return list(map(_held, self.process.holders()))

    def count_kept(self, count: int) -> dict[str, Cost]:
        """What `count` more calls keep. It tampers with caches, so the test must not be closed."""
        self.process.send({"do": "count_kept", "count": count})
        return self._expect(Kept, watch=bool(self.limits.memory), grace=_LONGEST_STRETCH).costs

    def close(self, scan: Scan | None = None) -> Readout:
        """Let the test finish. Its samples count only if it then passes."""
        self._blocks += [scan.calls] * scan.blocks if scan else []
        self.process.send({"do": "close", "scan": scan})
        timeout = self._timeout + (_LONGEST_STRETCH if scan else 0)
        done = self._finished(self._receive(timeout, watch=bool(self.limits.memory)))
        self.scanned = done.scanned
        self.gpu = done.gpu
        try:
            return readout_of(done, self._host_peak(done.peak), self.tree.checkout, self.compiled)
        except BadFigure as fault:
            failure = Failure(kind="error", message=str(fault))
            raise NotMeasured(failures.failed(self.side, fault.failure or failure, "")) from None

    def find_gpu(self) -> GpuFound:
        self.process.send({"do": "find_gpu"})
        reply = self._receive(max(self.limits.timeout, _SHORTEST_START), watch=False)
        if not isinstance(reply, GpuFound):
            self._die(Ending("nonsense"))
        return reply

    @property
    def has_children(self) -> bool:
        """Other than its ranks."""
        return len(self.process.family.children()) > self.opened.ranks

    @property
    def _timeout(self) -> float:
        return min(self.limits.timeout, self._own_timeout)

    def _host_peak(self, own_peak: int | None) -> Probed:
        if self.opened.ranks:
            return Probed(own_peak or 0)
        size = max(own_peak or 0, self._family_peak - self.opened.leftovers)
        if self.opened.outside:  # its largest process was weighed exactly
            return Probed(size, 0, polled=size != own_peak)
        return Probed(size, self.opened.leftovers, polled=self._family_peak > 0)

    def _expect(self, kind: type[Expected], *, watch: bool, grace: float = 0) -> Expected:
        reply = self._receive(self._timeout + grace, watch=watch)
        if isinstance(reply, kind):
            return reply
        if isinstance(reply, Ended) and self.is_open and self.opened.in_steps:
            self.is_out_of_steps = True
            raise OutOfSteps
        self._finished(reply)
        # The test caught what the benchmarked function raised, as `pytest.raises` does.
        reason = "The function raises an exception that the test expects."
        raise NotMeasured(failures.skipped(self.side, reason))

    def _finished(self, reply: Reply) -> Done:
        self.is_open = False
        if not isinstance(reply, Done):
            self._die(Ending("nonsense"))
        self._refuse(reply.foreign)
        self._note(reply)
        self.compiled += (*reply.compiled_before, *reply.compiled)
        if reply.spent and not reply.error:
            self.process.end(Ending("exit"))
        if reply.error:
            failure = failures.from_exception(
                reply.error, self.tree.checkout, self._log(), gpu_had_room=reply.gpu_had_room
            )
            if failure.kind in ("error", "crash") and self.process.lost_child_to_kernel():
                self._die(Ending("kernel_oom"))
            failed = failures.failed(self.side, failure, self._log(), self._blocks)
            if reply.spent:
                self.process.end(Ending("exit"))
            if reply.departure and failure.kind == "error":
                raise Departed(*reply.departure, failed)
            # Suites skip what does not fit, which would hide a new out-of-memory failure.
            if reply.skip is None or failure.kind == "oom" or failed.is_runners_fault:
                raise NotMeasured(failed)
        if reply.skip is not None:
            raise NotMeasured(failures.skipped(self.side, reply.skip))
        return reply

    def _note(self, state: WorkerState) -> None:
        self.libraries += state.libraries
        self.may_fork &= state.may_fork
        self.slow_threads = state.slow_threads
        if state.footprint:
            self.trail.add(state.footprint)
        self.started_gpu |= state.started_gpu
        self.gpu_reserved = state.gpu_reserved
        self.gpu_uuids |= state.gpu_reserved.keys()

    def _children(self) -> set[int]:
        return {child.pid for child in self.process.family.children()}

    def _seen_from_outside(self) -> Footprint:
        unseen = ["children"] if self._children() - self._older_children else []
        return Footprint.model_validate(
            {"files": self._watch.files_read(self.tree), "unseen": unseen}
        )

    def _receive(self, timeout: float, *, watch: bool) -> Reply:
        """Watching memory costs a little, so timed blocks go without it if they can."""
        process = self.process
        asked = time.monotonic()
        wait = _CLOSE_WATCH if watch and not self.is_open else _WATCH if watch else _GLANCE
        while (line := process.read_line(wait)) is None:
            if process.ending:
                self._die(process.ending)
            now = time.monotonic()
            if now > asked + timeout:
                self._die(Ending("timeout", amount=timeout))
            if now > self.limits.deadline:
                raise OutOfTime
            self._watch.pass_time(waited=now - asked)
            if watch:
                has_children = self._watch.check_memory() and not self.is_open
                cost = time.monotonic() - now
                wait = max(_CLOSE_WATCH, cost) if has_children else max(_WATCH, 10 * cost)
        process.cap_output()
        try:
            return REPLY.validate_json(line)
        except ValidationError:
            self._die(Ending("nonsense"))

    def _check_limit(self, resident: int) -> None:
        """A brief peak can pass between two looks, but the kernel remembers it."""
        if self.limits.memory and resident > self.limits.memory:
            self._die(Ending("memory_limit", amount=resident))

    def _die(self, ending: Ending) -> NoReturn:
        self.is_open = False
        process = self.process
        process.end(ending)
        ending = process.ending or ending
        if ending.status == TOO_OLD and self.facts is None:
            raise DrPerfError("the project's Python is too old; benchmarks need 3.9 or later")
        failure = failures.from_ending(
            ending, process.output(), process.stack(), self.tree.checkout, self.limits.memory
        )
        raise NotMeasured(failures.failed(self.side, failure, self._log(), self._blocks))

    def _log(self) -> str:
        text = self.process.output() + self.process.stack()
        return text.replace(f"{self.tree.checkout}/", "")

    def _refuse(self, foreign: dict[str, str]) -> None:
        if foreign:
            name, file = min(foreign.items())
            raise WrongCode(
                f"{self.side.capitalize()} imported `{name}` from {file}, not from its own "
                "checkout, so there is no verdict. Remove what puts that on the import path, or "
                "name the folder that holds the package with `import-path` in the config."
            )


def _held(text: str) -> Held:
    try:
        return Held.model_validate_json(text)
    except ValidationError:
        return Held()
