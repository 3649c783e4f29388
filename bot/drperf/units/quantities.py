"""What a number measures, going by the unit that someone typed beside it."""

import re
from dataclasses import dataclass, replace

from drperf.spelling import plain
from drperf.text import one_line
from drperf.units import BYTES, SECONDS


@dataclass(frozen=True)
class Quantity:
    metric: str
    unit: str
    higher_is_better: bool = False
    timed: bool = False
    floor: float = 0
    caveat: str | None = None
    derived: bool = False  # from the time, so worth showing only where it tells another story


TIME = Quantity("time", "s", timed=True)
MEMORY = Quantity("memory", "B")
# A process's resident size wanders by some pages from run to run.
RESIDENT_MEMORY = replace(MEMORY, floor=2**19)

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_OPERATIONS = {"", "1", "op", "operation", "it", "iter", "iteration", "call", "run"}
_RATES = {
    "hz": "ops/s",
    "ops": "ops/s",
    "fps": "frames/s",
    "qps": "queries/s",
    "rps": "requests/s",
    "tps": "ops/s",
    "ips": "ops/s",
    "iops": "ops/s",
}
_PER = re.compile(r"/|[\s_-]per[\s_-]|^per[\s_-]", re.IGNORECASE)
_BITS = re.compile(r"(?i:([kmgt]?)bits?)|([MGT])b")
_MULTIPLE = re.compile(r"([kKMGT])(?: (\w+)|(?i:(ops?|flops?|items?|tok(?:en)?s?|reqs?|elems?)))")
_HIGHER = re.compile(
    r"\b(accuracy|acc|throughput|bandwidth|speed ?up|score|precision|recall|f1|auc|auroc|bleu|"
    r"rouge|psnr|ssim|iou|reward|efficiency|coverage|hit rate|mfu|fps|qps|per sec(ond)?)\b"
)
_LOWER = re.compile(
    r"\b(loss|errors?|latency|time|size|memory|alloc\w*|instructions|cycles|miss(es)?|perplexity|"
    r"overhead|failures|gas)\b"
)
_ASSUMED = "The file does not say which way is better, so {} was taken to be."


def quantity_of(unit: str, name: str = "") -> tuple[Quantity, float]:
    """The quantity, and the factor that takes a value to its unit. `name` is the benchmark's."""
    unit = one_line(unit, 40)
    top, *rest = (part.strip() for part in _PER.split(_spelled_out(unit), maxsplit=1))
    if (seconds := _find(SECONDS, top)) and not (rest and _find(SECONDS, rest[0])):
        return TIME, seconds
    if rest and (seconds := _find(SECONDS, rest[0])):
        counted, scale = _counted(top)
        return throughput(f"{counted}/s"), scale / seconds
    if size := _find(BYTES, top):
        return MEMORY, size
    higher = _higher_is_better(unit)
    if higher is None:
        higher = _higher_is_better(name)
        caveat = _ASSUMED.format("higher" if higher else "lower")
        return Quantity("value", unit, bool(higher), caveat=caveat), 1
    return Quantity("value", unit, higher), 1


def throughput(unit: str) -> Quantity:
    return Quantity("throughput", unit, higher_is_better=True, timed=True)


def _spelled_out(unit: str) -> str:
    if found := re.fullmatch(r"([kKMGT]?i?)([bB])ps", unit):
        return f"{found[1]}{'B' if found[2] == 'B' else 'bit'}/s"
    if found := re.fullmatch(r"([kmgt]?)flops", unit.lower()):
        return f"{found[1].upper()}flop/s"
    if unit.lower() in _RATES:
        return _RATES[unit.lower()]
    prefix, rate = unit[:1].upper(), _RATES.get(unit[1:].lower())
    return f"{prefix} {rate}" if rate and prefix in ("K", "M", "G", "T") else unit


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
    name = name.lower()
    return "ops" if name.removesuffix("s") in _OPERATIONS else name, scale


def _higher_is_better(text: str) -> bool | None:
    words = re.sub(r"[\W_]+", " ", text.lower())
    return False if _LOWER.search(words) else True if _HIGHER.search(words) else None
