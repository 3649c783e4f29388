"""One pull request with several causes, measured and explained."""

import pytest

from drperf.github.display.texts import CheckMessage
from drperf.model import Report
from drperf.report.markdown import PullContext, render_comment
from projects import compare, make_repo

SUITE = """
    import pytest, torch
    from pkg import core, meters, settings

    @pytest.mark.parametrize("size", [80, 160])
    def test_reads(benchmark, size): benchmark(meters.mean, torch.rand(size))
    def test_constant(benchmark): benchmark(core.count, settings.SIZE)
    def test_graph(benchmark): benchmark(meters.History().add, torch.rand(2000, 1000))
    def test_oom(benchmark): benchmark(core.table)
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
CORE = """\
def count(size):
    return sum(range(size))

def table():
    index = b"x" * {index}
    return index + b"x" * {rest}
"""
BASE = {
    "benchmarks/test_it.py": SUITE,
    "pkg/__init__.py": "",
    "pkg/settings.py": "SIZE = 2000",
    "pkg/meters.py": METERS.format(total="losses.sum()", detach=".detach()"),
    "pkg/core.py": CORE.format(index=10, rest=10),
}
HEAD = {
    "pkg/settings.py": "SIZE = 20000",
    "pkg/meters.py": METERS.format(total="sum(loss.item() for loss in losses)", detach=""),
    "pkg/core.py": CORE.format(index=10, rest=2**60),
}

pytestmark = pytest.mark.xdist_group("explained")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    config = {"drperf.toml": 'explain-budget = "5m"\n[[overrides]]\nmemory = "5%"'}
    repo = make_repo(tmp_path_factory.mktemp("explained") / "repo", BASE | config, HEAD)
    return compare(repo)


def first_place(outcome, name, metric):
    places = outcome.rows[name]["explanation"]["places"]
    place = next(place for place in places if place["metric"] == metric)
    return place["file"], place["line"], place["function"]


def test_a_stray_item_is_named_with_its_count(outcome):
    assert first_place(outcome, "test_reads[160]", "time") == ("pkg/meters.py", 6, "mean")
    count = outcome.rows["test_reads[160]"]["explanation"]["counts"][0]
    assert count == {"name": "scalar reads", "base": 0, "head": 160, "location": "pkg/meters.py:6"}


def test_a_retained_graph_is_blamed_on_its_keeper(outcome):
    assert first_place(outcome, "test_graph", "memory") == ("pkg/meters.py", 16, "History.add")


def test_a_benchmark_that_ran_no_changed_line_says_so(outcome):
    assert outcome.rows["test_constant"]["explanation"]["ran_changed_code"] is False
    assert "`test_constant` ran no changed Python line" in (outcome.out / "comment.md").read_text()


def test_an_unflagged_benchmark_is_not_profiled(outcome):
    assert outcome.rows["test_same"]["explanation"] is None
    assert outcome.rows["test_oom"]["status"] == "new_failure"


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


def test_the_verdict_stands_when_the_benchmark_fails_under_the_profiler(tmp_path):
    library = "import sys\ndef work():\n    assert not sys.gettrace()\n    sum(range({}))"
    suite = "import lib\ndef test_it(benchmark): benchmark(lib.work)"
    base = {"lib.py": library.format(2000), "benchmarks/test_it.py": suite}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": library.format(20000)})
    outcome = compare(repo)
    assert (outcome.status, outcome.verdict("test_it")) == (1, "worse")
    assert "did not run under the profiler" in outcome.rows["test_it"]["explanation"]["note"]


def test_an_oom_names_what_was_held_when_the_worker_was_killed(tmp_path):
    library = """\
import time
def load():
    return b"x" * {}
def work():
    held = load()
    more = b"y" * 60_000_000
    time.sleep(0.2)
"""
    suite = "import lib\ndef test_it(benchmark): benchmark(lib.work)"
    base = {"lib.py": library.format(10), "benchmarks/test_it.py": suite}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": library.format(120_000_000)})
    outcome = compare(repo, "--memory-limit", "180MiB")
    assert outcome.rows["test_it"]["failure"]["kind"] == "oom"
    assert first_place(outcome, "test_it", "memory") == ("lib.py", 3, "load")


def test_with_no_time_to_explain_the_verdict_stands_and_the_note_says_how_to_get_more(tmp_path):
    suite = "import lib\ndef test_it(benchmark): benchmark(sum, range(lib.N))"
    base = {
        "lib.py": "N = 2000",
        "bench/test_it.py": suite,
        "drperf.toml": 'explain-budget = "1ms"',
    }
    outcome = compare(make_repo(tmp_path / "repo", base, {"lib.py": "N = 20000"}))
    assert outcome.verdict("test_it") == "worse"
    assert "`explain-budget`" in outcome.rows["test_it"]["explanation"]["note"]
