"""A history with known truth: slow drift, a step, and a move to a runner half as fast.

Every commit touches all three benchmarks, so that the flat one is really measured each time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.planted import commit, git

_SUITE = """\
import lib

def test_drifts(benchmark): benchmark(lib.drifts)
def test_steps(benchmark): benchmark(lib.steps)
def test_flat(benchmark): benchmark(lib.flat)
"""
# The slower runner is played by a variable, which doubles the work of both sides.
_LIBRARY = """\
import os

SLOWNESS = int(os.environ["SLOWNESS"])

def work(units):
    for _ in range(units * SLOWNESS):
        sorted(i * 7919 % 251 for i in range(20))

def drifts(): work({drifts})
def steps(): work({steps})
def flat(): work(500 + 0 * {number})
"""
_COMMITS, _DRIFTING, _STEP_AT, _MOVE_AT = 12, 8, 5, 7


def drperf(*args: object, **variables: str) -> str:
    command = [sys.executable, "-m", "drperf", *map(str, args)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def read_history(repo: Path, out: Path, *flags: str) -> dict[str, dict]:
    """By test, its metrics."""
    drperf("history", "--repo", repo, "--out", out, *flags)
    rows = json.loads((out / "history.json").read_text())["benchmarks"]
    return {row["id"].partition("::test_")[2]: row["metrics"] for row in rows}


def run_once(folder: Path) -> None:
    repo = folder / "repo"
    repo.mkdir(parents=True)
    git(repo, "init", "--initial-branch=main")
    commits, began, comparisons = [], time.monotonic(), 0
    for number in range(_COMMITS):
        drifts = f"{round(500 * 1.02 ** min(number, _DRIFTING))} + 0 * {number}"
        steps = f"{700 if number >= _STEP_AT else 500} + 0 * {number}"
        library = _LIBRARY.format(drifts=drifts, steps=steps, number=number)
        commits.append(commit(repo, {"lib.py": library, "benchmarks/test_lib.py": _SUITE}))
        if not number:
            git(repo, "tag", "v1.0")
        slowness = "2" if number >= _MOVE_AT else "1"
        said = drperf("track", "--repo", repo, "--out", folder / "runs", SLOWNESS=slowness)
        comparisons += len(said.splitlines())
    print(f"{comparisons} comparisons in {time.monotonic() - began:.0f} s")
    truths = {"drifts": 1.02**_DRIFTING, "steps": 1.4, "flat": 1}
    for name, metrics in read_history(repo, folder / "out").items():
        drift, points = metrics["time"]["drift"], metrics["time"]["points"]
        steps = [(commits.index(s["commit"]), s["ratio"]) for s in metrics["time"]["steps"]]
        levels = [point["level"] for point in points]
        print(
            f"  {name}: truth {truths[name]:.3f}, drift {drift['ratio']:.3f} {drift['interval']} "
            f"{drift['verdict']}, steps {steps}, levels {min(levels):.3f} to {max(levels):.3f}, "
            f"values x{points[-1]['value'] / points[0]['value']:.2f}, "
            f"memory {metrics['memory']['drift']['verdict']}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--out", type=Path, help="keeps the repositories and their pages")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for run in range(args.runs):
            run_once((args.out or Path(scratch)) / str(run))


if __name__ == "__main__":
    main()
