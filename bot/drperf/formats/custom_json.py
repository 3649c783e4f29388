"""github-action-benchmark's custom JSON: a list of `name`, `unit`, `value` and maybe `range`."""

import re
from typing import Annotated

from pydantic import ConfigDict, FailFast, TypeAdapter

from drperf.formats.document import Document, Number, Shape
from drperf.formats.results import Entry, Results, from_samples, from_summary, require_few
from drperf.model import Reading
from drperf.units.quantities import Quantity, quantity_of

tool = "github-action-benchmark"

# Free text, such as `3`, `± 3`, `+/- 2.5%` or `stddev: 0.4 ms`.
_RANGE = re.compile(r"[^\d.]*((?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s]*)\s*")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")


class _Row(Shape):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    value: Number | None
    unit: str | None = None
    range: str | None = None


def recognises(document: Document) -> bool:
    return document.data == [] or document.rows_have(None, "name")


def read(document: Document) -> Results:
    require_few(document.count_named(None, "name"))
    # A name can come again, in another unit or as another sample.
    found: dict[str, dict[Quantity, list[Reading | None]]] = {}
    for row in TypeAdapter(Annotated[list[_Row], FailFast()]).validate_python(document.data):
        quantity, scale = quantity_of(row.unit or "")
        reading = from_summary(row.value, _spread(row, quantity, scale), scale=scale)
        found.setdefault(row.name, {}).setdefault(quantity, []).append(reading)
    return Results([_entry(name, figures) for name, figures in found.items()])


def _entry(name: str, figures: dict[Quantity, list[Reading | None]]) -> Entry:
    if any(None in readings for readings in figures.values()):
        return Entry(name)
    return Entry(name, [(quantity, _merge(readings)) for quantity, readings in figures.items()])


def _merge(readings: list[Reading | None]) -> Reading | None:
    return readings[0] if len(readings) == 1 else from_samples(r.value for r in readings if r)


def _spread(row: _Row, quantity: Quantity, scale: float) -> float | None:
    """In the row's own unit."""
    found = _RANGE.fullmatch(_THOUSANDS.sub("", (row.range or "")[:100]))
    if not found or row.value is None or "," in found[1]:
        return None
    if found[2] == "%":
        return float(found[1]) / 100 * row.value
    own, factor = quantity_of(found[2])
    return float(found[1]) * (factor / scale if own.unit == quantity.unit else 1)
