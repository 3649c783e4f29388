"""One worker as the operating system sees it: pipes, signals, output and limits."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

import psutil

from drperf.errors import DrPerfError
from drperf.measure.machine import oom_kills
from drperf.measure.workers.family import Family
from drperf.storage import janitor
from drperf.storage.scratch import scratch_folder
from drperf.worker.channel import COMMAND_OUTPUT, HOLDERS, OUTPUT, RANK_FOLDER, STACK

KEPT_OUTPUT = 256 * 2**10
_MOST_OUTPUT = 32 * 2**20
_LONGEST_REPLY = 64 * 2**20
_STACK_WAIT, _RANKS_STACK_WAIT = 0.05, 2.0
_TRIES_FOR_A_LULL = 10  # in the output, since what comes just before a cut is lost


@dataclass(frozen=True)
class Ending:
    """How a worker's process ended."""

    cause: Literal["exit", "kernel_oom", "memory_limit", "timeout", "nonsense"]
    status: int = 0  # negative for a signal
    amount: float = 0  # the bytes in use, or the seconds allowed


@dataclass(frozen=True)
class Launch:
    """All that starting a worker takes, whether it is executed or forked."""

    orders_file: Path
    env: Mapping[str, str]
    cwd: Path
    request_fd: int
    reply_fd: int
    output_fd: int


class Child(Protocol):
    """What `Process` needs of a `subprocess.Popen`, or of a fork server's child."""

    pid: int

    def poll(self) -> int | None: ...
    def send_signal(self, number: int, /) -> None: ...


Spawn = Callable[[Launch], Child]


def execute(command: Sequence[str], launch: Launch) -> Child:
    """Start a worker as a new Python. With `command` bound, this is a `Spawn`."""
    try:
        return subprocess.Popen(
            [*command, str(launch.orders_file)],
            cwd=launch.cwd,
            env=launch.env,
            stdin=subprocess.DEVNULL,
            stdout=launch.output_fd,
            stderr=launch.output_fd,
            pass_fds=(launch.request_fd, launch.reply_fd),
            start_new_session=True,
        )
    except OSError as error:
        raise DrPerfError(f"cannot run {command[0]}: {error.strerror}") from None


