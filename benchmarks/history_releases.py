"""The history of ten releases of attrs from PyPI, each a tagged commit of a new repository."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.history_live import drperf, read_history
from benchmarks.planted import commit, git

_VERSIONS = (
    *("22.2.0", "23.1.0", "23.2.0", "24.1.0", "24.2.0"),
    *("24.3.0", "25.1.0", "25.2.0", "25.3.0", "25.4.0"),
)
_SUITE = """\
import attr

def make_class():
    fields = {name: attr.ib(default=0) for name in "abcdef"}
    return attr.make_class("Sample", fields, slots=True)

Sample = make_class()
SAMPLES = [Sample(number, str(number), number / 3) for number in range(100)]

def test_make_class(benchmark): benchmark(make_class)
def test_instantiate(benchmark): benchmark(lambda: [Sample(a=number) for number in range(100)])
def test_equality(benchmark): benchmark(lambda: [each == SAMPLES[0] for each in SAMPLES])
def test_asdict(benchmark): benchmark(lambda: [attr.asdict(each) for each in SAMPLES])
def test_astuple(benchmark): benchmark(lambda: [attr.astuple(each) for each in SAMPLES])
def test_repr(benchmark): benchmark(lambda: [repr(each) for each in SAMPLES])
"""


def build(repo: Path, downloads: Path) -> dict[str, str]:
    """Returns the versions by their commits."""
    repo.mkdir(parents=True)
    git(repo, "init", "--initial-branch=main")
    versions = {}
    for version in _VERSIONS:
        install = [
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--target",
            downloads / version,
        ]
        subprocess.run([sys.executable, "-m", "pip", *install, f"attrs=={version}"], check=True)
        for package in ("attr", "attrs"):
            shutil.rmtree(repo / "src" / package, ignore_errors=True)
            shutil.copytree(downloads / version / package, repo / "src" / package)
        git(repo, "add", "--all")
        versions[commit(repo, {"benchmarks/test_attrs.py": _SUITE})] = version
        git(repo, "tag", version)
    return versions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keeps the repository and its page")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        versions = build(repo := folder / "repo", Path(scratch, "downloads"))
        began = time.monotonic()
        print(drperf("track", "--repo", repo, "--since", _VERSIONS[0], "--out", folder / "runs"))
        print(f"Tracking took {time.monotonic() - began:.0f} s\n")
        print(drperf("history", "--repo", repo, "--out", folder / "out"))
        for name, metrics in read_history(repo, folder / "out", "--since", _VERSIONS[0]).items():
            for metric, series in metrics.items():
                steps = [f"{versions[s['commit']]} x{s['ratio']:.2f}" for s in series["steps"]]
                print(f"{name}, {metric}: x{series['drift']['ratio']:.2f} in all; steps: {steps}")


if __name__ == "__main__":
    main()
