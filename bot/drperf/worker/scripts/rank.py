"""The life of one rank: a worker whose only benchmark is its part of a script."""

from __future__ import annotations

import os
import select
import sys
from pathlib import Path
from typing import Any, NoReturn

from .. import collector, shuffling, system
from ..channel import STACK, Channel, Message, Orders
from ..exceptions import describe
from ..session import Session
from .jobs import Job
from .program import Program
from .ranks import REPLIES, REQUESTS

_FOR_THE_OTHERS = 5.0  # seconds; it is ended as soon as they have all replied


def serve_as_rank(orders: Orders, job: Message, spawned: Any) -> NoReturn:
    folder = Path(orders.folder)
    system.dump_stack_on_signals(folder / STACK)
    sys.settrace(None)  # it began as a child of its worker, which may trace those
    channel = Channel(os.open(folder / REQUESTS, os.O_RDWR), os.open(folder / REPLIES, os.O_RDWR))
    session = Session(orders, channel)
    shuffling.shuffle_objects()
    collector.install()
    program = Program.titled(job["title"], orders)

    def run() -> NoReturn:
        found = Job(session, program, job, tidy=lambda: None).run(spawned)
        system.flush_output()
        channel.send("missed", **found)
        if found["steps"] and not found["calls"]:  # stopped in a loop, where others may need it
            select.select([], [], [], _FOR_THE_OTHERS)
        system.leave()

    if job["for"] != "survey":
        session.serve_only(run)
    try:
        run()
    except BaseException as error:
        channel.send("done", error=describe(error))
    session.wait_for_the_end()
