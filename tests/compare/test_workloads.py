"""Whose benchmark files run, when the pull request changes them. asv's start the quickest."""

import pytest

from in_process import compare
from projects import make_repo

BASE = {
    "lib.py": """
        def work(n): return sum(range(n))
        def old_name(): return work(2000)
        def grow(size): return len(b"x" * size)
        def widened(): return work(2000)
        def repaired(): return work(2000)
    """,
    "benchmarks/__init__.py": "",
    "benchmarks/bench_lib.py": """
        import lib
        def time_resized(): lib.work(2000)
        def time_renamed_api(): lib.old_name()
        def time_new_argument(): lib.widened()
        def time_enlarged(): lib.grow(1000)
        def time_removed(): lib.work(10)
        def time_newly_skipped(): lib.work(10)
        def time_repaired(): lib.misspelt()
        def time_bad_edit(): lib.work(10)
    """,
}
HEAD = {
    "lib.py": """
        def work(n): return sum(range(n))
        def new_name(): return work(2000)
        def grow(size): return len(b"x" * size)
        def widened(scale=1): return work(20000)
        def repaired(): return work(2000)
    """,
    "benchmarks/bench_lib.py": """
        import lib
        def time_resized(): lib.work(20000)
        def time_renamed_api(): lib.new_name()
        def time_new_argument(): lib.widened(scale=1)
        def time_enlarged(): lib.grow(400_000_000)
        def time_newly_skipped(): lib.work(10)
        def too_slow(): raise NotImplementedError("too slow")
        time_newly_skipped.setup = too_slow
        def time_repaired(): lib.repaired()
        def time_bad_edit(): lib.work("10")
        def time_added_for_old_code(): lib.work(2000)
        def time_added_for_new_code(): lib.new_name()
        def time_added_oversized(): lib.grow(400_000_000)
    """,
    "benchmarks/bench_new_import.py": """
        from lib import new_name
        DATA = b"x" * 30_000_000
        def time_added_in_new_file(): new_name()
    """,
}

pytestmark = pytest.mark.xdist_group("workloads")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("workloads") / "repo", BASE, HEAD)
    return compare(repo, "--memory-limit", "250MiB")


@pytest.mark.parametrize(
    ("name", "workload", "verdict"),
    [
        ("time_resized", "head", "unchanged"),
        ("time_added_for_old_code", "head", "unchanged"),
        ("time_repaired", "head", "unchanged"),
        ("time_new_argument", "base", "worse"),
        ("time_renamed_api", "own", "unchanged"),
    ],
)
def test_both_sides_run_the_same_files_where_they_can(outcome, name, workload, verdict):
    row = outcome.rows[name]
    assert (row["status"], row["workload"]) == ("compared", workload)
    assert outcome.verdict(name) == verdict


@pytest.mark.parametrize("name", ["time_added_for_new_code", "time_added_in_new_file"])
def test_added_means_that_base_cannot_run_it(outcome, name):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]) == ("added", None)
    assert row["metrics"]["time"]["base"] is row["metrics"]["time"]["ratio"] is None
    assert row["metrics"]["time"]["head"] > 0


@pytest.mark.parametrize(
    ("name", "kind"),
    [("time_enlarged", "oom"), ("time_added_oversized", "oom"), ("time_bad_edit", "error")],
)
def test_a_benchmark_that_the_change_breaks_on_both_sides_is_its_failure(outcome, name, kind):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]["kind"]) == ("new_failure", kind)


def test_removed_and_skipped(outcome):
    assert outcome.rows["time_removed"]["status"] == "removed"
    skipped = outcome.rows["time_newly_skipped"]
    assert (skipped["status"], skipped["note"]) == ("skipped", "too slow")


def test_the_report_names_the_changed_benchmark_files(outcome):
    assert outcome.report["changed_benchmark_files"] == [
        "benchmarks/bench_lib.py",
        "benchmarks/bench_new_import.py",
    ]


def test_a_new_file_that_base_cannot_load_is_not_charged_to_the_other_benchmarks(outcome):
    assert outcome.verdict("time_resized", "memory") == "unchanged"
