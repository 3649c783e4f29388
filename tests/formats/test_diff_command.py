"""The command: its files, its settings, and files that it cannot read."""

import gzip
import json

import pytest
from result_files import asv_file, comment_in, custom, diff, pytest_file, table, write

from drperf.cli import main

GOOD = json.dumps(custom(100, name="étape"), indent=1, ensure_ascii=False)


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_saved_run_gives_the_same_report(tmp_path, capsys):
    found = diff(tmp_path, custom(100), custom(110), "--threshold", "5%")
    assert (found.status, found.report["conclusion"]) == (1, "fail")
    assert "Going from `base.json` to `head.json` will make `step` **10% slower**" in found.comment
    assert "did not take turns" in found.comment
    assert "did not take turns" in capsys.readouterr().out
    assert "took turns" not in found.comment
    assert "drperf compare" not in found.comment

    assert main(["report", "out/run.json", "--out", "again"]) == 1
    assert comment_in(tmp_path / "again") == found.comment
    assert main(["report", "out/run.json", "--out", "again", "--threshold", "20%"]) == 0


def test_the_config_sets_thresholds(tmp_path, monkeypatch):
    base, head = (custom(n, name="io") + custom(n, name="cpu") for n in (100, 110))
    assert diff(tmp_path, base, head).verdicts == {"io": "inconclusive", "cpu": "inconclusive"}

    write(tmp_path / "drperf.toml", 'threshold="5%"\n[[overrides]]\npattern="io"\ntime="50%"')
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    assert diff(tmp_path, base, head).verdicts == {"io": "unchanged", "cpu": "worse"}
    assert diff(tmp_path, base, head, "--threshold", "12%").status == 0


def test_a_vanished_benchmark_rules_out_a_pass_unless_allowed(tmp_path):
    base, head = pytest_file({"kept": 1, "gone": 1}), pytest_file({"kept": 1})
    found = diff(tmp_path, base, head)
    assert (found.status, found.report["conclusion"]) == (2, "incomplete")
    assert "no result for `test_ops.py::gone`" in found.comment
    assert diff(tmp_path, base, head, "--allow-removed", "gone").status == 0
    assert diff(tmp_path, base, pytest_file({"other": 1}), "--allow-removed", "*").status == 2


@pytest.mark.parametrize(
    ("config", "flags"),
    [
        ('threshold = "3%"', ()),
        ("", ("--threshold", "3.0 percent")),
        ('[[overrides]]\nthreshold = "3%"', ()),
        ('[[overrides]]\npattern = "step"\ntime = "3%"', ()),
    ],
)
def test_writing_the_default_threshold_changes_nothing(tmp_path, config, flags):
    base, head = pytest_file({"step": 1}), pytest_file({"step": 1.1})
    plain = diff(tmp_path, base, head)
    assert plain.metric["verdict"] == "inconclusive"
    assert main(["report", "out/run.json", "--out", "again", "--threshold", "3%"]) == plain.status
    write(tmp_path / "drperf.toml", config)
    written = diff(tmp_path, base, head, *flags)
    assert (written.status, written.metric) == (plain.status, plain.metric)


@pytest.mark.parametrize(
    "saved",
    [
        *(GOOD.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        GOOD.replace("\n", "\r\n"),
        gzip.compress(GOOD.encode()),
        GOOD.replace("é", "e\u0301"),
    ],
    ids=["bom", "utf-16", "utf-16-no-bom", "utf-32", "cp1252", "crlf", "gzip", "nfd"],
)
def test_however_a_file_was_saved(tmp_path, saved):
    assert diff(tmp_path, GOOD, saved).verdicts == {"étape": "unchanged"}


BAD = {
    "is empty": " \n",
    "cut off at line 4": GOOD[:37],
    "cut-off gzip": gzip.compress(GOOD.encode())[:30],
    "more text follows": GOOD + GOOD,
    "expecting ',' delimiter at line 1": '{"a": 1 "b": 2}',
    "nested too deeply": "[" * 100_000,
    "too many digits": f"[{'9' * 5000}]",
    "binary file": b"PK\3\4\0\0\0\1",
    "text of no format": "name,mean\nstep,1\n",
    "JSON of no format": {"name": "a-package"},
    "holds no benchmarks": pytest_file({}),
    "asv's list of benchmarks": {"m.time_a": {"param_names": []}, "version": 2},
    "Dr. Perf's own file": {"format": 1, "base": "", "head": ""},
    "different formats": pytest_file({"step": 1}),
    "0.value: 'fast' is not a number": custom("fast"),
    "'1,500' is ambiguous; write 1500 or 1.5": custom("1,500"),
    "has version 3, and drperf reads up to 2": asv_file({}) | {"version": 3},
    "too large to be a measurement": custom(1e300),
    "has 1 results for 2 cases": asv_file({"m.time_a": [[1], [["1", "2"]]]}),
    "more than 50,000 benchmarks": asv_file({"m.time_a": [None, [["1", "2"]] * 40]}),
    "line 3 has no closing |": table(("net", "vjp", 0.5, 0.25))[:-4],
    "output of compare.py": "| model | task | speedup | mean (before) |\n",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gets_one_line_with_the_cause(tmp_path, capsys, cause):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.json").write_text("earlier")
    files = write(tmp_path / "base.json", GOOD), write(tmp_path / "head.json", BAD[cause])
    assert main(["diff", *files, "--out", str(tmp_path / "out")]) == 2
    assert (tmp_path / "out/report.json").read_text() == "earlier"
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "head.json" in line


def test_an_input_is_never_overwritten(tmp_path, capsys):
    mine = write(tmp_path / "report.json", GOOD)
    assert main(["diff", mine, mine, "--out", "."]) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert (tmp_path / "report.json").read_bytes() == GOOD.encode()
