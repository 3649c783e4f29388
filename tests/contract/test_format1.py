"""Files that the first release wrote, which every later one must read. Never edit format1/."""

import json
from pathlib import Path

import pytest

from drperf.cli import main
from drperf.model import Report, Run
from drperf.storage import read_record

FROZEN = Path(__file__).parent / "format1"
each_folder = pytest.mark.parametrize("folder", ["live", "imported"])
each_kind = pytest.mark.parametrize(("name", "kind"), [("run.json", Run), ("report.json", Report)])


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def leaves(value, path=()):
    """Every value by its path, with each list's length."""
    if isinstance(value, dict):
        return {p: v for key, item in value.items() for p, v in leaves(item, (*path, key)).items()}
    if isinstance(value, list):
        return {(*path, "length"): len(value), **leaves(dict(enumerate(value)), path)}
    return {path: value}


def report_on(document, folder):
    (folder / "given.json").write_text(json.dumps(document), encoding="utf-8")
    status = main(["report", str(folder / "given.json"), "--out", str(folder / "out")])
    return status, load(folder / "out/report.json") if status < 2 else None


@each_folder
@each_kind
def test_a_frozen_file_is_read_whole(folder, name, kind):
    path = FROZEN / folder / name
    again = leaves(json.loads(read_record(path, kind).model_dump_json()))
    assert leaves(load(path)).items() <= again.items()


@each_folder
def test_a_frozen_run_gets_its_frozen_report(folder, tmp_path):
    """Estimates may improve within what the samples allow, and so may a remark's wording."""
    run, frozen = (load(FROZEN / folder / name) for name in ("run.json", "report.json"))
    status, report = report_on(run, tmp_path)
    assert status == 1
    may_improve = {"base", "head", "ratio", "interval", "note"}
    today = leaves(report)
    for path, value in leaves(frozen).items():
        if not (path[2:3] == ("metrics",) and path[4] in may_improve):
            assert today[path] == value, path

    def samples(measured, name, side):
        if name in measured["readings"]:
            return measured["readings"][name][side]["samples"]
        if name == "time":
            return [seconds for pair in measured["time"] for seconds in pair[side]]
        if name == "memory":
            return [pair[side] for pair in measured["memory"] if not pair["quick"]]
        rule, limited = {"readings": {}, **measured["overheads"][side]}, name.split("_")[0]
        baselines, benchmarks = (samples(rule, limited, part) for part in ("base", "head"))
        return [benchmark / base for base, benchmark in zip(baselines, benchmarks, strict=True)]

    def is_within(value, values):
        return 0.99 * min(values) <= value <= 1.01 * max(values)

    rows = zip(run["benchmarks"], frozen["benchmarks"], report["benchmarks"], strict=True)
    for measured, frozen_row, row in rows:
        for name, old in frozen_row["metrics"].items():
            new, where = row["metrics"][name], (row["id"], name)
            assert old.keys() <= new.keys(), where
            for key in ("base", "head", "ratio"):
                assert (new[key] is None) == (old[key] is None), where
            for side in ("base", "head"):
                assert not old[side] or is_within(new[side], samples(measured, name, side)), where
            if old["ratio"]:
                assert new["ratio"] == pytest.approx(new["head"] / new["base"], rel=0.1), where
            if old["interval"]:
                (old_low, old_high), (low, high) = old["interval"], new["interval"]
                assert old_low <= new["ratio"] <= old_high, where
                assert low <= new["ratio"] <= high and low <= old["ratio"] <= high, where
                assert high / low < (old_high / old_low) ** 3, where  # under three times as wide


def test_the_live_run_holds_each_common_outcome():
    rows = read_record(FROZEN / "live/report.json", Report).benchmarks
    outcomes = {row.id.partition("::")[2]: (row.status, row.regressed) for row in rows}
    assert outcomes == {
        "test_norm": ("compared", False),
        "test_total": ("compared", True),
        "test_confusion": ("new_failure", False),
        "test_on_gpu": ("skipped", False),
        "test_mean": ("added", False),
        "test_total against test_norm": ("compared", True),
    }


def with_later_keys(record):
    """The record as data, with one more key in every object that has fixed keys."""
    if isinstance(record, tuple):
        return [with_later_keys(item) for item in record]
    if isinstance(record, dict):
        return {key: with_later_keys(item) for key, item in record.items()}
    if hasattr(record, "model_dump"):
        return with_later_keys(dict(record)) | {"from_a_later_release": {"any": [1]}}
    return record


@each_folder
@each_kind
def test_keys_that_a_later_release_adds_are_passed_over(folder, name, kind, tmp_path):
    record = read_record(FROZEN / folder / name, kind)
    (tmp_path / name).write_text(json.dumps(with_later_keys(record)))
    assert read_record(tmp_path / name, kind) == record


def test_a_kind_of_failure_that_a_later_release_adds_is_still_a_failure(tmp_path):
    run = load(FROZEN / "live/run.json")
    run["benchmarks"] = [row for row in run["benchmarks"] if row["failure"]]
    run["benchmarks"][0]["failure"]["kind"] = "deadlock"
    status, report = report_on(run, tmp_path)
    assert (status, report["benchmarks"][0]["failure"]["kind"]) == (1, "error")


def test_a_repeated_id_is_refused_so_that_no_row_hides_another(tmp_path, capsys):
    run = load(FROZEN / "live/run.json")
    run["benchmarks"][1]["id"] = run["benchmarks"][0]["id"]
    assert report_on(run, tmp_path) == (2, None)
    assert (
        "2 of them have the id 'benchmarks/test_metrics.py::test_norm'" in capsys.readouterr().err
    )
