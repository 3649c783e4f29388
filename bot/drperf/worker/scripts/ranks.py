"""Starting a script's ranks, each as a worker of its own, and waiting for their replies."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from .. import cuda_driver, devices, system
from ..channel import OUTPUT, RANK_FOLDER, STACK, Message
from ..clock import now
from ..exceptions import Described
from ..provenance import module_attribute
from ..startup import drperf_launch
from .program import Program

REQUESTS, REPLIES, ORDERS = "requests", "replies", "orders.json"

_GLANCE, _STACK_WAIT = 0.05, 0.1
_GRACE = 2.0  # seconds, for the rank that is to blame to say so
# What a rank makes of another's failure.
_FOLLOWS = re.compile(
    r"(connection|socket) (was )?(reset|closed|refused)|closed by (remote )?peer|broken pipe"
    r"|timed? ?out|Dist(Network|Store)Error|ncclRemoteError|communicator was aborted",
    re.IGNORECASE,
)
_FRAME = re.compile(r'File "(.+)", line (\d+) in ')
_WAITS = re.compile(r"torch/(distributed|autograd|nn/parallel|cuda)/|worker/channel\.py")


class _Rank:
    def __init__(self, folder: Path) -> None:
        self.folder, self.pid = folder, 0
        self.status: Callable[[], int | None]
        self._buffer = b""
        for name in (REQUESTS, REPLIES):
            os.mkfifo(folder / name)
        # Both ways, so that opening waits for nobody.
        self.requests, self.replies = (os.open(folder / n, os.O_RDWR) for n in (REQUESTS, REPLIES))

    def reply(self) -> Message | None:
        while b"\n" not in self._buffer and select.select([self.replies], [], [], 0)[0]:
            self._buffer += os.read(self.replies, 2**16)
        if b"\n" not in self._buffer:
            return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        reply: Message = json.loads(line)
        return reply

    def stack(self) -> str:
        """Of its main thread, which Python writes last."""
        file = self.folder / STACK
        text = file.read_text(errors="replace") if file.exists() else ""
        return text.rstrip().rpartition("\n\n")[2]

    def resident(self) -> int:
        with contextlib.suppress(OSError):
            return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return 0


class Ranks:
    """For a `with` block, at whose end none is left. Each is to do `job`; see `rank.py`."""

    def __init__(self, program: Program, count: int, job: Message) -> None:
        self._orders, self._ranks = program.orders, list[_Rank]()
        self._port = free_port()
        self._keeps_folders = job["for"] != "survey"  # the controller reads what held memory
        for number in range(count):
            folder = Path(program.orders.folder, f"{RANK_FOLDER}{number}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / OUTPUT).symlink_to(f"../{OUTPUT}")
            orders = replace(program.orders, folder=str(folder), is_rank=True)
            own = {"title": program.title, "rank": number, "ranks": count, "port": self._port}
            (folder / ORDERS).write_text(json.dumps({"job": job | own, "orders": asdict(orders)}))
            self._ranks.append(_Rank(folder))

    def __enter__(self) -> Ranks:
        faulthandler.unregister(signal.SIGUSR2)
        signal.signal(signal.SIGUSR2, lambda *_: self._say_where())
        return self

    def __exit__(self, *_: object) -> None:
        for rank in self._ranks:
            if rank.pid and rank.status() is None:
                os.kill(rank.pid, signal.SIGKILL)
                while rank.status() is None:
                    select.select([], [], [], 0.002)
            os.close(rank.requests)
            os.close(rank.replies)
            if not self._keeps_folders:
                shutil.rmtree(rank.folder, ignore_errors=True)
        system.dump_stack_on_signals(Path(self._orders.folder, STACK))

    def start(self, *, as_torchrun: bool, afresh: bool) -> None:
        may_fork = _can_fork() and not (afresh or self._has_read_its_rank())
        system.flush_output()
        for number, rank in enumerate(self._ranks):
            env = _torchruns_variables(number, len(self._ranks), self._port) if as_torchrun else {}
            orders = str(rank.folder / ORDERS)
            if not may_fork:
                command = [sys.executable, drperf_launch.__file__, str(sys.pycache_prefix), orders]
                process = subprocess.Popen(command, env={**os.environ, **env})
                rank.pid, rank.status = process.pid, process.poll
            elif pid := os.fork():
                rank.pid, rank.status = pid, _Forked(pid).status
            else:
                try:
                    os.environ.update(env)
                    import_module("..main", __package__).main(orders)
                finally:
                    os._exit(1)

    def start_through(self, start: Any, function: Any, args: Any, **options: Any) -> Any:
        """As the script would by `torch.multiprocessing`. Returns that call's context."""
        launch = import_module("drperf_launch").launch_rank  # by a name that a new Python knows
        files = [str(rank.folder / ORDERS) for rank in self._ranks]
        passed = sys.pycache_prefix, files, function, args
        if _can_fork() and not any("lightning" in name for name in sys.modules):
            options["start_method"] = "fork"
        system.flush_output()
        context = start(launch, passed, len(files), join=False, **options)
        for rank, process in zip(self._ranks, context.processes):
            rank.pid, rank.status = process.pid, partial(getattr, process, "exitcode")
        return context

    def ask(self, request: Message) -> list[Message]:
        line = json.dumps(request).encode() + b"\n"
        for rank in self._ranks:
            os.write(rank.requests, line)
        return self.replies()

    def replies(self) -> list[Message]:
        """One from each. Raises the first failure, and ends this process as a rank that died."""
        replies: dict[int, Message] = {}
        errors: dict[int, list[Message]] = {}
        give_up = float("inf")
        while waiting := {n: r for n, r in enumerate(self._ranks) if n not in replies}:
            if not select.select([each.replies for each in waiting.values()], [], [], _GLANCE)[0]:
                if now() > give_up:
                    break
                for number, rank in waiting.items():
                    if (status := rank.status()) is not None and not _has_data(rank.replies):
                        self._die_as(number, status)
            for number, rank in waiting.items():
                if reply := rank.reply():
                    replies[number] = reply
                    if error := reply.get("error"):
                        if not _follows_another(error):
                            raise Described(error, self._named(number))
                        errors[number], give_up = error, min(give_up, now() + _GRACE)
        if errors:
            raise self._cause_of(errors, silent=list(waiting))
        return [replies[number] for number in range(len(self._ranks))]

    def _named(self, number: int) -> int | None:
        return number if self._ranks[1:] else None

    def _cause_of(self, errors: dict[int, list[Message]], silent: list[int]) -> Described:
        first, error = next(iter(errors.items()))
        number = self._most_suspect(silent) if silent else None
        if number is None or _is_waiting(stack := self._ranks[number].stack()):
            return Described(error, self._named(first))
        frames = [(file, int(line)) for file, line in _FRAME.findall(stack)][::-1]
        text = f"It hung, until rank {first} gave up waiting for it."
        return Described([{"types": ["RankHung"], "text": text, "frames": frames}], number)

    def _most_suspect(self, numbers: list[int]) -> int:
        """Of those that are not waiting for the others, the largest."""
        ranks = self._ranks
        for number in numbers:
            if (ranks[number].folder / STACK).exists():  # or the signal would end it
                with contextlib.suppress(ProcessLookupError):
                    os.kill(ranks[number].pid, signal.SIGUSR2)
        select.select([], [], [], _STACK_WAIT)
        return max(numbers, key=lambda n: (not _is_waiting(ranks[n].stack()), ranks[n].resident()))

    def _say_where(self) -> None:
        """The controller is about to end us all, for a hang or for too much memory."""
        number = self._most_suspect(list(range(len(self._ranks))))
        self._write_stack(number, is_known=not _is_waiting(self._ranks[number].stack()))

    def _write_stack(self, number: int, *, is_known: bool = True) -> None:
        heading = f"Rank {number}:\n" if is_known and self._ranks[1:] else ""
        text = f"{heading}{self._ranks[number].stack()}\n<drperf ranks>\n"
        Path(self._orders.folder, STACK).write_text(text, errors="replace")

    def _die_as(self, number: int, status: int) -> NoReturn:
        """The controller knows what to make of that. One killed by a signal comes first."""
        ends = {n: rank.status() or 0 for n, rank in enumerate(self._ranks)}
        killed = [n for n, end in ends.items() if end < 0 and end != -signal.SIGABRT]
        number, status = (killed[0], ends[killed[0]]) if killed else (number, status)
        self._write_stack(number)
        if status < 0:
            faulthandler.disable()
            with contextlib.suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)

    def _has_read_its_rank(self) -> bool:
        """Whether a module is loaded that might have, and that a fork would not load again."""
        files = (module_attribute(each, "__file__") or "" for each in list(sys.modules.values()))
        of_project = any(file.startswith(self._orders.home) for file in files)
        return of_project or any("lightning" in name for name in sys.modules)


