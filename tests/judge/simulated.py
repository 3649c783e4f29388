"""Pairs of processes with known truth, fed to the judge for as long as it asks for more."""

import math

import numpy as np

from drperf.judge.timing import judge_time
from drperf.model import TimeSample

THRESHOLD, SUITE = 0.03, 20


def heavy_tailed(rng, spread=0.012):
    """Student's t with three degrees of freedom, and one process in a hundred far slower."""
    freak = rng.choice([-1, 1]) * rng.uniform(0.2, 1.1) if rng.random() < 0.01 else 0
    return spread * rng.standard_t(3) + freak


def pair(rng, ratio, rounds, luck, stall=1):
    drift = np.exp(0.1 * rng.standard_normal(rounds))  # what both sides of a round meet
    base, head = 0.002 * drift * np.exp(0.01 * rng.standard_t(3, (2, rounds)).clip(-100, 100))
    head *= ratio * math.exp(luck)
    head[18::20] *= stall
    return TimeSample(base=tuple(base), head=tuple(head))


def run(draw, long=20):
    """The final metric. `draw` makes a pair with the given number of rounds."""
    samples = []
    while (finding := judge_time(samples, THRESHOLD, SUITE)).needs:
        samples.append(draw(long if finding.needs == "long" else 8))
    return finding.metric


def simulate(ratio, trials, *, seed=0, spread=0.012, stall=1):
    rng = np.random.default_rng(seed)
    return [
        run(lambda rounds: pair(rng, ratio, rounds, heavy_tailed(rng, spread), stall))
        for _ in range(trials)
    ]


def share(metrics, *verdicts):
    return sum(metric.verdict in verdicts for metric in metrics) / len(metrics)


def coverage(metrics, truth):
    return sum(m.interval[0] <= truth <= m.interval[1] for m in metrics) / len(metrics)
