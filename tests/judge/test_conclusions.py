import pytest

from drperf.github.state.acceptance import accept, apply_acceptances
from drperf.judge import judge
from drperf.model import (
    Acceptance,
    Failure,
    Measurement,
    MemorySample,
    Reading,
    Readings,
    Run,
    ThresholdRule,
    Thresholds,
    TimeSample,
    ValueSamples,
    conclude,
)


def timed(name, ratio, status="compared", pairs=8):
    sample = TimeSample(base=(1.0,) * 10, head=(ratio,) * 10)
    return Measurement(id=name, status=status, time=(sample,) * pairs)


def conclusion(*rows, thresholds=None, problems=()):
    run = Run(base="a" * 40, head="b" * 40, benchmarks=rows, problems=problems)
    return judge(run, thresholds or Thresholds()).conclusion


@pytest.mark.parametrize("status", ["skipped", "added", "removed", "fixed", "broken_on_base"])
def test_these_allow_a_pass_only_beside_a_comparison(status):
    row = Measurement(id="other", status=status)
    assert conclusion(row, timed("same", 1.0)) == "pass"
    assert conclusion(row) == "incomplete"


@pytest.mark.parametrize("status", ["unmeasured", "compared", "flaky"])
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


@pytest.mark.parametrize("status", ["compared", "flaky"])
@pytest.mark.parametrize("pairs", [1, 2])
def test_too_few_pairs_flag_nothing_and_clear_nothing(status, pairs):
    assert conclusion(timed("slow", 10.0, status, pairs), timed("same", 1.0)) == "incomplete"


def test_no_threshold_is_offered_as_the_remedy_for_too_few_pairs():
    report = report_on(timed("slow", 1.0, pairs=1), timed("same", 1.0))
    (row,) = (row for row in report.benchmarks if row.id == "slow")
    assert "`budget`" in row.doubt
    assert "threshold" not in row.doubt


def test_a_flaky_row_is_judged_by_the_samples_that_it_gave():
    assert conclusion(timed("slow", 10.0, "flaky"), timed("same", 1.0)) == "fail"
    assert conclusion(timed("sound", 1.0, "flaky"), timed("same", 1.0)) == "pass"


def noisy(centre, spread, **more):
    ratios = [centre * spread, centre / spread] * 20
    pairs = tuple(TimeSample(base=(1.0,) * 10, head=(ratio,) * 10) for ratio in ratios)
    return Measurement(id="noisy", status="compared", time=pairs, **more)


def report_on(*rows):
    return judge(Run(base="a" * 40, head="b" * 40, benchmarks=rows), Thresholds())


@pytest.mark.parametrize(
    ("centre", "spread", "expected"),
    [(1, 1.15, "pass"), (1, 1.5, "incomplete"), (1.1, 1.15, "incomplete"), (0.85, 1.5, "pass")],
)
def test_an_inconclusive_row_must_rule_out_five_times_its_threshold(centre, spread, expected):
    report = report_on(noisy(centre, spread), timed("same", 1.0))
    row = report.benchmarks[0]
    assert (row.metrics["time"].verdict, report.conclusion) == ("inconclusive", expected)
    if expected == "incomplete":
        assert f"up to {row.metrics['time'].interval[1] - 1:.0%} worse" in row.doubt
        assert "threshold" in row.doubt


def test_doubt_goes_by_the_rows_own_threshold():
    thresholds = Thresholds(rules=(ThresholdRule(pattern="noisy", value=0.08),))
    assert conclusion(noisy(1, 1.5), timed("same", 1.0), thresholds=thresholds) == "pass"


def test_a_run_in_which_no_time_got_a_verdict_does_not_pass_on_its_memory():
    report = report_on(noisy(1, 1.15, memory=(MemorySample(base=2**30, head=2**30),) * 3))
    (row,) = report.benchmarks
    assert (row.metrics["memory"].verdict, report.conclusion) == ("unchanged", "incomplete")
    assert row.doubt.startswith("No benchmark got a verdict.")


@pytest.mark.parametrize(("most", "expected"), [(1.1, "pass"), (2, "incomplete")])
def test_peaks_that_disagree_are_a_doubt_if_one_is_far_higher(most, expected):
    heads = [int(share * 2**30) for share in (most, most, 1)]
    peaks = tuple(MemorySample(base=2**30, head=head, alone=True) for head in heads)
    report = report_on(timed("x", 1.0).model_copy(update={"memory": peaks}))
    assert report.benchmarks[0].metrics["memory"].verdict == "inconclusive"
    assert report.conclusion == expected


@pytest.mark.parametrize(("higher", "expected"), [(True, "incomplete"), (False, "pass")])
def test_doubt_looks_the_way_that_is_worse(higher, expected):
    figures = ValueSamples(unit="s", higher_is_better=higher, base=(9, 9, 9), head=(2, 4, 6))
    row = Measurement(id="x", status="compared", values={"n": figures})
    report = report_on(row, timed("same", 1.0))
    assert report.benchmarks[0].metrics["n"].verdict == "inconclusive"
    assert report.conclusion == expected


def test_an_accepted_doubt_is_no_bar():
    (row,) = report_on(noisy(1, 1.5)).benchmarks
    accepted = row.model_copy(update={"accepted": Acceptance(by="a", reason="noisy")})
    assert (conclude([row], ()), conclude([accepted], ())) == ("incomplete", "pass")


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


@pytest.mark.parametrize(
    ("ratio", "spread", "expected"), [(1.08, 0.02, "pass"), (1.2, 0.3, "incomplete")]
)
def test_drift_between_another_tools_runs_is_no_doubt_in_itself(ratio, spread, expected):
    def reading(value):
        return Reading(value=value, samples=[value * (1 + spread * n) for n in (-1, 0, 1) * 2])

    times = Readings(unit="s", timed=True, base=reading(1), head=reading(ratio))
    report = report_on(
        Measurement(id="x", status="compared", readings={"time": times}), timed("y", 1)
    )
    time = report.benchmarks[0].metrics["time"]
    assert (time.verdict, report.conclusion) == ("inconclusive", expected)
    assert time.interval[1] > 1.15


@pytest.mark.parametrize(
    ("head", "expected"), [(50, "incomplete"), (85, "pass"), (0, "incomplete")]
)
def test_a_large_change_that_has_no_direction_is_a_doubt(head, expected):
    score = ValueSamples(unit="", base=(90,) * 3, head=(head,) * 3)
    report = report_on(
        Measurement(id="x", status="compared", values={"value": score}), timed("y", 1)
    )
    assert report.benchmarks[0].metrics["value"].verdict == "inconclusive"
    assert report.conclusion == expected


def test_accepting_one_metric_does_not_hide_a_later_doubt_about_another():
    peaks = {"memory": (MemorySample(base=2**30, head=2**31),) * 3}
    first = report_on(timed("x", 1.0).model_copy(update=peaks))
    later = report_on(timed("x", 10.0, pairs=2).model_copy(update=peaks))
    terms = [accept(first.benchmarks, Thresholds(), "a", "more memory")]
    assert [apply_acceptances(each, terms).conclusion for each in (first, later)] == [
        "pass",
        "fail",
    ]


def test_a_suites_figure_may_have_the_name_of_a_peak():
    figures = ValueSamples(unit="B", base=(9, 9, 9), head=(5, 20, 60))
    row = Measurement(id="x", status="compared", values={"gpu_memory": figures})
    assert report_on(row, timed("y", 1.0)).conclusion == "incomplete"
