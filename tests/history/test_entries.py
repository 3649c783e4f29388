"""What is stored of a comparison's rows."""

import pytest

from drperf.config import Config
from drperf.history.entries import entry_for, says_anything, selection_of
from drperf.history.renames import find_renames
from drperf.model import Metric, Report, Result, Run, Settings
from drperf.model.entry import Wanted
from drperf.workspace.git import Repository
from projects import make_repo

BASE, HEAD = "a" * 40, "b" * 40


def time(ratio, verdict="unchanged", **fields):
    interval = ratio / 1.02, ratio * 1.02
    return Metric(
        unit="s", base=1, head=ratio, ratio=ratio, interval=interval, verdict=verdict, **fields
    )


def stored(metrics=None, status="compared", untouched="check", **fields):
    shared = {"base": BASE, "head": HEAD, "settings": Settings(untouched=untouched)}
    row = Result(id="it", status=status, metrics=metrics or {}, **fields)
    report = Report(**shared, conclusion="pass", benchmarks=[row])
    return entry_for(Wanted(base=BASE, commit=HEAD), Run(**shared, benchmarks=()), report, "", None)


@pytest.mark.parametrize(
    ("metric", "fields", "ratio", "error", "untouched"),
    [
        (time(1.02), {"touched": True}, 1.02, 0.01, False),
        (time(1.06), {"touched": False}, 1, 0, True),  # a short check's noise
        (time(1.5, "worse"), {"touched": False}, 1.5, 0.01, False),  # which the footprints missed
        (time(1.02), {"touched": False, "untouched": "measure"}, 1.02, 0.01, False),
        (time(3, "worse"), {"workload": "own"}, None, 0, False),  # the sides did different work
        (Metric(unit="s", base=1, head=1.3, ratio=1.3), {}, 1.3, 0.26, False),  # one pair
        (Metric(unit="s", base=None, head=1), {"status": "added"}, None, 0, False),
        (Metric(unit="s", base=0, head=0, verdict="unchanged"), {}, 1, 0, False),
    ],
)
def test_a_ratio_is_stored_only_as_far_as_it_can_be_trusted(
    metric, fields, ratio, error, untouched
):
    (row,) = stored({"time": metric}, **fields).benchmarks
    assert (row.metrics["time"].ratio, row.metrics["time"].error, row.untouched) == (
        ratio,
        error,
        untouched,
    )


def test_a_change_with_no_ratio_keeps_its_verdict_and_one_odd_peak_is_not_trusted():
    jump = Metric(unit="", base=0, head=50, verdict="worse")
    odd = Metric(unit="B", base=12e6, head=6e6, ratio=0.5, verdict="unchanged")
    found = stored({"breaks": jump, "memory": odd}).benchmarks[0].metrics
    assert (found["breaks"].before, found["breaks"].verdict) == (0, "worse")
    assert found["memory"].error == 0.69


def test_only_a_slow_first_call_has_a_series_and_only_a_confirmed_change_moves_it():
    quick = Metric(unit="s", base=0.01, head=0.02, ratio=2, verdict="unchanged")
    assert stored({"first_call": quick, "leak": quick}).benchmarks[0].metrics == {}
    for metric, ratio in ((time(1.3), 1), (time(3, "worse"), 3)):
        assert stored({"first_call": metric}).benchmarks[0].metrics["first_call"].ratio == ratio


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"status": "new_failure"}, True),
        ({"status": "skipped", "touched": False}, True),
        ({"status": "skipped"}, False),
        ({"status": "unmeasured"}, False),
        ({"status": "broken_on_base"}, False),
    ],
)
def test_a_run_that_may_be_the_runners_fault_tracks_nothing(fields, says):
    assert says_anything(stored(**fields)) is says


def test_only_what_chooses_benchmarks_makes_another_selection():
    tables = [{}, {"k": "a"}, {"shard": "1/2"}, {"scripts": [{"run": "a.py"}]}]
    assert len({selection_of(Config.read(table, "")) for table in tables}) == len(tables)
    assert selection_of(Config.read({"threshold": "9%", "budget": "1h"}, "")) == ""


def test_a_rename_or_a_move_is_followed_only_where_there_is_no_doubt(tmp_path):
    def suite(**bodies):
        return "".join(
            f"def {name}(benchmark):\n    benchmark({body})\n" for name, body in bodies.items()
        )

    script = "".join(f"step({number})\n" for number in range(20))
    before = suite(
        old="sum", moves="max", twin="min", other_twin="min", replaced="abs", stays="id", gone="id"
    )
    after = suite(new="sum", lone="min", unlike="len", stays="id")
    head = {"a.py": after, "b.py": suite(moves="max"), "train.py": None, "fit.py": script}
    repo = make_repo(tmp_path / "repo", {"a.py": before, "train.py": script}, head)
    gone = ["old[1]", "old[2]", "moves", "twin", "other_twin", "replaced", "gone"]
    present = ["new[1]", "new[3]", "lone", "unlike", "stays"]
    assert find_renames(
        Repository(repo),
        "main",
        "pr",
        [*(f"a.py::{name}" for name in gone), "train.py::step"],
        [*(f"a.py::{name}" for name in present), "b.py::moves", "fit.py::step"],
    ) == {
        "a.py::new[1]": "a.py::old[1]",
        "b.py::moves": "a.py::moves",
        "fit.py::step": "train.py::step",
    }
