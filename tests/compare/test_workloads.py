"""Whose benchmark files run, when the pull request changes them."""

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
    "benchmarks/test_lib.py": """
        import lib
        def test_resized(benchmark): benchmark(lib.work, 2000)
        def test_renamed_api(benchmark): benchmark(lib.old_name)
        def test_new_argument(benchmark): benchmark(lib.widened)
        def test_enlarged(benchmark): benchmark(lib.grow, 1000)
        def test_removed(benchmark): benchmark(lib.work, 10)
        def test_newly_skipped(benchmark): benchmark(lib.work, 10)
        def test_repaired(benchmark): benchmark(lib.misspelt)
        def test_bad_edit(benchmark): benchmark(lib.work, 10)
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
    "benchmarks/test_lib.py": """
        import lib, pytest
        def test_resized(benchmark): benchmark(lib.work, 20000)
        def test_renamed_api(benchmark): benchmark(lib.new_name)
        def test_new_argument(benchmark): benchmark(lib.widened, scale=1)
        def test_enlarged(benchmark): benchmark(lib.grow, 400_000_000)
        @pytest.mark.skip(reason="too slow")
        def test_newly_skipped(benchmark): benchmark(lib.work, 10)
        def test_repaired(benchmark): benchmark(lib.repaired)
        def test_bad_edit(benchmark): benchmark(lib.work, "10")
        def test_added_for_old_code(benchmark): benchmark(lib.work, 2000)
        def test_added_for_new_code(benchmark): benchmark(lib.new_name)
        def test_added_oversized(benchmark): benchmark(lib.grow, 400_000_000)
    """,
    "benchmarks/test_new_import.py": """
        from lib import new_name
        def test_added_in_new_file(benchmark): benchmark(new_name)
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
        ("test_resized", "head", "unchanged"),
        ("test_added_for_old_code", "head", "unchanged"),
        ("test_repaired", "head", "unchanged"),
        ("test_new_argument", "base", "worse"),
        ("test_renamed_api", "own", "unchanged"),
    ],
)
def test_both_sides_run_the_same_files_where_they_can(outcome, name, workload, verdict):
    row = outcome.rows[name]
    assert (row["status"], row["workload"]) == ("compared", workload)
    assert outcome.verdict(name) == verdict


@pytest.mark.parametrize("name", ["test_added_for_new_code", "test_added_in_new_file"])
def test_added_means_that_base_cannot_run_it(outcome, name):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]) == ("added", None)
    assert row["metrics"]["time"]["base"] is row["metrics"]["time"]["ratio"] is None
    assert row["metrics"]["time"]["head"] > 0


@pytest.mark.parametrize(
    ("name", "kind"),
    [("test_enlarged", "oom"), ("test_added_oversized", "oom"), ("test_bad_edit", "error")],
)
def test_a_benchmark_that_the_change_breaks_on_both_sides_is_its_failure(outcome, name, kind):
    row = outcome.rows[name]
    assert (row["status"], row["failure"]["kind"]) == ("new_failure", kind)


def test_removed_and_skipped(outcome):
    assert outcome.rows["test_removed"]["status"] == "removed"
    skipped = outcome.rows["test_newly_skipped"]
    assert (skipped["status"], skipped["note"]) == ("skipped", "too slow")


def test_the_report_names_the_changed_benchmark_files(outcome):
    assert outcome.report["changed_benchmark_files"] == [
        "benchmarks/test_lib.py",
        "benchmarks/test_new_import.py",
    ]
