"""`drperf diff`."""

from argparse import Namespace
from pathlib import Path

from drperf import formats, storage
from drperf.commands.output import collection_paused, judge_and_report, output_folder
from drperf.config import Config, find_config, folder_reader
from drperf.formats.pairing import Choices
from drperf.model import Settings


def run(args: Namespace) -> int:
    with output_folder(args) as out, collection_paused():
        written = (storage.RUN_FILE, *storage.REPORT_FILES)
        storage.require_spared([args.base_file, args.head_file], out, written)
        thresholds = _nearest_config().with_flags({"threshold": args.threshold}).thresholds
        choices = Choices(
            tuple(args.higher_is_better), tuple(args.lower_is_better), tuple(args.allow_removed)
        )
        read = formats.read_run(args.base_file, args.head_file, choices)
        saved = read.model_copy(update={"settings": Settings(thresholds=thresholds)})
        storage.remove_results(out)
        storage.write_record(out / storage.RUN_FILE, saved, indent=None)
        return judge_and_report(saved, thresholds, out)


def _nearest_config() -> Config:
    """The current folder's, or in a repository the first on the way up to its top."""
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((i for i, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    configs = (find_config(folder_reader(folder)) for folder in folders[: top + 1])
    return next(filter(None, configs), Config())
