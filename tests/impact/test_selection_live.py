"""What real runs make of touched and untouched benchmarks."""

import pytest

from in_process import compare
from live_worker import bare_python
from projects import make_repo, write

LIBRARY = """
    import functools, itertools, pathlib, sqlite3, time
    from concurrent.futures import ThreadPoolExecutor

    STEPS, POOL = itertools.count(1), ThreadPoolExecutor(1)

    @functools.cache
    def pause(): return {pause}
    def wait(): time.sleep(pause())
    def flush(): time.sleep(30 * {pause})
    def step(): time.sleep(0.0005); next(STEPS) % 60 or flush()
    def in_thread(): time.sleep({pause})
    def idle(): time.sleep(0.0005)
    def never_run(): return {pause}
    def in_c():
        table = sqlite3.connect(pathlib.Path(__file__).with_name("table.db"))
        table.execute("select 1 from sqlite_master")
    """
SUITE = """
    import lib
    hidden = lambda name: getattr(lib, name[::-1])
    def time_a_fills_the_cache(): hidden("tiaw")()
    def time_b_finds_it_full(): hidden("tiaw")()
    def time_c_starts_the_pool(): lib.POOL.submit(lib.idle).result()
    def time_d_reuses_the_pool(): lib.POOL.submit(hidden("daerht_ni")).result()
    def time_idle(): lib.idle()
    def time_rare(): lib.step()
    def time_reads_in_c():
        try: lib.in_c()
        except lib.sqlite3.DatabaseError: pass
    """
UNTOUCHED = {"time_c_starts_the_pool", "time_idle"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("python"))


def library(pause):
    return {"lib.py": LIBRARY.format(pause=pause), "table.db": f"{pause:200}"}


def test_skip_drops_only_what_is_shown_to_be_untouched(tmp_path, python):
    repo = make_repo(
        tmp_path / "repo", {**library(0.0005), "benchmarks/it.py": SUITE}, library(0.005)
    )
    outcome = compare(repo, "--untouched", "skip", "--python", python)
    rows = outcome.rows
    assert {name for name, row in rows.items() if row["touched"] is False} == UNTOUCHED
    assert {(rows[name]["status"], len(rows[name]["metrics"])) for name in UNTOUCHED} == {
        ("skipped", 0)
    }
    assert "reads table.db" in rows["time_reads_in_c"]["touched_by"]
    for name in ("time_b_finds_it_full", "time_d_reuses_the_pool", "time_rare"):
        assert outcome.verdict(name) == "worse"
        assert f"Confirmed: benchmarks/it.py::{name} is worse" in outcome.stderr
    coverage = outcome.report["coverage"]
    assert (coverage["changed"], coverage["covered"]) == (4, 3)
    assert [each["function"] for each in coverage["uncovered"]] == ["never_run"]


def test_a_cache_on_disk_does_not_hide_the_change_from_its_other_readers(tmp_path, python):
    suite = """
        import lib
        class Suite:
            def setup_cache(self): return lib.size()
            def track_first(self, size): return size
            def track_second(self, size): return size
        def track_other(): return 1
        """
    files = {"lib.py": "def size(): return 1", "benchmarks/it.py": suite}
    repo = make_repo(tmp_path / "repo", files, {"lib.py": "def size(): return 9"})
    rows = compare(repo, "--untouched", "skip", "--python", python).rows
    assert [row["touched"] for row in rows.values()] == [True, True, False]


@pytest.mark.parametrize("schedule", ["auto", "one-at-a-time"])
def test_a_change_that_no_benchmark_runs_gets_a_check_and_no_all_clear(tmp_path, python, schedule):
    files = {"lib.py": "def f(): pass", "benchmarks/it.py": "import lib\ndef time_f(): lib.f()"}
    repo = make_repo(tmp_path / "repo", files, {"lib.py": "def f(): pass\ndef g(): return 1"})
    outcome = compare(repo, "--python", python, "--schedule", schedule, "--threshold", "500%")
    row, comment = outcome.rows["time_f"], (outcome.out / "comment.md").read_text()
    assert (outcome.status, row["status"], row["touched"]) == (0, "compared", False)
    assert (outcome.verdict("time_f"), outcome.verdict("time_f", "memory")) == ("unchanged",) * 2
    assert "no measurable effect" not in comment
    assert "no benchmark runs" in comment.lower()


