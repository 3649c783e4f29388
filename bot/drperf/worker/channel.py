"""What passes between controller and worker: a file of orders, then lines of JSON over pipes."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from .system import flush_output

Message = dict[str, Any]

STACK = "stack"  # written on a crash, or when the controller asks
HOLDERS = "holders"  # the lines that hold memory, kept where a killed worker leaves them
OUTPUT = "output"
RANK_FOLDER = "rank-"  # and its number; it holds that rank's files of these names
COMMAND_OUTPUT = "command-output"  # the controller keeps it from filling the disk


@dataclass(frozen=True)
class Orders:
    request_fd: int
    reply_fd: int
    folder: str  # this worker's own, for the files named above
    home: str  # everything of this side is under it
    checkout: str
    origin: str  # the user's own checkout, from which nothing may be imported
    modules: list[str]  # the project's importable names
    changed_modules: list[str]
    sources: dict[str, list[list[str]]]  # by kind of suite; see `Source`
    commands: list[dict[str, Any]]
    scripts: dict[str, dict[str, Any]]  # by what their ids begin with
    tests: list[str]  # the files and folders in which every test is a benchmark
    unsampled: list[str]  # their files that are not to be collected
    named: list[str]  # the suites that the user gave, and that were not just found
    ignore: list[str]  # files that killed an earlier worker as it imported them
    keyword: str | None
    pytest_args: list[str]
    # By benchmark, each departure from its plugin's ways that a failure was put down to, and
    # whether it is barred for that.
    departures: dict[str, dict[str, bool]]
    footprints: bool  # record what the imports run
    traces: bool = False  # follow other threads and child processes from their start
    is_rank: bool = False  # it must then make just the calls that the other ranks make


class Channel:
    def __init__(self, request_fd: int, reply_fd: int) -> None:
        os.set_inheritable(request_fd, False)
        os.set_inheritable(reply_fd, False)
        self._requests = os.fdopen(request_fd, "rb")
        self._replies = os.fdopen(reply_fd, "wb")
        self._pid = os.getpid()

    def send(self, event: str, **fields: object) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # a benchmark forked, and its child came back here
        flush_output()  # the controller reads the log once it has the reply
        line = json.dumps({"event": event, **fields}, ensure_ascii=False)
        self._replies.write(line.encode(errors="replace") + b"\n")
        self._replies.flush()

    def close(self) -> None:
        self._requests.close()
        self._replies.close()

    def receive(self) -> Message:
        line = self._requests.readline()
        if not line:
            os._exit(1)  # the controller is gone
        message: Message = json.loads(line)
        return message
