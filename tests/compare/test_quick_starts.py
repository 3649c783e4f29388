"""Later pairs are forked from a server that has the libraries loaded. That must change nothing."""

import json
import os
from dataclasses import replace

import pytest

from drperf.measure.plan.attempts import Recompile
from in_process import NO_DEADLINE, compare, drperf, executor, first_pair
from projects import make_repo

# Each run of the benchmark leaves a line that says how its process began.
WITNESS = """
    import json, os, sys
    early = "numpy" in sys.modules
    import lib

    def track_start():
        facts = {"early": early, "side": lib.SIDE, "pid": os.getpid(), **lib.facts()}
        with open(os.environ["LOG"], "a") as log:
            print(json.dumps(facts), file=log)
        return 1

    def time_it(): lib.work()
"""
LIBRARY = """
    import os, tempfile
    {imports}
    SIDE = "{side}"
    def work(): return sum(range(2000))
    STARTED_IN = os.getcwd()
    def facts():
        return dict(cwd=STARTED_IN == os.path.dirname(__file__), tmp=tempfile.gettempdir())
"""


def witnessed(tmp_path, base, head, suite=WITNESS):
    repo = make_repo(
        tmp_path / "repo",
        {"lib.py": LIBRARY.format(imports=base, side="base"), "benchmarks/it.py": suite},
        {"lib.py": LIBRARY.format(imports=head, side="head")},
    )
    log = tmp_path / "log"
    outcome = compare(repo, "--threshold", "300%", "--untouched", "measure", env={"LOG": str(log)})
    return outcome, [json.loads(line) for line in log.read_text().splitlines()]


def test_forked_workers_are_new_processes_on_their_own_side(tmp_path):
    outcome, runs = witnessed(tmp_path, "import numpy", "import numpy")
    assert outcome.verdict("time_it") == outcome.verdict("time_it", "memory") == "unchanged"
    assert [run["early"] for run in runs] == [False, False] + [True] * (len(runs) - 2)
    assert sum(run["side"] == "head" for run in runs) == len(runs) / 2 >= 3
    assert len({run["pid"] for run in runs}) == len({run["tmp"] for run in runs}) == len(runs)
    assert all(run["cwd"] for run in runs)


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("", "import numpy"),
        ("import numpy", "os.environ['OPENBLAS_CORETYPE'] = 'Haswell'; import numpy"),
    ],
    ids=["only head imports it", "head sets a variable first"],
)
def test_a_library_is_not_imported_early_if_that_could_hide_the_change(tmp_path, base, head):
    _, runs = witnessed(tmp_path, base, head)
    assert len(runs) >= 6
    assert not any(run["early"] for run in runs)


@pytest.mark.parametrize("trouble", ["assert not early", "early and os._exit(1)"])
def test_what_fails_only_after_a_fork_is_measured_without_one(tmp_path, trouble):
    suite = WITNESS.replace("    import lib\n", f"    import lib\n    {trouble}\n")
    outcome, _ = witnessed(tmp_path, "import numpy", "import numpy", suite)
    assert (outcome.status, outcome.rows["time_it"]["status"]) == (0, "compared")
    assert outcome.rows["time_it"]["metrics"]["time"]["samples"] >= 3


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_torch_keeps_its_threads_and_cores_where_the_suite_asks(tmp_path):
    suite = """
        import os, torch
        square, cores = torch.rand(900, 900), []

        def step(threads):
            assert torch.get_num_threads() == threads
            square @ square
            cores.append(len(os.sched_getaffinity(0)))

        def test_two(benchmark):
            torch.set_num_threads(2)
            benchmark(step, 2)
            assert cores[-1] > 1

        def test_one(benchmark):
            benchmark(step, 1)
    """
    repo = make_repo(tmp_path / "repo", {"benchmarks/test_it.py": suite}, {})
    with executor(repo) as running:
        two, one = (first_pair(f"benchmarks/test_it.py::test_{name}") for name in ("two", "one"))
        forked = [replace(pair, files=("benchmarks/test_it.py",)) for pair in (one, two)]
        times = [running.run(pair, NO_DEADLINE).time for pair in (two, one, *forked)]
    assert all(time.head for time in times)
    assert times[0].clock == times[3].clock == "wall"


