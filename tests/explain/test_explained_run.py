"""Pull requests with several causes, measured and explained."""

from contextlib import ExitStack, closing

import pytest

from drperf.explain.memory import memory_places
from drperf.explain.sources import Sources
from drperf.explain.traces import Held
from drperf.github.display.texts import CheckMessage
from drperf.model import Report
from drperf.report.markdown import PullContext, render_comment
from in_process import compare
from live_worker import LiveWorker, bare_python
from projects import make_repo, write

SUITE = """
    import pytest, torch
    from pkg import core, meters, settings

    @pytest.mark.parametrize("size", [80, 160])
    def test_reads(benchmark, size): benchmark(meters.mean, torch.rand(size))
    def test_constant(benchmark): benchmark(core.count, settings.SIZE)
    def test_same(benchmark): benchmark(core.count, 2000)
"""
METERS = """\
import torch

weight = torch.ones(1000, requires_grad=True)

def mean(losses):
    total = {total}
    return total / len(losses)

def forward(batch):
    return (batch * weight).tanh().mean()

class History:
    losses = ()

    def add(self, batch):
        self.losses = [*self.losses[-5:], forward(batch){detach}]
"""
SCRIPT = """
    import lib, torch
    from torch.utils import benchmark

    def check(size, threads):
        assert not torch.is_grad_enabled() and torch.get_num_threads() == threads
        sum(range(size))

    if __name__ == "__main__":
        torch.set_num_interop_threads(1)
        torch.multiprocessing.set_start_method("spawn")
        results = []
        for size, threads in ((2000, 1), (40_000, 2)):
            timer = benchmark.Timer(
                f"check(size, {threads})", "from __main__ import check, size",
                label="sum", sub_label=f"n={size}", description="plain", num_threads=threads,
            )
            with torch.no_grad():
                results.append(timer.blocked_autorange(min_run_time=100))
        benchmark.Compare(results).print()
        print(benchmark.Timer("lib.work()", globals={"lib": lib}).timeit(10**9).median)
"""
LIBRARY = "def work(): return sum(range({} * 5000))"
CONFIG = """
    explain-budget = "5m"
    [[overrides]]
    pattern = "sums.py"
    time = "100%"
"""
BASE = {
    "benchmarks/test_it.py": SUITE,
    "benchmarks/sums.py": SCRIPT,
    "drperf.toml": CONFIG,
    "lib.py": LIBRARY.format(1),
    "pkg/__init__.py": "",
    "pkg/settings.py": "SIZE = 2000",
    "pkg/meters.py": METERS.format(total="losses.sum()", detach=".detach()"),
    "pkg/core.py": "def count(size):\n    return sum(range(size))",
}
HEAD = {
    "lib.py": LIBRARY.format(6),
    "pkg/settings.py": "SIZE = 20000",
    "pkg/meters.py": METERS.format(total="sum(loss.item() for loss in losses)", detach=""),
}

pytestmark = pytest.mark.xdist_group("explained")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return compare(
        make_repo(tmp_path_factory.mktemp("explained") / "repo", BASE, HEAD), explain=True
    )


def first_place(outcome, name, metric):
    places = outcome.rows[name]["explanation"]["places"]
    place = next(place for place in places if place["metric"] == metric)
    return place["file"], place["line"], place["function"]


def test_a_stray_item_is_named_with_its_count(outcome):
    assert first_place(outcome, "test_reads[160]", "time") == ("pkg/meters.py", 6, "mean")
    count = outcome.rows["test_reads[160]"]["explanation"]["counts"][0]
    expected = {"name": "scalar reads", "base": 0, "head": 160, "location": "pkg/meters.py:6"}
    assert count == expected | {"per_call": True}


def test_each_timer_that_a_script_runs_is_a_benchmark(outcome):
    timers = [name for name, row in outcome.rows.items() if "/sums.py::" in row["id"]]
    small, large, changed = timers
    assert (small, large) == ("sum[n=2000, plain, 1 thread]", "sum[n=40000, plain, 2 threads]")
    assert changed == "lib.work()[1 thread]"
    assert [outcome.verdict(name) for name in timers] == ["unchanged", "unchanged", "worse"]
    times = [outcome.rows[name]["metrics"]["time"]["base"] for name in (small, large)]
    assert times[1] > 5 * times[0]