class Process:
    def __init__(
        self,
        spawn: Spawn,
        orders: Mapping[str, object],
        env: Mapping[str, str],
        cwd: Path,
        memory_limit: int | None,
    ) -> None:
        self.memory_limit = memory_limit
        self.ending: Ending | None = None
        self.family_peak = 0  # bytes, over the moments when it had children
        self._buffer = b""
        self._paused = False
        self._kills_before = oom_kills()
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._folder = folder = ours.enter_context(scratch_folder())
            self._output, self._command_output = (
                ours.enter_context((folder / name).open("a+b", buffering=0))
                for name in (OUTPUT, COMMAND_OUTPUT)
            )
            (folder / "tmp").mkdir()
            request_fd, self._requests = _pipe(theirs, ours)
            self._replies, reply_fd = _pipe(ours, theirs)
            self._poller = select.poll()
            self._poller.register(self._replies, select.POLLIN)
            files = {"request_fd": request_fd, "reply_fd": reply_fd, "folder": str(folder)}
            orders_file = folder / "orders.json"
            orders_file.write_text(json.dumps({**orders, **files}))
            older = set(psutil.pids())
            env = {**env, "TMPDIR": str(folder / "tmp"), janitor.MARK: folder.name}
            self._child = spawn(
                Launch(orders_file, env, cwd, request_fd, reply_fd, self._output.fileno())
            )
            self.pid = self._child.pid
            janitor.watch(self.pid)
            self.family = Family(self.pid, folder.name, older)
            self._resources = ours.pop_all()

    def send(self, request: Mapping[str, object]) -> None:
        if self._paused:
            self._signal(signal.SIGCONT)
            self._paused = False
        with contextlib.suppress(BrokenPipeError):  # the wait for its reply finds out why
            os.write(self._requests, json.dumps(request).encode() + b"\n")

    def read_line(self, wait: float) -> bytes | None:
        """The next reply, if one comes within `wait` seconds. Sets `ending` if none ever will."""
        if b"\n" not in self._buffer and not self.ending:
            has_data = self._poller.poll(wait * 1000)
            # Its children may hold the pipe open after it has died.
            exited = not has_data and self._child.poll() is not None
            if has_data or (exited and self._poller.poll(0)):
                data = os.read(self._replies, 2**16)
                self._buffer += data
                exited = not data
            if exited:
                self._note_exit()
            elif len(self._buffer) > _LONGEST_REPLY:
                self.end(Ending("nonsense"))
        if b"\n" not in self._buffer:
            return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line

    def pause(self) -> None:
        """Stop it until the next request. Idle thread pools spin, and slow the other side."""
        self._signal(signal.SIGSTOP)
        self._paused = True

    def check_memory(self) -> bool:
        """Enforce the limit and note the peak. Returns whether it has children to watch."""
        if self.ending or self._paused:
            return False
        in_use, has_children = self.family.memory()
        if has_children:
            self.family_peak = max(self.family_peak, in_use)
        if self.memory_limit and in_use > self.memory_limit:
            self.end(Ending("memory_limit", amount=in_use))
        return has_children

    def lost_child_to_kernel(self) -> bool:
        return oom_kills() > self._kills_before

    def end(self, ending: Ending) -> None:
        """Kill it and all that it started, after asking where it is."""
        if self.ending:
            return
        self.ending = ending
        if ending.cause in ("timeout", "memory_limit") and self._child.poll() is None:
            self._child.send_signal(signal.SIGUSR2)
            give_up = time.monotonic() + (_RANKS_STACK_WAIT if self.ranks else _STACK_WAIT)
            while "<drperf" not in self.stack() and time.monotonic() < give_up:
                time.sleep(0.002)
        self._kill()

    def forget_output(self) -> None:
        self._output.truncate(0)

    def cap_output(self) -> None:
        for file in (self._output, self._command_output):
            if os.fstat(file.fileno()).st_size > _MOST_OUTPUT:
                _keep_only_tail(file)

    def output(self) -> str:
        return _tail(self._output).decode(errors="replace")

    def stack(self) -> str:
        return self._read(STACK, KEPT_OUTPUT)

    @property
    def ranks(self) -> int:
        """How many processes a script has been given in place of this one."""
        return len(list(self._folder.glob(f"{RANK_FOLDER}*")))

    def holders(self) -> list[str]:
        """Its own, or each rank's."""
        files = [f"{RANK_FOLDER}{rank}/{HOLDERS}" for rank in range(self.ranks)] or [HOLDERS]
        return [self._read(file, _LONGEST_REPLY) for file in files]

    def _read(self, name: str, most: int) -> str:
        try:
            with (self._folder / name).open(errors="replace") as file:
                return file.read(most)
        except OSError:
            return ""

    def close(self) -> None:
        self.end(Ending("exit"))
        self._resources.close()

    def _note_exit(self) -> None:
        if (status := self._wait(5)) is None:
            self.end(Ending("nonsense"))  # it closed the pipe and lives on
            return
        by_kernel = status == -signal.SIGKILL and oom_kills() > self._kills_before
        self.end(Ending("kernel_oom" if by_kernel else "exit", status))

    def _kill(self) -> None:
        self.family.children()  # finds them while they can still be traced to their parents
        self._signal(signal.SIGKILL)
        self._child.send_signal(signal.SIGKILL)  # a new fork may not lead its group yet
        self.family.kill_children()
        self._wait(30)  # one stuck in a driver cannot be killed, and must not hang the run
        janitor.forget(self.pid)

    def _wait(self, timeout: float) -> int | None:
        """Its exit status, or `None` if it still runs after `timeout` seconds."""
        give_up = time.monotonic() + timeout
        while (status := self._child.poll()) is None and time.monotonic() < give_up:
            time.sleep(0.001)
        return status

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """A pipe whose ends are closed with the stacks that own them."""
    reading, writing = os.pipe()
    reader.callback(os.close, reading)
    writer.callback(os.close, writing)
    return reading, writing


def _tail(file: BinaryIO) -> bytes:
    start = max(0, os.fstat(file.fileno()).st_size - KEPT_OUTPUT)
    return os.pread(file.fileno(), KEPT_OUTPUT, start)


def _keep_only_tail(file: BinaryIO) -> None:
    """In this order, what is written during the slow cut comes after the tail, as it should."""
    with Path(file.name).open("r+b", buffering=0) as in_place:  # `file` can only append
        for _ in range(_TRIES_FOR_A_LULL):
            size = os.fstat(file.fileno()).st_size
            kept = os.pwrite(in_place.fileno(), _tail(file), 0)
            if os.fstat(file.fileno()).st_size == size:
                break
        in_place.truncate(kept)
