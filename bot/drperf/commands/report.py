"""`drperf report`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from drperf import storage
from drperf.commands.output import collection_paused, judge_and_report, output_folder
from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.limits import MAX_BENCHMARKS
from drperf.model import Run
from drperf.storage import shards


def run(args: Namespace) -> int:
    with output_folder(args) as out, collection_paused():
        flags = Config().with_flags({"threshold": args.threshold}).thresholds
        paths = [path / storage.RUN_FILE if path.is_dir() else path for path in args.runs]
        saved = shards.merge(_read_all(paths))
        storage.require_spared(paths, out, storage.REPORT_FILES)
        thresholds = saved.settings.thresholds
        if flags.chosen:
            thresholds = thresholds.model_copy(update={"default": flags.default, "chosen": True})
        storage.remove_results(out, kept=paths)
        if not storage.is_among(out / storage.RUN_FILE, paths):
            storage.write_record(out / storage.RUN_FILE, saved, indent=None)
        return judge_and_report(saved, thresholds, out, [path.parent for path in paths])


def _read_all(paths: Sequence[Path]) -> list[Run]:
    runs: list[Run] = []
    for path in paths:
        runs.append(storage.read_record(path, Run))
        if sum(len(run.benchmarks) for run in runs) > MAX_BENCHMARKS:
            raise DrPerfError(f"together, the runs have more than {MAX_BENCHMARKS:,} benchmarks")
    return runs
