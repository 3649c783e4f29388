"""The files that a report leaves in the output folder."""

from collections.abc import Sequence
from pathlib import Path

from drperf import storage
from drperf.model import Report, Run
from drperf.report.html import render_html
from drperf.report.markdown import PullContext, render_comment
from drperf.storage.logs import copy_logs


def write_report(
    report: Report,
    out: Path,
    pull: PullContext | None = None,
    *,
    run: Run | None = None,
    log_folders: Sequence[Path] = (),
) -> str:
    """Write report.json, comment.md and report.html, and return the comment.

    The page shows the samples of `run`. Logs that are under `log_folders` are copied to `out`.
    """
    copy_logs((name for row in report.benchmarks for name in row.logs), log_folders, out)
    storage.write_record(out / storage.REPORT_FILE, report)
    comment = render_comment(report, pull)
    storage.write_text(out / storage.COMMENT_FILE, comment)
    page = render_html(report, run, log_folders or [out])
    storage.write_text(out / storage.HTML_FILE, page)
    return comment
