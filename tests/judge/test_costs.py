"""First calls, leaks, cautions and the warnings about importing and setting up."""

import random

import pytest

from drperf.github.state.acceptance import accept, apply_acceptances
from drperf.judge import judge
from drperf.judge.metrics import COSTS, findings, threshold_of
from drperf.model import (
    Cost,
    CostSample,
    Measurement,
    Run,
    Surroundings,
    ThresholdRule,
    Thresholds,
    TimeSample,
)
from drperf.model.costs import COST_NAMES

USUAL = Thresholds()


def first(base, head, later=(1e-4, 1e-4), *, scrutiny=False, prepared=False):
    base, head = (
        Cost(amount=amount, later=each, prepared=prepared)
        for amount, each in zip((base, head), later, strict=True)
    )
    return CostSample(base=base, head=head, scrutiny=scrutiny)


def kept(base, head, calls=100, *, scrutiny=False):
    base, head = Cost(amount=base, calls=calls), Cost(amount=head, calls=calls)
    return CostSample(base=base, head=head, scrutiny=scrutiny)


def standing(name, *samples):
    found = findings("it", {name: samples}, USUAL, 20)[name]
    return found.metric.verdict, found.needs


def row(name="it", time=(0.01, 0.01), surroundings=(), **costs):
    times = [TimeSample(base=[time[0]] * 20, head=[time[1]] * 20, server=n) for n in range(4)]
    return Measurement(
        id=name, status="compared", time=times, costs=costs, surroundings=surroundings
    )


def report_of(*rows):
    return judge(Run(base="a" * 40, head="b" * 40, benchmarks=rows), USUAL)


def around(field, *pairs):
    return [
        {"base": Surroundings(**{field: base}), "head": Surroundings(**{field: head})}
        for base, head in pairs
    ]


SAME, LAZY, CONFIRMS = first(0.001, 0.001), first(0.001, 2), first(0.001, 2, scrutiny=True)
CLEARS, FAILS = first(2, 2.1, scrutiny=True), CostSample(scrutiny=True)
SUSPECT, SETTLED = ("inconclusive", "scrutiny"), ("unchanged", None)


def test_the_model_knows_every_cost_and_drops_those_of_a_later_release():
    assert set(COST_NAMES) == set(COSTS)
    assert row(later_release=[SAME]).costs == {}


def test_only_a_rule_that_names_a_cost_changes_its_threshold():
    rules = [ThresholdRule(metric="first_call", pattern="jit", value=2), ThresholdRule(value=0.01)]
    thresholds = Thresholds(default=0.02, rules=rules, chosen=True)
    assert threshold_of(thresholds, "test_jit", "first_call") == 2
    assert threshold_of(thresholds, "test_other", "first_call") == 0.5
    assert threshold_of(thresholds, "test_jit", "leak") == 0.1
    assert threshold_of(thresholds, "test_jit", "time") == 0.01


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        pytest.param([SAME] * 3, SETTLED, id="no change"),
        pytest.param([first(0.001, 0.15)] * 3, SETTLED, id="below the floor"),
        pytest.param([first(20, 27)] * 3, SETTLED, id="below the threshold"),
        pytest.param([first(0.3, 3.3, (0.3, 3))] * 3, SETTLED, id="every call is slower"),
        pytest.param([first(0.3, 5, (0.3, 0.6))] * 3, SUSPECT, id="and the first far more so"),
        pytest.param([LAZY, SAME, SAME], SUSPECT, id="only with cold caches"),
        pytest.param([SAME, LAZY, SAME], SUSPECT, id="only when it runs first"),
        pytest.param([first(2, 0.001), SAME, SAME], SETTLED, id="base stalled once"),
        pytest.param([LAZY] * 40, SUSPECT, id="shared workers never flag"),
        pytest.param([LAZY, CLEARS], SETTLED, id="cleared at once"),
        pytest.param([LAZY, CONFIRMS], SUSPECT, id="one confirmation"),
        pytest.param([LAZY, CONFIRMS, CONFIRMS], ("worse", None), id="two"),
        pytest.param([LAZY, CONFIRMS, CLEARS, CONFIRMS], SUSPECT, id="mixed"),
        pytest.param([LAZY, CONFIRMS, CLEARS, CLEARS], SETTLED, id="outvoted"),
        pytest.param([LAZY, FAILS], ("inconclusive", None), id="it cannot run alone"),
        pytest.param(
            [first(2, 0.1)] * 3 + [first(2, 0.1, scrutiny=True)] * 2, ("better", None), id="better"
        ),
    ],
)
def test_a_first_call(samples, expected):
    assert standing("first_call", *samples) == expected


