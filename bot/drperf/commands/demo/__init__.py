"""`drperf demo`: measure a made-up pull request for real, and show its comment."""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from drperf import storage
from drperf.commands.demo.project import BASE_BRANCH, HEAD_BRANCH, create_repository
from drperf.commands.output import output_folder
from drperf.config import Config
from drperf.errors import DrPerfError
from drperf.judge import judge
from drperf.model import Report
from drperf.pipeline import Request, measure
from drperf.report.files import write_report
from drperf.report.preview import print_comment
from drperf.report.progress_display import open_progress
from drperf.storage.scratch import scratch_folder

MEMORY_LIMIT = "1.5GiB"  # leaves room for a CUDA build of torch, which is far larger once imported
BUDGET = "80s"  # a busy machine would otherwise keep sampling the unchanged benchmark

_INTRODUCTION = f"""\
This demo benchmarks a pull request to a small torch library. The change sums a
loss with one .item() per sample, and builds a confusion matrix from one-hot tensors.
Each side may use {MEMORY_LIMIT} of memory.
"""
# Looks without importing, since importing torch takes seconds.
_FIND_MISSING = (
    "import importlib.util as u; print(*(m for m in ('torch', 'pytest') if not u.find_spec(m)))"
)


def run(args: Namespace) -> int:
    with output_folder(args) as out:
        return run_demo(out, args.python)


def run_demo(out: Path, python: str | None) -> int:
    """0 when the planted slowdown and out-of-memory failure were both found."""
    python = python or sys.executable
    _require_packages(python)
    config = Config().with_flags({"memory_limit": MEMORY_LIMIT, "budget": BUDGET, "python": python})
    print(_INTRODUCTION, flush=True)
    with scratch_folder() as folder, open_progress() as progress:
        repo = folder / "tinyeval"
        create_repository(repo)
        measured = measure(Request(repo, BASE_BRANCH, HEAD_BRANCH), config, out, progress)
    report = judge(measured, config.thresholds)
    print_comment(write_report(report, out, run=measured))
    print(f"That comment is {out / storage.COMMENT_FILE}.")
    print(f"Beside it are {storage.REPORT_FILE} (verdicts) and {storage.RUN_FILE} (samples).")
    print(f"For charts and a flame graph, open {out / storage.HTML_FILE}.")
    if missed := missed_findings(report):
        raise DrPerfError(f"the demo did not find the planted {' or '.join(missed)}")
    return 0


def missed_findings(report: Report) -> list[str]:
    found = {
        "slowdown": any(row.regressed for row in report.benchmarks),
        "out-of-memory failure": any(
            row.status == "new_failure" and row.failure and row.failure.kind == "oom"
            for row in report.benchmarks
        ),
    }
    return [name for name, seen in found.items() if not seen]


def _require_packages(python: str) -> None:
    try:
        done = subprocess.run([python, "-c", _FIND_MISSING], capture_output=True, text=True)
    except OSError as error:
        raise DrPerfError(f"cannot run {python}: {error.strerror}") from None
    if done.returncode:
        raise DrPerfError(f"{python} is not a working Python 3 interpreter")
    if missing := done.stdout.split():
        raise DrPerfError(
            f"the demo needs {' and '.join(missing)}, which {python} does not have; run "
            f"`{python} -m pip install {' '.join(missing)}`, or pick an interpreter with --python"
        )
