"""Each tool's file, with the traps that it really has."""

import json

import pytest
from result_files import (
    asv_file,
    custom,
    diff,
    google_row,
    hyperfine_row,
    pytest_file,
    samples,
    table,
    write,
)

NAN = float("nan")


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("data", [True, False], ids=["json", "save"])
def test_pytest_benchmark(tmp_path, data):
    base = {"slow[a|b]": 1, "fast": 1, "same": 1, "crashed": 1, "odd[<X at 0x7f01>]": 1}
    head = {"slow[a|b]": 2, "fast": 0.5, "same": 1.01, "new": 1, "odd[<X at 0x55aa>]": 1}
    found = diff(tmp_path, pytest_file(base, data=data), pytest_file(head, data=data))
    assert found.status == 1
    assert found.verdicts == {
        "slow[a|b]": "worse",
        "fast": "better",
        "same": "unchanged",
        "new": "added",
        "odd[<X at 0x55aa>]": "unchanged",
        "crashed": "removed",
    }
    assert (found.rows["slow[a|b]"]["metrics"]["time"]["interval"] is not None) == data
    assert "| `slow[a\\|b]` | time | 1.00 s | 2.00 s |" in found.comment
    assert "only if pytest passed" in found.comment


def test_extra_info_counts_only_where_it_is_memory(tmp_path):
    base, head = (
        pytest_file({"step": 1}, cuda_peak_bytes=n * 2**30, peak_bytes=n * 512, batch=n * 8)
        for n in (1, 2)
    )
    metrics = diff(tmp_path, base, head).rows["step"]["metrics"]
    assert {name: metric["verdict"] for name, metric in metrics.items()} == {
        "time": "unchanged",
        "cuda_peak_bytes": "worse",
        "peak_bytes": "inconclusive",
    }


def test_asv(tmp_path):
    def file(factor, broken):
        grid = [factor, NAN, 3, broken]
        return asv_file(
            {
                "m.Grid.time_grid": [grid, [["1", "2"], ["'a'", "'b'"]], "v"],
                "m.time_sampled": [[1 / factor], [], "v", None, None, [7], [samples(1 / factor)]],
                "m.time_noisy": [[factor**0.4], [], "v", [0.8], [1.6], [5]],
                "m.time_edited": [[1], [], f"v{factor}"],
                "m.time_killed": [broken and [1], [["1"]]],
                "m.peakmem_load": [[factor * 10**8], []],
                "m.track_quality": [[0.9 / factor], []],
                "m.track_wait": [[factor * 5], []],
            }
        )

    (folder := tmp_path / "results/lab").mkdir(parents=True)
    units = {"m.track_quality": {"unit": "accuracy"}, "m.track_wait": {"unit": "ms"}, "version": 2}
    write(folder.parent / "benchmarks.json", units)
    found = diff(folder, file(1, 4), file(2, None))
    assert found.verdicts == {
        "m.Grid.time_grid(1, 'a')": "worse",
        "m.Grid.time_grid(1, 'b')": "skipped",
        "m.Grid.time_grid(2, 'a')": "unchanged",
        "m.Grid.time_grid(2, 'b')": "new_failure",
        "m.time_sampled": "better",
        "m.time_noisy": "inconclusive",
        "m.time_edited": "unchanged",
        "m.time_killed(1)": "new_failure",
        "m.peakmem_load": "worse",
        "m.track_quality": "inconclusive",
        "m.track_wait": "worse",
    }
    assert found.report["base"] == "ab" * 20
    assert found.rows["m.time_edited"]["workload"] == "own"
    assert found.rows["m.peakmem_load"]["metrics"]["memory"]["unit"] == "B"
    assert found.rows["m.track_wait"]["metrics"]["time"]["head"] == pytest.approx(0.01)


