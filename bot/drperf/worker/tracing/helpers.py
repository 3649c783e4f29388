"""Tracing a benchmark's other threads, and its child processes, such as a loader's workers.

Only a thread itself can turn its tracer on, and a pool outlives a call. So each is traced from its
start, in the workers that are there to trace.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import threading
from pathlib import Path
from types import FrameType
from typing import Any

from ..channel import Message, Orders
from ..clock import now
from ..startup.drperf_launch import TRACED_CHILDREN
from .call_tree import CallTree, per_call

_FILE = "children"
_PATIENCE, _LONGEST_SILENCE = 20, 0.02  # a multiple of what a child's report costs it; seconds

_latest: Helpers | None = None


class _HelperTree(CallTree):
    def __init__(self, checkout: str, helpers: Helpers) -> None:
        super().__init__(checkout)
        self._helpers = helpers

    def on_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        super().on_event(frame, event, arg)
        if self._helpers.report_if_due(self._since, at_rest=not self._callers):
            self._since = now()
        return self._on_event


class Helpers:
    """A child may be killed at any time, so it keeps adding to a file, if the worker has one."""

    def __init__(self, checkout: str, file: str, *, in_child: bool) -> None:
        self._checkout, self._file, self._in_child = checkout, Path(file), in_child
        self._trees: dict[int, CallTree] = {}  # by thread; a later one may get the same number
        self._due, self._read = 0.0, 0
        self._is_begun = self._has_started_one = False

    def follow(self) -> None:
        global _latest
        if _latest is None:
            os.register_at_fork(after_in_child=_after_fork)
        _latest = self
        threading.settrace(self._on_new_thread)
        if self._in_child:
            self._trace_this_thread()

    def begin(self) -> None:
        """Before each trace. The first of a series forgets what they have done so far."""
        if not self._is_begun:
            self._file.touch()
            self.take(1)
        self._is_begun, self._has_started_one = True, False
        self._children = resource.getrusage(resource.RUSAGE_CHILDREN)

    def end(self) -> None:
        self._file.unlink(missing_ok=True)
        self._read, self._is_begun = 0, False

    def take(self, calls: int) -> Message:
        """What they have done since the last time, for each of that many `calls`."""
        with self._file.open("rb") as file:
            file.seek(self._read)
            whole_lines = file.read().rpartition(b"\n")
        self._read += len(whole_lines[0]) + len(whole_lines[1])
        reports = []
        for line in whole_lines[0].splitlines():
            with contextlib.suppress(ValueError):  # its writer was killed half way
                reports += json.loads(line)
        threads = [tree.take() for tree in list(self._trees.values())]
        return {"threads": per_call(threads, calls), "processes": per_call(reports, calls)}

    @property
    def seen(self) -> bool:
        """Whether there were any, whatever they ran."""
        has_reaped = resource.getrusage(resource.RUSAGE_CHILDREN) != self._children
        return has_reaped or threading.active_count() > 1 or self._has_started_one

    def report_if_due(self, time: float, *, at_rest: bool) -> bool:
        if not self._in_child or time < self._due + (0 if at_rest else _LONGEST_SILENCE):
            return False
        trees = [tree.take() for tree in list(self._trees.values())]
        with contextlib.suppress(OSError):
            descriptor = os.open(self._file, os.O_WRONLY | os.O_APPEND)
            os.write(descriptor, json.dumps(trees).encode() + b"\n")
            os.close(descriptor)
        self._due = now() + min(_PATIENCE * (now() - time), _LONGEST_SILENCE)
        return True

    def in_a_fork(self) -> Helpers:
        return Helpers(self._checkout, str(self._file), in_child=True)

    def _on_new_thread(self, frame: FrameType, event: str, arg: Any) -> Any:
        self._has_started_one = True
        return self._trace_this_thread()._on_call(frame, event, arg)

    def _trace_this_thread(self) -> CallTree:
        tree = self._trees.setdefault(threading.get_ident(), _HelperTree(self._checkout, self))
        tree.__enter__()
        return tree


def helpers_of(orders: Orders) -> Helpers:
    """For a worker or a rank. It is in time for the threads and children of the imports."""
    file = str(Path(orders.folder, _FILE))
    helpers = Helpers(orders.checkout, file, in_child=False)
    if orders.traces:
        os.environ[TRACED_CHILDREN] = json.dumps([orders.checkout, file])
        helpers.follow()
    return helpers


def follow_new_interpreter() -> None:
    checkout, file = json.loads(os.environ[TRACED_CHILDREN])
    Helpers(checkout, file, in_child=True).follow()


def _after_fork() -> None:
    assert _latest
    _latest.in_a_fork().follow()
