"""What goes into report.html. test_report_browser.py uses the page."""

import json
import os
import re
import shutil

import pytest
from sample_reports import FILE, clean, mixed, report, row
from sample_runs import LOG, STACKS, measured, run_of, varied

from drperf import storage
from drperf.cli import main
from drperf.judge import judge
from drperf.model import (
    Allowance,
    Failure,
    Measurement,
    Metric,
    Overhead,
    ParityRule,
    Reading,
    Readings,
    Stack,
    TimeSample,
    ValueSamples,
)
from drperf.report.files import write_report
from drperf.report.html import render_html
from drperf.report.html.flame import flame_graph
from drperf.report.html.logs import ALL_LOGS, LONGEST_LOG
from drperf.report.html.names import readable
from drperf.report.html.samples import plot_samples


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


def failing(*logs):
    failures = (Failure(kind="error", message="no", log=log) for log in logs)
    rows = (row(f"test_{i}", "new_failure", failure=f) for i, f in enumerate(failures))
    return report("fail", *rows)


def test_report_takes_logs_from_beside_the_run_that_it_was_given(tmp_path):
    storage.write_record(tmp_path / "shard/run.json", varied())
    storage.write_text(tmp_path / "shard/logs/oom.log", LOG)
    assert main(["report", str(tmp_path / "shard"), "--out", str(tmp_path / "out")]) == 1
    data = data_of((tmp_path / "out/report.html").read_text())
    assert data["logs"] == [LOG.rstrip()]
    assert [r["name"] for r in data["rows"] if "flame" in r] == ["test_step"]
    shutil.rmtree(tmp_path / "shard")
    assert main(["report", str(tmp_path / "out"), "--out", str(tmp_path / "again")]) == 1
    assert (tmp_path / "again/logs/oom.log").read_text() == LOG
    storage.remove_results(tmp_path / "out")
    assert not (tmp_path / "out/report.html").exists()


def test_the_page_shows_the_runs_samples(tmp_path):
    write_report(clean(), tmp_path, run=run_of(measured("test_forward[1]")))
    first = data_of((tmp_path / "report.html").read_text())["rows"][0]
    assert first["metrics"][0]["samples"]


def test_every_row_can_be_read_without_a_script():
    plain = re.search("<noscript>(.*)</noscript>", render_html(mixed()), re.DOTALL)[1]
    assert all(f"<td>{result.id}</td>" in plain for result in mixed().benchmarks)
    assert "time 12.0 ms → 27.7 ms 2.31×" in plain


def test_only_plain_files_in_the_logs_folder_are_read(tmp_path):
    out, secret = tmp_path / "out", tmp_path / "private/secret.log"
    storage.write_text(secret, "SECRET")
    storage.write_text(out / "other.txt", "SECRET")
    storage.write_text(out / "logs/fine.log", "\x1b[31m\tred\x1b[0m \u202e<b>")
    (out / "logs/link.log").symlink_to(secret)
    (out / "logs/folder").symlink_to(secret.parent)
    (out / "logs/hard.log").hardlink_to(secret)
    os.mkfifo(out / "logs/pipe.log")
    inside = ["link.log", "folder/secret.log", "hard.log", "pipe.log", "absent", "a\0b", ""]
    inside += ["../../private/secret.log", "fine.log", "fine.log"]
    names = [str(secret), "other.txt", *(f"logs/{name}" for name in inside)]
    page = render_html(failing(*names), log_folders=[out])
    assert "SECRET" not in page
    assert data_of(page)["logs"] == ["    red  <b>"]
    write_report(failing(*names), tmp_path / "copy", log_folders=[out])
    assert [path.name for path in (tmp_path / "copy/logs").rglob("*")] == ["fine.log"]