def test_the_first_version_of_asv_against_the_second(tmp_path):
    results = {"m.time_a": 1.0, "m.time_b": {"result": [1.0, None], "params": [["1", "2"]]}}
    old = {"commit_hash": "short", "results": results, "version": 1}
    new = asv_file({"m.time_a": [[2.0], []], "m.time_b": [[1.0, 1.0], [["1", "2"]]]})
    verdicts = diff(tmp_path, old, new).verdicts
    assert verdicts == {"m.time_a": "worse", "m.time_b(1)": "unchanged", "m.time_b(2)": "fixed"}


def test_pyperf_with_its_name_and_unit_at_the_top(tmp_path):
    def file(size):
        runs = [{"warmups": [[1, 9.0]]}, {"values": [size]}, {"values": [size]}]
        return {"benchmarks": [{"runs": runs}], "metadata": {"name": "alloc", "unit": "byte"}}

    found = diff(tmp_path, file(1000), file(2000))
    assert found.verdicts == {"alloc": "worse"}
    assert (found.metric["unit"], found.metric["head"]) == ("B", 2000)


def test_pyperf_counts_processes_not_values(tmp_path):
    def file(*centres):
        runs = [{"values": samples(centre) * 5} for centre in centres]
        return {"benchmarks": [{"metadata": {"name": "loop"}, "runs": runs}]}

    assert diff(tmp_path, file(1, 1.1, 1.25), file(1.3, 1.4, 1.6)).status == 2


def test_hyperfine_failures_are_not_fast_runs(tmp_path):
    codes = {"killed": [137] * 7, "signal": [None] * 7, "once": [0] * 6 + [1], "always": [2] * 7}
    base = [hyperfine_row(n, samples(1), codes[n] if n == "always" else None) for n in codes]
    head = [hyperfine_row(name, samples(0.03), codes[name]) for name in codes]
    found = diff(tmp_path, {"results": base}, {"results": head})
    assert {name: (row["status"], row["failure"]["kind"]) for name, row in found.rows.items()} == {
        "killed": ("new_failure", "crash"),
        "signal": ("new_failure", "crash"),
        "once": ("new_failure", "error"),
        "always": ("broken_on_base", "error"),
    }
    assert found.rows["killed"]["metrics"]["time"]["head"] is None
    assert "status 1 in 1 of 7 runs" in found.comment


def test_hyperfine_memory_is_not_charged_to_later_commands(tmp_path):
    def file(peak):
        rows = [hyperfine_row("./run", [1], memory_usage_byte=[peak]) for _ in range(2)]
        return {"results": rows}

    rows = diff(tmp_path, file(10**8), file(2 * 10**8)).rows
    assert rows["./run"]["metrics"]["memory"]["verdict"] == "worse"
    assert list(rows["./run #2"]["metrics"]) == ["time"]


def test_hyperfine_2_against_hyperfine_1(tmp_path):
    def row(name, code):
        times = ({"value": seconds, "unit": "second"} for seconds in samples(2))
        runs = [{"time_wall_clock": time, "exit_code": code} for time in times]
        return {"command": "./run", "name": name, "measurements": runs}

    old = {"results": [hyperfine_row(name, samples(1)) for name in ("a", "b")]}
    found = diff(tmp_path, old, {"schema_version": 2, "results": [row("a", 0), row("b", 1)]})
    assert found.verdicts == {"a": "worse", "b": "new_failure"}


