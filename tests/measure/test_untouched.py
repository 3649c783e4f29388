"""What the plan gives a benchmark for its reach, and when such a run passes."""

from dataclasses import replace

import pytest
from outcomes import MIB, NAME, PASS, POLICY, failed, passes, play

from drperf.impact.verdict import Reach
from drperf.judge import judge
from drperf.judge.metrics import findings
from drperf.measure.execute.turns import is_steady
from drperf.measure.plan.attempts import Check, Pair
from drperf.measure.plan.history import Collected
from drperf.measure.plan.outcomes import Measured, Surveyed
from drperf.measure.workers.replies import Scanned
from drperf.model import Cost, CostSample, Measurement, Run, Settings

CHECK = replace(POLICY, untouched="check", surveys=True)
SKIP, MEASURE = (replace(CHECK, untouched=mode) for mode in ("skip", "measure"))
TOUCHED, UNTOUCHED = Reach(True, "It runs f."), Reach(False)


def checked(*figures, **more):
    return passes(*figures, reach=UNTOUCHED, brief=True, **more)


def scanned(answer, *, steady):
    return lambda pair: replace(answer(pair), brief=True).with_times(steady=steady)


def report(*rows, untouched="check"):
    named = tuple(row.model_copy(update={"id": f"{row.id}{i}"}) for i, row in enumerate(rows))
    run = Run(
        base="a" * 40, head="b" * 40, benchmarks=named, settings=Settings(untouched=untouched)
    )
    return judge(run, POLICY.thresholds)


@pytest.mark.parametrize("ratio", [0.95, 1, 1.05])
def test_one_short_pair_settles_an_untouched_benchmark(ratio):
    row, _ = play(checked((1, ratio)), policy=CHECK)
    found = report(row)
    assert (row.status, row.touched, found.conclusion) == ("compared", False, "pass")
    assert {metric.verdict for metric in found.benchmarks[0].metrics.values()} == {"unchanged"}


@pytest.mark.parametrize(
    "figures", [{"time": (0.01, 0.011)}, {"memory": (100 * MIB, 200 * MIB)}], ids=str
)
def test_what_stays_suspicious_is_measured_until_it_is_flagged(figures):
    row, attempts = play(checked(**figures), then=passes(**figures), policy=CHECK)
    assert (row.touched, report(row).conclusion) == (False, "fail")
    assert len(attempts) >= 3


def test_a_suspicion_that_was_noise_ends_with_the_next_pair():
    _, attempts = play(checked((0.01, 0.0108)), then=passes((0.01, 0.0097)), policy=CHECK)
    assert [pair.long for pair in attempts[1:]] == [False]


@pytest.mark.parametrize("luck", [0.16, 6])
def test_one_level_pair_ends_a_suspicion_however_gross(luck):
    row, _ = play(checked((0.01, 0.01 * luck)), PASS, policy=CHECK)
    time = report(row).benchmarks[0].metrics["time"]
    assert (time.verdict, time.ratio) == ("unchanged", 1)


def test_a_level_pair_does_not_outweigh_two_that_were_grossly_slower():
    slower = passes((0.01, 0.02))
    row, _ = play(checked((0.01, 0.02)), slower, PASS, then=slower, policy=CHECK)
    assert report(row).conclusion == "fail"


@pytest.mark.parametrize(("first", "needs"), [(0.5, None), (30, "scrutiny")])
def test_a_first_call_that_only_the_first_pair_pays_for_must_be_gross(first, needs):
    pairs = [CostSample(base=Cost(amount=0.1), head=Cost(amount=head)) for head in (first, 0.1)]
    found = findings(NAME, {"first_call": pairs}, POLICY.thresholds, 20, spared=True)
    assert found["first_call"].needs == needs


def test_a_pair_that_is_only_less_slow_does_not_end_it():
    slower = passes((0.01, 0.012))
    row, _ = play(checked((0.01, 0.012)), passes((0.01, 0.0105)), then=slower, policy=CHECK)
    assert report(row).conclusion == "fail"


@pytest.mark.parametrize(("name", "amount"), [("first_call", 3), ("leak", 10**6)])
@pytest.mark.parametrize(("dearer", "needs"), [("base", None), ("head", "scrutiny")])
def test_only_a_cost_for_the_worse_gets_a_closer_look(name, amount, dearer, needs):
    costs = {side: Cost(amount=amount * (side == dearer), calls=50) for side in ("base", "head")}
    found = findings(NAME, {name: (CostSample(**costs),)}, POLICY.thresholds, 20, spared=True)
    assert found[name].needs == needs


@pytest.mark.parametrize(("side", "pairs"), [("base", 1), ("head", 3)])
def test_only_heads_stalls_are_suspicious(side, pairs):
    def stalls(answer):
        return lambda pair: answer(pair).with_times(**{side: (0.01,) * 19 + (1.0,)})

    _, attempts = play(stalls(checked()), then=stalls(PASS), policy=CHECK)
    assert min(len(attempts), 3) == pairs


