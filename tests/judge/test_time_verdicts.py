"""The stopping rule as a whole, on seeded noise: error rates, power and coverage."""

import numpy as np
import pytest
from simulated import SUITE, THRESHOLD, coverage, heavy_tailed, pair, run, share, simulate

from drperf.judge.estimate import Estimate
from drperf.judge.rule import MOST_PAIRS, verdict_on
from drperf.judge.timing import judge_time, sensitivity
from drperf.model import TimeSample


def test_no_change_is_cleared_quickly_and_never_flagged():
    metrics = simulate(1.0, 200 * SUITE)
    assert share(metrics, "worse", "better") == 0
    assert share(metrics, "unchanged") >= 0.99
    assert coverage(metrics, 1.0) >= 0.95
    assert np.mean([metric.samples for metric in metrics]) < 4.5


def test_a_machine_five_times_as_noisy_gives_doubt_and_not_alarms():
    metrics = simulate(1.0, 10 * SUITE, spread=0.06)
    assert share(metrics, "worse", "better") == 0
    assert coverage(metrics, 1.0) >= 0.93
    assert max(metric.samples for metric in metrics) <= MOST_PAIRS


@pytest.mark.parametrize(
    ("ratio", "verdict", "least"),
    [(1.10, "worse", 0.99), (1.05, "worse", 0.95), (0.90, "better", 0.99)],
)
def test_a_change_is_found_and_its_interval_holds_it(ratio, verdict, least):
    metrics = simulate(ratio, 400)
    assert share(metrics, verdict) >= least
    assert coverage(metrics, ratio) >= 0.93


def test_unchanged_rules_out_twice_the_threshold():
    assert share(simulate(1 + 2 * THRESHOLD, 300, spread=0.03), "unchanged") <= 0.05


def test_a_stall_on_every_twentieth_call_is_reported_as_a_mean():
    metrics = simulate(1.0, 100, stall=5)
    assert share(metrics, "worse") >= 0.99
    assert np.median([metric.ratio for metric in metrics]) == pytest.approx(1.2, abs=0.02)
    assert "occasional calls" in metrics[0].note


@pytest.mark.parametrize("ratio", [1.0, 1.02, 1.04, 1.3])
def test_swapping_the_sides_mirrors_the_verdict(ratio):
    rng = np.random.default_rng(1)
    for count in range(1, 15):
        samples = [pair(rng, ratio, 20, heavy_tailed(rng)) for _ in range(count)]
        swapped = [TimeSample(base=sample.head, head=sample.base) for sample in samples]
        one, other = (judge_time(s, THRESHOLD, SUITE).metric for s in (samples, swapped))
        assert other.verdict == {"worse": "better"}.get(one.verdict, one.verdict)
        assert other.ratio == pytest.approx(1 / one.ratio)


def test_a_larger_suite_needs_more_evidence():
    samples = [TimeSample(base=(0.001,) * 20, head=(0.00106,) * 20)] * 4
    verdicts = [judge_time(samples, THRESHOLD, size).metric.verdict for size in (1, 1000)]
    assert verdicts == ["worse", "inconclusive"]


def test_a_slow_benchmark_gets_more_time_only_while_it_hints_at_a_change():
    def needs(ratio):
        lucks = (0.9, 1.1, 0.95, 1.05, 0.85, 1.15)
        samples = [TimeSample(base=(10.0,), head=(10 * ratio * luck,)) for luck in lucks]
        finding = judge_time(samples, THRESHOLD, SUITE)
        assert finding.metric.verdict == "inconclusive"
        return finding.needs

    assert needs(1.0) is None
    assert needs(1.5)


@pytest.mark.parametrize("spread", [0.005, 0.015, 0.05])
def test_what_calibration_calls_detectable_is_detected(spread):
    rng = np.random.default_rng(2)
    runs = [[pair(rng, 1, 8, heavy_tailed(rng, spread)) for _ in range(12)] for _ in range(21)]
    detectable = np.median([sensitivity(run, THRESHOLD, SUITE).detectable for run in runs])
    assert share(simulate(1 + detectable, 150, spread=spread), "worse") >= 0.88
    assert share(simulate(1 + detectable / 2, 50, spread=spread), "worse") < 0.5


