"""`drperf diff`."""

from argparse import Namespace
from pathlib import Path

from drperf import formats, storage
from drperf.commands.output import collection_paused, judge_and_report, output_folder
from drperf.config import nearest_config
from drperf.formats.pairing import Choices
from drperf.model import Settings


def run(args: Namespace) -> int:
    with output_folder(args) as out, collection_paused():
        written = (storage.RUN_FILE, *storage.REPORT_FILES)
        storage.require_spared([args.base_file, args.head_file], out, written)
        config = nearest_config(Path.cwd())
        thresholds = config.with_flags({"threshold": args.threshold}).thresholds
        choices = Choices(
            tuple(args.higher_is_better), tuple(args.lower_is_better), tuple(args.allow_removed)
        )
        read = formats.read_run(args.base_file, args.head_file, choices)
        saved = read.model_copy(update={"settings": Settings(thresholds=thresholds)})
        storage.remove_results(out)
        storage.write_record(out / storage.RUN_FILE, saved, indent=None)
        return judge_and_report(saved, thresholds, out)
