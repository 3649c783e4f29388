"""A made-up history of 1,000 commits of 500 benchmarks: its size, and the time to read and show it.

It is the dearest kind: every benchmark is measured at every commit, and has footprints. Then eight
clones each track a commit and push it at the same moment.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.planted import commit, git
from drperf.history import entries
from drperf.history.store import REF, Store
from drperf.model.entry import Entry
from drperf.workspace.git import Repository

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from made_up_history import real_line
from report.browser import CHROMIUM, Browser

_ANCHOR_EVERY, _RELEASE_EVERY, _NEW_FUNCTIONS, _PUSHERS = 20, 100, 6, 8


def fill(repo: Path, commits: list[str], count: int) -> None:
    rng, store = random.Random(0), Store(Repository(repo))
    ids = [f"benchmarks/test_part{n // 25}.py::test_op{n // 5}[size{n % 5}]" for n in range(count)]
    # Most are flat; some creep, and some jump.
    creep = [rng.choice([0] * 8 + [0.0003, 0.001]) for _ in ids]
    truths, sizes = [[1.0] * count], [10 ** rng.uniform(-5, 0) for _ in ids]
    functions = [
        [f"Layer{rng.getrandbits(20):x}.forward" for _ in range(_NEW_FUNCTIONS)] for _ in ids
    ]

    def row(number: int, base: int, head: int) -> dict:
        ratio = truths[head][number] / truths[base][number] * rng.lognormvariate(0, 0.005)
        verdict = "unchanged" if 0.97 < ratio < 1.03 else "worse" if ratio > 1 else "better"
        seconds = sizes[number] * truths[head][number] * rng.lognormvariate(0, 0.1)
        time = {"value": float(f"{seconds:.6g}"), "ratio": round(ratio, 4), "verdict": verdict}
        memory = {
            "value": rng.randrange(2000, 2100) * 10**5,
            "ratio": round(rng.gauss(1, 0.002), 4),
        }
        metrics = {
            "time": {"unit": "s", "error": round(rng.uniform(0.005, 0.015), 4), **time},
            "memory": {"unit": "B", "error": 0.0025, **memory},
        }
        return {"id": ids[number], "pairs": rng.randint(3, 9), "metrics": metrics}

    def entry(base: int, head: int, **fields: object) -> Entry:
        rows = [row(number, base, head) for number in range(count)]
        return Entry(
            commit=commits[head], base=commits[base], machine="A runner", benchmarks=rows, **fields
        )

    before = None
    for head in range(len(commits)):
        jumps = (rng.choice([0.8, 1.3]) if rng.random() < 0.0005 else 1 for _ in ids)
        truths += (
            [[t * (1 + c) * j for t, c, j in zip(truths[-1], creep, jumps, strict=True)]]
            if head
            else []
        )
        rng.choice(functions)[0] = f"helper_{head}"
        visits = [
            {"benchmark": id_, "functions": {f"lib/module{n // 10}.py": names}}
            for n, (id_, names) in enumerate(zip(ids, functions, strict=True))
        ]
        new = entry(max(head - 1, 0), head, footprints=[{"setup": "0" * 12, "visits": visits}])
        store.add(entries.after(new, before) if before else new)
        before = new
        if head and not head % _ANCHOR_EVERY:
            store.add(entry((head - 1) // _RELEASE_EVERY * _RELEASE_EVERY, head, anchor=True))


def packed_size(repo: Path) -> int:
    command = ["git", "pack-objects", "--revs", "--stdout", "--quiet"]
    return len(subprocess.check_output(command, cwd=repo, input=f"{REF}\n".encode()))


def time_to_open(page: Path, profile: Path) -> float:
    browser = Browser(profile)
    try:
        began = time.monotonic()
        browser.open(page)
        browser.settle()
        assert browser.each("#benchmarks > tbody") and not browser.errors
        return time.monotonic() - began
    finally:
        browser.close()


def push_at_once(folder: Path) -> int:
    """How many of the commits the remote's history then has."""
    origin = folder / "origin"
    origin.mkdir()
    git(origin, "init", "--initial-branch=main")
    commit(origin, {"benchmarks/test_it.py": "def test_it(benchmark): benchmark(sum, range(99))"})
    commits = [commit(origin, {"README.md": str(number)}) for number in range(_PUSHERS)]
    for each in commits:
        git(folder, "clone", "--quiet", str(origin), each)
    command = [sys.executable, "-m", "drperf", "track", "--push", "--out"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [
        subprocess.Popen([*command, folder / f"{c}-out", c], cwd=folder / c, **quiet)
        for c in commits
    ]
    assert [run.wait() for run in runs] == [0] * _PUSHERS
    return len({file.commit for file in Store(Repository(origin)).files()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--benchmarks", type=int, default=500)
    parser.add_argument(
        "--out", type=Path, help="keeps the repository for another run, and its page"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        repo, out = ((args.out or Path(scratch)) / name for name in ("repo", "out"))
        if not repo.exists():
            releases = {at: f"v1.{at}" for at in range(0, args.commits, _RELEASE_EVERY)}
            fill(repo, list(real_line(repo, args.commits, releases).places), args.benchmarks)
            git(repo, "gc", "--quiet")
        print(f"The ref packs into {packed_size(repo) / 1e6:.1f} MB")
        began = time.monotonic()
        command = [sys.executable, "-m", "drperf", "history", "--repo", repo, "--out", out]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        print(f"history took {time.monotonic() - began:.1f} s and {usage.ru_maxrss / 1024:.0f} MiB")
        for file in sorted(out.iterdir()):
            print(f"{file.name} has {file.stat().st_size / 1e6:.1f} MB")
        if CHROMIUM:
            seconds = time_to_open(out / "history.html", Path(scratch, "profile"))
            print(f"The page opened in {seconds:.2f} s")
        print(f"{push_at_once(Path(scratch))} of {_PUSHERS} pushes at once landed")


if __name__ == "__main__":
    main()
