"""How the time and memory of a live run grow with the number of benchmarks, all touched."""

import argparse
import random
import tempfile
from pathlib import Path

from benchmarks.planted import PullRequest, commit, git
from benchmarks.tools import run_drperf

_LIBRARY = "def work(size):\n    return sorted(i * 7919 % 251 for i in range(size))\n"
_MODULE = """\
import pytest, lib
@pytest.mark.parametrize("size", {sizes})
def test_work_{number}(benchmark, size): benchmark(lib.work, size)
"""
_IN_A_FILE = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 1000])
    print("| Benchmarks | Seconds | For each | Controller's peak | `run.json` | Unchanged |")
    print("|---|---|---|---|---|---|")
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            answer = run_drperf(_pull_request(Path(scratch, "repo"), count), out)
            size = (out / "run.json").stat().st_size
        unchanged = list(answer.verdicts.values()).count("unchanged")
        print(
            f"| {count} | {answer.seconds:.0f} | {answer.seconds / count:.2f} "
            f"| {answer.peak_memory / 1e6:.0f} MB | {size / 1e6:.2f} MB | {unchanged} |",
            flush=True,
        )


def _pull_request(repo: Path, count: int) -> PullRequest:
    repo.mkdir()
    git(repo, "init", "--initial-branch=main")
    rng = random.Random(0)
    suite = {
        f"benchmarks/test_{number}.py": _MODULE.format(
            number=number, sizes=rng.sample(range(100, 3000), _IN_A_FILE)
        )
        for number in range(count // _IN_A_FILE)
    }
    base = commit(repo, {"lib.py": _LIBRARY, **suite})
    head = commit(repo, {"lib.py": _LIBRARY.replace("range(", "range(0, ")})
    return PullRequest(repo, base, head, {})


if __name__ == "__main__":
    main()
