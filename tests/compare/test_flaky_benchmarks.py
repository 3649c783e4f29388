"""Benchmarks that fail in some processes, counted in a file so that the order is known."""

import pytest

from in_process import compare
from projects import make_repo

COMMON = """
    import functools, os

    @functools.cache
    def process_number(name):
        with open(os.path.join(os.path.dirname(__file__), f"{name}.tally"), "a") as tally:
            tally.write("x")
            return tally.tell()

    def work(n=3000): return sum(range(n))
"""
BASE = """
    slow = work
    def mishap():
        if process_number("mishap") == 1: raise ConnectionError
    def load():
        if process_number("load") == 2: raise ConnectionError
"""
HEAD = """
    def slow():
        if process_number("slow") % 2: raise TimeoutError
        work(30_000)
    def mishap(): raise MemoryError
    def load():
        if process_number("load") <= 3: raise ConnectionError
"""
SUITE = {
    "benchmarks/calls.py": """
        import lib
        def time_slow(): lib.slow()
        def time_mishap(): lib.mishap()
    """,
    "benchmarks/loading.py": "import lib\nlib.load()\ndef time_loaded(): lib.work()",
}

pytestmark = pytest.mark.xdist_group("flaky")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flaky") / "repo"
    repo = make_repo(folder, {"lib.py": COMMON + BASE, **SUITE}, {"lib.py": COMMON + HEAD})
    return compare(repo, "--threshold", "50%", explain=True)


def test_a_head_that_fails_in_every_second_process_is_judged_by_the_others(outcome):
    assert (outcome.rows["time_slow"]["status"], outcome.verdict("time_slow")) == ("flaky", "worse")
    assert outcome.rows["time_slow"]["explanation"]["places"][0]["file"] == "lib.py"


def test_a_mishap_on_base_does_not_excuse_running_out_of_memory_on_head(outcome):
    row = outcome.rows["time_mishap"]
    assert (row["status"], row["failure"]["kind"]) == ("new_failure", "oom")
    assert "and 1 of " in row["note"]


def test_a_file_that_fails_to_load_a_few_times_is_not_blamed_on_the_change(outcome):
    assert outcome.rows["time_loaded"]["status"] in ("compared", "flaky")
    assert outcome.verdict("time_loaded") == "unchanged"
