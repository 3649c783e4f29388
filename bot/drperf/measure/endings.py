"""What to say of a run that did not get all of its evidence, and which of its rows still stand."""

from collections.abc import Collection, Iterable, Sequence

from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.failures.runner_faults import describe_fault
from drperf.measure.ledger import Ledger
from drperf.measure.plan.history import Collected
from drperf.measure.plan.outcomes import RUNNER_FAULTS, Skipped
from drperf.model import COMMAND_SUITE, Failure, Measurement, Settings, script_titles
from drperf.text import plural
from drperf.units import format_seconds
from drperf.worker.naming import STEP

NEVER_STARTED = (
    "pytest, given `pytest-args`, starts on neither side, so none of its benchmarks ran."
)
_MOST_NAMED = 3


def run_as_written(rows: Iterable[Measurement], barred: Collection[str]) -> list[str]:
    """A note on the benchmarks that passed only once they were run just as their test asks."""
    names = [row.id for row in rows if row.id in barred and row.time]
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    listed = f"{', '.join(names[:_MOST_NAMED])}{more}"
    note = f"Run just as written, having failed with more calls or an awaited result: {listed}."
    return [note] if names else []


def nothing_selected(suites: Sequence[str], keyword: str | None) -> str:
    selection = f" match -k {keyword!r}" if keyword else ""
    scripts = not selection and any(suite.endswith(".py") for suite in suites)
    hint = (
        " To measure a script with no timing call, put it under `scripts` or `commands`."
        if scripts
        else ""
    )
    return f"No benchmarks in {', '.join(suites)}{selection}.{hint}"


def misconfigured(rows: Sequence[Measurement], settings: Settings) -> list[str]:
    """A script or a figure that the config asks for, and that neither side gives, is no pass."""
    broken = [row for row in rows if row.status == "broken_on_base" and row.failure]
    if 2 * len(broken) > len(rows):  # the judge says so
        return []
    asked = {f"{COMMAND_SUITE}::{c.name}" for c in settings.commands if c.figures or c.results}
    asked |= {
        id_ for title in script_titles(settings.scripts) for id_ in (title, f"{title}::{STEP}")
    }
    return [
        f"{row.id} cannot be measured on either side: {row.failure.message}"
        for row in broken
        if row.id in asked and row.failure
    ]


def suspect_throughout(rows: Iterable[Measurement]) -> list[str]:
    doubtful = sum(
        row.suspicions.count(None) < min(FEWEST_PAIRS, len(row.suspicions)) for row in rows
    )
    count = plural(doubtful, "benchmark")
    problem = f"The GPU was throttled or shared throughout {count}; run it again when it is not."
    return [problem] if doubtful else []


def skipped_for_a_gpu(ledger: Ledger) -> list[Measurement]:
    """The rows that were skipped for want of a GPU, in a run where no benchmark used one."""
    skipped = []
    for name, history in ledger.histories.items():
        row = ledger.row(name)
        if row.samples and any(found.used_gpu for _, found in history.passed()):
            return []
        if isinstance(history.subject, Collected):
            last = history.pairs[-1][1] if history.pairs else history.subject.on_head
            wanted = isinstance(last, Skipped) and last.needs_gpu
        else:
            wanted = bool(row.overheads)  # a rule that ran is skipped only for lack of that figure
        skipped += [row] if wanted and row.status == "skipped" else []
    return skipped


def all_ran_on_a_gpu(ledger: Ledger) -> bool:
    """Then none has failed, been skipped or fallen back to the CPU for the loss of it."""
    return all(
        ledger.row(name).status == "compared" and all(m.used_gpu for _, m in history.passed())
        for name, history in ledger.histories.items()
    )


def runner_faults(rows: Iterable[Measurement], driver: str | None) -> list[str]:
    """One problem for each kind."""
    failures = (row.failure for row in rows if row.status == "unmeasured" and row.failure)
    by_kind = {failure.kind: failure for failure in failures if failure.kind in RUNNER_FAULTS}
    return [describe_fault(failure, driver) for failure in by_kind.values()]


def after_spent_budget(
    rows: Sequence[Measurement], unfinished: Collection[str], budget: float
) -> tuple[list[Measurement], str]:
    def cut_short(row: Measurement) -> Measurement:
        when = "its failure was checked" if row.failure else "it ran"
        return _unmeasured(row, f"The budget ended before {when}.", row.failure)

    left = f"with {plural(len(unfinished), 'benchmark')} open" if rows else "before any benchmark"
    rows = [cut_short(r) if r.id in unfinished and r.status == "unmeasured" else r for r in rows]
    return rows, f"The budget of {format_seconds(budget)} ran out {left}."


def after_runner_fault(
    rows: Iterable[Measurement], unfinished: Collection[str]
) -> list[Measurement]:
    """Nobody knows when the fault began, so only finished comparisons stand."""
    return [
        row
        if row.id not in unfinished and row.status in ("compared", "removed")
        else _unmeasured(row, "The runner could not measure it.")
        for row in rows
    ]


def after_wrong_code(rows: Iterable[Measurement]) -> list[Measurement]:
    return [_unmeasured(row, "A side imported code from outside its checkout.") for row in rows]


def _unmeasured(row: Measurement, note: str, failure: Failure | None = None) -> Measurement:
    kept = {key: getattr(row, key) for key in ("id", "workload", "schedule", "group", "parity")}
    return Measurement(**kept, status="unmeasured", failure=failure, note=note)
