"""An asv suite in a subfolder, with each kind of benchmark and each of asv's calling rules."""

import pytest

from drperf.worker.suites import claim_all
from drperf.workspace.project.suite import find_suites
from in_process import compare
from live_worker import bare_python
from projects import make_repo, write

CONFIG = """{
    // "benchmark_dir": "elsewhere",
    "project_url": "https://example.invalid/", /* a comment */
    "benchmark_dir": "suite",
}"""
SUITE = """
    import os, pathlib, time
    import lib
    from . import common
    from suite.common import SIZES

    class SkipNotImplemented(NotImplementedError): ...

    def time_plain(): lib.work(common.SIZES[0])

    class Params:
        params = [SIZES, [object()]]
        def setup(self, size, thing):
            if size == 0:
                raise NotImplementedError("too small")
            self.items = [size]
        def teardown(self, size, thing): assert not hasattr(self, "items") or self.items == []
        def time_pop(self, size, thing): lib.work(self.items.pop())

    class Cached:
        def setup_cache(self):
            with open(os.environ["LOG"], "a") as log:
                print(lib.SCALE, file=log)
            pathlib.Path("data.txt").write_text("7")
            return {"size": 7}
        def track_cached(self, cache):
            return cache["size"] * int(pathlib.Path("data.txt").read_text())

    def peakmem_block(): return len(b"x" * (10_000_000 * lib.SCALE))
    def mem_list(): return [float(i) for i in range(1000 * lib.SCALE)]
    def track_count(): return lib.SCALE
    def track_path(path): return 1
    track_path.params = [{"a long name that comes before the path": __file__}]
    def track_from_zero(): return lib.SCALE - 1
    def track_rate(): return 100 / lib.SCALE
    track_rate.unit = "items/s"
    def track_nothing(): return float("nan")
    def timeraw_import(): return "lib.work(40_000)", "import lib"
    def time_skips(): raise SkipNotImplemented("no device")
    def time_hangs(): time.sleep(0 if lib.SCALE == 1 else 60)
    time_hangs.timeout = 1
    def _time_private(): raise AssertionError
"""
LIBRARY = "SCALE = {}\ndef work(size): return sum(range(SCALE * size))\n"
BASE = {
    "drperf.toml": '[[overrides]]\npattern = "track_count"\nbetter = "lower"',
    "lib.py": LIBRARY.format(1) + "old = 1",
    "asv_bench/asv.conf.json": CONFIG,
    "asv_bench/suite/__init__.py": "",
    "asv_bench/suite/common.py": "SIZES = [5000, 0]",
    "asv_bench/suite/all_kinds.py": SUITE,
    "asv_bench/suite/deep/__init__.py": "",
    "asv_bench/suite/deep/broken.py": "from lib import old\ndef time_old(): sum(range(2000))",
}

pytestmark = pytest.mark.xdist_group("asv")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asv")
    repo = make_repo(folder / "repo", BASE, {"lib.py": LIBRARY.format(6)})
    return compare(repo, "--python", bare_python(folder / "bare"), env={"LOG": str(folder / "log")})


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("time_plain", "time"),
        ("Params.time_pop(5000, <object object>)", "time"),
        ("timeraw_import", "time"),
        ("peakmem_block", "memory"),
        ("mem_list", "size"),
        ("track_count", "value"),
        ("track_rate", "value"),
    ],
)
def test_each_kind_finds_its_regression(outcome, name, metric):
    assert outcome.verdict(name, metric) == "worse"
    assert ("time" in outcome.rows[name]["metrics"]) == (metric == "time")


def test_a_change_of_unknown_direction_is_shown_unjudged(outcome):
    value = outcome.rows["track_from_zero"]["metrics"]["value"]
    assert (value["base"], value["head"], value["verdict"]) == (0, 5, "inconclusive")
    assert 'pattern = "track_from_zero"' in value["note"]


def test_setup_cache_runs_once_a_side_where_its_benchmarks_run(outcome):
    value = outcome.rows["Cached.track_cached"]["metrics"]["value"]
    assert (value["base"], value["head"], value["verdict"]) == (49, 49, "unchanged")
    assert sorted((outcome.out.parent / "log").read_text().split()) == ["1", "6"]


def test_skips_timeouts_and_a_broken_module(outcome):
    others = {
        name: (row["status"], row["failure"]["kind"] if row["failure"] else row["note"])
        for name, row in outcome.rows.items()
        if row["status"] != "compared"
    }
    assert others == {
        "Params.time_pop(0, <object object>)": ("skipped", "too small"),
        "time_skips": ("skipped", "no device"),
        "track_nothing": ("skipped", "It returned no number."),
        "time_hangs": ("new_failure", "timeout"),
        "time_old": ("new_failure", "error"),
    }


TIME = "def time_it(): ..."
PYTEST = "def test_it(benchmark): ..."


@pytest.mark.parametrize(
    ("files", "named", "expected"),
    [
        ({"benchmarks/a.py": TIME}, [], {"asv": [("benchmarks", "benchmarks")]}),
        (
            {"b/asv.conf.json.sample": '{"benchmark_dir": "."}', "b/a.py": ""},
            [],
            {"asv": [("b", "b")]},
        ),
        (
            {"asv.conf.json": "{}", "benchmarks/a.py": TIME},
            ["asv.conf.json"],
            {"asv": [("benchmarks", "benchmarks")]},
        ),
        (
            {"asv.conf.json": "{}", "benchmarks/x/a.py": TIME},
            ["benchmarks/x/a.py"],
            {"asv": [("benchmarks/x/a.py", "benchmarks")]},
        ),
        (
            {"bench/test_a.py": PYTEST, "bench/util.py": "def time_it(function): ..."},
            [],
            {"pytest_kind": [("bench", "")]},
        ),
        (
            {"bench/test_a.py": PYTEST, "bench/old.py": TIME},
            [],
            {"asv": [("bench", "bench")], "pytest_kind": [("bench", "")]},
        ),
    ],
)
def test_each_part_of_a_suite_goes_to_its_kind(tmp_path, files, named, expected):
    write(tmp_path, files)
    claimed = claim_all(tmp_path, find_suites([tmp_path], named))
    assert {kind: sources for kind, sources in claimed.items() if sources} == expected
