"""A command's output folder, and the report that it leaves there."""

import contextlib
import gc
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.judge import judge
from drperf.model import EXIT_STATUS, Run, Thresholds
from drperf.storage import HTML_FILE, require_writable
from drperf.storage.scratch import held
from drperf.text import log_safe


@contextlib.contextmanager
def output_folder(args: Namespace) -> Iterator[Path]:
    """`--out`, locked against other runs. The default is a new folder outside the checkout."""
    is_new = not (args.out and os.path.lexists(args.out))
    out = Path(args.out or tempfile.mkdtemp(prefix="drperf-results-"))
    require_writable(out)
    with held(out) as ours:
        if not ours:
            raise DrPerfError(f"another run is writing to {out}; give this one its own --out")
        try:
            yield out
        finally:
            if is_new:
                with contextlib.suppress(OSError):
                    out.rmdir()  # only if nothing came of the command


def judge_and_report(
    run: Run, thresholds: Thresholds, out: Path, log_folders: Sequence[Path] = ()
) -> int:
    # Imported late, so that bad input is refused without loading the renderers.
    from drperf.report.files import write_report
    from drperf.report.terminal import print_report

    report = judge(run, thresholds)
    write_report(report, out, run=run, log_folders=log_folders)
    print_report(report)
    sys.stdout.flush()
    print(f"Results are in {log_safe(str(out))}; {HTML_FILE} has charts", file=sys.stderr)
    return EXIT_STATUS[report.conclusion]


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Stop the garbage collector, which would spend a second on a large file and free nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
