"""tensordict's own benchmarks, unedited: a commit of docs, and one that slows one function.

It needs a clone of github.com/pytorch/tensordict, which it leaves as it is, and an interpreter
with that project's dependencies and build tools.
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

_FILE, _LINE = "tensordict/base.py", "    def _flatten_keys_outplace(self, separator, is_leaf):\n"
# `torch.compile` touches what uses it, the next two need servers or several processes, and the
# last two take `measure` longer than its budget.
_ON_THE_CPU = "not compile and not redis and not distributed and not memmap and not collector"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("-k", default=_ON_THE_CPU, help="for the change to a function")
    parser.add_argument("--modes", nargs="*", default=["check", "skip", "measure"])
    parser.add_argument("--out", type=Path, default=Path("build/tensordict"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        git(args.clone, "clone", "--quiet", ".", str(repo))
        base = git(repo, "rev-parse", "HEAD")
        docs = commit(repo, {"README.md": "New words.\n", "docs/source/new.rst": "More.\n"})
        git(repo, "checkout", "--quiet", base)
        slower = (repo / _FILE).read_text().replace(_LINE, f"{_LINE}        sum(range(5000))\n")
        function = commit(repo, {_FILE: slower})
        runs = [("docs", [base, docs], "skip"), ("docs, base built", [base, docs], "skip")]
        runs += [("function", [base, function, "-k", args.k], mode) for mode in args.modes]
        env = os.environ | {"DRPERF_CACHE_DIR": f"{scratch}/cache"}
        print("| Change | `untouched` | Seconds | Rows | Touched | Result | Flagged |")
        print("|---|---|---|---|---|---|---|")
        for change, arguments, mode in runs:
            out = args.out.resolve() / f"{change.partition(',')[0]}-{mode}"
            flags = ["--python", args.python, "--untouched", mode, "--out", out]
            command, start = [sys.executable, "-m", "drperf", "compare"], time.monotonic()
            with out.with_suffix(".log").open("w") as log:
                subprocess.call(
                    [*command, *arguments, *flags], cwd=repo, env=env, stdout=log, stderr=log
                )
            seconds = time.monotonic() - start
            print(f"| {change} | {mode} | {seconds:.0f} | {_summary(out)} |", flush=True)


def _summary(out: Path) -> str:
    report = json.loads((out / "report.json").read_text())
    rows = report["benchmarks"]
    flagged = [
        row["id"].rpartition("::")[2]
        for row in rows
        if any(metric["verdict"] == "worse" for metric in row["metrics"].values())
    ]
    touched = sum(bool(row["touched"]) for row in rows)
    return f"{len(rows)} | {touched} | {report['conclusion']} | {', '.join(flagged)}"


if __name__ == "__main__":
    main()
