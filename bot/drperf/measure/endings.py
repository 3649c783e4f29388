"""What to say of a run that did not get all of its evidence."""

import re
from collections.abc import Sequence

from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.failures.runner_faults import describe_fault, is_runners
from drperf.measure.rows import Row
from drperf.model import Settings
from drperf.text import plural
from drperf.units import format_seconds

_GPU = re.compile("cuda|gpu|accelerator", re.IGNORECASE)


def why_incomplete(rows: Sequence[Row], suite_size: int, settings: Settings) -> list[str]:
    if not suite_size:
        selection = f" match -k {settings.keyword!r}" if settings.keyword else ""
        scripts = not selection and any(suite.endswith(".py") for suite in settings.suites)
        hint = " To time a plain script, put it under `commands` in the config." if scripts else ""
        return [f"No benchmarks in {', '.join(settings.suites)}{selection}.{hint}"]
    if settings.gpu and (skipped := gpu_skips(rows)):
        return [f"A GPU was asked for, but every GPU benchmark was skipped: {skipped[0].note}"]
    sound = {row.id: sum(not pair.suspicion for pair in row.time) for row in rows}
    if doubtful := [row for row in rows if sound[row.id] < min(FEWEST_PAIRS, len(row.time))]:
        count = plural(len(doubtful), "benchmark")
        return [f"The GPU was throttled or shared throughout {count}; run it again when it is not."]
    return []


def gpu_skips(rows: Sequence[Row]) -> list[Row]:
    """Those skipped for want of a GPU, in a run where nothing used one."""
    if any(row.used_gpu for row in rows):
        return []
    return [row for row in rows if row.status == "skipped" and _GPU.search(row.note or "")]


def runner_faults(rows: Sequence[Row], driver: str | None) -> list[str]:
    """One problem for each kind."""
    failures = (row.failure for row in rows if row.status == "unmeasured")
    by_kind = {failure.kind: failure for failure in failures if failure and is_runners(failure)}
    return [describe_fault(failure, driver) for failure in by_kind.values()]


def note_spent_budget(rows: Sequence[Row], settings: Settings) -> str:
    unfinished = [row for row in rows if not row.closed]
    for row in unfinished:
        if row.status == "unmeasured":
            row.start_over()
            failed = row.failure and not row.head_only
            row.failure = row.failure if failed else None
            row.note = (
                f"The budget ended before {'its failure was checked' if failed else 'it ran'}."
            )
    left = f"with {plural(len(unfinished), 'benchmark')} open" if rows else "before any benchmark"
    return f"The budget of {format_seconds(settings.budget)} ran out {left}."


def blame_runner(rows: Sequence[Row]) -> None:
    """Nobody knows when the fault began, so only finished comparisons stand."""
    for row in rows:
        if not (row.closed and row.status in ("compared", "removed")):
            row.close("unmeasured", note="The runner could not measure it.")
