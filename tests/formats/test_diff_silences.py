"""Changes that the medians of two files do not show."""

import numpy as np
import pytest
from result_files import asv_file, custom, diff, hyperfine_row, pytest_file

from drperf.cli import main
from drperf.formats.results import from_samples
from drperf.judge.readings import judge_readings
from drperf.model import Readings


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def visible(found):
    return found.comment.partition("<details")[0]


def calls(count, seconds, stall=0, every=1):
    return [seconds * (1 + n % 7 / 500) + stall * (n % every == 0) for n in range(count)]


def timed(times):
    return {"results": [hyperfine_row("step", times), hyperfine_row("other", calls(9, 1))]}


def judged(base, head, threshold=0.03):
    pair = Readings(unit="s", timed=True, base=from_samples(base), head=from_samples(head))
    return judge_readings(pair, threshold, threshold != 0.03, 10)


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (calls(200, 0.001), calls(200, 0.0008, 0.05, 10)),
        (calls(20, 1), calls(20, 1, 9, 4)),
        (calls(20_000, 4e-5), calls(20_000, 4e-5, 0.5, 2000)),
        (calls(200, 0.001, 0.05, 10), calls(200, 0.001, 0.25, 10)),
        (calls(200, 0.001, 30, 200), calls(200, 0.001, 0.05, 10)),
        (calls(2000, 1e-5), calls(2000, 1e-5, 0.002, 10)),
    ],
    ids=["quicker median", "few runs", "thinned away", "longer", "cold base", "short but gross"],
)
def test_recurring_stalls_are_a_doubt(tmp_path, base, head):
    found = diff(tmp_path, timed(base), timed(head))
    assert (found.status, found.verdicts["step"]) == (2, "inconclusive")
    assert found.rows["step"]["metrics"]["time"]["ratio"] > 2.5
    assert "`step`" in visible(found) and "occasional calls" in found.comment
    assert main(["report", "out/run.json", "--out", "again"]) == 2
    assert diff(tmp_path, timed(head), timed(head)).status == 0


def test_stalls_within_the_processes_of_pyperf(tmp_path):
    def file(stall):
        runs = [{"values": calls(3, 0.1, stall, 3)} for _ in range(20)]
        return {"benchmarks": [{"runs": runs, "metadata": {"name": "step"}}]}

    assert diff(tmp_path, file(0), file(1)).rows["step"]["doubt"].startswith("Its time may be")


@pytest.mark.parametrize("count", [8, 10, 30, 201, 5000])
@pytest.mark.parametrize("strays", [[1000], [50, 50], [5, 1000]])
def test_stray_samples_are_no_stalls(count, strays):
    metric = judged(calls(count, 1), calls(count - len(strays), 1) + strays)
    assert metric.note is None and metric.ratio == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("count", [10, 30, 300])
def test_heavy_tails_on_both_sides_are_seldom_stalls(count):
    """The tail is so heavy that it has no mean."""
    runs = 1 + 0.1 * np.random.default_rng(count).pareto(0.8, (300, 2, count))
    assert sum(judged(*run.tolist()).note is not None for run in runs) <= 0.01 * len(runs)


def test_stalls_that_a_busy_machine_could_make_pass_but_undo_a_gain():
    base = calls(500, 0.001)
    same, quicker = (judged(base, calls(500, s, 0.012, 5)) for s in (0.001, 0.0007))
    assert (same.verdict, quicker.verdict) == ("unchanged", "inconclusive")
    assert "busy machine" in same.note and quicker.ratio < 1


def test_stalls_leave_a_flag_a_true_gain_and_a_raised_threshold_alone():
    assert judged(calls(100, 1), calls(100, 2, 50, 10)).verdict == "worse"
    assert judged(calls(100, 1), calls(100, 0.1, 3, 10)).verdict == "better"
    assert judged(calls(100, 1), calls(100, 1, 20, 10), threshold=3).verdict == "unchanged"


@pytest.mark.parametrize(
    ("base", "head", "name"),
    [
        (custom(500, "MiB"), [], "memory"),
        (custom(500, "MiB"), custom(0, "MiB"), "memory"),
        (custom(500, "MiB"), custom(-1, "MiB"), "memory"),
        (custom(500, "tokens/s"), custom(5, "images/s"), "throughput"),
    ],
)
def test_a_figure_that_head_lost_is_named(tmp_path, base, head, name):
    files = custom(10) + base, custom(10) + head
    found = diff(tmp_path, *files)
    assert found.status == 0 and f"no usable figure for {name} of step" in visible(found)
    assert found.rows["step"]["metrics"][name]["verdict"] == "inconclusive"
    assert not diff(tmp_path, *files, "--allow-removed", "step").report["warnings"]


def test_a_new_figure_and_a_count_that_reaches_zero_get_no_warning(tmp_path):
    found = diff(tmp_path, custom(5, "allocs"), custom(0, "allocs") + custom(1, "MiB"))
    assert found.verdicts == {"step": "better"} and not found.report["warnings"]


def test_hyperfines_highest_peak_so_far_is_a_bound(tmp_path):
    def file(peak):
        peaks = {"big": 5 * 10**8, "small": peak}
        return {"results": [hyperfine_row(n, [1], memory_usage_byte=[p]) for n, p in peaks.items()]}

    grown = diff(tmp_path, file(5 * 10**8), file(2 * 10**9))
    assert (grown.status, grown.rows["small"]["metrics"]["memory"]["ratio"]) == (1, 4)
    assert "upper bound" in grown.comment
    for base, head in [(500, 501), (501, 500)]:
        found = diff(tmp_path, file(base * 10**6), file(head * 10**6))
        assert found.status == 0 and not found.report["warnings"]


def test_an_edited_asv_benchmark_is_named(tmp_path):
    base, head = (asv_file({"m.time_a": [[1], [], v], "m.time_b": [[1], [], "v"]}) for v in "12")
    found = diff(tmp_path, base, head)
    assert [row["edited"] for row in found.rows.values()] == [True, False]
    assert found.status == 0 and "Edited" in visible(found)


def test_identical_files_pass_with_a_warning(tmp_path):
    found = diff(tmp_path, custom(1), custom(1))
    assert found.status == 0 and "identical" in visible(found)


@pytest.mark.parametrize(
    ("key", "size"),
    [
        ("peak_memory_mb", 9e8),
        ("RSS (MiB)", 900 * 2**20),
        ("free_memory_mb", None),
        ("mem_bandwidth_gb", None),
        ("input_mb", None),
    ],
)
def test_extra_info_in_larger_units(tmp_path, key, size):
    found = diff(tmp_path, *(pytest_file({"step": 1}, **{key: n}) for n in (100, 900)))
    assert found.rows["step"]["metrics"].get(key, {}).get("head") == size
    assert found.status == (1 if size else 0)