def test_skip_times_nothing_and_measure_everything():
    row, _ = play(Surveyed(UNTOUCHED), policy=SKIP)
    assert (row.status, row.touched, row.samples) == ("skipped", False, {})
    assert play(subject=Collected(NAME, reach=UNTOUCHED), policy=SKIP) == (row, [])
    row, _ = play(passes(reach=UNTOUCHED), PASS, PASS, policy=MEASURE)
    assert (row.touched, len(row.time)) == (False, 3)


def test_a_footprint_from_soiled_workers_is_taken_again():
    row, attempts = play(Surveyed(None), passes(reach=TOUCHED), PASS, PASS, policy=SKIP)
    assert [bool(pair.survey) for pair in attempts] == [True, True, False, False]
    assert (row.touched, row.touched_by) == (True, "It runs f.")


def test_after_a_failure_under_the_recorder_it_is_measured_in_full_without_one():
    row, attempts = play(failed("head"), then=PASS, policy=SKIP)
    assert [bool(each.survey) for each in attempts if isinstance(each, Pair)] == [1, 0, 0, 0]
    assert (row.touched, len(row.time)) == (None, 3)


@pytest.mark.parametrize(
    ("status", "conclusion"),
    [(None, "pass"), ("added", "pass"), ("skipped", "incomplete"), ("unmeasured", "incomplete")],
)
def test_spared_rows_do_not_stand_in_for_touched_ones(status, conclusion):
    spared, _ = play(Surveyed(UNTOUCHED), policy=SKIP)
    others = [Measurement(id="other", status=status, touched=True)] if status else []
    assert report(spared, *others, untouched="skip").conclusion == conclusion


def test_a_check_is_no_verdict_on_a_touched_row_that_has_none():
    spared, _ = play(checked(), policy=CHECK)
    touched, _ = play(passes(reach=TOUCHED), PASS, PASS, policy=CHECK)
    undecided = touched.model_copy(update={"time": touched.time[:2]})
    assert report(spared, touched).conclusion == "pass"
    assert report(spared, undecided).conclusion == "incomplete"


@pytest.mark.parametrize(
    ("ratio", "steady", "long"), [(1, True, 0), (1, False, 1), (1.1, True, 1), (2, True, 1)]
)
def test_both_sides_make_a_long_pair_unless_head_is_steady_and_unchanged(ratio, steady, long):
    answer = passes((0.01, 0.01 * ratio))
    _, attempts = play(scanned(answer, steady=steady), then=answer)
    assert sum(pair.long for pair in attempts[1:]) == long


@pytest.mark.parametrize(
    ("blocks", "kept", "steady"),
    [
        ([1, 1.3] * 50, 0, True),
        ([1] * 70 + [1.7] * 30, 0, False),  # a busy machine, or a cache that has filled up
        ([1] * 99 + [5], 0, False),
        (([1] * 9 + [1.7]) * 10, 0, False),
        ([1] * 90 + [3] * 10, 0, False),
        (([1] * 6 + [2] * 4) * 10, 0, False),
        ([1] * 100, 10**6, False),
    ],
)
def test_head_is_steady_with_no_stall_and_no_leak(blocks, kept, steady):
    assert is_steady(Scanned(blocks=blocks, costs={"leak": Cost(amount=kept)})) == steady


ON_BOTH = failed("head", on_base=failed("base"))
ONLY_ON_HEAD = failed("head", on_base=Measured({}))


def test_an_error_that_base_shares_is_repeated_by_pairs_alone():
    row, _ = play(ON_BOTH, ON_BOTH, ON_BOTH)
    assert row.status == "broken_on_base"


def test_one_that_then_passes_is_flaky_and_is_compared():
    row, _ = play(ON_BOTH, then=passes((1, 2)))
    assert (row.status, row.flakes) == ("flaky", {"base": 1, "head": 1})
    assert report(row).conclusion == "fail"


def test_base_gets_its_own_files_before_an_edited_benchmark_counts_as_broken():
    def on_its_own(check):
        return PASS(check) if check.part.code == "base" else failed("head")

    row, _ = play(ON_BOTH, then=on_its_own, subject=Collected(NAME, files_changed=True))
    assert row.status == "new_failure"


def test_only_an_error_that_another_row_has_confirmed_is_blamed_after_two_pairs():
    row, _ = play(ONLY_ON_HEAD, ONLY_ON_HEAD, policy=replace(POLICY, confirmed=(failed("head"),)))
    assert (row.status, row.touched) == ("new_failure", True)
    _, attempts = play(ONLY_ON_HEAD, then=PASS)
    assert isinstance(attempts[1], Check)
