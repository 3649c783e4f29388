"""What stops a benchmark: a skip, or an exception, which the controller gets as plain data."""

from __future__ import annotations

import traceback

from .channel import Message

_LONGEST_TEXT = 4000
_MOST_EXCEPTIONS = 16
_MOST_FRAMES = 100

TOO_FEW_STEPS = "The script ends with no step left to time after its warm-up. Give it ten or more."


class Skip(BaseException):
    """A benchmark is skipped. This is no `Exception`, so that the suite cannot swallow it."""

    def __init__(self, reason: str, caught: BaseException | None = None) -> None:
        super().__init__(reason)
        self.caught = caught  # the error that the benchmark skipped itself for


class ScriptFailed(Exception):
    """A script or a command cannot be measured as it is. The text says all that there is to say."""


class Described(Exception):
    """Another process's error, as it described that."""

    def __init__(self, chain: list[Message], rank: int | None = None) -> None:
        super().__init__(chain[0]["text"])
        self.chain, self.rank = chain, rank


def describe(error: BaseException) -> list[Message]:
    """`error` and those that led to it, outermost first. Its traceback goes to the log."""
    if isinstance(error, Described):
        return [{**error.chain[0], "rank": error.rank}, *error.chain[1:]]
    traceback.print_exception(type(error), error, error.__traceback__)
    chain: list[BaseException] = []
    pending: list[BaseException | None] = [error]
    while pending and len(chain) < _MOST_EXCEPTIONS:
        current = pending.pop(0)
        if current is not None and not any(current is seen for seen in chain):
            chain.append(current)
            members = getattr(current, "exceptions", ())
            if isinstance(members, tuple):
                pending += [member for member in members if isinstance(member, BaseException)]
            pending.append(current.__cause__ or current.__context__)
    return [_describe_one(link) for link in chain]


def _describe_one(error: BaseException) -> Message:
    try:
        text = str(error)
    except Exception:
        text = ""
    if len(text) > _LONGEST_TEXT:
        # A wrapped traceback, such as a DataLoader's, ends with its cause.
        text = f"{text[: _LONGEST_TEXT // 2]}\n…\n{text[-_LONGEST_TEXT // 2 :]}"
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0))
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "text": text,
        "frames": [(file, line or 0) for file, line in frames[-_MOST_FRAMES:]],
    }
