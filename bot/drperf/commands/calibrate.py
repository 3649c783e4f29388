"""`drperf calibrate`."""

import sys
from argparse import Namespace

from drperf import pipeline
from drperf.commands.options import read_config
from drperf.commands.output import output_folder
from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.briefing import Briefing
from drperf.measure.machine.tuning import advise_on_load, advise_on_settings
from drperf.report.calibration import calibration_lines
from drperf.report.progress_display import open_progress
from drperf.text import log_safe

_PAIRS = 12


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        config, commit = read_config(args).with_flags({"untouched": "measure"}), args.revision
        advice = [*advise_on_load(), *advise_on_settings()]
        asked = pipeline.Request(
            args.repo, commit, commit, exact_pairs=_PAIRS, explain=False, briefing=Briefing()
        )
        with open_progress() as progress:
            measured = pipeline.measure(asked, config, out, progress)
        advice += [note for note in measured.notes if note != pipeline.SAME_CODE]
        for line in calibration_lines(measured, advice):
            print(line)
        print(f"The samples are in {log_safe(str(out))}", file=sys.stderr)
        enough = any(len(row.time) >= FEWEST_PAIRS for row in measured.benchmarks)
        return 0 if enough and not measured.problems else 2
