"""A project with 20 mixed benchmarks, and pull requests whose true effect is known.

Each benchmark repeats a unit of work 100 times. A planted change makes that 110, 105, 103 or 90,
and a harmless edit writes `range(0, 100)`. The quick suite has a fifth of the repeats, which is
too few for a change of 3%.
"""

import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Each kind of pull request: its changes in percent, and whether it edits the other functions too.
KINDS = {
    "clean": ((), True),
    "planted": ((10, 5, -10) * 4, True),
    "one": ((0,), False),
    "one-slower": ((10,), False),
    "slight": ((3,) * 8, True),
}

# name: (module-level set-up, the unit of work)
PYTHON = {
    "dict": ("TABLE = {i: i for i in range(64)}", "TABLE[7] = TABLE[9] + TABLE.get(70, 1)"),
    "format": ("", "f'{_:>8} and {3.14159:.3f}'.upper()"),
    "json": ("DOC = {'k': list(range(30)), 'text': 'abc' * 20}", "json.loads(json.dumps(DOC))"),
    "words": ("TEXT = ' '.join(f'w{i % 37}' for i in range(200))", "Counter(TEXT.split())"),
    "allocate": ("", "[{'id': i, 'tags': [i]} for i in range(80)]"),
    "sort": ("SHUFFLED = [i * 7919 % 251 for i in range(251)]", "sorted(SHUFFLED)"),
    "regex": ("LINE = 'a1 bb22 ccc333 ' * 8", "re.findall(r'[a-z]+(\\d+)', LINE)"),
    "recurse": ("def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)", "fib(11)"),
    "hash": ("BLOB = bytes(16384)", "hashlib.md5(BLOB).digest()"),
    "objects": ("class Point:\n    def __init__(s, x): s.x = x", "Point(1).x + Point(2).x"),
    "sets": ("LEFT, RIGHT = set(range(90)), set(range(50, 150))", "(LEFT | RIGHT) - LEFT"),
    "pickle": ("ROWS = [(i, str(i)) for i in range(200)]", "pickle.loads(pickle.dumps(ROWS))"),
}
NUMPY = {
    "np_small": ("TINY = RNG.random(8)", "TINY + TINY"),
    "np_matmul": ("SQUARE = RNG.random((64, 64))", "SQUARE @ SQUARE"),
    "np_sort": ("VALUES = RNG.random(4000)", "np.sort(VALUES)"),
    "np_exp": ("WIDE = RNG.random(20000)", "np.exp(WIDE).sum()"),
}
MORE_NUMPY = {
    "np_fft": ("SIGNAL = RNG.random(1024)", "np.fft.rfft(SIGNAL)"),
    "np_gather": ("BIG, PICK = RNG.random(10**5), RNG.integers(10**5, size=5000)", "BIG[PICK]"),
    "np_unique": ("LABELS = RNG.integers(50, size=1000)", "np.unique(LABELS, return_counts=True)"),
    "np_solve": ("SYSTEM = RNG.random((90, 90))", "np.linalg.inv(SYSTEM)"),
}
TORCH = {
    "torch_small": ("FEW = torch.rand(8)", "(FEW * FEW).relu()"),
    "torch_matmul": ("MATRIX = torch.rand(96, 96)", "MATRIX @ MATRIX"),
    "torch_conv": (
        "IMAGE, KERNEL = torch.rand(1, 4, 16, 16), torch.rand(8, 4, 3, 3)",
        "torch.nn.functional.conv2d(IMAGE, KERNEL)",
    ),
    "torch_train": (
        "BATCH = torch.rand(32, 32)\n"
        "MLP = torch.nn.Sequential(\n"
        "    torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))",
        "MLP.zero_grad(); MLP(BATCH).square().mean().backward()",
    ),
}
SUITES = {"numpy": PYTHON | NUMPY | MORE_NUMPY, "torch": PYTHON | NUMPY | TORCH}
SUITES["quick"] = SUITES["numpy"]

_IMPORTS = """\
import hashlib, json, pickle, re
from collections import Counter
import numpy as np
RNG = np.random.default_rng(0)
"""


@dataclass(frozen=True)
class PullRequest:
    repo: Path
    base: str
    head: str
    truth: dict[str, int]  # each benchmark's change, in percent


def git(repo: Path, *args: str) -> str:
    identity = ["-c", "user.name=drperf", "-c", "user.email=drperf@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *args]
    return subprocess.run(
        command, cwd=repo, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(repo: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", *files)
    git(repo, "commit", "--allow-empty", "--message", "Change")
    return git(repo, "rev-parse", "HEAD")


def create_project(repo: Path, suite: str) -> None:
    repo.mkdir(parents=True)
    git(repo, "init", "--initial-branch=main")
    names = SUITES[suite]
    pytest_suite = [f"def test_{name}(benchmark): benchmark(lib.run_{name})" for name in names]
    asv_suite = [f"def time_{name}(): lib.run_{name}()" for name in names]
    files = {
        "lib.py": _library(suite, dict.fromkeys(names, 0), ""),
        "benchmarks/test_lib.py": "\n".join(["import lib", *pytest_suite, ""]),
        "asv_suite/__init__.py": "",
        "asv_suite/suite.py": "\n".join(["import lib", *asv_suite, ""]),
    }
    commit(repo, files)


def open_pull_request(repo: Path, suite: str, kind: str, rng: random.Random) -> PullRequest:
    """Every head also gains unrelated code, which moves things about in memory."""
    truth, (changes, touches_all) = dict.fromkeys(SUITES[suite], 0), KINDS[kind]
    chosen = rng.sample(list(truth), len(changes))
    truth |= dict(zip(chosen, changes, strict=True))
    touched = set(truth if touches_all else chosen)
    unrelated = "".join(
        f"def helper_{rng.getrandbits(40):x}(x): return [x, {'ab' * rng.randrange(200)!r}]\n"
        for _ in range(rng.randint(1, 8))
    )
    git(repo, "checkout", "--quiet", "-b", f"pr-{rng.getrandbits(40):x}", "main")
    head = commit(repo, {"lib.py": _library(suite, truth, unrelated, touched)})
    return PullRequest(repo, git(repo, "rev-parse", "main"), head, truth)


def _library(suite: str, changes: dict[str, int], unrelated: str, touched=()) -> str:
    parts = [_IMPORTS, "import torch\n" if suite == "torch" else "", unrelated]
    for name, (setup, unit) in SUITES[suite].items():
        repeats = (100 + changes[name]) // (5 if suite == "quick" else 1)
        loop = f"for _ in range({'0, ' if name in touched else ''}{repeats}): {unit}"
        parts.append(f"{setup}\ndef run_{name}():\n    {loop}\n")
    return "".join(parts)
