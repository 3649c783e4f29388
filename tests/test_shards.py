import pytest

from drperf.judge import judge
from drperf.model import (
    ChangedFunction,
    Coverage,
    Measurement,
    Run,
    Settings,
    Thresholds,
    TimeSample,
)
from drperf.storage import shards
from in_process import drperf
from projects import GROSS, make_repo

IDS = [f"test_{i}" for i in range(7)]


def shard(index, count=3, head="b", ids=IDS, ratio=1.0):
    chosen, label = shards.split(ids, index, count)
    time = (TimeSample(base=(0.001,) * 20, head=(0.001 * ratio,) * 20),) * 4
    rows = tuple(Measurement(id=name, status="compared", time=time) for name in sorted(chosen))
    return Run(base="a" * 40, head=head * 40, shard=label, suite_size=len(ids), benchmarks=rows)


def test_all_the_shards_make_the_whole_suite_in_any_order():
    merged = shards.merge([shard(2), shard(3), shard(1)])
    assert merged == shards.merge([shard(1), shard(2), shard(3)])
    assert [row.id for row in merged.benchmarks] == IDS
    assert judge(merged, Thresholds()).conclusion == "pass"


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([shard(1)], "Shards 2/3, 3/3 are missing"),
        ([shard(1), shard(3)], "Shard 2/3 is missing"),
        ([shard(1), shard(2), shard(2), shard(3)], "Shard 2/3 was given 2 times"),
        ([shard(1), shard(2, head="c"), shard(3)], "Shard 2/3 compared ccccccc with aaaaaaa"),
        ([shard(1), shard(2), shard(3), shard(1, 2)], "Shard 1/2 is not one of 3"),
        ([shard(1), shard(2), shard(3, ids=IDS[1:])], "found different benchmarks"),
    ],
)
def test_a_wrong_set_of_shards_is_named_and_is_no_pass(runs, words):
    report = judge(shards.merge(runs), Thresholds())
    assert report.conclusion == "incomplete"
    assert words in " ".join(report.problems)


def test_nothing_that_one_shard_alone_says_is_lost():
    failed = Measurement(id=IDS[1], status="new_failure")
    first = shard(1, 2)
    first = first.model_copy(update={"benchmarks": (*first.benchmarks, failed)})
    other = {"warnings": ("hot",), "settings": Settings(thresholds=Thresholds(default=0.5))}
    other |= {"left_out": ("test_slow",)}
    merged = shards.merge([first, shard(2, 2).model_copy(update=other | {"uncommitted": True})])
    assert (merged.benchmarks[1], merged.warnings) == (failed, ("hot",))
    assert merged.left_out == ("test_slow",)
    assert "different thresholds" in merged.notes[0]
    assert "uncommitted" in merged.problems[0]


def test_a_function_is_covered_if_any_shard_runs_it():
    def missing(names, changed=4):
        functions = [ChangedFunction(file="a.py", function=name, line=1) for name in names]
        return Coverage(changed=changed, covered=changed - len(names), uncovered=functions)

    def merged(*found):
        runs = [shard(i).model_copy(update={"coverage": c}) for i, c in enumerate(found, 1)]
        return shards.merge(runs).coverage

    assert merged(missing("abc"), missing("bcd"), missing("abcd")) == missing("bc")
    assert merged(missing("abc"), missing("bcd")) is None
    assert merged(missing("abc"), None, missing("a")) is None
    assert merged(missing("abc"), missing("a", changed=5), missing("a")) is None


def test_one_shards_problem_is_the_whole_runs():
    troubled = shard(2, 2).model_copy(update={"problems": ("The GPU vanished.",)})
    report = judge(shards.merge([shard(1, 2), troubled]), Thresholds())
    assert (report.conclusion, report.problems) == ("incomplete", ("Shard 2/2: The GPU vanished.",))


def test_runners_that_list_the_suite_in_different_orders_split_it_alike():
    assert shards.split(IDS, 2, 3) == shards.split(IDS[::-1], 2, 3)


def test_the_plan_overrules_what_the_shards_say():
    merged = shards.merge([shard(1, 1, head="c")], commits=("a" * 40, "b" * 40), count=1)
    assert (merged.head, merged.benchmarks) == ("b" * 40, ())
    assert "missing" in shards.merge([shard(1, 1)], count=2).problems[-1]


def test_the_false_alarm_correction_counts_the_whole_suite():
    small = shard(1, 1, ids=IDS[:1], ratio=1.06)
    large = small.model_copy(update={"suite_size": 1000})
    rows = [judge(run, Thresholds()).benchmarks[0] for run in (small, large)]
    assert [row.metrics["time"].verdict for row in rows] == ["worse", "inconclusive"]


def test_shards_are_measured_apart_and_reported_together(tmp_path):
    suite = "import lib\n" + "".join(
        f"def time_{name}(): sum(range(lib.{name}))\n" for name in "ab"
    )
    base = {"lib.py": "a = b = 2000", "benchmarks/it.py": suite}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": "a, b = 2000, 20000"})
    parts = [
        drperf("compare", "--threshold", GROSS, f"--shard={i}/3", out=tmp_path / f"{i}", cwd=repo)
        for i in (1, 2, 3)
    ]
    assert [list(part.rows) for part in parts] == [["time_a"], ["time_b"], []]
    whole = drperf("report", *(part.out for part in parts), out=tmp_path / "whole")
    assert (whole.status, whole.report["problems"]) == (1, [])
    assert (whole.verdict("time_a"), whole.verdict("time_b")) == ("unchanged", "worse")
