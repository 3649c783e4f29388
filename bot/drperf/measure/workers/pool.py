"""The workers that are alive: starting them, watching them and stopping them."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from drperf.errors import DrPerfError
from drperf.measure import failures
from drperf.measure.plan.outcomes import Failed
from drperf.measure.plan.subjects import Listing
from drperf.measure.stops import NotMeasured
from drperf.measure.workers.launcher import Launcher
from drperf.measure.workers.orders import OrderWriter
from drperf.measure.workers.reads import Reads
from drperf.measure.workers.replies import Ready
from drperf.measure.workers.twins import Twins
from drperf.measure.workers.worker import Limits, Worker
from drperf.workspace.trees import Tree, Workspace

_LONG_WAIT = 1.0  # seconds, beside which a little work by the controller does not show

Files = Sequence[str] | None  # all that a quick start imports; `None` for a full start


class Pool:
    def __init__(
        self, workspace: Workspace, orders: OrderWriter, launcher: Launcher, reads: Reads
    ) -> None:
        self.workspace = workspace
        self.launcher = launcher
        self.facts: Ready | None = None  # what a worker said of its interpreter
        self.on_wait: Callable[[], None] = lambda: None
        self.on_long_wait: Callable[[], None] = lambda: None
        self.start_seconds = 0.0  # that the latest workers took
        self.has_seen_error = False  # the workers that are alive were kept after a benchmark's
        self._orders = orders
        self._reads = reads
        self._records = False  # the workers that are alive do, the footprint of their imports
        self._traces = False
        self._without: tuple[str, ...] = ()  # what the workers that are alive do not load
        self._twins = Twins()
        self._used_gpu = False
        self._gpu_uuids: set[str] = set()
        self._alive: list[Worker] = []
        self._shared: tuple[object, list[Worker]] | None = None  # with how they were started
        self._listings: dict[Tree, Listing] = {}
        # Files whose import kills a tree's worker; "" when it dies before it gets to any.
        self._fatal: dict[Tree, dict[str, Failed]] = defaultdict(dict)

    @property
    def used_gpu(self) -> bool:
        return self._used_gpu or any(worker.started_gpu for worker in self._alive)

    @property
    def gpu_uuids(self) -> set[str]:
        return self._gpu_uuids.union(*(worker.gpu_uuids for worker in self._alive))

    def start(
        self,
        trees: Sequence[Tree],
        files: Files,
        limits: Limits,
        *,
        blocking: bool = False,
        without: tuple[str, ...] = (),
        record: bool = False,
        traces: bool = False,
    ) -> list[Worker]:
        """Replace the workers that are alive with a new one for each tree.

        With `blocking`, each launch of a GPU kernel waits for that kernel. The suite's files in
        `without` are not loaded. Only those that `record` can take a benchmark's footprint,
        and only those for `traces` follow other threads and processes.
        """
        self.stop()
        began = time.monotonic()
        self.launcher.begin_pair(limits.deadline, fork=files is not None, blocking=blocking)
        self._without, self._records, self._traces = without, record, traces
        shuffled = random.sample(trees, len(trees))
        launched = {tree: self._launch(tree, files, limits) for tree in shuffled}
        workers = [self._ready(launched[tree], files) for tree in trees]
        self.start_seconds = time.monotonic() - began
        return workers

    def shared(
        self,
        trees: Sequence[Tree],
        files: Files,
        limits: Limits,
        *,
        blocking: bool = False,
        without: tuple[str, ...] = (),
        record: bool = False,
        traces: bool = False,
    ) -> list[Worker]:
        """As `start`, but keeps the workers of the last such call if they will do."""
        how = tuple(trees), files, blocking, without, traces
        fit = self._records if record else not any(each.slow_threads for each in self._alive)
        ended = any(each.process.ending for each in self._alive)
        if not self._shared or self._shared[0] != how or ended or not fit:
            workers = self.start(
                trees,
                files,
                limits,
                blocking=blocking,
                without=without,
                record=record,
                traces=traces,
            )
            self._shared = how, workers
        for worker in self._alive:
            worker.limits = limits
        return self._shared[1]

    def prepare_quick_starts(self) -> None:
        for worker in self._alive:
            self.launcher.learn_from(worker)
        self.launcher.start_early()

    def listing(self, tree: Tree, limits: Limits) -> Listing:
        """What `tree`'s suite holds. Errors count only from a worker that ran by itself."""
        if tree not in self._listings:
            self._listings[tree] = self.start((tree,), None, limits)[0].listing
            self.stop()
        return self._listings[tree]

    def forget_listing(self, tree: Tree) -> None:
        self._listings.pop(tree, None)
        self._fatal.pop(tree, None)

    def find_gpu(self, limits: Limits) -> tuple[bool | None, str]:
        """Whether a new process can use a GPU, and if not, why. Base's, as head may be broken."""
        (worker,) = self.start((self.workspace.tree("base", "base"),), None, limits)
        try:
            found = worker.find_gpu()
        except NotMeasured as stopped:
            return False, _failed(stopped).failure.message
        finally:
            self._discard(worker)  # what it imported to find out is not the suite's
        return found.available, found.reason

    def stop(self) -> None:
        self._shared, self.has_seen_error = None, False
        while self._alive:
            self._discard(worker := self._alive[-1])
            self.launcher.learn_from(worker)
            self._used_gpu |= worker.started_gpu
            self._gpu_uuids |= worker.gpu_uuids

    def close(self) -> None:
        """Leave no process of ours. More can be started afterwards."""
        try:
            self.stop()
        finally:
            self.launcher.close()

    def check_memory(self) -> bool:
        return any([worker.process.check_memory() for worker in self._alive])  # noqa: C419

    def pass_time(self, waited: float) -> None:
        for worker in self._alive:  # the idle one's threads and children may be writing too
            worker.process.cap_output()
        self.on_wait()
        if waited > _LONG_WAIT:
            self.on_long_wait()

    def files_read(self, tree: Tree) -> frozenset[str]:
        return self._reads.take(tree)

    def _launch(self, tree: Tree, files: Files, limits: Limits) -> Worker:
        unusable = tree.build_failure or "" in self._fatal[tree]
        ignored = [*self._fatal[tree], *self._without]
        orders = self._orders.write(
            tree, [] if unusable else files, ignored, record=self._records, traces=self._traces
        )
        if self._records:
            self._reads.begin(tree)
        worker = Worker(tree, self.launcher.launch(tree, orders, limits.memory), limits, self)
        self._alive.append(worker)
        return worker

    def _discard(self, worker: Worker) -> None:
        self._alive.remove(worker)
        if worker.trail.soiled_since:
            self._reads.note_changed_code(worker.tree, worker.trail.soiled_since)
        worker.process.close()

    def _ready(self, worker: Worker, files: Files) -> Worker:
        """Wait for `worker`, replacing it for as long as some file kills it on import."""
        tree, by_itself = worker.tree, len(self._alive) == 1
        fatal, known_before = self._fatal[tree], dict(self._fatal[tree])
        while True:
            try:
                facts = worker.wait_until_ready()
                break
            except NotMeasured as stopped:
                if files is not None:
                    raise
                if worker.importing in fatal or "" in fatal:
                    raise _cannot_start(self.workspace.python, _failed(stopped)) from None
                fatal[worker.importing] = _failed(stopped)
                self._discard(worker)
                worker = self._launch(tree, files, worker.limits)
        self._orders.kinds |= facts.kinds
        worker.listing, worker.own_ids = self._twins.adopt(worker.listing, facts.keys)
        errors = {**worker.listing.errors, **fatal}
        if tree.build_failure:
            errors = {"": Failed(tree.side, failures.from_build(tree.build_failure))}
        worker.listing = replace(worker.listing, errors=errors)
        if not by_itself:  # the other worker may have been the cause
            self._fatal[tree] = known_before
        if files is None and not self._without and errors.keys() <= worker.listing.bystanders:
            self._listings.setdefault(tree, worker.listing)
        if files is None and (self.facts is None or facts.benchmarks):
            self.facts = facts
        return worker


def _failed(stopped: NotMeasured) -> Failed:
    """Outside a benchmark, a worker has no other way to stop."""
    assert isinstance(stopped.outcome, Failed)
    return stopped.outcome


def _cannot_start(python: str, failed: Failed) -> DrPerfError:
    last_words = failed.log.strip().rpartition("\n")[2] if failed.failure.kind == "crash" else ""
    cause = f"{failed.failure.message} {last_words}".strip()
    return DrPerfError(f"cannot start a worker with {python}: {cause}")
