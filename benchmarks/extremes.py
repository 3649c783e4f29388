"""Quick calls, slow calls, and slowdowns that a median, a CPU clock or one core would hide."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.planted import commit, git

_COMMON = """\
import hashlib, itertools, os, threading, time, torch
BLOB, MATRIX, calls = bytes(2**22), torch.rand(512, 512), itertools.count(1)
def work(n): sum(range(n))
def digest(): hashlib.md5(BLOB).digest()
def in_threads(count, function, *args):
    threads = [threading.Thread(target=function, args=args) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
def in_child(n):
    if (pid := os.fork()) == 0:
        work(n)
        os._exit(0)
    os.waitpid(pid, 0)
def matmul(threads):
    torch.set_num_threads(threads)
    MATRIX @ MATRIX
"""
_STALL = "work({0} if next(calls) % 20 else 5 * {0})"

# description: (base's code, head's code, the right verdict)
CASES = {
    "100 ns call, a third more work": ("abs(1); " * 3, "abs(1); " * 4, "worse"),
    "1 µs call, 10% more work": ("abs(1); " * 50, "abs(1); " * 55, "worse"),
    "1 s call, 50% more work": ("work(60_000_000)", "work(90_000_000)", "worse"),
    "1 s call, no change": ("work(60_000_000)", "work(60_000_000)", "unchanged"),
    "Every 20th 2 ms call 5× slower": ("work(120_000)", _STALL.format(120_000), "worse"),
    "Every 20th 30 ms call 5× slower": ("work(2_000_000)", _STALL.format(2_000_000), "worse"),
    "Every 60th 2 ms call waits 50 ms": (
        "work(120_000)",
        "work(120_000); next(calls) % 60 or time.sleep(0.05)",
        "worse",
    ),
    "An added 0.3 ms sleep": ("work(120_000)", "work(120_000); time.sleep(0.0003)", "worse"),
    "Two threads become one": ("in_threads(2, digest)", "digest(); digest()", "worse"),
    "20% more work, in a thread": ("work(10**6)", "in_threads(1, work, 1_200_000)", "worse"),
    "20% more work, in a child": ("work(10**6)", "in_child(1_200_000)", "worse"),
    "Two torch threads become one": ("matmul(2)", "matmul(1)", "worse"),
    "Two torch threads, no change": ("matmul(2)", "matmul(2)", "unchanged"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        repo, out = _create(Path(scratch, "repo")), Path(scratch, "out")
        for _ in range(runs):
            command = ["-m", "drperf", "compare", "HEAD~1", "--python", sys.executable]
            command += ["--untouched", "measure"]  # or the unchanged cases would be too easy
            subprocess.run([sys.executable, *command, "--out", out], cwd=repo, capture_output=True)
            rows = json.loads((out / "report.json").read_text())["benchmarks"]
            for name, row in zip(CASES, rows, strict=True):
                results[name].append(row["metrics"]["time"])
    print("| Change | Right verdict | Inconclusive | Measured | Pairs |\n|---|---|---|---|---|")
    for name, times in results.items():
        verdicts = [time["verdict"] for time in times]
        change = statistics.median(time["ratio"] for time in times) - 1
        pairs = statistics.median(time["samples"] for time in times)
        right, unsure = verdicts.count(CASES[name][2]), verdicts.count("inconclusive")
        print(f"| {name} | {right}/{runs} | {unsure} | {change:+.1%} | {pairs:.0f} |")


def _create(repo: Path) -> Path:
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    tests = [f"def test_{i}(benchmark): benchmark(lib.case_{i})\n" for i in range(len(CASES))]
    for side in (0, 1):
        cases = [f"def case_{i}(): {case[side]}\n" for i, case in enumerate(CASES.values())]
        suite = "".join(["import lib\n", *tests])
        commit(repo, {"lib.py": "".join([_COMMON, *cases]), "benchmarks/test_lib.py": suite})
    return repo


if __name__ == "__main__":
    main()
