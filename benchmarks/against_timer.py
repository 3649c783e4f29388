"""Times per call beside those of `torch.utils.benchmark.Timer`, at the same thread count."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.planted import commit, git

_LIBRARY = """\
import torch
small, square, image = torch.rand(8), torch.rand(384, 384), torch.rand(4, 8, 32, 32)
conv, linear = torch.nn.Conv2d(8, 16, 3), torch.nn.Linear(384, 384)
CASES = {
    "add": lambda: small + small,
    "matmul": lambda: square @ square,
    "conv2d": lambda: conv(image),
    "backward": lambda: linear(square).sum().backward(),
}
"""
_SUITE = """\
import lib, pytest
@pytest.mark.parametrize("name", lib.CASES)
def test(benchmark, name): benchmark(lib.CASES[name])
"""
_TIMER = """\
import json, lib, sys
from torch.utils.benchmark import Timer
threads = int(sys.argv[1])
timers = {n: Timer("f()", globals={"f": f}, num_threads=threads) for n, f in lib.CASES.items()}
print(json.dumps({n: t.blocked_autorange(min_run_time=0.5).median for n, t in timers.items()}))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    print("| Call | Threads | Dr. Perf, µs | `Timer`, µs | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        repo.mkdir()
        git(repo, "init", "--initial-branch=main")
        commit(repo, {"lib.py": _LIBRARY, "benchmarks/test_lib.py": _SUITE})
        for threads in ("1", "2"):
            both = [(_drperf(repo, threads), _timer(repo, threads)) for _ in range(runs)]
            for name in both[0][0]:
                ours, theirs = ([run[tool][name] * 1e6 for run in both] for tool in (0, 1))
                ratio = statistics.median(ours) / statistics.median(theirs)
                print(f"| {name} | {threads} | {_range(ours)} | {_range(theirs)} | {ratio:.2f} |")


def _drperf(repo: Path, threads: str) -> dict[str, float]:
    out = repo.parent / "out"
    flags = ["--python", sys.executable, "--threads", threads, "--threshold", "20%", "--out", out]
    flags += ["--untouched", "measure"]
    subprocess.run(
        [sys.executable, "-m", "drperf", "compare", *flags], cwd=repo, capture_output=True
    )
    rows = json.loads((out / "report.json").read_text())["benchmarks"]
    return {row["id"].partition("[")[2][:-1]: row["metrics"]["time"]["base"] for row in rows}


def _timer(repo: Path, threads: str) -> dict[str, float]:
    command = [sys.executable, "-B", "-c", _TIMER, threads]
    env = os.environ | {"OMP_NUM_THREADS": threads}
    return json.loads(subprocess.check_output(command, cwd=repo, env=env))


def _range(values: list[float]) -> str:
    return "–".join(f"{value:,.{1 if value < 100 else 0}f}" for value in (min(values), max(values)))


if __name__ == "__main__":
    main()
