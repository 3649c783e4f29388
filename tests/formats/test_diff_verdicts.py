"""Verdicts on runs that did not take turns."""

import numpy as np
import pytest

from drperf.formats.results import from_samples, from_summary
from drperf.judge.readings import judge_readings
from drperf.model import Readings

WIDE = [0.6, 0.7, 0.75, 0.8, 1, 1, 1.3, 1.35, 1.4, 1.6]


def judged(base, head):
    base, head = (
        from_samples(side) if isinstance(side, list) else from_summary(*side)
        for side in (base, head)
    )
    return judge_readings(Readings(unit="s", timed=True, base=base, head=head), 0.03, False, 10)


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ([1], [2], "worse"),
        ([1], [1.2], "inconclusive"),
        ((1, 0, 1), (1.2, 0, 1), "inconclusive"),
        ((1, 0.4, 10), (2, 0.8, 10), "worse"),
        ((1, 1.5, 10), (2, 1.5, 10), "inconclusive"),
        ((1, 0.3, 10_000), (1.3, 0.3, 10_000), "inconclusive"),
        ([1, 1.01, 0.99], [1.06, 1.07, 1.05], "inconclusive"),
        ([1, 1.01, 0.99], [1.3, 1.31, 1.29], "worse"),
        ([1, 1, 4, 1, 1], [2, 2, 2, 2, 2], "worse"),
        ([2, 2, 2, 2, 2.6], [1, 1, 0.9, 1.9, 2.3], "better"),
        ([1, 2, 1, 2, 1], [2, 1, 2, 1, 2], "inconclusive"),
        ([1, 3, 0.5, 2, 0.7], [1.01, 0.4, 2, 3, 0.8], "inconclusive"),
        ([1, 1.01, 0.99], [2], "worse"),
        (WIDE, [2 * seconds for seconds in WIDE], "worse"),
        ([1e-320], [1e99], "worse"),
    ],
)
def test_verdicts(base, head, verdict):
    metric = judged(base, head)
    assert metric.verdict == verdict
    if metric.interval:
        low, high = metric.interval
        assert (low < 1 < high) == (verdict == "inconclusive")


@pytest.mark.parametrize(("count", "noise"), [(3, 0.1), (5, 0.15), (10, 0.2), (300, 0.25)])
def test_noise_is_not_flagged_and_a_doubling_is(count, noise):
    random = np.random.default_rng(count)

    def share_flagged(factor):
        runs = random.lognormal(0, noise, (100, 2, count)) * [[1], [factor]]
        verdicts = [judged(*run.tolist()).verdict for run in runs]
        return sum(verdict in ("worse", "better") for verdict in verdicts) / len(verdicts)

    assert share_flagged(1) <= 0.01
    assert share_flagged(2) >= 0.95


@pytest.mark.parametrize(
    ("base", "head"),  # each a count and a spread
    [
        ((3, 0.2), (40, 0.02)),
        ((5, 0.2), (40, 0.02)),
        ((10, 0.2), (40, 0.02)),
        ((40, 0.2), (3, 0.02)),
        ((5, 0.2), (5, 0.01)),
        ((5, 0.1), (5, 0.1)),
    ],
)
def test_chance_keeps_its_rates_with_unequal_counts_and_spreads(base, head):
    """The figures are sizes, so that no allowance for drift covers up for the statistics."""
    random = np.random.default_rng(0)

    def unchanged_code():
        old, new = (from_samples(random.lognormal(0, s, n).tolist()) for n, s in (base, head))
        return judge_readings(Readings(unit="B", base=old, head=new), 0.03, False, 1)

    metrics = [unchanged_code() for _ in range(1500)]
    false_alarms = np.mean([m.verdict in ("worse", "better") for m in metrics])
    coverage = np.mean([bool(m.interval and m.interval[0] < 1 < m.interval[1]) for m in metrics])
    assert false_alarms < 0.016  # 1%, and the simulation's own error
    assert 0.93 < coverage < 0.98
