"""False steps and found ones in seeded series of 200 commits, beside asv's and Otava's detectors.

Each comparison replays pairs that were recorded on a busy machine, for as long as the judge asks.
The peers get the same measurements twice: as levels, whose errors add up, and as the readings
that a runner of perfectly steady speed would give, which is what they are made for.
"""

import argparse
import json
import math
import subprocess
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np

from drperf.history.entries import tracked_metric
from drperf.history.series import Series, Tally
from drperf.history.timeline import FOUND, RECENT
from drperf.judge.rule import SERIES_LENGTH
from drperf.judge.timing import judge_time
from drperf.model import TimeSample

_RECORDED = Path(__file__).parents[1] / "tests/judge/recorded_pairs.json"
_POINTS, _THRESHOLD, _DRIFT, _STEP = 200, 0.03, 0.05, 1.05
# Run by an interpreter that has Otava, which pins its own numpy. Its defaults are kept.
_OTAVA = """\
import json, sys
from otava.analysis import compute_change_points
found = (compute_change_points(each, 50, 0.001, 0.0)[0] for each in json.load(sys.stdin))
print(json.dumps([[int(point.index) for point in points] for points in found]))
"""

Detector = Callable[[list[list[float]]], list[list[int]]]


def simulate(
    pairs: list[list[int]], truth: list[float], suite_size: int, rng
) -> tuple[Series, list[float]]:
    """The series, and a reading for each commit that has the error of that commit's comparison."""
    tally, readings = Tally("s", "lower"), [1.0]
    tally.add_point(0, 1)
    tests = max(suite_size, SERIES_LENGTH)
    for commit in range(1, len(truth)):
        for base in (commit - 1, 0)[: 1 if commit % RECENT else 2]:
            ratio, samples = truth[commit] / truth[base], []
            while (finding := judge_time(samples, _THRESHOLD, tests)).needs:
                # The sides ran the same code, so either could have been head.
                noise = np.array(pairs[rng.integers(len(pairs))]) * rng.choice([-0.001, 0.001])
                head = 0.002 * ratio * np.exp(noise[: 20 if finding.needs == "long" else 8])
                calls = 1 if len(noise) >= 20 else 3
                samples.append(
                    TimeSample(base=(0.002,) * len(head), head=head.tolist(), calls_per_block=calls)
                )
            found = tracked_metric("time", finding.metric, spared=False, linked=True)
            is_anchor = base != commit - 1
            tally.add_link(base, commit, found.ratio, found.error, FOUND[found.verdict], is_anchor)
            if not is_anchor:
                readings.append(truth[commit] * found.ratio / ratio)
                tally.add_point(commit, readings[-1])
    return Series(tally, _THRESHOLD, _DRIFT, 0, suite_size), readings


def with_asv(threshold: float) -> Detector:
    """Its steps, less those under `threshold`. It reports those over 5% by default."""
    from asv.step_detect import detect_steps

    def detect(values: list[float]) -> list[int]:
        parts = detect_steps(values)
        return [
            new[0] for old, new in pairwise(parts) if abs(math.log(new[2] / old[2])) > threshold
        ]

    return lambda series: list(map(detect, series))


def with_otava(python: str) -> Detector:
    def detect(series: list[list[float]]) -> list[list[int]]:
        command = [python, "-c", _OTAVA]
        return json.loads(subprocess.check_output(command, input=json.dumps(series), text=True))

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flat", type=int, default=500)
    parser.add_argument("--stepped", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--otava", metavar="PYTHON", help="an interpreter that has apache-otava")
    args = parser.parse_args()
    recorded, rng = (
        list(json.loads(_RECORDED.read_text()).values()),
        np.random.default_rng(args.seed),
    )
    places = [None] * args.flat + rng.integers(10, _POINTS - 10, args.stepped).tolist()
    # A suite of one gives the most false alarms, and a large one the fewest true ones.
    runs = [
        simulate(
            recorded[number % len(recorded)],
            [_STEP if at and commit >= at else 1 for commit in range(_POINTS)],
            500 if at else 1,
            rng,
        )
        for number, at in enumerate(places)
    ]
    found = {"Dr. Perf": [[step.end for step in series.steps] for series, _ in runs]}
    peers = {"asv, over 3%": with_asv(math.log1p(_THRESHOLD))}
    peers |= {"Otava": with_otava(args.otava)} if args.otava else {}
    for name, detect in peers.items():
        found[f"{name}, on readings"] = detect([readings for _, readings in runs])
        found[f"{name}, on levels"] = detect([np.exp(s.levels).tolist() for s, _ in runs])
    print("| Detector | Flat series with a step | 5% steps within one commit |\n|---|--:|--:|")
    for name, steps in found.items():
        alarms = sum(bool(each) for at, each in zip(places, steps, strict=True) if not at)
        hits = sum(
            any(abs(s - at) <= 1 for s in each)
            for at, each in zip(places, steps, strict=True)
            if at
        )
        print(f"| {name} | {alarms} of {args.flat} | {hits} of {args.stepped} |")
    drifts = [
        (series.drift(0), _STEP if at else 1) for at, (series, _) in zip(places, runs, strict=True)
    ]
    covered = sum(drift.interval[0] <= truth <= drift.interval[1] for drift, truth in drifts)
    flagged = sum(drift.verdict in ("worse", "better") for drift, _ in drifts[: args.flat])
    print(f"\nThe drift's interval held the truth in {covered} of {len(drifts)}.")
    print(f"Drift was flagged in {flagged} of the {args.flat} flat series.")


if __name__ == "__main__":
    main()
