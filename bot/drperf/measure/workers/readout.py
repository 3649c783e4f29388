"""From a worker's last reply about a benchmark to its figures."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from drperf import formats
from drperf.errors import DrPerfError
from drperf.explain.traces import Compiled, CompileEvent
from drperf.judge.metrics import METRICS
from drperf.judge.metrics.kinds import Probed, ValueMetric
from drperf.measure.plan.outcomes import Readout
from drperf.measure.workers.replies import Done, Printed, Value
from drperf.model import Failure
from drperf.spelling import quoted
from drperf.text import one_line
from drperf.units import AmbiguousError, parse_number

_MOST_FIGURES, _LONGEST_NAME = 500, 200


class BadFigure(Exception):
    """A command ran, but what it reports cannot be used."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.failure = failure  # as its file tells of it


def readout_of(
    done: Done, memory: Probed, checkout: Path, compiled: Sequence[CompileEvent] = ()
) -> Readout:
    """`compiled` is the process's whole record, which ends with this benchmark's."""
    own = {name: found for name, found in done.values.items() if name not in METRICS}
    own |= dict(_in_file(checkout, done.results)) if done.results else {}
    own |= {
        name: _printed(name, each) for name, each in done.printed.items() if name not in METRICS
    }
    probed = {name: Probed(found.value) for name, found in own.items()}
    for name, figure in done.figures.items():
        if isinstance(METRICS.get(name), ValueMetric):
            probed[name] = Probed(figure)
    gpu = done.gpu
    probed["memory"] = memory
    probed["gpu_memory"] = (
        Probed(gpu.allocated or 0, gpu.leftovers, tuned=gpu.tuned) if gpu else Probed(0)
    )
    units = {name: found.unit for name, found in own.items()}
    better = {name: found.better for name, found in own.items() if found.better}
    return Readout(
        probed,
        units,
        done.group,
        done.extra_info,
        done.costs,
        done.surroundings,
        better,
        Compiled(own=done.compiled, others=tuple(compiled[: len(compiled) - len(done.compiled)])),
    )


def _printed(name: str, printed: Printed) -> Value:
    text = printed.text.strip().rstrip(".,")  # which may end its sentence
    try:
        value = parse_number(text)
    except AmbiguousError:  # a program that prints 1,500 is grouping its digits
        value = float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BadFigure(f"The pattern for {name} matches {quoted(text)}, which is no number.")
    return Value(value=value, unit=printed.unit, better=printed.better)


def _in_file(checkout: Path, name: str) -> Iterator[tuple[str, Value]]:
    """A benchmark's first figure has its name. Any other says in brackets what it is of."""
    if not (checkout / name).resolve().is_relative_to(checkout):
        raise BadFigure(f"{name} is a link that leads out of the repository.")
    try:
        entries = formats.read_entries(checkout / name)
    except (DrPerfError, OSError) as error:
        raise BadFigure(one_line(str(error).replace(f"{checkout}/", ""), 500)) from None
    if len(entries) > _MOST_FIGURES:
        raise BadFigure(f"{name} has over {_MOST_FIGURES} benchmarks; use `drperf diff` for it.")
    if not (ran := [entry for entry in entries if entry.skipped is None]):
        raise BadFigure(f"{name} says that each of its benchmarks was skipped.")
    for entry in ran:
        title = one_line(entry.id.replace(f"{checkout}/", ""), _LONGEST_NAME)
        if entry.failure or not entry.figures or entry.figures[0][1] is None:
            failure = entry.failure or Failure(kind="error", message="It has no figure.")
            message = f"{name} says that {title} failed: {failure.message}"
            raise BadFigure(message, failure.model_copy(update={"message": message}))
        for place, (quantity, reading) in enumerate(entry.figures):
            if reading and not (place and quantity.derived):
                plain = not place and title not in METRICS
                value = Value(value=reading.value, unit=quantity.unit, better=quantity.better)
                yield title if plain else f"{title} ({quantity.metric})", value
