"""`drperf compare`."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from drperf import pipeline
from drperf.commands.options import read_config
from drperf.commands.output import judge_and_report, output_folder
from drperf.report.progress_display import open_progress
from drperf.storage import RUN_FILE
from drperf.text import log_safe


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        config, saved = read_config(args), out / RUN_FILE
        earlier = _stamp(saved)
        asked = pipeline.Request(args.repo, args.base, args.head)
        try:
            with open_progress() as progress:
                measured = pipeline.measure(asked, config, out, progress)
        except KeyboardInterrupt:
            if _stamp(saved) not in (None, earlier):
                command = log_safe(f"drperf report {shlex.quote(str(saved))}")
                print(f"To see what was measured: {command}", file=sys.stderr)
            raise
        return judge_and_report(measured, config.thresholds, out)


def _stamp(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