def test_a_benchmark_that_ran_no_changed_line_says_so(outcome):
    assert outcome.rows["test_constant"]["explanation"]["ran_changed_code"] is False
    comment = (outcome.out / "comment.md").read_text()
    assert "`test_it.py::test_constant` ran no changed Python line" in comment


def test_benchmarks_with_no_cause_are_said_in_one_sentence(outcome):
    report = Report.model_validate(outcome.report)
    (row,) = (row for row in report.benchmarks if row.id.endswith("test_constant"))
    twins = (row, row.model_copy(update={"id": f"{row.id}_too"}))
    comment = render_comment(report.model_copy(update={"benchmarks": twins}))
    assert "- ❔ Each of `test_constant`, `test_constant_too` ran no changed" in comment


def test_an_unflagged_benchmark_is_not_profiled(outcome):
    assert outcome.rows["test_same"]["explanation"] is None


def test_one_cause_is_stated_once_with_a_link_and_an_annotation(outcome):
    report = Report.model_validate(outcome.report)
    pull = PullContext(7, "main", "https://example.invalid/o/r")
    comment = render_comment(report, pull)
    (line,) = (line for line in comment.splitlines() if "pkg/meters.py#L6" in line)
    assert "test_reads[80]" in line
    assert "test_reads[160]" in line
    assert "scalar reads 0 → " in comment
    marks = CheckMessage.of_report(report, pull).annotations
    assert (marks[0]["path"], marks[0]["start_line"]) == ("pkg/meters.py", 6)


def test_the_flame_graph_adds_up_to_the_measured_times(outcome):
    (row,) = (row for row in outcome.run["benchmarks"] if row["id"].endswith("[160]"))
    time = outcome.rows["test_reads[160]"]["metrics"]["time"]
    for side in ("base", "head"):
        assert sum(stack[side] for stack in row["stacks"]) == pytest.approx(time[side])


GRAPH = """
    import torch
    from pkg import meters

    history, batch = meters.History(), torch.rand(2000, 1000)
    def time_graph(): history.add(batch)
"""


def weigh(worker):
    """The benchmark's peak memory, and the lines that held it."""
    worker.open("bench/graph.py::time_graph", weigh=True)
    for _ in range(8):
        worker.run(1)
    return worker.ask("close")["peak"], Held.model_validate_json(worker.process.holders()[0])


def test_a_retained_graph_is_blamed_on_its_keeper(tmp_path):
    """With one worker a side, since a whole run would import torch seven times."""
    base, head = tmp_path / "base", tmp_path / "head"
    write(base, BASE | {"bench/graph.py": GRAPH})
    write(head, BASE | {"bench/graph.py": GRAPH} | HEAD)
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(LiveWorker(side))) for side in (base, head)]
        (before, held_before), (after, held_after) = map(weigh, workers)
    assert after > 1.05 * before
    sources = Sources(base, head, list(HEAD))
    first, *_ = memory_places(sources, "memory", held_before, held_after, after - before, None)
    assert (first.file, first.line, first.function) == ("pkg/meters.py", 16, "History.add")


def compare_without_pytest(folder, base, head, *args):
    """With an asv suite, whose workers start in a third of the time."""
    repo = make_repo(folder / "repo", base, head)
    return compare(repo, "--python", bare_python(folder / "bare"), *args, explain=True)


