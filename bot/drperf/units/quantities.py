"""What a number measures, and which way is better, going by the unit that someone typed beside it.

Names never count, nor do words for a quality, such as "score": those have no direction here.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from drperf.spelling import plain
from drperf.text import one_line
from drperf.units import BYTES, SECONDS


@dataclass(frozen=True)
class Quantity:
    metric: str
    unit: str
    better: Literal["higher", "lower"] | None = "lower"  # `None` where the unit does not say
    timed: bool = False
    floor: float = 0
    derived: bool = False  # from the time, so worth showing only where it tells another story


TIME = Quantity("time", "s", timed=True)
MEMORY = Quantity("memory", "B")
# A process's resident size wanders by some pages from run to run.
RESIDENT_MEMORY = replace(MEMORY, floor=2**19)

_LONGEST_READ, _LONGEST_SHOWN = 200, 40
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_PERIODS = SECONDS | {"day": 86400, "days": 86400, "week": 604800}
# Among other words, these are seldom units of time: "per micro batch".
_ONLY_ALONE = {"micro", "micros", "nano", "nanos", "milli", "millis"}
_OPERATIONS = {"", "1", "op", "operation", "it", "iter", "iteration", "call", "run"}
# Rates with a name of their own, which may take a prefix.
_RATES = {
    **dict.fromkeys(["hz", "hertz", "ops", "tps", "ips", "iops"], "ops/s"),
    "flops": "flop/s",
    "fps": "frames/s",
    "pps": "packets/s",
    "qps": "queries/s",
    "rps": "requests/s",
    "sps": "samples/s",
    "wps": "words/s",
    "qpm": "queries/min",
    "rpm": "requests/min",
    "tpm": "ops/min",
}
# Spelt so, these count operations at least as often as they mean a rate.
_COUNT_OF_OPERATIONS = re.compile(r"[kKMG]?FLOPs|ops|flops")
# What profilers and meters count of a machine's resources.
_RESOURCES = re.compile(
    r"alloc(ation)?s?|instructions?|cycles?|(cache|branch) miss(es)?|page faults?|syscalls?|gas|"
    r"[μumk]?j|joules?|k?wh"
)
# Words that say whose time it is, or which statistic, and leave the unit as it is.
_QUALIFIER = re.compile(
    r"cpu|gpu|core|device|wall|clock|real|user|total|peak|rss|avg|average|mean|median|max|p\d+"
)

_PER = re.compile(r"/|(?i:(?<![^\s_-])per[\s_-])|(?<=[a-z])Per(?=[A-Z])")
_INVERSE = re.compile(r"(?:^|[\s·⋅*.])([^\W\d_]+)(?:⁻¹|\^?[-\u2212]1|\^\(-1\)|\^\{-1\})(?!\w)")
_REMARK = re.compile(r"(?<![^\s])[(\[]([^()\[\]]*)[)\]]|[,;@](?!\d{3})(.*)")
_WORD = re.compile(r"[^\s_·⋅*×()\[\]-]+")
_NUMBER = re.compile(r"([1-9]\d{0,8})([^\W\d_]*)")
_BITS = re.compile(r"(?i:([kmgt]?)bits?)|([MGT])b")
_BITS_A_SECOND = re.compile(r"([kKmMgGtT]?i?)([bB])ps")
_MULTIPLE = re.compile(r"([kKMGTP])(?: (\w+)|(?i:(ops?|flops?|items?|tok(?:en)?s?|reqs?|elems?)))")


@lru_cache(maxsize=256)
def quantity_of(unit: str) -> tuple[Quantity, float]:
    """The quantity, and the factor that takes a value to its unit."""
    # Remarks are set aside, as in "ms/op (min)", unless the unit is in one: "speed (tokens/s)".
    text = re.sub(r"\s*/\s*", "/", one_line(unit, _LONGEST_READ))
    remarks = [inside or after for inside, after in _REMARK.findall(text)]
    for part in (_REMARK.sub("", text), *(each for each in remarks if plain(each) != "min")):
        if found := _read(part):
            return found
    return Quantity("value", one_line(unit, _LONGEST_SHOWN), better=None), 1


def throughput(unit: str) -> Quantity:
    return Quantity("throughput", unit, better="higher", timed=True)


def _read(unit: str) -> tuple[Quantity, float] | None:
    top, *divisors = (part.strip(" _-") for part in _PER.split(_INVERSE.sub(r"/\1", unit)))
    words = [word for word in _WORD.findall(top) if not _QUALIFIER.fullmatch(word.lower())]
    bare = " ".join(words)
    # "ms per second of audio" is the time for an amount of input, unlike "ns/day".
    for_input = _find(SECONDS, bare) and any(" of " in divisor for divisor in divisors)
    if not for_input and (rate := _rate(top, divisors)):
        return rate
    if seconds := _find(SECONDS, bare):
        return TIME, seconds
    if size := _find(BYTES, bare):
        return MEMORY, size
    if _RESOURCES.fullmatch(plain(bare)):
        return Quantity("value", one_line(unit, _LONGEST_SHOWN)), 1
    if _COUNT_OF_OPERATIONS.fullmatch(bare) and (divisors or not bare.islower()):
        return None
    # Among other words, "ops" is only a plural: "failed ops".
    named = (_spelled_out(word) for word in words if len(words) == 1 or word.lower() != "ops")
    if spelled := next(filter(None, named), None):
        counted, period = spelled.split("/")
        return _rate(counted, [period, *divisors])
    return None


def _rate(top: str, divisors: list[str]) -> tuple[Quantity, float] | None:
    """So many a second, if one of `divisors` is a time. The others stay in the unit."""
    for index, divisor in enumerate(divisors):
        if period := _period(divisor):
            seconds, rest = period
            counted, scale = _counted(top)
            others = filter(None, [*divisors[:index], rest, *divisors[index + 1 :]])
            unit = one_line("/".join([counted, "s", *others]), _LONGEST_SHOWN)
            return throughput(unit), scale / seconds
    return None


def _period(divisor: str) -> tuple[float, str] | None:
    """The seconds in a divisor such as `100 ms` or `GPU-hour`, and its other words."""
    words = _WORD.findall(re.sub(r"\b(\d+) ", r"\1", divisor))
    for index, word in enumerate(words):
        count, name = found.groups() if (found := _NUMBER.fullmatch(word)) else (1, word)
        if (seconds := _find(_PERIODS, name)) and not (words[1:] and plain(name) in _ONLY_ALONE):
            return int(count) * seconds, " ".join(words[:index] + words[index + 1 :])
    return None


def _spelled_out(word: str) -> str | None:
    """`kfps` as `K frames/s`."""
    if found := _BITS_A_SECOND.fullmatch(word):
        return f"{found[1]}{'B' if found[2] == 'B' else 'bit'}/s"
    if word.lower() in _RATES:
        return _RATES[word.lower()]
    prefix, rate = word[0].lower(), _RATES.get(word[1:].lower())
    return f"{prefix.upper()} {rate}" if rate and prefix in _PREFIXES else None


def _find(table: dict[str, float], name: str) -> float | None:
    return table.get(plain(name).rstrip("."))


def _counted(name: str) -> tuple[str, float]:
    """What a rate counts, and how many of them `name` stands for."""
    if bits := _BITS.fullmatch(name):
        return "B", _PREFIXES[(bits[1] or bits[2] or "").lower()] / 8
    if size := _find(BYTES, name):
        return "B", size
    scale = 1.0
    if multiple := _MULTIPLE.fullmatch(name):
        name, scale = multiple[2] or multiple[3], _PREFIXES[multiple[1].lower()]
    name = "flop" if name.lower() == "flops" else name.lower()
    return "ops" if name.removesuffix("s") in _OPERATIONS else name, scale