def test_noisy_first_calls_are_not_flagged_and_are_settled_soon():
    draw = random.Random(0)

    def noisy(scrutiny):
        return first(*(5 * draw.lognormvariate(0, 0.12) for _ in "bh"), scrutiny=scrutiny)

    scrutinies = 0
    for _ in range(1000):
        samples = [noisy(False) for _ in range(3)]
        while (found := standing("first_call", *samples))[1]:
            samples.append(noisy(True))
            scrutinies += 1
        assert found == SETTLED
    assert scrutinies < 50


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        pytest.param([kept(10, 300)] * 3, SETTLED, id="no change"),
        pytest.param([kept(400, 2600, calls=4)] * 3, SETTLED, id="a few stray bytes"),
        pytest.param([kept(0, 1e5), kept(0, 0), kept(0, 0)], SETTLED, id="once only"),
        pytest.param([kept(0, 1e4, 70), *[kept(0, 0, 9)] * 2], SUSPECT, id="every 20th call"),
        pytest.param([kept(0, 2000, 20), *[kept(0, 0, 9)] * 2], SETTLED, id="a little, once"),
        pytest.param([kept(0, 1e4, 70), kept(2e4, 0, 9), kept(0, 0, 9)], SETTLED, id="base too"),
        pytest.param([kept(0, 1e5, calls=2)] * 3, SUSPECT, id="slow calls"),
        pytest.param([kept(0, 1e5), kept(0, 0, scrutiny=True)], SETTLED, id="it stops"),
        pytest.param([kept(0, 1e5), kept(0, 1e5, scrutiny=True)], ("worse", None), id="it goes on"),
        pytest.param([kept(2000, 2000)] * 3, SETTLED, id="a small one on both"),
        pytest.param([kept(1e5, 1e5)] * 3, ("unchanged", "scrutiny"), id="both grow"),
        pytest.param([kept(1e5, 1e5), kept(1e5, 1e5, scrutiny=True)], SETTLED, id="both leak"),
        pytest.param([kept(1e5, 1e5), kept(0, 1e5, scrutiny=True)], ("worse", None), id="unbound"),
        pytest.param([kept(1e5, 1e5), FAILS], SETTLED, id="both grow, and it cannot run alone"),
        pytest.param([kept(1e5, 0), kept(1e5, 0, scrutiny=True)], ("better", None), id="mended"),
    ],
)
def test_a_leak(samples, expected):
    assert standing("leak", *samples) == expected


@pytest.mark.parametrize("costs", [{"leak": [kept(0, 1e5)] * 3}, {"first_call": [LAZY] * 3}])
def test_a_large_cost_that_could_not_be_confirmed_is_no_pass(costs):
    report = report_of(row(**{name: [*samples, FAILS] for name, samples in costs.items()}))
    assert report.conclusion == "incomplete"


def test_an_accepted_first_call_outlasts_the_jitter_of_a_tiny_base_but_not_much_more_work():
    def flagged(base, head):
        return report_of(row(first_call=[LAZY, *[first(base, head, scrutiny=True)] * 2]))

    terms = [accept(flagged(0.0003, 2).benchmarks, USUAL, "maintainer", "intended")]
    assert apply_acceptances(flagged(0.0001, 2), terms).conclusion == "pass"
    assert apply_acceptances(flagged(0.0003, 30), terms).conclusion == "fail"


def looks(base, head):
    return around("unfinished", *[(base, head)] * 3)


