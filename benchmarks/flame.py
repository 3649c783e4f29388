"""One stage of a pipeline gets slower. Is any other function coloured as slower?"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.planted import commit, git

_PIPELINE = """\
TEXT = " ".join(f"Word{{n % 1500}}" for n in range(4000))
def tokenize(text):
    return [word.lower() for word in text.split()]
def dedupe(words):
{dedupe}
def weight(word):
    return 2 * len(word)
def score(words):
    return sum(weight(word) for word in words)
def pipeline():
    return score(dedupe(tokenize(TEXT)))
"""
_QUICK = "    return list(dict.fromkeys(words))"
SLOWER = {
    "quadratic": "    new = []\n    new.extend(w for w in words if w not in new)\n    return new",
    "one more pass": f"    set(words)\n{_QUICK}",
}
_SUITE = "import lib\ndef test_pipeline(benchmark): benchmark(lib.pipeline)\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    print("| Change | Median ratio | Culprit red and marked | Another function red |")
    print("|---" * 4 + "|")
    for name, dedupe in SLOWER.items():
        with tempfile.TemporaryDirectory() as scratch:
            git(scratch, "init", "--initial-branch=main")
            base = {"lib.py": _PIPELINE.format(dedupe=_QUICK), "benchmarks/test_it.py": _SUITE}
            commit(Path(scratch), base)
            git(scratch, "checkout", "-b", "pr")
            commit(Path(scratch), {"lib.py": _PIPELINE.format(dedupe=dedupe)})
            ratios, right, wrong = zip(*(_run(scratch) for _ in range(runs)), strict=True)
        cells = f"{sorted(ratios)[runs // 2]:.2f}", f"{sum(right)}/{runs}", f"{sum(wrong)}/{runs}"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _run(repo: str) -> tuple[float, bool, bool]:
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "drperf", "compare", "--python", sys.executable, "--out", out]
        subprocess.run([sys.executable, *command], cwd=repo, capture_output=True)
        page = Path(out, "report.html").read_text()
    (row,) = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["rows"]
    red = {box["name"]: box["culprit"] for box in row.get("flame", ()) if box["heat"] > 0}
    return row["metrics"][0]["ratio"], red.pop("dedupe (lib.py)", False), bool(red)


if __name__ == "__main__":
    main()
