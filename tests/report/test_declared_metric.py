"""A metric that is declared in judge/metrics/ shows in every report with no other edit."""

import json
import re

from sample_reports import Page
from sample_runs import measured, run_of

from drperf.judge import judge
from drperf.judge.metrics import METRICS
from drperf.judge.metrics.kinds import ValueMetric
from drperf.model import ValueSamples
from drperf.report.html import render_html
from drperf.report.markdown import render_comment
from drperf.report.terminal import print_report


def test_a_new_metric_is_shown_with_its_label_unit_and_samples(monkeypatch, capsys):
    monkeypatch.setitem(METRICS, "fds", ValueMetric("fds", label="open files", unit="files"))
    run = run_of(
        *(
            measured(name, values={"fds": ValueSamples(unit="files", base=[4] * 3, head=[n] * 3)})
            for name, n in (("test_leaky", 6), ("test_steady", 4))
        )
    )
    report = judge(run, run.settings.thresholds)

    regressions, unchanged = Page(render_comment(report)).tables
    assert regressions[1][1:5] == ["open files", "4 files", "6 files", "🔴 +50%"]
    assert [cells[-1] for cells in unchanged] == ["Open files", "4 files → 4 files (0.0%)"]

    print_report(report)
    assert "open files 4 files -> 6 files, +50%, worse" in capsys.readouterr().out

    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', render_html(report, run))[1]
    metric = json.loads(data)["rows"][0]["metrics"][-1]
    assert metric["label"] == "open files"
    assert metric["samples"]["ticks"][::4] == ["4 files", "6 files"]
