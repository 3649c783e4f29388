"""From a comparison's report to the entry that is stored for it."""

import hashlib
import math

from drperf.config import Config
from drperf.history.renames import find_renames
from drperf.judge.metrics import COSTS, LEAKS, METRICS
from drperf.model import Metric, Report, Result, Run
from drperf.model.entry import Backup, Entry, TrackedMetric, TrackedRow, Wanted
from drperf.text import one_line
from drperf.workspace.git import Repository

Z_95 = 1.96

_UNSURE = 0.1  # the error of a ratio that has neither an interval nor a verdict
_ERRORS_IN_A_FLOOR = 8
_WIDEST = 1e12
_MOST_PROBLEMS = 5


def selection_of(config: Config) -> str:
    """A commit that was tracked with one selection is not yet tracked with another."""
    keys = ("suite", "tests", "scripts", "commands", "pytest_args", "k", "shard")
    chosen = {key: value for key in keys if (value := getattr(config, key))}
    return hashlib.sha256(repr(_plain(chosen)).encode()).hexdigest()[:12] if chosen else ""


def _plain(chosen: dict[str, object]) -> list[object]:
    """Without the keys that a later release may add to a script or a command."""
    return [
        (key, [getattr(each, "run", each) for each in value] if isinstance(value, tuple) else value)
        for key, value in chosen.items()
    ]


def entry_for(wanted: Wanted, run: Run, report: Report, selection: str, code: Repository) -> Entry:
    """`code` has both commits, whose benchmark files are read and not run."""
    results = [row for row in report.benchmarks if not row.parity]
    gone = [row.id for row in results if row.status == "removed"]
    present = [row.id for row in results if row.status != "removed"]
    renamed = find_renames(code, run.base, run.head, gone, present) if wanted.is_next else {}
    dropped = set(renamed.values() if wanted.is_next else gone)
    spares = run.settings.untouched != "measure"
    return Entry(
        commit=wanted.commit,
        base=wanted.base,
        anchor=wanted.anchor,
        partial=wanted.only is not None,
        selection=selection,
        machine=one_line(run.machine.hardware, 200) if run.machine else "",
        problems=tuple(one_line(text, 400) for text in report.problems[:_MOST_PROBLEMS]),
        renamed=renamed,
        benchmarks=tuple(_row(row, wanted, spares) for row in results if row.id not in dropped),
        footprints=run.footprints,
    )


def failed_entry(wanted: Wanted, selection: str, reason: str) -> Entry:
    """That a comparison was tried, so that it does not hold up every later run."""
    return Entry(
        commit=wanted.commit,
        base=wanted.base,
        anchor=wanted.anchor,
        partial=wanted.is_next or wanted.only is not None,  # so that the commit stays untracked
        selection=selection,
        problems=(one_line(reason, 400),),
        benchmarks=(),
    )


def says_anything(entry: Entry) -> bool:
    """If not, the runner may be to blame, and the commit is left to be tracked another time."""
    return any(row.is_point or row.status == "new_failure" for row in entry.benchmarks)


def after(entry: Entry, of_base: Entry) -> Entry:
    """`entry`, with what it takes over from the one that tracked its base."""
    changes = {
        row.id: {
            name: (metric.ratio, metric.error)
            for name, metric in row.metrics.items()
            if metric.ratio and not row.untouched
        }
        for row in of_base.benchmarks
        if row.untouched or any(metric.ratio for metric in row.metrics.values())
    }
    backup = Backup(base=of_base.base, renamed=of_base.renamed, changes=changes)
    # Only a change of docs or comments spares every benchmark without taking a footprint.
    is_same_code = all(row.untouched and not row.metrics for row in entry.benchmarks)
    inherited = of_base.footprints if is_same_code else ()
    return entry.model_copy(
        update={
            "backup": backup if of_base.base != of_base.commit else None,
            "footprints": entry.footprints or inherited,
        }
    )


def tracked_metric(name: str, metric: Metric, *, spared: bool, linked: bool) -> TrackedMetric:
    """Unless it has `linked` sides, it gives only a value."""
    assert metric.head is not None
    ratio, error, verdict = metric.ratio, _error(name, metric), metric.verdict
    # A short check's figures are rough, and so are those of a first call that was not confirmed.
    if verdict not in ("worse", "better") and (spared or name in COSTS):
        ratio, error, verdict = 1, 0, "unchanged"
    elif ratio is None and verdict == "unchanged":
        ratio = 1
    before = None
    if not (linked and ratio and 1 / _WIDEST <= ratio <= _WIDEST):
        has_jumped = linked and verdict in ("worse", "better") and metric.base is not None
        before = _short(metric.base or 0) if has_jumped else None
        ratio, error, verdict = None, 0, verdict if has_jumped else "unchanged"
    return TrackedMetric(
        unit=metric.unit,
        value=_short(metric.head),
        before=before,
        ratio=ratio and float(f"{ratio:.5g}"),
        error=float(f"{min(error, 100):.2g}"),
        verdict=verdict,
        better=metric.better,
    )


def _short(figure: float) -> float:
    return float(f"{max(min(figure, 1e100), -1e100):.6g}")


def _row(row: Result, wanted: Wanted, spares: bool) -> TrackedRow:
    spared = spares and row.touched is False
    ran_on_both = row.status in ("compared", "flaky")
    linked = ran_on_both and row.workload != "own" and wanted.base != wanted.commit
    ran = ran_on_both or row.status in ("added", "fixed")
    metrics = {
        name: tracked_metric(name, metric, spared=spared, linked=linked)
        for name, metric in row.metrics.items()
        if ran and _is_tracked(name, metric, wanted)
    }
    is_level = all(metric.verdict == "unchanged" for metric in metrics.values())
    return TrackedRow(
        id=row.id,
        status=row.status,
        untouched=spared and is_level and (linked or row.is_untimed),
        edited=row.edited,
        flaky=row.status == "flaky" or bool(row.flakes),
        accepted=row.accepted is not None and row.regressed,
        pairs=row.metrics["time"].samples if "time" in metrics and not spared else 0,
        metrics=metrics,
    )


def _is_tracked(name: str, metric: Metric, wanted: Wanted) -> bool:
    """A leak is mostly zero, and so has no level. Nor is a quick first call worth a series."""
    if metric.head is None or name in LEAKS:
        return False
    if name in COSTS:
        return not wanted.anchor and max(metric.base or 0, metric.head) > COSTS[name].floor
    return True


def _error(name: str, metric: Metric) -> float:
    if metric.interval and metric.interval[0] > 0:
        return math.log(metric.interval[1] / metric.interval[0]) / 2 / Z_95
    size = abs(math.log(metric.ratio)) if metric.ratio and metric.ratio > 0 else 0
    if metric.verdict == "inconclusive" and metric.better:
        return max(_UNSURE, size)
    floor = METRICS[name].floor if name in METRICS else 0
    # The judge lets one odd peak pass as unchanged, so a large difference may be no more than that.
    if metric.verdict == "unchanged" and abs((metric.head or 0) - (metric.base or 0)) > floor > 0:
        return size
    return floor / _ERRORS_IN_A_FLOOR / abs(metric.base) if metric.base else 0
