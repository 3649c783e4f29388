"""Answering the controller's requests to watch some calls."""

from __future__ import annotations

import contextlib

from ..channel import Message, Orders
from ..clock import Stopwatch
from ..compiling.dynamo import can_uncompile, uncompiled
from ..turns import Dialogue, Turn
from .call_tree import CallTree, per_call
from .device_profile import profile_device
from .helpers import Helpers
from .operators import count_operators
from .tracer import Watching


def watch(request: Message, orders: Orders, helpers: Helpers) -> Dialogue[tuple[str, Message]]:
    """The reply's event, and its fields."""
    if request["do"] == "trace":
        return "traced", (yield from _trace(request, orders, helpers))
    helpers.end()
    if request["do"] == "watch_device":
        return "watched", {"activity": (yield from profile_device(request["count"], orders))}
    return "counted", {"tallies": (yield from count_operators(orders.checkout))}


def _trace(request: Message, orders: Orders, helpers: Helpers) -> Dialogue[Message]:
    tree = CallTree(orders.checkout, Stopwatch().queued)
    helpers.begin()
    with uncompiled() if request["uncompiled"] else contextlib.nullcontext():
        _, made = yield Turn(Watching(tree), request["count"])
    traces = {"own": per_call([tree.take()], made), **helpers.take(made)}
    compiled = {"can_uncompile": can_uncompile(), "met_compiled_code": tree.met_compiled_code}
    return {"traces": traces, "unseen": helpers.seen, **compiled}
