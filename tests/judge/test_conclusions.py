import pytest

from drperf.judge import judge
from drperf.model import (
    Failure,
    Measurement,
    Reading,
    Readings,
    Run,
    ThresholdRule,
    Thresholds,
    TimeSample,
    ValueSamples,
)


def timed(name, ratio, status="compared", pairs=8):
    sample = TimeSample(base=(1.0,) * 10, head=(ratio,) * 10)
    return Measurement(id=name, status=status, time=(sample,) * pairs)


def conclusion(*rows, thresholds=None, problems=()):
    run = Run(base="a" * 40, head="b" * 40, benchmarks=rows, problems=problems)
    return judge(run, thresholds or Thresholds()).conclusion


@pytest.mark.parametrize(
    "status", ["skipped", "added", "removed", "flaky", "fixed", "broken_on_base"]
)
def test_these_allow_a_pass_only_beside_a_comparison(status):
    row = Measurement(id="other", status=status)
    assert conclusion(row, timed("same", 1.0)) == "pass"
    assert conclusion(row) == "incomplete"


@pytest.mark.parametrize("status", ["unmeasured", "compared"])
def test_a_row_without_samples_is_missing_evidence(status):
    assert conclusion(Measurement(id="x", status=status), timed("same", 1.0)) == "incomplete"


def test_a_row_with_one_side_is_missing_evidence():
    half = Measurement(id="x", status="compared", time=(TimeSample(base=(1.0,)),))
    assert conclusion(half) == conclusion(half, timed("same", 1.0)) == "incomplete"


@pytest.mark.parametrize("unit", [1e-9, 0.001, 0.7, 1, 3, 1000])
def test_a_count_that_grows_by_exactly_the_threshold_is_flagged(unit):
    values = ValueSamples(unit="cycles", base=(100 * unit,) * 3, head=(103 * unit,) * 3)
    readings = Readings(unit="", base=Reading(value=100 * unit), head=Reading(value=103 * unit))
    assert conclusion(Measurement(id="x", status="compared", values={"n": values})) == "fail"
    assert conclusion(Measurement(id="x", status="compared", readings={"n": readings})) == "fail"


def test_a_problem_rules_out_a_pass_but_not_a_fail():
    assert conclusion(timed("same", 1.0), problems=("budget",)) == "incomplete"
    assert conclusion(timed("slow", 2.0), problems=("budget",)) == "fail"


def test_one_regression_fails_however_much_else_improved():
    assert conclusion(timed("slow", 1.2), timed("fast", 0.1)) == "fail"
    assert conclusion(Measurement(id="x", status="new_failure"), timed("fast", 0.1)) == "fail"


def test_two_pairs_flag_nothing():
    assert conclusion(timed("slow", 10.0, pairs=2)) == "pass"


def test_an_override_changes_only_the_benchmarks_that_it_names():
    thresholds = Thresholds(rules=(ThresholdRule(pattern="io", metric="time", value=0.5),))
    assert conclusion(timed("test_io", 1.2), thresholds=thresholds) == "pass"
    assert conclusion(timed("test_sum", 1.2), thresholds=thresholds) == "fail"


@pytest.mark.parametrize(("broken", "expected"), [(2, "pass"), (3, "incomplete")])
def test_a_suite_that_is_mostly_broken_on_both_sides_does_not_pass(broken, expected):
    failure = Failure(kind="error", message="ModuleNotFoundError: No module named 'scipy'")
    rows = [
        Measurement(id=f"b{n}", status="broken_on_base", failure=failure) for n in range(broken)
    ]
    run = Run(base="a" * 40, head="b" * 40, benchmarks=(*rows, timed("x", 1.0), timed("y", 1.0)))
    report = judge(run, Thresholds())
    assert report.conclusion == expected
    assert ["scipy" in problem for problem in report.problems] == [True] * (expected != "pass")
    # One shard's share of a larger suite proves nothing.
    assert judge(run.model_copy(update={"suite_size": 10}), Thresholds()).conclusion == "pass"
