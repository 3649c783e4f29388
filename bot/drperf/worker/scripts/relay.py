"""A worker that stands for a script's ranks: each request goes to all, and one reply comes back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..channel import Message
from ..exceptions import ScriptFailed
from ..session import Session
from .ranks import Ranks


def relay(session: Session, ranks: Ranks, tidy: Callable[[], None]) -> None:
    """Serve the open benchmark from them. Returns only if they all end without coming to it."""
    session.spend()
    ranks.replies()  # that they are ready
    replies = ranks.ask({**session.opening, "following": None})
    while any(each["event"] != "missed" for each in replies):
        reply = merged(replies)
        if reply.get("footprint") and session.recorder.is_on:  # of what led up to the ranks
            reply["footprint"] = _joined([reply["footprint"], session.recorder.stop()])
        if reply["event"] == "done":
            tidy()
        session.channel.send(**reply)
        replies = ranks.ask(session.channel.receive())


def merged(replies: Sequence[Message]) -> Message:
    """The slowest rank's time, and the largest rank's memory."""
    events = {each["event"] for each in replies}
    if "ended" in events:
        return {"event": "ended"}
    if len(events) > 1:
        rank = next(n for n, each in enumerate(replies) if each["event"] in ("missed", "done"))
        raise ScriptFailed(f"Rank {rank} ends before it comes to what the others measure.")
    if events == {"ran"}:
        return max(replies, key=lambda each: each["wall"])
    if events <= {"traced", "counted", "watched"}:
        return {**replies[0], "by_rank": list(replies)}
    reply: Message = _joined(list(replies))
    if events == {"opened"}:
        reply |= {"ranks": len(replies), "growth": sum(each["growth"] for each in replies)}
    elif events == {"done"}:
        reply |= {"surroundings": replies[0].get("surroundings", {}), "spent": True}
        for key in ("compiled", "compiled_before"):  # each rank compiles the same again
            reply[key] = max((each.get(key, []) for each in replies), key=len)
    return reply


def _joined(values: list[Any]) -> Any:
    """The largest of numbers and flags, all that lists hold, and so on within tables."""
    values = [each for each in values if each is not None]
    first = next(iter(values), None)
    if isinstance(first, dict):
        keys = dict.fromkeys(key for each in values for key in each)
        return {key: _joined([each.get(key) for each in values]) for key in keys}
    if isinstance(first, list):
        return [item for each in values for item in each]
    return max(values) if isinstance(first, (int, float)) else first
