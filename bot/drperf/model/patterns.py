"""Picking benchmarks by id."""

from fnmatch import fnmatchcase


def matches(pattern: str, benchmark: str) -> bool:
    """Whether `pattern` is found in the id. Brackets are plain text, since ids are full of them."""
    return fnmatchcase(benchmark, f"*{pattern.replace('[', '[[]')}*")