def test_with_skip_docs_alone_pass_and_run_nothing(tmp_path, python):
    files = {"README.md": "Old", "benchmarks/it.py": "def time_it(): raise SystemExit"}
    repo = make_repo(tmp_path / "repo", files, {"README.md": "New"})
    outcome = compare(repo, "--untouched", "skip", "--python", python)
    assert (outcome.status, outcome.rows["time_it"]["status"]) == (0, "skipped")
    assert "touches none" in outcome.stdout or "does not touch" in outcome.stdout


def test_the_check_catches_a_gross_change_that_no_footprint_shows(tmp_path, python):
    suite = """
        import os, time
        def time_it(): time.sleep(os.path.getsize(os.path.dirname(__file__) + "/../pause") / 1000)
        """
    repo = make_repo(
        tmp_path / "repo", {"pause": "x", "benchmarks/it.py": suite}, {"pause": "x" * 9}
    )
    outcome = compare(repo, "--python", python)
    assert (outcome.status, outcome.rows["time_it"]["touched"]) == (1, False)


def test_benchmarks_that_are_broken_on_both_sides_share_their_workers(tmp_path, python):
    suite = """
        import os
        open(os.environ["LOG"], "a").write("start\\n")
        def time_it(number): raise ValueError(number)
        time_it.params = list(range(12))
        """
    repo, log = make_repo(tmp_path / "repo", {"benchmarks/it.py": suite}, {}), tmp_path / "log"
    outcome = compare(repo, "--python", python, env={"LOG": str(log)})
    assert [row["status"] for row in outcome.rows.values()] == ["broken_on_base"] * 12
    assert len(log.read_text().split()) == 6


def test_benchmarks_that_share_a_changed_result_do_not_each_cost_new_workers(tmp_path, python):
    suite = """
        import lib, os
        open(os.environ["LOG"], "a").write("start\\n")
        def track_it(number): return lib.load()
        track_it.params = list(range(12))
        def track_other(): return 1
        """
    library = "import functools\n@functools.cache\ndef load(): return {}"
    files = {"lib.py": library.format("2"), "benchmarks/it.py": suite}
    repo, log = (
        make_repo(tmp_path / "repo", files, {"lib.py": library.format("+2")}),
        tmp_path / "log",
    )
    rows = compare(repo, "--python", python, env={"LOG": str(log)}).rows
    assert [row["touched"] for row in rows.values()] == [True] * 12 + [False]
    assert len(log.read_text().split()) <= 12


def test_a_function_that_comes_with_its_benchmark_is_covered(tmp_path, python):
    files = {"lib.py": "", "benchmarks/it.py": "import lib\ndef track_old(): return 1\n"}
    added = {
        "lib.py": "def new(): return 1\ndef unused(): pass",
        "benchmarks/it.py": f"{files['benchmarks/it.py']}def track_new(): return lib.new()",
    }
    outcome = compare(
        make_repo(tmp_path / "repo", files, added), "--python", python, "--untouched", "skip"
    )
    coverage = outcome.report["coverage"]
    assert (outcome.status, coverage["changed"], coverage["covered"]) == (0, 2, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"lib.py": "def size(): return {}\nimport numpy\nSIZE = size()"},
        {
            "lib.py": "import numpy\nSIZE = numpy.SIZE",
            "plugin.py": "def size(): return {}",
            "../path/numpy.py": "import plugin\nSIZE = plugin.size()",
        },
    ],
    ids=["after it", "inside it"],
)
def test_what_the_project_runs_around_a_large_librarys_import_is_recorded(tmp_path, python, files):
    write(tmp_path, {"path/numpy.py": files.get("../path/numpy.py", "")})
    base, head = (
        {name: text.format(size) for name, text in files.items() if not name.startswith("..")}
        for size in (1, 9)
    )
    suite = "import gc, lib\ndef track_it(): return lib.SIZE * gc.isenabled()"
    repo = make_repo(tmp_path / "repo", {**base, "benchmarks/it.py": suite}, head)
    env = {"PYTHONPATH": str(tmp_path / "path")}
    row = compare(repo, "--untouched", "skip", "--python", python, env=env).rows["track_it"]
    assert row["touched"] and row["metrics"]["value"]["head"] == 9
