"""Which way is better comes from the file, the unit or the user, and never from a name."""

import json
import re

import pytest
from result_files import asv_file, custom, diff, hyperfine_row, pytest_file, write

from drperf.cli import main
from drperf.config import parse_config
from drperf.errors import DrPerfError
from drperf.judge.metrics import findings
from drperf.model import ValueSamples


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def override(pattern, better):
    return f'[[overrides]]\npattern = "{pattern}"\nbetter = "{better}"\n'


def pyperf_file(name, value):
    return {"benchmarks": [{"runs": [{"values": [value]}]}], "metadata": {"name": name, **INTEGER}}


INTEGER = {"unit": "integer"}
FILES = {
    "asv": lambda name, value: asv_file({f"m.track_{name}": [[value], []]}),
    "custom": lambda name, value: custom(value, "%", name),
    "pyperf": pyperf_file,
}


@pytest.mark.parametrize("tool", FILES)
@pytest.mark.parametrize("name", ["accuracy", "latency"])
def test_a_change_of_unknown_direction_is_shown_unjudged(tmp_path, tool, name):
    base, head = FILES[tool](name, 90), FILES[tool](name, 45)
    metric = diff(tmp_path, base, head).metric
    assert (metric["verdict"], metric["better"]) == ("inconclusive", None)
    assert (metric["base"], metric["head"], metric["ratio"]) == (90, 45, 0.5)
    same = diff(tmp_path, base, base)
    assert (same.status, same.metric["verdict"], same.metric["note"]) == (0, "unchanged", None)


def test_doing_as_the_note_says_gives_a_verdict_in_diff_and_in_report(tmp_path):
    base, head = (custom(value, "%", 'top-1 "val" `a\\b` [x]') for value in (90, 50))
    note = diff(tmp_path, base, head).metric["note"]
    write(tmp_path / "drperf.toml", "\n".join(re.findall("`(.*?)`", note)[:3]))
    assert main(["report", "out/run.json", "--out", "again"]) == 1
    found = diff(tmp_path, base, head)
    assert (found.status, found.metric["better"], found.metric["note"]) == (1, "higher", None)

    (tmp_path / "drperf.toml").unlink()  # the run has recorded it
    assert main(["report", "out/run.json", "--out", "again"]) == 1


def test_a_flag_wins_over_the_config_in_the_saved_run_too(tmp_path):
    write(tmp_path / "drperf.toml", override("step", "lower"))
    base, head = custom(80, "points"), custom(40, "points")
    assert diff(tmp_path, base, head).metric["verdict"] == "better"
    assert diff(tmp_path, base, head, "--higher-is-better", "step").status == 1
    assert main(["report", "out/run.json", "--out", "again"]) == 1


def test_a_guess_in_an_older_saved_run_is_not_believed(tmp_path):
    diff(tmp_path, custom(90, "%"), custom(50, "%"))
    run = json.loads((tmp_path / "out/run.json").read_text())
    run["benchmarks"][0]["readings"]["value"] |= {"higher_is_better": True, "caveat": "Assumed."}
    assert main(["report", write(tmp_path / "old.json", run), "--out", "again"]) != 1


@pytest.mark.parametrize("flags", [(), ("--higher-is-better", "run")], ids=["config", "flag"])
def test_the_time_and_memory_of_a_whole_benchmark_are_never_flipped(tmp_path, flags):
    write(tmp_path / "drperf.toml", override("run", "higher"))
    base, head = (
        {"results": [hyperfine_row("run", [n], memory_usage_byte=[n * 10**8])]} for n in (1, 2)
    )
    metrics = diff(tmp_path, base, head, *flags).rows["run"]["metrics"]
    assert [metric["verdict"] for metric in metrics.values()] == ["worse", "worse"]


def test_a_rule_for_one_figure_leaves_the_rate_beside_it_alone(tmp_path):
    write(tmp_path / "drperf.toml", override("step", "lower"))
    base, head = (custom(n, "nats") + custom(n, "tokens/s") for n in (100, 50))
    metrics = diff(tmp_path, base, head).rows["step"]["metrics"]
    assert [metric["verdict"] for metric in metrics.values()] == ["better", "worse"]


def test_bytes_a_second_in_extra_info_are_a_rate(tmp_path):
    base, head = (pytest_file({"step": 1}, mem_bytes_per_sec=n * 10**9) for n in (2, 1))
    assert diff(tmp_path, base, head).status == 1


def live(unit, config="", base=(90, 90, 90), head=(50, 50, 50)):
    samples = {"value": ValueSamples(unit=unit, base=base, head=head)}
    thresholds = parse_config(config.encode(), "drperf.toml").thresholds
    return findings("benchmarks/b.py::Suite.track_it(1)", samples, thresholds, 1)["value"]


@pytest.mark.parametrize(
    ("unit", "config", "verdict"),
    [
        ("", "", "inconclusive"),
        ("accuracy", "", "inconclusive"),
        ("tokens/s/GPU", "", "worse"),
        ("ms/token", "", "better"),
        ("", override("track_it", "Higher"), "worse"),
        ("", override("track_other", "higher"), "inconclusive"),
        ("", override("*", "higher") + override("Suite", "lower"), "better"),
        ("errors/s", override("track_", "lower"), "better"),
        ("tokens/s", override("*", "lower"), "worse"),
        ("ms", override("track_it", "higher"), "better"),
        ("MiB", override("Suite.", "higher"), "better"),
        ("MiB", override("Suite", "higher"), "better"),
        ("MiB", override("track_it", "higher"), "worse"),
    ],
)
def test_a_fall_in_a_suites_own_figure(unit, config, verdict):
    found = live(unit, config)
    assert (found.metric.verdict, found.needs) == (verdict, None)


def test_an_unjudged_change_needs_no_more_pairs():
    close = {"base": (1000,) * 12, "head": (1031, 1032) * 6}
    assert live("", override("*", "lower"), **close).needs
    assert live("", **close).needs is None


def test_a_direction_is_one_of_two_words():
    with pytest.raises(DrPerfError, match=r"overrides\.better: 'up' is not 'higher' or 'lower'"):
        parse_config(override("*", "up").encode(), "drperf.toml")
