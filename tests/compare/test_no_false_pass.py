"""Changes that could slip by as a skip, a removal or a call that has nothing left to do."""

import pytest

from in_process import compare
from projects import make_repo

SUITE = """
    import lib, pytest

    def test_drains_its_input(benchmark):
        assert benchmark.pedantic(lib.drain, args=([1] * 20,)) == 20

    def test_skips_when_full(benchmark):
        try:
            benchmark(lib.allocate)
        except MemoryError:
            pytest.skip("too large")

    def test_needs_a_module(benchmark):
        benchmark(pytest.importorskip("fast").work)

    def test_always_skipped(benchmark):
        pytest.skip("no device")

    @pytest.mark.slow
    def test_deselected(benchmark): benchmark(int)
"""
LIBRARY = """
    def drain(items):
        done = len(items)
        while items:
            items.pop(), sum(range({work}))
        return done
    def allocate(): bytearray({size})
"""
BASE = {
    "pytest.ini": "[pytest]\naddopts = -m 'not slow'\nmarkers = slow",
    "lib.py": LIBRARY.format(work=10_000, size=10) + "    def old(): ...",
    "fast.py": "work = int",
    "shared.py": "class Case:\n    def test_inherited(self, benchmark): benchmark(int)",
    "perf/test_it.py": SUITE,
    "perf/test_child.py": "from lib import old\nfrom shared import Case\nclass TestB(Case): ...",
    "perf/test_unit.py": "from lib import old\ndef test_unit(): ...",
    "perf/test_moved.py": "def test_moved(benchmark):\n    import not_installed_anywhere",
}
HEAD = {
    "lib.py": LIBRARY.format(work=200_000, size=2**62),
    "fast.py": None,
    "perf/test_moved.py": "import not_installed_anywhere\ndef test_moved(benchmark): ...",
}

pytestmark = pytest.mark.xdist_group("false pass")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("slips") / "repo", BASE, HEAD)
    return compare(repo, "--budget", "999999h", "--memory-limit", "99999999999999TiB")


def test_a_function_that_can_run_only_once_is_timed_on_that_call(outcome):
    assert outcome.verdict("test_drains_its_input") == "worse"


def test_a_skip_does_not_hide_a_new_oom(outcome):
    row = outcome.rows["test_skips_when_full"]
    assert (row["status"], row["failure"]["kind"]) == ("new_failure", "oom")


def test_a_skip_that_the_change_caused_is_told_from_the_others(outcome):
    skipped = {n: r["newly_skipped"] for n, r in outcome.rows.items() if r["status"] == "skipped"}
    assert skipped == {
        "test_needs_a_module": True,
        "test_always_skipped": False,
        "test_deselected": False,
    }


def test_a_broken_file_counts_if_base_found_benchmarks_in_it(outcome):
    assert outcome.rows["TestB::test_inherited"]["status"] == "new_failure"
    assert "perf/test_unit.py" not in outcome.rows


def test_a_failure_that_only_moved_to_import_time_is_not_new(outcome):
    assert outcome.rows["test_moved"]["status"] == "broken_on_base"