def test_looking_after_every_pair_needs_more_evidence_than_looking_once():
    # At one look, 2.4 standard errors would keep false alarms under 1%.
    changes = [Estimate(centre=0.1, error=0.1 / errors, freedom=1000) for errors in (3.3, 3.6)]
    verdicts = [verdict_on(change, THRESHOLD, suite_size=1, pairs=10) for change in changes]
    assert verdicts == ["inconclusive", "worse"]


def test_a_small_change_is_unchanged_only_once_a_large_one_is_ruled_out():
    changes = [Estimate(centre=0.01, error=error, freedom=1000) for error in (0.024, 0.027)]
    verdicts = [verdict_on(change, THRESHOLD, SUITE, pairs=10) for change in changes]
    assert verdicts == ["unchanged", "inconclusive"]


def stalling(rng, calls, chance, side="head"):
    """A pair of 2 ms calls, each of which may wait 150 ms on that side or, with "both", on each."""
    sample = pair(rng, 1, calls, heavy_tailed(rng))
    stalled = {
        name: tuple(getattr(sample, name) + 0.15 * (rng.random(calls) < chance))
        for name in ("base", "head")
        if side in (name, "both")
    }
    return sample.model_copy(update=stalled)


@pytest.mark.parametrize(("side", "least", "most"), [("head", 0.88, 1), ("both", 0, 0)])
def test_a_stall_that_comes_by_chance_on_one_call_in_sixty(side, least, most):
    rng = np.random.default_rng(3)
    metrics = [run(lambda n: stalling(rng, n, 1 / 60, side), long=128) for _ in range(100)]
    assert least <= share(metrics, "worse") <= most


def test_short_pairs_that_miss_a_stall_do_not_dilute_the_long_ones():
    def sample(calls):
        times = [0.152 if call % 50 == 49 else 0.002 for call in range(calls)]
        return TimeSample(base=(0.002,) * calls, head=tuple(times))

    metric = judge_time([sample(128)] * 3 + [sample(32)] * 10, THRESHOLD, SUITE).metric
    assert (metric.verdict, metric.calls) == ("worse", 3 * 128 + 10 * 32)
    assert metric.ratio == pytest.approx(1 + 2 * 75 / 128)


def test_pairs_of_one_fork_server_count_once_towards_a_flag():
    def finding(*servers):
        times = {"base": (0.001,) * 20, "head": (0.0013,) * 20}
        return judge_time([TimeSample(**times, server=n) for n in servers], THRESHOLD, SUITE)

    shared = finding(None, *[1] * 6)
    assert (shared.metric.verdict, shared.needs, shared.in_sight) == ("inconclusive", "pair", True)
    assert finding(None, 1, 2).metric.verdict == finding(None, None, None).metric.verdict == "worse"


def test_a_servers_luck_is_not_flagged():
    def trial(rng):
        samples, server, served, luck = [], 0, 6, 0
        while (finding := judge_time(samples, THRESHOLD, SUITE)).needs:
            if finding.in_sight or served >= 6 or len(samples) == 1:
                server, served, luck = server + 1, 0, 0.05 * rng.standard_normal()
            sample = pair(rng, 1, 20, luck + heavy_tailed(rng, 0.005))
            samples.append(sample.model_copy(update={"server": server}))
            served += 1
        return finding.metric

    rng = np.random.default_rng(4)
    assert share([trial(rng) for _ in range(500)], "worse", "better") <= 0.004


def test_a_slow_benchmark_gets_more_time_while_stopping_would_leave_the_run_incomplete():
    def needs(luck, seconds, suite=SUITE):
        samples = [TimeSample(base=(seconds,), head=(seconds * x,)) for x in (luck, 1 / luck) * 3]
        return judge_time(samples, THRESHOLD, suite).needs

    assert (needs(1.08, 10), needs(1.08, 10, suite=1)) == (None, "pair")
    assert (needs(1.3, 10), needs(1.3, 20)) == ("pair", None)


def test_however_slow_a_benchmark_is_it_gets_up_to_three_pairs_to_clear_a_doubt():
    def needs(*ratios, suite=SUITE):
        samples = [TimeSample(base=(100.0,), head=(100 * ratio,)) for ratio in ratios]
        return judge_time(samples, THRESHOLD, suite).needs

    assert (needs(1), needs(1, 1)) == ("pair", None)
    assert (needs(0.8, 1.25), needs(0.8, 1.25, 1)) == ("pair", None)
    assert (needs(1, 1, suite=1), needs(1, 1, 1, suite=1)) == ("pair", None)