def _can_fork() -> bool:
    """That saves each rank the seconds of importing torch."""
    return (
        sys.platform == "linux"
        and len(list(Path("/proc/self/task").iterdir())) == 1
        and not (cuda_driver.is_initialised() or devices.is_in_use())
    )


class _Forked:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._status: int | None = None

    def status(self) -> int | None:
        if self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _torchruns_variables(rank: int, count: int, port: int) -> dict[str, str]:
    variables = {
        **dict.fromkeys(["RANK", "LOCAL_RANK", "ROLE_RANK"], rank),
        **dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"], count),
        **{"GROUP_RANK": 0, "GROUP_WORLD_SIZE": 1, "ROLE_NAME": "default"},
        **{"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "none"},
        **{"TORCHELASTIC_RESTART_COUNT": 0, "TORCHELASTIC_MAX_RESTARTS": 0},
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", 1),
    }
    if sys.platform == "linux":  # a container's host name may not resolve
        variables["GLOO_SOCKET_IFNAME"] = os.environ.get("GLOO_SOCKET_IFNAME", "lo")
    return {name: str(value) for name, value in variables.items()}


def _has_data(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def _follows_another(chain: list[Message]) -> bool:
    """Going by the first error, since one in a `finally` block may hide it."""
    return bool(_FOLLOWS.search(f"{chain[-1]['types'][0]}: {chain[-1]['text']}"))


def _is_waiting(stack: str) -> bool:
    """For the other ranks, or for its next turn."""
    innermost = _FRAME.search(stack)
    return bool(innermost and _WAITS.search(innermost[1]))
