"""hyperfine: `--export-json`, from version 1 or 2."""

import signal
from collections import Counter

from pydantic import Field

from drperf.formats.document import Document, Shape
from drperf.formats.results import Entry, Results, from_samples, from_summary, require_few
from drperf.model import Failure
from drperf.units.quantities import RESIDENT_MEMORY, TIME, quantity_of

tool = "hyperfine"

_SIGNALS = {128 + number: number.name for number in signal.Signals}  # as a shell reports them


class _Amount(Shape):
    value: float
    unit: str = ""

    @property
    def scaled(self) -> float:
        return self.value * quantity_of(self.unit)[1]


class _Measurement(Shape):
    time_wall_clock: _Amount
    memory_peak_resident: _Amount | None = None
    exit_code: int | None = 0


class _Result(Shape):
    command: str
    parameters: dict[str, str | float | dict[str, object]] = Field(default={})
    # Version 1.
    times: list[float | None] | None = None
    mean: float | None = None
    median: float | None = None
    stddev: float | None = None
    exit_codes: list[int | None] = Field(default=[])
    memory_usage_byte: list[float] | None = None
    # Version 2.
    name: str | None = None
    measurements: list[_Measurement] | None = None


class _File(Shape):
    results: list[_Result]


def recognises(document: Document) -> bool:
    return document.rows_have("results", "command")


def read(document: Document) -> Results:
    require_few(len(document.rows("results")))
    results = _File.model_validate(document.data).results
    uses = Counter(result.name or result.command for result in results)
    entries, highest = [], 0.0
    for result in results:
        name = result.name or result.command
        if uses[name] > 1 and result.parameters:  # the command does not show its parameters
            name += f" ({', '.join(f'{k}={v}' for k, v in result.parameters.items())})"
        if result.measurements is not None:
            entries.append(_from_version_2(name, result.measurements))
        else:
            entries.append(_from_version_1(name, result, highest))
            highest = max([highest, *(result.memory_usage_byte or ())])
    return Results(entries)


def _from_version_1(name: str, result: _Result, highest: float) -> Entry:
    centre = result.mean if result.median is None else result.median
    time = from_samples(result.times) or from_summary(centre, result.stddev)
    # Version 1 gives the peak of all runs so far, so one up to `highest` may be another command's.
    peak = max(result.memory_usage_byte or [0])
    memory, failure = from_summary(peak or None), _failure(result.exit_codes)
    if peak <= highest:
        return Entry(name, [(TIME, time)], failure, memory_bound=memory)
    return Entry(name, [(TIME, time), (RESIDENT_MEMORY, memory)], failure)


def _from_version_2(name: str, runs: list[_Measurement]) -> Entry:
    time = from_samples(run.time_wall_clock.scaled for run in runs)
    memory = from_samples(
        run.memory_peak_resident.scaled for run in runs if run.memory_peak_resident
    )
    failure = _failure([run.exit_code for run in runs])
    return Entry(name, [(TIME, time), (RESIDENT_MEMORY, memory)], failure)


def _failure(codes: list[int | None]) -> Failure | None:
    """With `--ignore-failure`, nothing else tells a command that died from a very fast one."""
    if not (bad := [code for code in codes if code != 0]):
        return None
    code, runs = bad[0], f"in {len(bad):,} of {len(codes):,} runs"
    if code is None:
        return Failure(kind="crash", message=f"A signal ended the command {runs}.")
    if code not in _SIGNALS:
        return Failure(kind="error", message=f"The command exited with status {code} {runs}.")
    hint = " Running out of memory ends this way." if _SIGNALS[code] == "SIGKILL" else ""
    message = f"The command exited with status {code} ({_SIGNALS[code]}) {runs}.{hint}"
    return Failure(kind="crash", message=message)
