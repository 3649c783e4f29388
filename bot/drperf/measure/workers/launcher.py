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
_MOST_SPARES = 3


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
        self._spares: list[ForkServer] = []  # importing their libraries on the cores that are idle
        self._most_spares = min(usable_cores() - 1, _MOST_SPARES)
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
                self._server = self._server or self._next_server()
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

    def start_early(self) -> None:
        """Have a server ready for the next pass."""
        if not self._server:
            self._start_spares(1)

    def replace_server(self) -> None:
        """For confirming a change, which will take more new ones after it."""
        self._close_server()
        if self._may_fork:
            self._server = self._next_server()
            self._start_spares(_MOST_SPARES)

    def wait_for_spares(self, deadline: float) -> None:
        """Before timing something that wants every core."""
        with contextlib.suppress(CannotFork):  # which is found out when it is needed
            for spare in self._spares:
                spare.wait_until_serving(deadline)

    def end_pass(self) -> None:
        self._server_passes += 1
        if self._server_passes >= _PASSES_FOR_A_SERVER:
            self._close_server()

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
        worker.libraries.clear()
        self._may_fork &= worker.may_fork

    def close(self) -> None:
        self._close_server()
        while self._spares:
            self._spares.pop().process.close()

    def _close_server(self) -> None:
        if self._server:
            self._server.process.close()
            self._server = None

    def _start_spares(self, count: int) -> None:
        while self._may_fork and len(self._spares) < min(count, self._most_spares):
            self._spares.append(self._start_server())

    def _next_server(self) -> ForkServer:
        self._server_passes = 0
        self._servers_started += 1
        return self._spares.pop(0) if self._spares else self._start_server()

    def _start_server(self) -> ForkServer:
        """It imports only what both sides would, so that a new import still costs its side."""
        workspace = self._workspace
        shared = [name for name in self._libraries["head"] if name in self._libraries["base"]]
        own = {name.partition(".")[0] for name in workspace.replaced_modules}
        shared = [name for name in shared if name.partition(".")[0] not in own]
        orders = {"libraries": shared, "modules": sorted(workspace.replaced_modules)}
        env = self._new_environment()
        return ForkServer(Process(self._execute, orders, env, workspace.scratch, None), env)

    def _new_environment(self) -> dict[str, str]:
        seed = random.randrange(1, 2**32)
        return common_environment(self._workspace.origin, self._threads, seed)
