"""Plain-text helpers. Light on imports, because error paths use them too."""

import re
from collections.abc import Sequence

_ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_COMMANDS = (
    "error|warning|notice|debug|group|endgroup|echo|add-mask|add-path|add-matcher|"
    "remove-matcher|set-env|set-output|save-state|stop-commands"
)
# Test ids are full of `::`, so only a word's leading colons and the runner's commands are split.
_RUNNER_COLONS = re.compile(rf"(?<!\S)::+|::+(?=(?:{_COMMANDS})(?: |::))", re.IGNORECASE)
_RUNNER_HASHES = re.compile(r"##(?=(?:vso)?\[)")


def one_line(text: str, limit: int | None = None) -> str:
    """Visible characters on one line. The middle goes first: ids differ at their ends."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in _ANSI.sub("", text))
    text = text.strip()
    if limit is None or len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"


def log_safe(text: str) -> str:
    """One untrusted line that neither a terminal nor a CI runner will take as a command."""
    line = _RUNNER_COLONS.sub(lambda colons: " ".join(colons[0]), one_line(text))
    return _RUNNER_HASHES.sub("## ", line)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str]) -> str:
    """Such as `a, b, c and 7 more`."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