def test_google_benchmark(tmp_path):
    def rows(factor):
        summary = {"mean": 90 * factor, "median": 90 * factor, "stddev": 4, "cv": 0.04}
        return [
            *(google_row("slow", t, items_per_second=1e9 / t) for t in samples(50 * factor)),
            google_row("slow", 0.02, aggregate="cv", zero=NAN),
            {"name": "fit_BigO", "run_name": "fit", "aggregate_name": "BigO", "time_unit": "ns"},
            {"name": "fit_RMS", "rms": 0.1},
            *(google_row("summed", t, aggregate=a, repetitions=5) for a, t in summary.items()),
            *({"name": f"old_{a}", "real_time": summary[a]} for a in ("mean", "stddev")),
            google_row("rate", 10, bytes_per_second=1e9 / factor),
        ]

    base = [google_row(name, 7, "us") for name in ("unit/repeats:3", "oom", "gpu")]
    head = [
        google_row("unit/repeats:9", 0.007, "ms"),
        google_row("oom", 0, error_occurred=True, error_message="std::bad_alloc"),
        google_row("gpu", 0, skipped=True, skip_message="no device"),
    ]
    # Some versions print what C does.
    text = json.dumps({"context": {}, "benchmarks": rows(2) + head}).replace("NaN", "-nan")
    found = diff(tmp_path, {"context": {}, "benchmarks": rows(1) + base}, text)
    assert found.verdicts == {
        "slow": "worse",
        "summed": "worse",
        "old": "worse",
        "rate": "unchanged",
        "unit/repeats:9": "unchanged",
        "oom": "new_failure",
        "gpu": "skipped",
    }
    assert list(found.rows["slow"]["metrics"]) == ["time"]
    assert found.rows["rate"]["metrics"]["throughput"]["verdict"] == "worse"
    assert found.rows["summed"]["metrics"]["time"]["interval"] is None
    assert found.rows["oom"]["failure"]["kind"] == "oom"
    assert found.rows["gpu"]["newly_skipped"]


def test_custom_json(tmp_path):
    cases = {
        "converted": ((1500, "µs"), (1.5, "ms"), "unchanged"),
        "rate fell": ((200, "ops/sec"), (100, "iter/s"), "worse"),
        "rate rose": ((500, "MB/s"), (1, "GB/s"), "better"),
        "size": ((1, "MiB"), (2048, "KiB"), "worse"),
        "count from zero": ((0, "allocs"), (5, "allocs"), "worse"),
        "time from zero": ((0, "ms"), (5, "ms"), "inconclusive"),
        "zeros": ((0, "ms"), (0, "ms"), "unchanged"),
        "time to zero": ((5, "ms"), (0, "ms"), "unmeasured"),
        "rate to zero": ((5, "fps"), (0, "fps"), "worse"),
        "negative": ((-10, "points/s"), (-20, "points/s"), "worse"),
        "as text": (("1.5", "s"), ("3", "s"), "worse"),
        "other unit": ((1, "ms"), (1, "ops/s"), "unmeasured"),
        "null": ((1, "ms"), (None, "ms"), "new_failure"),
        "infinite": ((1, "ops/s"), (float("inf"), "ops/s"), "new_failure"),
        "negative time": ((1, "ms"), (-1, "ms"), "new_failure"),
    }
    base, head = ([custom(*case[i], name)[0] for name, case in cases.items()] for i in (0, 1))
    found = diff(tmp_path, base, head)
    assert found.verdicts == {name: case[2] for name, case in cases.items()}
    assert found.rows["count from zero"]["metrics"]["value"]["ratio"] is None
    assert "nan" not in found.comment.lower()


@pytest.mark.parametrize(
    ("spread", "verdict"),
    [
        ("± 1", "worse"),
        (30, "inconclusive"),
        ("+/- 30%", "inconclusive"),
        ("0.03 s", "inconclusive"),
    ],
)
def test_a_range_is_noise(tmp_path, spread, verdict):
    found = diff(tmp_path, custom(100, range=spread), custom(140, range=spread))
    assert (found.metric["verdict"], found.metric["interval"]) == (verdict, None)


def test_the_autograd_table(tmp_path):
    base = table(("net", "vjp", 0.5, 1e-4), ("net", "jvp", 0.5, 0.04), ("net", "vhp", 1, "nan"))
    head = table(("net", "vjp", 1.0, 1e-4), ("net", "jvp", 0.7, 0.04), ("net", "vhp", 0.5, "nan"))
    found = diff(tmp_path, base, f"# Results\n\n{head}".replace("\n", "\r\n"))
    assert found.verdicts == {"net/vjp": "worse", "net/jvp": "inconclusive", "net/vhp": "better"}
    assert "| `net/vjp` | time | 500 ms | 1.00 s | 🔴 **2.00×** | – |" in found.comment
