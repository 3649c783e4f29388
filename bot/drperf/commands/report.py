"""`drperf report`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from drperf import storage
from drperf.commands.output import collection_paused, judge_and_report, output_folder
from drperf.config import Config, nearest_config
from drperf.errors import DrPerfError
from drperf.limits import MAX_BENCHMARKS
from drperf.model import Measurement, Run, Thresholds
from drperf.storage import shards


def run(args: Namespace) -> int:
    with output_folder(args) as out, collection_paused():
        flags = Config().with_flags({"threshold": args.threshold}).thresholds
        paths = [path / storage.RUN_FILE if path.is_dir() else path for path in args.runs]
        saved = shards.merge(_read_all(paths))
        storage.require_spared(paths, out, storage.REPORT_FILES)
        thresholds = _with_todays_directions(saved)
        if flags.chosen:
            thresholds = thresholds.model_copy(update={"default": flags.default, "chosen": True})
        storage.remove_results(out, kept=paths)
        if not storage.is_among(out / storage.RUN_FILE, paths):
            storage.write_record(out / storage.RUN_FILE, saved, indent=None)
        return judge_and_report(saved, thresholds, out, [path.parent for path in paths])


def _with_todays_directions(saved: Run) -> Thresholds:
    """The run's thresholds. Directions are often set after a run, so the config may add to them."""
    thresholds = saved.settings.thresholds
    if not any(map(_may_need_a_direction, saved.benchmarks)):
        return thresholds  # so that a config which has no bearing on the run cannot stop it
    added = nearest_config(Path.cwd()).thresholds.directions
    kept = tuple(rule for rule in thresholds.directions if rule not in added)
    return thresholds.model_copy(update={"directions": kept + added})


def _may_need_a_direction(row: Measurement) -> bool:
    """Whether the row has more than a time and the memory that goes with it."""
    units = {each.unit for each in row.values.values()}
    units |= {each.unit for each in row.readings.values()}
    return bool(units - {"s", "B"}) or (units == {"B"} and not row.time)


def _read_all(paths: Sequence[Path]) -> list[Run]:
    runs: list[Run] = []
    for path in paths:
        runs.append(storage.read_record(path, Run))
        if sum(len(run.benchmarks) for run in runs) > MAX_BENCHMARKS:
            raise DrPerfError(f"together, the runs have more than {MAX_BENCHMARKS:,} benchmarks")
    return runs