def test_the_verdict_stands_when_the_benchmark_fails_under_the_profiler(tmp_path):
    library = "import sys\ndef work():\n    assert not sys.gettrace()\n    sum(range({}))"
    base = {"lib.py": library.format(2000), "bench/it.py": "import lib\ndef time_it(): lib.work()"}
    outcome = compare_without_pytest(tmp_path, base, {"lib.py": library.format(20000)})
    assert (outcome.status, outcome.verdict("time_it")) == (1, "worse")
    why = outcome.rows["time_it"]["explanation"]
    assert why["note"] == "It did not run under the profiler. On base: AssertionError"
    assert "assert not sys.gettrace()" in (outcome.out / why["log"]).read_text()
    comment = (outcome.out / "comment.md").read_text()
    assert f"was not profiled. {why['note']}. Its output is in `{why['log']}`." in comment


HELPERS = """\
import concurrent.futures, multiprocessing
def decode(n):
    return sum(range(n * {0}))
def augment(n):
    return sum(range(n * {0}))
def load(n):
    return sum(range(n * {0}))
def pool(kind):
    if kind == "threads":
        return concurrent.futures.ThreadPoolExecutor(1)
    return multiprocessing.get_context(kind).Pool(1)
def fetch(helpers, work):
    return list(helpers.map(work, {1}))
"""
HELPERS_SUITE = """
    import lib
    pools = {}
    def run(kind, work):
        lib.fetch(pools.get(kind) or pools.setdefault(kind, lib.pool(kind)), work)
    def time_threads(): run("threads", lib.decode)
    def time_forked(): run("fork", lib.augment)
    def time_spawned(): run("spawn", lib.load)
"""


def test_work_in_threads_and_child_processes_is_named_and_not_the_line_that_waits(tmp_path):
    base = {"lib.py": HELPERS.format(1, "[30_000] * 2"), "bench/it.py": HELPERS_SUITE}
    base["drperf.toml"] = 'explain-budget = "5m"'
    head = {"lib.py": HELPERS.format(10, "(30_000, 30_000)")}
    outcome = compare_without_pytest(tmp_path, base, head)
    found = [first_place(outcome, f"time_{n}", "time") for n in ("threads", "forked", "spawned")]
    assert found == [("lib.py", 3, "decode"), ("lib.py", 5, "augment"), ("lib.py", 7, "load")]
    assert "This runs in a child process" in (outcome.out / "comment.md").read_text()


HOLDING = """\
import time
def load():
    return b"x" * {held}
def work():
    held = load()
    more = b"y" * 60_000_000
    time.sleep(0.2)
def table():
    return b"x" * {refused}
def grow():
    return len(b"x" * {grown})
"""
HOLDING_SUITE = """
    import lib
    def time_killed(): lib.work()
    def time_refused(): lib.table()
    def peakmem_grown(): lib.grow()
"""


def test_more_memory_is_explained_even_when_the_worker_was_killed(tmp_path):
    base = {
        "lib.py": HOLDING.format(held=10, refused=10, grown=10),
        "bench/it.py": HOLDING_SUITE,
        "drperf.toml": 'explain-budget = "5m"',
    }
    head = {"lib.py": HOLDING.format(held=140_000_000, refused=2**60, grown=30_000_000)}
    outcome = compare_without_pytest(tmp_path, base, head, "--memory-limit", "180MiB")
    assert outcome.rows["time_killed"]["failure"]["kind"] == "oom"
    assert first_place(outcome, "time_killed", "memory") == ("lib.py", 3, "load")
    assert outcome.rows["time_refused"]["status"] == "new_failure"
    assert first_place(outcome, "peakmem_grown", "memory") == ("lib.py", 11, "grow")


def test_with_no_time_to_explain_the_verdict_stands_and_the_note_says_how_to_get_more(tmp_path):
    suite = """
        import lib, sys, time
        def time_it():
            if sys.gettrace():  # or a quick machine would finish before the budget is looked at
                time.sleep(60)
            sum(range(lib.N))
    """
    base = {"lib.py": "N = 2000", "bench/it.py": suite, "drperf.toml": 'explain-budget = "1ms"'}
    outcome = compare_without_pytest(tmp_path, base, {"lib.py": "N = 20000"})
    assert outcome.verdict("time_it") == "worse"
    assert "`explain-budget`" in outcome.rows["time_it"]["explanation"]["note"]
