"""False alarms, detection and wall time, beside pytest-benchmark and asv on the same changes.

Results are appended to a file as they come, so a run can be stopped, resumed or extended.
"""

import argparse
import itertools
import json
import random
import statistics
import tempfile
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from benchmarks.hog import running_hog
from benchmarks.planted import SUITES, create_project, open_pull_request
from benchmarks.tools import TOOLS

LOADS = ("quiet", "hog", "shared")  # the last adds no load, and says that other work is running
# How many of each kind, for each suite and load.
_PULL_REQUESTS = {
    "clean": (2, "PRs that touch every benchmark and change none"),
    "planted": (1, "PRs that touch every benchmark and change twelve"),
    "one": (2, "PRs that touch one benchmark and do not change it"),
    "one-slower": (1, "PRs that touch one benchmark and slow it by 10%%"),
    "slight": (1, "PRs that slow eight by 3%%, for Dr. Perf at a threshold of 2%%"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for kind, (count, meaning) in _PULL_REQUESTS.items():
        parser.add_argument(f"--{kind}", dest=kind, type=int, default=count, help=meaning)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS)[:3])
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS)[:2])
    parser.add_argument("--out", type=Path, default=Path("build/accuracy"))
    args = parser.parse_args()
    args.out = args.out.resolve()
    args.out.mkdir(parents=True, exist_ok=True)
    results = args.out / "trials.jsonl"
    with tempfile.TemporaryDirectory() as scratch:
        for suite in args.suites:
            create_project(Path(scratch, suite), suite)
        for number in range(max(getattr(args, kind) for kind in _PULL_REQUESTS)):
            kinds = [kind for kind in _PULL_REQUESTS if number < getattr(args, kind)]
            for suite, load, kind in itertools.product(args.suites, args.loads, kinds):
                if (suite, kind) != ("quick", "slight"):
                    _run_trial(args, results, Path(scratch, suite), load, kind, number)
    print_tables(_read(results))


def _run_trial(args, results: Path, repo: Path, load: str, kind: str, number: int) -> None:
    name = f"{repo.name}-{load}-{kind}-{number}"
    done = {trial["tool"] for trial in _read(results) if trial["name"] == name}
    rng = random.Random(name)
    pull = open_pull_request(repo, repo.name, kind, rng)
    for tool in rng.sample(args.tools, len(args.tools)):
        flags = ["--threshold=2%"] if kind == "slight" else []
        if tool not in done and (tool == "drperf" or not flags):
            with running_hog() if load == "hog" else nullcontext():
                answer = TOOLS[tool](pull, args.out / tool / name, *flags)
            trial = {"name": name, "tool": tool, "suite": repo.name, "load": load, "kind": kind}
            with results.open("a") as file:
                print(json.dumps({**trial, "truth": pull.truth, **asdict(answer)}), file=file)
            print(f"{name}: {tool} took {answer.seconds:.1f} s", flush=True)


def _read(results: Path) -> list[dict]:
    lines = results.read_text().splitlines() if results.exists() else []
    return [json.loads(line) for line in lines]


def print_tables(trials: list[dict]) -> None:
    asv_seconds = {trial["name"]: trial["seconds"] for trial in trials if trial["tool"] == "asv"}
    for tool in TOOLS:
        groups = defaultdict(list)
        for trial in (trial for trial in trials if trial["tool"] == tool):
            groups[f"{trial['suite']}, {trial['load']}"].append(trial)
        if not groups:
            continue
        groups["all"] = [trial for group in groups.values() for trial in group]
        columns = {name: _figures(group, asv_seconds) for name, group in groups.items()}
        print(f"\n| {tool} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
        for row in columns["all"]:
            print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


def _figures(trials: list[dict], asv_seconds: dict[str, float]) -> dict[str, str]:
    said = defaultdict(list)
    for trial in trials:
        for name, change in trial["truth"].items():
            said[change, trial["kind"] == "slight"].append(trial["verdicts"][name])
    clean = [trial for trial in trials if trial["kind"] in ("clean", "one")]

    def wall_time(kind: str) -> str:
        own = {trial["name"]: trial["seconds"] for trial in trials if trial["kind"] == kind}
        beside = own.keys() & asv_seconds.keys()
        median = f"{statistics.median(own.values()):.1f} s" if own else ""
        if not beside:
            return median
        ratio = sum(own[name] for name in beside) / sum(asv_seconds[name] for name in beside)
        return f"{median}, {ratio:.2f} of asv's (n={len(beside)})"

    return {
        "No-change PRs flagged": _share(["worse" in t["verdicts"].values() for t in clean]),
        "No-change PRs incomplete": _share([t["incomplete"] for t in clean]),
        "No-change PRs with a warning or caution": _share([t["remarks"] > 0 for t in clean]),
        "10% slowdown caught": _share([verdict == "worse" for verdict in said[10, False]]),
        "5% slowdown caught": _share([verdict == "worse" for verdict in said[5, False]]),
        "10% improvement recognised": _share([verdict == "better" for verdict in said[-10, False]]),
        "Unchanged rows called anything else": _share([v != "unchanged" for v in said[0, False]]),
        "3% slowdown caught at 2%": _share([verdict == "worse" for verdict in said[3, True]]),
        "Unchanged rows flagged at 2%": _share([verdict == "worse" for verdict in said[0, True]]),
        "Wall time, one touched": wall_time("one"),
        "Wall time, one touched and slower": wall_time("one-slower"),
        "Wall time, all touched": wall_time("clean"),
        "Wall time, all touched and twelve changed": wall_time("planted"),
        "Controller's peak memory": f"{max(t['peak_memory'] for t in trials) / 1e6:.0f} MB",
    }


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)}/{len(hits)}" if hits else ""


if __name__ == "__main__":
    main()