@pytest.mark.parametrize(
    ("measured", "words"),
    [
        (row(time=(0.0241, 0.0001)), "A gain of 241×"),
        (row(time=(0.009, 0.001)), None),
        (row(first_call=[first(0.03, 0.03, (7e-8, 7e-8))] * 3), "cheaper than the first (30.0 ms)"),
        (row(first_call=[first(0.03, 0.06, (2e-5, 2e-5))] * 3), "against 30.0 ms on base"),
        (row(time=(2e-4, 1e-4), first_call=[first(3e-4, 9e-4)] * 3), "already done"),
        (row(time=(2e-4, 1e-4), first_call=[first(0.03, 0.03)] * 3), None),
        (row(first_call=[first(0.01, 0.01, (2e-6, 2e-6))] * 3), None),  # a small tensor's operator
        (row(first_call=[first(9, 9, (2e-5, 2e-5), prepared=True)] * 3), None),  # compiled
        (row(first_call=[first(2, 2, (1e-7, 1e-7)), SAME, SAME]), None),
        (row(surroundings=looks([0, 0, 0, 0], [0, 1, 1, 1])), "Work goes on"),
        (row(surroundings=looks([1, 1, 1, 1], [2, 2, 2, 2])), "Work goes on"),
        (row(surroundings=looks([0, 0, 0, 0], [0, 0, 1, 0])), None),
        (row(surroundings=looks([0, 1, 0, 0], [1, 1, 0, 1])), None),  # a thread that both have
    ],
)
def test_cautions(measured, words):
    report = report_of(measured)
    assert report.conclusion == "pass"
    assert [words in caution for caution in report.benchmarks[0].cautions] == [True] * bool(words)


@pytest.mark.parametrize(
    ("surroundings", "words"),
    [
        (around("imports", (2, 2.4), (0.1, 0.6), (0.1, 0.6)), "takes 500 ms longer"),
        (around("imports", (0.2, 3), (0.1, 0.6), (0.1, 0.1)), None),  # bytecode, then noise
        (around("imports", (3, 3.8), (3, 3.8), (3, 3.8)), None),
        (around("set_up", (0.1, 1), (0, 0), (0.1, 1)), "(100 ms → 1.00 s), and so does that of 19"),
        (around("set_up", (0.1, 1), (0.1, 0.1), (0.1, 0.1)), None),
        (around("set_up", (0, 1), (1, 0), (0, 1)), None),  # another benchmark paid on base
        (around("set_up", *[(0.001, 0.1)] * 3), None),
        (around("setup_cache", *[(0.1, 3)] * 3), "set-up of test_0 takes longer (100 ms → 3.00 s)"),
        (around("setup_cache", *[(2, 4.5)] * 3), None),  # one reading, however often it is told
        (around("teardown", *[(0, 0.5)] * 3), "The teardown of test_0 takes longer"),
        (around("teardown", (0, 1), (1, 0), (0, 1)), None),
        (around("import_peak", *[(2**25, 2**27)] * 3), "MiB more memory"),
        (around("import_peak", (2**25, 2**27), (2**25, 2**27), (2**25, 2**25)), None),
        (around("import_peak", *[(2**30, 2**30 + 2**26)] * 3), None),
        (around("files_left", *[(0, 1)] * 3), "Calls of test_0 leave file descriptors open"),
        (around("files_left", (0, 0.1), (0, 1), (0, 1)), None),  # a pool that fills
        (around("files_left", *[(1, 1)] * 3), None),
        (around("garbage", *[(900, 2**22)] * 3), "leave memory in reference cycles"),
        (around("garbage", (0, 2**22), (2**21, 0), (0, 2**22)), None),  # the collector's timing
    ],
)
def test_what_grows_around_the_calls_is_one_line_and_no_bar(surroundings, words):
    report = report_of(*(row(f"test_{n}", surroundings=surroundings) for n in range(20)))
    assert report.conclusion == "pass"
    assert [words in warning for warning in report.warnings] == [True] * bool(words)


@pytest.mark.parametrize(
    ("imports", "verdict"),
    [((2.5, 0.6), "unchanged"), ((5, 1), "unchanged"), ((2.5, 2.2), "worse")],
)
def test_an_import_that_is_only_put_off_is_no_slower_first_call(imports, verdict):
    base, head = Cost(amount=0.001, before=imports[0]), Cost(amount=2, before=imports[1])
    close = CostSample(base=base, head=head, scrutiny=True)
    assert standing("first_call", LAZY, close, close, close) == (verdict, None)
