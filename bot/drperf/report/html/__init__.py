"""report.html."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drperf.model import Report, Run
from drperf.report.facts import machine_facts, run_facts
from drperf.report.html.logs import LogReader
from drperf.report.html.names import readable
from drperf.report.html.page import render
from drperf.report.html.table import build_table, highlights, plain_rows
from drperf.report.mentions import describe
from drperf.report.view import build_view


def render_html(report: Report, run: Run | None = None, log_folders: Sequence[Path] = ()) -> str:
    """Samples and flame graphs come from `run`, and logs from the first folder that has them."""
    view = build_view(report)
    logs = LogReader(log_folders)
    table = build_table(report, view, run, logs)
    return render(
        "report.html.j2",
        ("charts.js", "flame.js", "details.js"),
        {**table, "logs": logs.texts},
        report=view,
        mentions=[
            describe(replace(mention, names=tuple(map(readable, mention.names))))
            for mention in (*view.doubts, *view.cautions, *view.suite_changes, *view.omissions)
        ],
        highlights=highlights(table),
        flagged=sum(row["flagged"] for row in table["rows"]),
        plain_rows=plain_rows(table),
        facts={"Machine": machine_facts(report), "Run": run_facts(report)},
    )
