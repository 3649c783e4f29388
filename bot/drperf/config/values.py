"""The kinds of value that a setting has: how each is read, and how the schema describes it."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from drperf import units
from drperf.model import Allowance, Direction, Schedule, Untouched
from drperf.spelling import keyword, plain, quoted, suggest

# Larger values, which people write to mean "no limit", are cut down to these.
_LARGEST, _LARGEST_SIZE = 10**9, 2**62
_SMALLEST = 1e-9
_MOST_THREADS, _MOST_RANKS = 100_000, 64
_NOTHING = ("none", "off", "false")

_Comment = Literal["always", "on-change", "never"]
_Check = Literal["blocking", "informational", "off"]
_Item = TypeVar("_Item")


def _read_by(parse: Callable[[str], object]) -> BeforeValidator:
    """A flag and an input are always text, so a file's numbers and booleans are read as text."""
    return BeforeValidator(lambda value: parse(str(value)))


def _amount(parse: Callable[[str], float], text: str, most: int = _LARGEST) -> float:
    return min(max(parse(text), _SMALLEST), most)


def _size(text: str, *, nothing: int | None) -> float | None:
    return nothing if plain(text) in _NOTHING else _amount(units.parse_size, text, _LARGEST_SIZE)


def _cache_size(text: str) -> float | None:
    return 0 if plain(text) == "0" else _size(text, nothing=0)


def _choose(text: str, words: tuple[str, ...]) -> str:
    if (word := keyword(text)) in words:
        return word
    choices = f"{', '.join(map(repr, words[:-1]))} or {words[-1]!r}"
    hint = suggest(word, words, "")
    raise ValueError(f"{quoted(text)} is not {choices}{hint and f'; {hint}'}")


def _mode(text: str, words: tuple[str, ...]) -> str:
    """`true` stands for the first of `words`, and `false` for the last."""
    try:
        return words[0 if units.parse_switch(text) else -1]
    except ValueError:
        return _choose(text, words)


_SCHEDULES = ("auto", *map(keyword, get_args(Schedule)))


def _schedule(text: str) -> str | None:
    name = _choose(text, _SCHEDULES)
    return None if name == "auto" else name.replace("-", "_")


def _build(value: object) -> bool | str | None:
    if not isinstance(value, bool | str):
        raise ValueError("write auto, true, false or a command")
    words: dict[str, bool | None] = {"auto": None, "": None}
    words |= dict.fromkeys(["true", "always", "yes", "on"], True)
    words |= dict.fromkeys(["never", "no", *_NOTHING], False)
    return words.get(plain(str(value)), value)


def _allowance(text: str, parse: Callable[[str], float], example: str) -> Allowance:
    readings: list[Callable[[], Allowance]] = [
        lambda: Allowance(ratio=_amount(units.parse_multiple, text)),
        lambda: Allowance(ratio=1 + _amount(units.parse_percent, text)),
        lambda: Allowance(amount=parse(text)),
    ]
    for reading in readings:
        try:
            return reading()
        except units.AmbiguousError:
            raise
        except ValueError:
            continue
    raise ValueError(f"{quoted(text)} is not a limit; write 10%, 1.5x or {example}")


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"{quoted(text)} holds a NUL character")
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _with_unit(*examples: str, also: tuple[object, ...] = ()) -> WithJsonSchema:
    text: dict[str, Any] = {"type": "string", "pattern": r"[^0-9.,\s]"}
    either = {"anyOf": [text, {"enum": list(also)}]} if also else text
    return WithJsonSchema({**either, "examples": list(examples)})


def _one_of(*words: object) -> WithJsonSchema:
    return WithJsonSchema({"enum": list(words)})


def _count(most: int) -> WithJsonSchema:
    return WithJsonSchema({"type": "integer", "minimum": 1, "maximum": most})


Text = Annotated[str, AfterValidator(_without_nul)]
Several = Annotated[tuple[_Item, ...], BeforeValidator(_listed)]
Paths = Annotated[
    Several[Text], WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}})
]
Switch = Annotated[bool, _read_by(units.parse_switch)]
Percent = Annotated[float, _read_by(partial(_amount, units.parse_percent)), _with_unit("5%")]
Duration = Annotated[
    float, _read_by(partial(_amount, units.parse_duration)), _with_unit("90s", "1h30m")
]
MemoryLimit = Annotated[
    int | None, _read_by(partial(_size, nothing=None)), _with_unit("2GiB", also=(False,))
]
CacheSize = Annotated[int, _read_by(_cache_size), _with_unit("5GiB", also=(False, 0))]
Threads = Annotated[
    int, _read_by(partial(units.parse_count, most=_MOST_THREADS)), _count(_MOST_THREADS)
]
Ranks = Annotated[int, _read_by(partial(units.parse_count, most=_MOST_RANKS)), _count(_MOST_RANKS)]
Shards = Annotated[
    int, _read_by(partial(units.parse_count, most=units.MOST_SHARDS)), _count(units.MOST_SHARDS)
]
Shard = Annotated[tuple[int, int], _read_by(units.parse_shard), _with_unit("1/4")]
ScheduleChoice = Annotated[Schedule | None, _read_by(_schedule), _one_of(*_SCHEDULES)]
UntouchedChoice = Annotated[
    Untouched, _read_by(partial(_choose, words=get_args(Untouched))), _one_of(*get_args(Untouched))
]
Better = Annotated[
    Direction, _read_by(partial(_choose, words=get_args(Direction))), _one_of(*get_args(Direction))
]
Build = Annotated[bool | Text | None, BeforeValidator(_build)]
CommentMode = Annotated[
    _Comment,
    _read_by(partial(_mode, words=get_args(_Comment))),
    _one_of(*get_args(_Comment), True, False),
]
CheckMode = Annotated[
    _Check,
    _read_by(partial(_mode, words=get_args(_Check))),
    _one_of(*get_args(_Check), True, False),
]
TimeAllowance = Annotated[
    Allowance,
    _read_by(partial(_allowance, parse=units.parse_duration, example="5ms")),
    _with_unit("10%", "1.5x", "5ms"),
]
SizeAllowance = Annotated[
    Allowance,
    _read_by(partial(_allowance, parse=units.parse_size, example="64MiB")),
    _with_unit("10%", "1.5x", "64MiB"),
]
