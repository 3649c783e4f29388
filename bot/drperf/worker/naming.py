"""Benchmarks' ids: making them alike on both sides, and selecting by them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

STEP = "step"  # the name of a training loop's row

_ADDRESS = re.compile(r"\b0x[0-9a-f]{9,16}\b")
_TOKEN = re.compile(r"[()]|[^\s()]+")


def stable_ids(names: Iterable[str], checkout: str) -> list[str]:
    """`names` without what differs between processes: addresses and the checkout's path."""
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        plain = _ADDRESS.sub("0x", name.replace(f"{checkout}/", "").replace(checkout, "."))
        plain = plain.encode(errors="replace").decode()
        seen[plain] += 1
        ids.append(plain if seen[plain] == 1 else f"{plain}#{seen[plain]}")
    return ids


def is_selected(benchmark: str, expression: str | None) -> bool:
    """pytest's `-k`, for suites that run without pytest. Raises `ValueError` if malformed."""
    tokens = _TOKEN.findall(expression or "")
    if not tokens:
        return True
    # Only these few words and the two truth values reach `eval`.
    words = [
        token
        if token in ("and", "or", "not", "(", ")")
        else str(token.lower() in benchmark.lower())
        for token in tokens
    ]
    if not re.search(r"(True|False|\)) \(|\( \)", " ".join(words)):
        try:
            return bool(eval(" ".join(words)))
        except SyntaxError:
            pass
    raise ValueError(f"-k {expression!r} is not an expression such as 'matmul and not large'")
