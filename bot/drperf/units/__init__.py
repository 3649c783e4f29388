"""Sizes, durations and percentages, read as people write them and written as people read them.

Each `parse_` function raises a `ValueError` that says how to write the value. pydantic's
`ByteSize` cannot stand in: it reads `2g` as decimal, and `1,1 GB` as one byte.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from drperf.spelling import plain, quoted

MOST_SHARDS = 256  # as many jobs as a GitHub matrix can have

_LONGEST_VALUE = 100
_QUANTITY = re.compile(r"\+?([.,]?\d(?:[\d.,_ ]*[\d.])?(?:e[-+]?\d+)?) ?([^\d\s.,]*)\.?")
_BETWEEN_PARTS = re.compile(r"(?<=[a-z])(?<!\de)(?:,? and |,? ?)(?=\d)")
_DECIMAL_COMMA = re.compile(r"0?,\d+|\d+,(?!\d{3}$)\d+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,_ ])\d{3}(\1\d{3})*(\.\d+)?")
_SWITCHES = {
    **dict.fromkeys(["true", "yes", "on", "y", "t", "1"], True),
    **dict.fromkeys(["false", "no", "off", "n", "f", "0"], False),
}


class AmbiguousError(ValueError):
    """A number that is read differently from one country to the next."""


def _spellings(table: Mapping[str, float]) -> dict[str, float]:
    """The scale of each space-separated name in `table`, and of each long name's plural."""
    names = {name: scale for names, scale in table.items() for name in names.split()}
    return {f"{name}s": scale for name, scale in names.items() if len(name) > 2} | names


BYTES = _spellings(
    {
        "b byte": 1,
        "kb kbyte kilobyte": 10**3,
        "mb mbyte megabyte": 10**6,
        "gb gbyte gigabyte": 10**9,
        "tb tbyte terabyte": 10**12,
        "kib kibibyte": 2**10,
        "mib mebibyte": 2**20,
        "gib gibibyte": 2**30,
        "tib tebibyte": 2**40,
    }
)
SECONDS = _spellings(
    {
        "ps picosecond": 1e-12,
        "ns nsec nano nanosec nanosecond": 1e-9,
        "us μs usec μsec micro microsec microsecond": 1e-6,
        "ms msec milli millisec millisecond": 1e-3,
        "s sec second": 1,
        "min minute": 60,
        "h hr hrs hour": 3600,
    }
)


@dataclass(frozen=True)
class _Kind:
    name: str
    units: Mapping[str, float]
    example: str
    usual: tuple[str, ...]  # the units that a bare number may have been meant in


# A lone letter is binary, as in `docker run --memory 2g`.
_LETTERS = {f"{letter}{i}": BYTES[f"{letter}ib"] for letter in "kmgt" for i in ("", "i")}
_SIZE = _Kind("a size", BYTES | _LETTERS, "512MiB or 2GiB", ("GiB", "MiB", "B"))
_DURATION = _Kind(
    "a duration", SECONDS | _spellings({"m": 60, "d day": 86400}), "90s, 10m or 1h30m", ("s", "m")
)
_PERCENT = _Kind("a percentage", dict.fromkeys(["%", "pct", "percent"], 1), "5%", ("%",))
_MULTIPLE = _Kind("a multiple", dict.fromkeys(["x", "×", "times"], 1), "1.5x", ("x",))


def parse_size(text: str) -> int:
    """Bytes, from `2GiB` or `500 MB`."""
    return math.ceil(round(_parse(text, _SIZE), 3)) or 1


def parse_duration(text: str) -> float:
    """Seconds, from `90s`, `1h30m` or `1 hour and 30 minutes`."""
    return _parse(text, _DURATION)


def parse_percent(text: str) -> float:
    """A fraction, from `5%`."""
    return _parse(text, _PERCENT) / 100


def parse_multiple(text: str) -> float:
    """A factor, from `1.5x`."""
    return _parse(text, _MULTIPLE)


def parse_count(text: str, most: int) -> int:
    if (
        not (match := re.fullmatch(r"\+?(\d{1,9})(\.0)?", plain(text)))
        or not 1 <= int(match[1]) <= most
    ):
        raise ValueError(f"{quoted(text)} is not a whole number from 1 to {most:,}")
    return int(match[1])


def parse_switch(text: str) -> bool:
    if (state := _SWITCHES.get(plain(text))) is None:
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return state


def parse_shard(text: str) -> tuple[int, int]:
    """The index and the count, from `1/4`."""
    match = re.fullmatch(r"(\d{1,3}) ?(?:/|of) ?(\d{1,3})", plain(text))
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
        raise ValueError(
            f"{quoted(text)} is not a shard; write 1/4 for the first of four, up to 4/4, "
            f"with at most {MOST_SHARDS} in all"
        )
    return int(match[1]), int(match[2])


def parse_number(text: str) -> float:
    """From `1.5`, `1,5` or `1,500,000`. `1,500` is refused, since it could mean 1.5."""
    digits = plain(text).replace("−", "-")
    size = digits.lstrip("+-")
    if _DECIMAL_COMMA.fullmatch(size):
        digits = digits.replace(",", ".")
    elif re.fullmatch(r"\d+,\d{3}", size):
        either = f"{digits.replace(',', '')} or {digits.replace(',', '.').rstrip('0').rstrip('.')}"
        raise AmbiguousError(f"{quoted(text)} is ambiguous; write {either}")
    elif grouped := _GROUPED.fullmatch(size):
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a number; write it like 1500 or 1.5") from None


def _parse(text: str, kind: _Kind) -> float:
    wrong = f"{quoted(text)} is not {kind.name}"
    words = plain(text) if len(text) <= _LONGEST_VALUE else ""
    parts = _BETWEEN_PARTS.split(words) if kind is _DURATION else [words]
    value = 0.0
    for part in parts:
        match = _QUANTITY.fullmatch(part)
        if match and not match[2] and len(parts) == 1:
            raise ValueError(f"{wrong} without its unit; write it like {_readings(match[1], kind)}")
        if not match or match[2] not in kind.units:
            raise ValueError(f"{wrong}; write it like {kind.example}")
        value += parse_number(match[1]) * kind.units[match[2]]
    if value == math.inf:
        raise ValueError(f"{quoted(text)} is too large")
    if value == 0:
        raise ValueError(f"{quoted(text)} must be more than zero")
    return value


def _readings(digits: str, kind: _Kind) -> str:
    """What a number with no unit may have meant, such as `90s or 90m`."""
    if not (number := parse_number(digits)):
        return f"{kind.example}, and more than zero"
    as_fraction = [f"{number * 100:g}%"] if kind is _PERCENT and number < 1 else []
    return " or ".join([*as_fraction, *(f"{digits}{unit}" for unit in kind.usual)])


def format_bytes(size: float) -> str:
    return _format(size, [("B", 1), ("KiB", 2**10), ("MiB", 2**20), ("GiB", 2**30), ("TiB", 2**40)])


def format_seconds(seconds: float) -> str:
    if seconds >= 120:
        return _format(seconds, [("min", 60)])
    return _format(seconds, [("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3), ("s", 1)])


def _format(value: float, units: list[tuple[str, float]]) -> str:
    """Three significant digits, in the smallest unit that needs no fourth."""
    name, scale = next((unit for unit in units if abs(value) / unit[1] < 999.5), units[-1])
    scaled = value / scale
    whole = name == "B" or abs(scaled) >= 99.95
    return f"{scaled:.{0 if whole else 1 if abs(scaled) >= 9.995 else 2}f} {name}"
