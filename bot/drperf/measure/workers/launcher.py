"""Starting a worker's process, afresh or from a fork server."""

import contextlib
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from drperf.measure.machine import usable_cores
from drperf.measure.workers.environment import STARTUP, common_environment, worker_environment
from drperf.measure.workers.forks import CannotFork, ForkServer
from drperf.measure.workers.process import Process, Spawn, execute
from drperf.measure.workers.worker import Worker
from drperf.model import Side
from drperf.workspace.trees import Tree, Workspace

_PASSES_FOR_A_SERVER = 6


class Launcher:
    def __init__(self, workspace: Workspace, threads: int | None) -> None:
        self._may_fork = True
        self._cache_generation = self._generations = 0  # names the folders for compiled code
        self._workspace = workspace
        self._threads = threads and min(threads, usable_cores())
        script = [str(STARTUP / "drperf_launch.py"), str(workspace.scratch / "pyc")]
        self._execute = partial(execute, [workspace.python, *script])
        self._libraries: dict[Side, dict[str, None]] = defaultdict(dict)
        self._server: ForkServer | None = None
        self._server_passes = self._servers_started = 0
        self._forking = False
        self._common = self._new_environment()
        self._extra: dict[str, str] = {}

    def begin_pair(self, deadline: float, *, fork: bool, blocking: bool) -> None:
        self._extra = {"CUDA_LAUNCH_BLOCKING": "1"} if blocking else {}
        self._forking = fork
        self._common = self._new_environment()
        if fork and self._may_fork:
            try:
                self._server = self._server or self._start_server()
                self._server.wait_until_serving(deadline)
            except CannotFork:
                self._may_fork = False
        if not self._may_fork:
            self.close()

    @property
    def server(self) -> int | None:
        """The number of the server that the latest workers were forked from, if they were."""
        return self._servers_started if self._server and self._forking and self._may_fork else None

    @property
    def server_is_used(self) -> bool:
        """Whether the server has forked the workers of an earlier pass."""
        return self._server is not None and self._server_passes > 0

    def end_pass(self) -> None:
        self._server_passes += 1
        if self._server_passes >= _PASSES_FOR_A_SERVER:
            self.close()

    def launch(self, tree: Tree, orders: Mapping[str, object], memory_limit: int | None) -> Process:
        def start(spawn: Spawn, common: Mapping[str, str]) -> Process:
            env = worker_environment(common, tree, self._workspace.origin, self._cache_generation)
            return Process(spawn, orders, env | self._extra, tree.checkout, memory_limit)

        if self._server and self._forking and self._may_fork:
            try:
                return start(self._server.spawn, self._server.environment)
            except CannotFork:
                self._may_fork = False
        return start(self._execute, self._common)

    def forget_compiled_code(self) -> None:
        self._cache_generation = self._generations = self._generations + 1

    @contextlib.contextmanager
    def cold_caches(self) -> Iterator[None]:
        """Workers started in here compile anew, and later ones find what was compiled before."""
        usual = self._cache_generation
        self.forget_compiled_code()
        try:
            yield
        finally:
            self._cache_generation = usual

    def learn_from(self, worker: Worker) -> None:
        self._libraries[worker.side] |= dict.fromkeys(worker.libraries)
        self._may_fork &= worker.may_fork

    def close(self) -> None:
        if self._server:
            self._server.process.close()
            self._server = None

    def _start_server(self) -> ForkServer:
        """It imports only what both sides would, so that a new import still costs its side."""
        workspace = self._workspace
        shared = [name for name in self._libraries["head"] if name in self._libraries["base"]]
        own = {name.partition(".")[0] for name in workspace.replaced_modules}
        shared = [name for name in shared if name.partition(".")[0] not in own]
        orders = {"libraries": shared, "modules": sorted(workspace.replaced_modules)}
        process = Process(self._execute, orders, self._common, workspace.scratch, None)
        self._server_passes = 0
        self._servers_started += 1
        return ForkServer(process, self._common)

    def _new_environment(self) -> dict[str, str]:
        seed = random.randrange(1, 2**32)
        return common_environment(self._workspace.origin, self._threads, seed)