def test_long_logs_keep_their_ends_and_share_a_limit(tmp_path):
    names = [f"logs/{i}.log" for i in range(ALL_LOGS // LONGEST_LOG + 5)]
    for name in names:
        storage.write_text(tmp_path / name, ("x" * 1023 + "\n") * 128 + "the error")
    logs = data_of(render_html(failing(*names), log_folders=[tmp_path]))["logs"]
    assert len(logs) < len(names)
    assert sum(map(len, logs)) == pytest.approx(ALL_LOGS, rel=0.01)
    assert logs[0].startswith("[The first 65.0 KiB are left out.]")
    assert logs[0].endswith("\nthe error")


@pytest.mark.parametrize(
    ("failure", "line"),
    [
        ({"message": "Rank 1: KeyError: 'a'"}, "KeyError: 'a'"),
        ({"message": "It did not finish.", "location": "lib.py:7"}, '  File "lib.py", line 7 in f'),
        ({"message": "The process ended."}, "Fatal Python error: Aborted"),
    ],
)
def test_a_log_keeps_its_failure_however_much_follows(tmp_path, failure, line):
    middle = ["KeyError: 'a'", "Fatal Python error: Aborted", '  File "lib.py", line 7 in f']
    middle += ['  File "lib.py", line 70 in g']
    noise = ["chatter " * 10] * 1500
    storage.write_text(tmp_path / "logs/a.log", "\n".join([*noise, *middle, *noise]))
    failed = row(
        "test_a", "new_failure", failure=Failure(kind="error", log="logs/a.log", **failure)
    )
    data = data_of(render_html(report("fail", failed), log_folders=[tmp_path]))
    lines = data["logs"][0].splitlines()
    assert lines[data["rows"][0]["failure"]["log"]["line"]] == line
    assert "left out" in lines[0] and "left out" in lines[-1]


def boxes_of(stacks, culprits=()):
    return {box["name"].split(" (")[0]: box for box in flame_graph(stacks, culprits)}


def test_the_flame_graph_shows_growth_and_code_that_only_base_ran():
    boxes = boxes_of(STACKS)
    whole = [boxes["one call"][key] for key in ("base", "head", "width")]
    assert whole == ["12.0 ms", "15.0 ms", 1]
    heats = [boxes[name]["heat"] for name in ("Meter.update", "step", "forward", "collate")]
    assert heats == [1, 0, 0, -0.5]
    assert boxes["Meter.update"]["width"] == pytest.approx(7 / 18)
    assert boxes["collate"]["left"] == boxes["step"]["width"]
    assert [boxes["collate"][key] for key in ("head", "change")] == ["not seen", "it saves 3.00 ms"]


def test_a_function_that_is_only_called_more_is_grey_and_helpers_stand_beside_the_call():
    stacks = [
        Stack(frames=["f (a.py)"], base=1, head=1, added=9),
        Stack(
            frames=["f (a.py)", "g (a.py)"], base=1, head=10, added=0, base_calls=1, head_calls=10
        ),
        Stack(frames=["other threads", "h (a.py)"], base=20, head=20, added=0),
    ]
    boxes = boxes_of(stacks, ["f (a.py)"])
    assert [(boxes[name]["heat"], boxes[name]["culprit"]) for name in "fg"] == [
        (1, True),
        (0, False),
    ]
    assert boxes["g"]["change"] == "no change of its own; called 1 → 10 times"
    assert (boxes["one call"]["head"], boxes["other threads"]["depth"]) == ("11.0 s", 0)


def test_a_plots_marks_are_the_figures_of_its_caption_even_where_those_are_means():
    stalling = TimeSample(base=[0.01] * 64, head=[0.01] * 60 + [0.2] * 4)
    run = run_of(Measurement(id="a", status="compared", time=[stalling] * 8))
    (metric,) = data_of(render_html(judge(run, run.settings.thresholds), run))["rows"][0]["metrics"]
    base, head = (lane["mark"] for lane in metric["samples"]["lanes"])
    assert metric["text"]["head"] == "21.9 ms"
    assert 0.01 * 20 ** ((head - base) / 1000) == pytest.approx(0.0219, rel=0.01)  # a log scale


@pytest.mark.parametrize(
    ("escaped", "shown"),
    [
        (r"test[caf\xe9-\u65e5-\U0001f600]", "test[café-日-😀]"),
        (r"test[C:\\xe9]", r"test[C:\xe9]"),
        (r"test[a\nb\x00\u202e\ud800\U00110000]",) * 2,
        (r"folder\xe9",) * 2,
    ],
)
def test_escaped_parameters_are_shown_as_they_were_written(escaped, shown):
    assert readable(escaped) == shown


def test_thinned_samples_keep_their_extremes():
    times = [1.0] * 999
    times[501] = 2.0
    sample = Measurement(id="a", status="compared", time=[TimeSample(base=times, head=times)])
    lane = plot_samples(sample, "time", Metric(unit="s", base=1, head=1), most=12)["lanes"][0]
    assert (lane["count"], min(lane["dots"]), max(lane["dots"])) == (999, 0, 1000)
    assert len(lane["dots"]) <= 12


def test_every_kind_of_metric_has_samples():
    reading = Reading(value=2, samples=(1, 2, 3))
    rule = ParityRule(benchmark="a", baseline="b", limits={"time": Allowance(ratio=2)})
    overhead = Overhead(time=[TimeSample(base=[1, 1, 1], head=[1, 2, 3])])
    kinds = {
        "readings": {"readings": {"time": Readings(unit="s", base=reading, head=reading)}},
        "values": {"values": {"loss": ValueSamples(unit="", base=(1, 2, 3), head=(1, 2, 3))}},
        "parity": {"parity": rule, "overheads": {"base": overhead, "head": overhead}},
    }
    run = run_of(
        *(Measurement(id=f"{FILE}::{k}", status="compared", **v) for k, v in kinds.items())
    )
    rows = data_of(render_html(judge(run, run.settings.thresholds), run))["rows"]
    dots = [[lane["dots"] for lane in r["metrics"][0]["samples"]["lanes"]] for r in rows]
    assert dots == [[[0, 500, 1000]] * 2] * 3


def test_absurd_figures_still_draw():
    deep = Stack(frames=["f"] * 5000, base=1e308, head=1e308)
    assert len(flame_graph([deep, deep])) == 61
    assert flame_graph([Stack(frames=["f"], base=0, head=0)]) == []
    values = {"v": ValueSamples(unit="", base=(-1e308, 1e308), head=(0,))}
    figures = Metric(unit="", base=1e308, head=None)
    plot = plot_samples(Measurement(id="a", status="compared", values=values), "v", figures, 12)
    assert [lane["dots"] for lane in plot["lanes"]] == [[0, 1000], [500]]


def test_a_large_page_has_every_row_but_draws_only_the_most_important(monkeypatch):
    monkeypatch.setattr("drperf.report.html.table.MOST_CHARTED", 2)
    run = run_of(measured("test_a"), measured("test_b"), measured("test_slow", 2))
    rows = data_of(render_html(judge(run, run.settings.thresholds), run))["rows"]
    drawn = {row["name"]: bool(row["metrics"][0]["samples"]) for row in rows}
    assert drawn == {"test_slow": True, "test_a": True, "test_b": False}
