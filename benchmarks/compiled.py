"""Ten changes to code under `torch.compile`, each beside innocent edits, on each backend.

Is the first cause of the right kind, and on the right line?
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted import commit, git

MARK = "  # culprit"


@dataclass(frozen=True)
class Case:
    kind: str | None  # of the cause; `None` for a line that only does more work
    old: str
    new: str  # with `MARK` on the line to name


_MODEL = """\
import torch
from pkg import layers

class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(64, 64)
        self.steps = 0

    def forward(self, x, phase):
        hidden = self.linear(x).tanh()
        for _ in range(3):
            hidden = hidden.sin() + x
        hidden = layers.normalise(hidden)
        return layers.gate(hidden).relu()

def build(backend):
    block = Block().requires_grad_(False)
    return torch.compile(block, backend=backend, dynamic=True)
"""
_LAYERS = """\
import torch

def normalise(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred * 0.5

def gate(x):
    return x * x.sigmoid()
"""
_NORMALISE = "        hidden = layers.normalise(hidden)\n"
_HALF = "    return centred * 0.5\n"
_COMPILE = "torch.compile(block, backend=backend, dynamic=True)"
CASES = {
    "A branch on a tensor": Case(
        "graph_break",
        _NORMALISE,
        f"        if hidden.isnan().any():{MARK}\n            hidden = x\n{_NORMALISE}",
    ),
    "An .item() in an inlined helper": Case(
        "graph_break", _HALF, f"    return centred / centred.abs().max().item(){MARK}\n"
    ),
    "A print in a loop": Case(
        "graph_break", "sin() + x\n", f"sin() + x\n            print(end=''){MARK}\n"
    ),
    "A helper kept from the compiler": Case(
        "graph_break", "def normalise", f"@torch.compiler.disable{MARK}\ndef normalise"
    ),
    "A guard on a string": Case(
        "recompilation",
        _NORMALISE,
        f"        if f'in {{phase}}' == 'in test':{MARK}\n            hidden = x\n{_NORMALISE}",
    ),
    "Static shapes": Case("recompilation", "dynamic=True)", f"dynamic=False){MARK}"),
    "A counter on the module": Case(
        "eager_fallback",
        _NORMALISE,
        f"        self.steps += 1{MARK}\n{_NORMALISE}",
    ),
    "Compiling removed": Case("eager_fallback", _COMPILE, f"block{MARK}"),
    "A sort in an inlined helper": Case(
        None, _HALF, f"    centred = centred.sort(-1).values{MARK}\n{_HALF}"
    ),
    "A large product in the graph": Case(
        None,
        _NORMALISE,
        f"        hidden = (hidden.repeat(1, 8).T @ x.repeat(1, 8))[0, :64]{MARK}\n{_NORMALISE}",
    ),
}
# Confirming a first call takes up to two dozen cold compilations, and adds nothing to a cause.
_CONFIG = '[[overrides]]\nfirst-call = "1000%"\n'
# Or each process spends seconds on trying out the CPU's vector instructions.
_ENV = os.environ | {"TORCHINDUCTOR_VEC_ISA_OK": "1"}
_ENTRY = "def run(model, batch, phase):\n    {first}\n    return model(batch, phase)\n"
_SUITE = """\
import itertools, torch
from pkg import entry, model

def test_run(benchmark):
    block = model.build({backend!r})
    inputs = itertools.cycle([(torch.rand(n, 64), p) for n, p in zip((24, 28, 32, 36), "abcd")])
    benchmark(lambda: entry.run(block, *next(inputs)))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the cases whose name has this")
    parser.add_argument("--backends", nargs="+", default=["eager", "inductor"])
    parser.add_argument("--keep", type=Path, help="a folder for the repositories and results")
    args = parser.parse_args()
    print("| Change | Backend | Conclusion | First cause | Right | Seconds |\n" + "|---" * 6 + "|")
    for backend in args.backends:
        for number, (name, case) in enumerate(CASES.items()):
            if args.k in name:
                with tempfile.TemporaryDirectory() as scratch:
                    folder = Path(args.keep or scratch, f"{backend}-{number}")
                    print(f"| {name} | {backend} | {_try(folder, case, backend)} |", flush=True)


def create(repo: Path, case: Case, backend: str) -> tuple[str, int]:
    """Returns the culprit's file and line. Every line moves, and a caller is edited too."""
    files = {"pkg/model.py": _MODEL, "pkg/layers.py": _LAYERS}
    repo.mkdir(parents=True)
    git(repo, "init", "--initial-branch=main")
    others = {
        "drperf.toml": _CONFIG,
        "pkg/__init__.py": "",
        "pkg/entry.py": _ENTRY.format(first="assert len(batch) > 0"),
        "benchmarks/test_it.py": _SUITE.format(backend=backend),
    }
    commit(repo, files | others)
    git(repo, "checkout", "-b", "pr")
    head = {
        file: f'"""Moved."""\n{text.replace(case.old, case.new)}' for file, text in files.items()
    }
    commit(repo, head | {"pkg/entry.py": _ENTRY.format(first="assert len(batch)")})
    (file,) = (file for file, text in head.items() if MARK in text)
    return file, head[file].partition(MARK)[0].count("\n") + 1


def _try(folder: Path, case: Case, backend: str) -> str:
    culprit, began = create(folder / "repo", case, backend), time.monotonic()
    command = ["-m", "drperf", "compare", "--python", sys.executable, "--out", folder / "out"]
    subprocess.run([sys.executable, *command], cwd=folder / "repo", env=_ENV, capture_output=True)
    report = json.loads((folder / "out/report.json").read_text())
    places = (report["benchmarks"][0]["explanation"] or {}).get("places") or [{}]
    kind, file, line = map(places[0].get, ("kind", "file", "line"))
    in_comment = f"{file}:{line}" in (folder / "out/comment.md").read_text()
    right = (kind, file, line) == (case.kind, *culprit) and in_comment
    cause = f"{kind or 'more work'} at {file}:{line}" if file else "none"
    cells = report["conclusion"], cause, "yes" if right else "no", round(time.monotonic() - began)
    return " | ".join(map(str, cells))


if __name__ == "__main__":
    main()
