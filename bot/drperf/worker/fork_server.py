"""A process that imports the libraries once, and none of the project, then forks workers."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
import tempfile
import threading
import warnings

from . import cuda_driver, devices
from .channel import Channel, Message


class _Fence:
    """Keeps out the packages that a side replaces, and notes whether a library looked for one.

    Even a look counts: torch behaves differently once it has found that optree is absent.
    """

    def __init__(self, names: list[str]) -> None:
        self.touched = not sys.modules.keys().isdisjoint(names)
        self._names = frozenset(names)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._names:
            self.touched = True
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def find_distributions(self, context: object = None) -> tuple[()]:
        name = getattr(context, "name", None) or ""
        self.touched |= name.lower().replace("-", "_") in self._names
        return ()


def serve(channel: Channel, libraries: list[str], replaced: list[str]) -> Message:
    """Import `libraries`, then fork on request. Returns only in a fork, with its own orders."""
    fence = _Fence(replaced)
    sys.meta_path.insert(0, fence)
    gc.disable()  # which makes importing a tenth quicker
    for name in libraries:
        if fence.touched:
            break
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            importlib.import_module(name)
    sys.meta_path.remove(fence)
    gc.enable()
    gc.collect()
    gc.freeze()
    usable = not fence.touched and threading.active_count() == 1
    started_gpu = cuda_driver.is_initialised() or devices.is_in_use()
    channel.send("serving", usable=usable and not started_gpu)
    while True:
        request = channel.receive()
        if request["do"] == "reap":
            pid, status = os.waitpid(request["pid"], os.WNOHANG)
            channel.send("reaped", status=os.waitstatus_to_exitcode(status) if pid else None)
            continue
        requests, replies, output = request["files"]
        files = [
            os.open(requests, os.O_RDONLY),
            os.open(replies, os.O_WRONLY),
            os.open(output, os.O_WRONLY | os.O_APPEND),
        ]
        if (pid := os.fork()) == 0:
            channel.close()
            _become_worker(request, files.pop())
            return {
                "orders_file": request["orders_file"],
                "request_fd": files[0],
                "reply_fd": files[1],
            }
        for descriptor in files:
            os.close(descriptor)
        channel.send("forked", pid=pid)


def _become_worker(request: Message, output: int) -> None:
    """Make this fork what a new Python, started with its side's environment, would be."""
    os.setsid()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.chdir(request["cwd"])
    os.environ.update(request["env"])
    os.environ["PATH"] = os.pathsep.join(
        [os.environ["DRPERF_SCRIPTS"], os.environ.get("PATH", os.defpath)]
    )
    tempfile.tempdir = None
    search = os.environ["PYTHONPATH"].split(os.pathsep)
    sys.path[1:] = [*search, *(entry for entry in sys.path[1:] if entry not in search)]
    sys.modules["sitecustomize"].pin_checkout()