def test_each_side_compiles_into_its_own_folder_and_into_a_new_one_when_asked(tmp_path):
    suite = """
        import os
        print(os.environ["TORCHINDUCTOR_CACHE_DIR"], file=open(os.environ["LOG"], "a"))
        def time_it(): pass
    """
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": suite}, {})
    pair, log = first_pair("benchmarks/it.py::time_it"), tmp_path / "log"
    with executor(repo, {"LOG": str(log)}) as running:
        for attempt in (pair, pair, Recompile(pair.name), pair):
            running.run(attempt, NO_DEADLINE)
            running.end_pass()
    folders = log.read_text().splitlines()
    assert (len(folders), len(set(folders[:4])), len(set(folders))) == (6, 2, 4)


def test_a_fresh_fork_server_has_another_hash_seed(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    suite = """
        import os
        print(hash("text"), file=open(os.environ["LOG"], "a"))
        def time_it(): pass
    """
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": suite}, {})
    forked = replace(first_pair("benchmarks/it.py::time_it"), files=("benchmarks/it.py",))
    log, servers = tmp_path / "log", []
    with executor(repo, {"LOG": str(log)}) as running:
        running.collect(together=False)
        log.write_text("")
        for pair in (forked, forked, replace(forked, fresh_server=True)):
            servers.append(running.run(pair, NO_DEADLINE).time.server)
            running.end_pass()
    hashes = log.read_text().splitlines()
    assert (servers, len(set(hashes[:4])), len(set(hashes))) == ([1, 1, 2], 1, 2)


def test_a_benchmark_with_one_thread_is_pinned_to_one_core(tmp_path):
    suite = """
        import os

        class Suite:
            def time_it(self): self.cores = os.sched_getaffinity(0)
            def teardown(self): assert len(self.cores) == 1
    """
    outcome = compare(make_repo(tmp_path / "repo", {"benchmarks/it.py": suite}, {}))
    assert outcome.rows["Suite.time_it"]["status"] == "compared"


def test_without_linuxs_counters_the_report_says_that_it_used_wall_time(tmp_path):
    hide = """
        import os
        real = os.open
        def opener(path, *args, **kwargs):
            return real(str(path).replace("schedstat", "missing"), *args, **kwargs)
        os.open = opener
    """
    files = {"benchmarks/__init__.py": hide, "benchmarks/it.py": "def time_it(): pass"}
    outcome = compare(make_repo(tmp_path / "repo", files, {}))
    assert {pair["clock"] for pair in outcome.run["benchmarks"][0]["time"]} == {"wall"}
    assert "plain wall time" in outcome.stdout


def test_calibrate_names_the_noisy_benchmark_and_what_to_do(tmp_path):
    suite = """
        import os
        def time_steady(): sum(range(2000))
        size = 200 * 4 ** (os.urandom(1)[0] % 4)
        def time_erratic(): sum(range(size))
        def time_skipped(): pass
        def no_device(): raise NotImplementedError("no device")
        time_skipped.setup = no_device
    """
    repo = make_repo(tmp_path / "repo", {"benchmarks/it.py": suite}, {})
    outcome = drperf("calibrate", out=tmp_path / "out", cwd=repo)
    assert outcome.status == 0
    lines = outcome.stdout.splitlines()
    detects = {line.rpartition("::")[2]: line.split()[0] for line in lines if "::time" in line}
    assert float(detects["time_erratic"][:-1]) > 50 > float(detects["time_steady"][:-1])
    assert detects["time_skipped: no device"] == "-"
    assert 'pattern = "benchmarks/it.py::time_erratic"' in lines
