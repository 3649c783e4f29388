"""The workers that are alive: starting them, watching them and stopping them."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from drperf.errors import DrPerfError
from drperf.measure.failures import from_build
from drperf.measure.machine import usable_cores
from drperf.measure.outcomes import Failed, Listing
from drperf.measure.workers.launcher import Launcher
from drperf.measure.workers.limits import Limits
from drperf.measure.workers.orders import Jobs
from drperf.measure.workers.replies import Ready
from drperf.measure.workers.worker import Worker
from drperf.model import Settings
from drperf.workspace.trees import Tree, Workspace

_LONG_WAIT = 1.0  # seconds, beside which a little work by the controller does not show


class Crew:
    def __init__(self, workspace: Workspace, settings: Settings, limits: Limits) -> None:
        self.workspace = workspace
        self.limits = limits
        self.facts: Ready | None = None  # what a worker said of its interpreter
        self.on_long_wait: Callable[[], None] = lambda: None
        self._jobs = Jobs(workspace, settings)
        self._used_gpu = False
        self._gpu_uuids: set[str] = set()
        threads = settings.threads and min(settings.threads, usable_cores())
        self._launcher = Launcher(workspace, threads, limits)
        self._alive: list[Worker] = []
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
        self, *trees: Tree, files: Sequence[str] | None = None, debug: bool = False
    ) -> list[Worker]:
        """Replace the workers that are alive with a new one for each tree.

        With `files` it is a quick start: they collect only those, and may be forked. With `debug`,
        a GPU kernel's error is raised at the line that launched it.
        """
        self.stop()
        self._launcher.begin_pair(fork=files is not None, debug=debug)
        launched = {tree: self._launch(tree, files) for tree in random.sample(trees, len(trees))}
        return [self._ready(launched[tree], files) for tree in trees]

    def listing(self, tree: Tree) -> Listing:
        """What `tree`'s suite holds. Errors count only from a worker that ran by itself."""
        if tree not in self._listings:
            self._listings[tree] = self.start(tree)[0].listing
            self.stop()
        return self._listings[tree]

    def probe_gpu(self) -> tuple[bool | None, str]:
        """Whether a new process can use a GPU, and if not, why. Base's, as head may be broken."""
        (worker,) = self.start(self.workspace.tree("base", "base"))
        try:
            probed = worker.probe_gpu()
        except Failed as failed:
            return False, failed.failure.message
        finally:
            self._alive.remove(worker)  # what it imported to find out is not the suite's
            worker.process.close()
        return probed.available, probed.reason

    def forget_listings(self) -> None:
        self._listings.clear()

    def end_pass(self) -> None:
        self._launcher.end_pass()

    def forget_compiled_code(self) -> None:
        self._launcher.cache_generation += 1

    def stop(self) -> None:
        while self._alive:
            worker = self._alive.pop()
            worker.process.close()
            self._launcher.learn_from(worker)
            self._used_gpu |= worker.started_gpu
            self._gpu_uuids |= worker.gpu_uuids

    def close(self) -> None:
        """Leave no process of ours. More can be started afterwards."""
        try:
            self.stop()
        finally:
            self._launcher.close()

    def check_memory(self) -> bool:
        return any([worker.process.check_memory() for worker in self._alive])  # noqa: C419

    def pass_time(self, waited: float) -> None:
        for worker in self._alive:  # the idle one's threads and children may be writing too
            worker.process.cap_output()
        if waited > _LONG_WAIT:
            self.on_long_wait()

    def _launch(self, tree: Tree, files: Sequence[str] | None) -> Worker:
        unusable = tree.build_failure or "" in self._fatal[tree]
        job = self._jobs.write(tree, [] if unusable else files, self._fatal[tree])
        worker = Worker(tree, self._launcher.launch(tree, job), self.limits, self)
        self._alive.append(worker)
        return worker

    def _ready(self, worker: Worker, files: Sequence[str] | None) -> Worker:
        """Wait for `worker`, replacing it for as long as some file kills it on import."""
        tree = worker.tree
        by_itself = len(self._alive) == 1
        deaths: dict[str, Failed] = {}
        while True:
            try:
                worker.wait_until_ready()
                break
            except Failed as failed:
                if files is not None:
                    raise
                path = worker.importing
                if path in self._fatal[tree] or "" in self._fatal[tree]:
                    raise DrPerfError(_cannot_start(self.workspace.python, failed)) from None
                self._fatal[tree][path] = deaths[path] = failed
                self._alive.remove(worker)
                worker.process.close()
                worker = self._launch(tree, files)
        self._jobs.kinds |= worker.facts.kinds if worker.facts else {}
        errors = {**worker.listing.errors, **self._fatal[tree]}
        if tree.build_failure:
            errors = {"": Failed(tree.side, from_build(tree.build_failure))}
        worker.listing = replace(worker.listing, errors=errors)
        if not by_itself:
            for path in deaths:  # the other worker may have been the cause
                del self._fatal[tree][path]
        if files is None and errors.keys() <= worker.listing.bystanders:
            self._listings.setdefault(tree, worker.listing)
        if files is None and worker.facts and (self.facts is None or worker.listing.benchmarks):
            self.facts = worker.facts
        return worker


def _cannot_start(python: str, failed: Failed) -> str:
    last_words = failed.log.strip().rpartition("\n")[2] if failed.failure.kind == "crash" else ""
    return f"cannot start a worker with {python}: {failed.failure.message} {last_words}".strip()
