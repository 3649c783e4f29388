"""Benchmarks' names as people wrote them. pytest escapes all but ASCII in a parameter."""

import re

_ESCAPE = re.compile(r"\\(\\|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")
_JOINER = "\N{ZERO WIDTH JOINER}"


def readable(name: str) -> str:
    """What cannot be seen, or could reorder the text around it, stays escaped."""
    test, bracket, parameters = name.partition("[")
    return test + bracket + _ESCAPE.sub(_character, parameters)


def _character(escape: re.Match[str]) -> str:
    character = "\\" if escape[1] == "\\" else chr(int(escape[1][1:], 16))
    return character if character.isprintable() or character == _JOINER else escape[0]
