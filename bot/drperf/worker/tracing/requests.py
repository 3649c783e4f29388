"""Answering the controller's requests to watch some calls."""

from __future__ import annotations

from ..channel import Message, Orders
from ..turns import Dialogue, Turn
from .call_tree import CallTree
from .device_profile import profile_device
from .operators import count_operators
from .tracer import Helpers, Watching


def watch(request: Message, orders: Orders) -> Dialogue[tuple[str, Message]]:
    """The reply's event, and its fields."""
    if request["do"] == "trace":
        tree, helpers = CallTree(orders.checkout), Helpers()
        with helpers:
            _, made = yield Turn(Watching(tree), request["count"])
        return "traced", {"functions": tree.describe(made), "unseen": helpers.seen}
    if request["do"] == "watch_device":
        return "watched", {"activity": (yield from profile_device(request["count"], orders))}
    tallies = yield from count_operators(orders.checkout, compiled=request["compiled"])
    return "counted", {"tallies": tallies}
