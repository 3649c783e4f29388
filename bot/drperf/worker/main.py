"""A worker's life: read the orders, then load the suite and serve it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from . import collector, fork_server, shuffling, system
from .channel import STACK, Channel, Message, Orders
from .session import Session
from .suites import load_all


def main(orders_file: str, spawned: Any = None) -> None:
    """`spawned` is the function and arguments for a rank that a script has started itself."""
    fields = _read(orders_file)
    system.become_expendable()
    if "job" in fields:  # a rank's orders
        from .scripts.rank import serve_as_rank

        serve_as_rank(Orders(**fields["orders"]), fields["job"], spawned)
    if "libraries" in fields:  # a fork server's orders
        channel = Channel(fields["request_fd"], fields["reply_fd"])
        forked = fork_server.serve(channel, fields["libraries"], fields["modules"])
        system.become_expendable()
        fields = {**_read(forked.pop("orders_file")), **forked}
    orders = Orders(**fields)
    system.dump_stack_on_signals(Path(orders.folder, STACK))
    session = Session(orders, Channel(orders.request_fd, orders.reply_fd))
    shuffling.shuffle_objects()
    collector.install()
    session.heavy_imports.install()
    if orders.footprints:
        session.recorder.watch_source()
        session.recorder.start()
    load_all(session)
    session.serve()


def _read(orders_file: str) -> Message:
    fields: Message = json.loads(Path(orders_file).read_text(encoding="utf-8"))
    return fields
