"""Google Benchmark's CSV, which says less about its rows than the JSON does."""

import pytest
from result_files import diff, google_row, samples

HEADER = (
    "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,"
    "error_occurred,error_message"
)
PREAMBLE = "2026-01-02T03:04:05+00:00\nRunning ./bench\nRun on ({} X 3000 MHz CPU s)\nCPU Caches:\n"


@pytest.fixture(autouse=True)
def _no_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(name, time, unit="ns", iterations=1000, rate=""):
    return f'"{name}",{iterations},{time},{time},{unit},{rate},,"a, label",,,7'


def aggregates(name, centre):
    figures = {"mean": centre, "median": centre, "stddev": centre / 50}
    rows = [row(f"{name}_{key}", value, iterations=7) for key, value in figures.items()]
    return [*rows, row(f"{name}_cv", 0.02, "", 7), row(f"{name}_slowest_run", 99, iterations=7)]


def file(*rows, cores=4):
    return PREAMBLE.format(cores) + "\n".join([f'{HEADER},"real_time"', *rows, ""])


def test_every_kind_of_row(tmp_path):
    def rows(factor):
        return [
            *(row("repeated", time) for time in samples(50 * factor)),
            *aggregates("repeated", 50 * factor),
            *aggregates("summed", 50 * factor),
            "something that a benchmark printed, with a comma",
            row('pair<int, ""a"">/8', 1 / factor, "ms"),
            row("rolling", 5),
            row("rolling_mean", 5 * factor),
            row("rolling_stddev", 5 * factor),
            row("fit_BigO", 3 * factor, "NlgN", ""),
            row("fit_RMS", 0.1 * factor, "", ""),
            row("rate", 10, rate=f"{1e9 / factor:e}"),
        ]

    base = file(*rows(1), row("oom", 1), row("gpu", 1))
    broken = ['"oom",,,,,,,,true,"std::bad_alloc\nat line 2"', '"gpu",,,,,,,,false,"no device"']
    found = diff(tmp_path, base, file(*rows(2), *broken, cores=8).replace("\n", "\r\n"))
    assert found.verdicts == {
        "repeated": "worse",
        "summed": "worse",
        'pair<int, "a">/8': "better",
        "rolling": "unchanged",
        "rolling_mean": "worse",
        "rolling_stddev": "worse",
        "rate": "unchanged",
        "oom": "new_failure",
        "gpu": "skipped",
    }
    assert found.rows["repeated"]["metrics"]["time"]["interval"]
    assert found.rows["summed"]["metrics"]["time"]["head"] == pytest.approx(100e-9)
    assert found.rows["rate"]["metrics"]["throughput"]["verdict"] == "worse"
    assert found.rows["oom"]["failure"]["kind"] == "oom"
    assert "4 CPUs for base, and 8 CPUs for head" in found.comment


def test_the_files_of_two_programs_joined_against_json(tmp_path):
    base = {"context": {}, "benchmarks": [google_row(name, 2, "us") for name in "ab"]}
    found = diff(tmp_path, base, file(row("a", 2000)) + file(row("b", 2000)))
    assert (found.status, found.verdicts) == (0, {"a": "unchanged", "b": "unchanged"})


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (['"a",1000,1'], "line 6 has 3 of 10 columns"),
        ([row("a", 1), '"b'], "line 7 is not CSV"),
        ([row("a", "fast")], "real_time"),
        ([row("a", 1, "miles")], "not a unit of time"),
        ([], "holds no benchmarks"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, capsys, rows, cause):
    assert diff(tmp_path, file(row("a", 1)), file(*rows)).status == 2
    assert cause in capsys.readouterr().err
