"""Starting workers by forking, so that a pair does not pay for importing torch.

Both sides of a pair come from one server, and so share its luck: hash seed, and where the
libraries lie in memory. A server is replaced after a few passes, and after each while a change
is being confirmed.
"""

import os
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import psutil
from pydantic import ValidationError

from drperf.measure.workers.process import Launch, Process
from drperf.measure.workers.replies import Forked, Reaped, Serving

Answer = TypeVar("Answer", Serving, Forked, Reaped)

_LONGEST_START, _LONGEST_ANSWER = 120.0, 30.0


class CannotFork(Exception):
    """The fork server is of no use, so workers must be started afresh."""


class ForkServer:
    def __init__(self, process: Process, environment: Mapping[str, str]) -> None:
        self.process = process
        self.environment = environment
        self._usable: bool | None = None  # until it has said

    def wait_until_serving(self, deadline: float) -> None:
        if self._usable is None:
            self._usable = False
            patience = min(_LONGEST_START, deadline - time.monotonic())
            self._usable = self._answer(Serving, patience).usable
        if not self._usable:
            raise CannotFork

    def spawn(self, launch: Launch) -> "_ForkedChild":
        own = {k: v for k, v in launch.env.items() if self.environment.get(k) != v}
        descriptors = (launch.request_fd, launch.reply_fd, launch.output_fd)
        self.process.send(
            {
                "do": "fork",
                "orders_file": str(launch.orders_file),
                "cwd": str(launch.cwd),
                "env": own,
                "files": [str(Path("/proc", str(os.getpid()), "fd", str(d))) for d in descriptors],
            }
        )
        return _ForkedChild(self, self._answer(Forked).pid)

    def reap(self, pid: int) -> int | None:
        self.process.send({"do": "reap", "pid": pid})
        try:
            return self._answer(Reaped).status
        except CannotFork:
            return -signal.SIGKILL  # workers die with their server

    def _answer(self, kind: type[Answer], patience: float = _LONGEST_ANSWER) -> Answer:
        give_up = time.monotonic() + patience
        while (line := self.process.read_line(0.1)) is None:
            if self.process.ending or time.monotonic() > give_up:
                raise CannotFork
        try:
            return kind.model_validate_json(line)
        except ValidationError:
            raise CannotFork from None


class _ForkedChild:
    """A worker whose parent is the server, so that only the server can learn its exit status."""

    def __init__(self, server: ForkServer, pid: int) -> None:
        self.pid = pid
        self._server = server
        self._status: int | None = None
        try:
            self._process = psutil.Process(pid)
            is_servers = self._process.ppid() == server.process.pid
        except psutil.Error:
            is_servers = False
        if not is_servers:  # this id will be signalled, so the server's word is not enough
            raise CannotFork

    def poll(self) -> int | None:
        if self._status is None and not self._is_alive():
            self._status = self._server.reap(self.pid)
        return self._status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)

    def _is_alive(self) -> bool:
        try:
            return self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
