"""Where the wall time of a pull request goes, by timing the controller's own steps."""

import argparse
import functools
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from benchmarks.planted import KINDS, SUITES, create_project, open_pull_request
from drperf import cli, pipeline
from drperf.impact.verdict import Impact
from drperf.measure.ledger import Ledger
from drperf.measure.workers.launcher import Launcher
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Worker

MEASURING = "Calls of the benchmarks"
STEPS = [
    (cli, "main", "Everything else"),
    (pipeline, "prepare_workspace", "Checkouts"),
    (Launcher, "begin_pair", "Fork servers importing libraries"),
    (Pool, "start", "Pairs starting: imports and collection"),
    (Pool, "stop", "Pairs stopping"),
    (Worker, "open", "Set-up and first call"),
    (Worker, "run", "Passing turns"),
    (Worker, "follow", "Footprints of more calls"),
    (Impact, "of", "Following the change"),
    (Impact, "distances", "Following the change"),
    (Worker, "close", "Last call and tear-down"),
    (Ledger, "enter", "Statistics and the plan"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--kind", choices=KINDS, default="clean", help="of pull request")
    args = parser.parse_args()
    runs = args.runs
    spent: Counter[str] = Counter()
    nested = [0.0]
    for owner, name, label in STEPS:
        setattr(owner, name, _timed(getattr(owner, name), label, spent, nested))
    columns = {}
    for suite in SUITES:
        spent.clear()
        with tempfile.TemporaryDirectory() as scratch:
            repo = Path(scratch, "repo")
            create_project(repo, suite)
            for number in range(runs):
                open_pull_request(repo, suite, args.kind, random.Random(number))
                spent["Controller's imports"] += _import_seconds()
                with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                    cli.main(["compare", "--repo", str(repo), "--out", f"{scratch}/out"])
        columns[suite] = Counter(spent) + Counter(Total=spent.total())
    print(f"| Seconds | {' | '.join(columns)} |\n|---|---|---|")
    for label, _ in columns["torch"].most_common():
        print(f"| {label} | {' | '.join(f'{c[label] / runs:.1f}' for c in columns.values())} |")


def _timed(function, label: str, spent: Counter, nested: list[float]):
    """Charges a step only with the time that no step inside it took."""

    @functools.wraps(function)
    def timed(*args, **kwargs):
        nested.append(0.0)
        start = time.perf_counter()
        try:
            result = function(*args, **kwargs)
        finally:
            took = time.perf_counter() - start
            spent[label] += took - nested.pop()
            nested[-1] += took
        if calls := getattr(result, "wall", 0):
            spent[label] -= calls
            spent[MEASURING] += calls
        return result

    return timed


def _import_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import drperf.commands.compare"], check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
