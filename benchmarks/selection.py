"""Seeded slowdowns in two real projects: does `skip` drop a row that `measure` flags?

Each goes into a function that the suite runs, drawn by lot. Most leave that function's own text
as it is. Results are appended to a file as they come, so a run can be stopped and resumed.
"""

import argparse
import ast
import json
import os
import pstats
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.planted import commit, git
from benchmarks.real_suites import PROJECTS, environment, repository

SUITES = {
    "cattrs": ("bench", "(attrs_primitives or hetero or simple_enum) and not (Base or AS_TUPLE)"),
    "graphql-core": ("tests/benchmarks", "kitchen_sink or execute_basic_async"),
}
_WASTE = 1_000_000  # additions, over all the calls that one run of the suite makes
_NO_PROFILES = {"drperf.toml": "explain-budget = '1ms'"}
_SHARE_TIMED = 0.75  # the others may run only on import or in a set-up
_PLUGIN = """
import cProfile, pytest
ALL, TIMED = cProfile.Profile(), cProfile.Profile()
ALL.enable()
@pytest.fixture
def benchmark():
    def call(function, *args, **kwargs):
        function(*args, **kwargs)
        ALL.disable()
        result = TIMED.runcall(function, *args, **kwargs)
        ALL.enable()
        return result
    return call
def pytest_sessionfinish():
    ALL.dump_stats("../all")
    TIMED.dump_stats("../timed")
"""
_SLOWLY = """
import functools as _functools
def _slowly(function):
    @_functools.wraps(function)
    def slowed(*args, **kwargs):
        sum(range({most}))
        return function(*args, **kwargs)
    return slowed
"""
_CACHED = "import functools as _functools, pathlib as _pathlib\n@_functools.cache\ndef _size(): "
# Each kind: what the module gains, what the function gains, and what only head's module gains.
# `size` is 0 on base.
KINDS = {
    "body": ("", "sum(range({size}))", ""),
    "constant": ("_SIZE = {size}\n_SIZES = (_SIZE, 1)", "sum(range(_SIZES[0]))", ""),
    "attribute": ("class _Tuning:\n    size = {size}", "sum(range(_Tuning.size))", ""),
    "default": ("def _spin(size={size}): sum(range(size))", "_spin()", ""),
    "decorator": (_SLOWLY, "", ""),
    "override": (
        "class _Plain:\n    def spin(self): pass\nclass _Hook(_Plain):\n    name = 'hook'",
        "_Hook().spin()",
        "    def spin(self): sum(range({size}))",
    ),
    "import": ("_STATE = dict(size=0)", "sum(range(_STATE['size']))", "_STATE['size'] = {size}"),
    "cached": (_CACHED + "return {size}", "sum(range(_size()))", ""),
    "data": (
        _CACHED + "return int((_pathlib.Path(__file__).parent / 'size.dat').read_text())",
        "sum(range(_size()))",
        "",
    ),
    "rare": (
        "import itertools as _itertools\n_CALLS = _itertools.count(1)\n"
        "def _flush(): sum(range(20 * {size}))",
        "next(_CALLS) % 20 or _flush()",
        "",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(SUITES))
    parser.add_argument("--count", type=int, default=100, help="slowdowns in each project")
    parser.add_argument("--out", type=Path, default=Path("build/real-suites"))
    args = parser.parse_args()
    out = args.out.resolve()
    python, results = environment(out / "venv"), out / "selection.jsonl"
    for name in args.projects:
        repo = repository(name, PROJECTS[name], out)
        functions = _functions_run(repo, python, *SUITES[name])
        done = {trial["number"] for trial in _read(results) if trial["project"] == name}
        for number in sorted(set(range(args.count)) - done):
            kind = list(KINDS)[number % len(KINDS)]
            rng = random.Random(f"{name}-{number}")
            function = rng.choice(functions[rng.random() < _SHARE_TIMED])
            found = _try(repo, python, name, _plant(repo, kind, *function))
            trial = {"project": name, "number": number, "kind": kind, "in": function, **found}
            with results.open("a") as file:
                print(json.dumps(trial), file=file)
    _print_table(_read(results))


def _functions_run(repo: Path, python: Path, suite: str, keyword: str) -> list[list[tuple]]:
    """The file, line and calls of all that plain pytest runs, and of those in the timed calls."""
    git(repo, "checkout", "--quiet", "main")
    repo.with_name("profiling.py").write_text(_PLUGIN)
    plugins = ["-p", "no:cacheprovider", "-p", "no:benchmark", "-p", "no:codspeed"]
    command = [
        python,
        "-m",
        "pytest",
        *plugins,
        "-p",
        "profiling",
        "-oaddopts=",
        "-k",
        keyword,
        suite,
    ]
    env = os.environ | {"PYTHONPATH": f"{repo}/src:{repo.parent}", "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run(command, cwd=repo, env=env, check=True, capture_output=True)
    every, timed = (pstats.Stats(str(repo.with_name(name))).stats for name in ("all", "timed"))
    return [
        sorted(
            (str(Path(file).relative_to(repo)), line, every.get((file, line, name), (1, 1))[1])
            for file, line, name in places
            if file.startswith(f"{repo}/src/")
            and Path(file).is_file()
            and _function_at(ast.parse(Path(file).read_text()), line)
        )
        for places in (every, timed)
    ]


def _function_at(tree: ast.Module, line: int) -> ast.FunctionDef | None:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return next(
        (f for f in functions if min(n.lineno for n in (f, *f.decorator_list)) == line), None
    )


def _plant(repo: Path, kind: str, file: str, line: int, calls: int) -> list[str]:
    """Returns base's commit and head's."""
    git(repo, "checkout", "--quiet", "--detach", "main")
    source, most, commits = (repo / file).read_text(), min(_WASTE // calls + 50, 100_000), []
    for size in (0, most):
        shared, inside, on_head = (text.format(size=size, most=most) for text in KINDS[kind])
        tree = ast.parse(source)
        function = _function_at(tree, line)
        function.body[:0] = ast.parse(inside).body
        function.decorator_list += [ast.Name("_slowly")] if size and kind == "decorator" else []
        start = sum(
            isinstance(node, ast.Expr) or getattr(node, "module", None) == "__future__"
            for node in tree.body[:2]
        )
        tree.body[start:start] = ast.parse(f"{shared}\n{on_head if size else ''}").body
        data = {str(Path(file).with_name("size.dat")): str(size)} if kind == "data" else {}
        commits.append(commit(repo, {file: ast.unparse(tree), **data, **_NO_PROFILES}))
    return commits


def _try(repo: Path, python: Path, name: str, commits: list[str]) -> dict:
    """`skip` is stopped once it has sorted the rows. `measure` then gets those that it spared."""
    out = repo.parent.with_name(f"{name}-selection")

    def start(untouched: str, keyword: str) -> subprocess.Popen:
        shutil.rmtree(out, ignore_errors=True)
        flags = ["--python", python, "--suite", SUITES[name][0], "-k", keyword, "--out", out]
        flags += ["--untouched", untouched, "--threshold", "25%", "--pytest-args=-oaddopts="]
        command = [sys.executable, "-m", "drperf", "compare", *commits, *flags]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # they are most of a start
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, cwd=repo, env=env, stdout=quiet, stderr=quiet)

    with start("skip", SUITES[name][1]) as process:
        while process.poll() is None and None in ([r["touched"] for r in _rows(out)] or [None]):
            time.sleep(0.2)
        process.terminate()
    rows = _rows(out)
    spared = [row["id"].rpartition("::")[2] for row in rows if row["touched"] is False]
    firsts = [row["time"][0] for row in rows if row["time"]]
    slower = any(sum(pair["head"]) > 1.25 * sum(pair["base"]) for pair in firsts)
    dropped = []
    if spared and start("measure", " or ".join(spared)).wait():
        flagged = _flagged(json.loads((out / "report.json").read_text())["benchmarks"])
        dropped = [each for each in flagged if each.rpartition("::")[2] in spared]
    return {"rows": len(rows), "spared": len(spared), "slower": slower, "dropped": dropped}


def _rows(out: Path) -> list[dict]:
    run = out / "run.json"
    return json.loads(run.read_text())["benchmarks"] if run.exists() else []


def _flagged(rows: list[dict]) -> list[str]:
    return [
        row["id"]
        for row in rows
        if row["status"] == "new_failure"
        or any(metric["verdict"] == "worse" for metric in row["metrics"].values())
    ]


def _read(results: Path) -> list[dict]:
    lines = results.read_text().splitlines() if results.exists() else []
    return [json.loads(line) for line in lines]


def _print_table(trials: list[dict]) -> None:
    print("| | Slowdowns | 25% slower in a first pair | Rows | Spared | Dropped |")
    print("|---|---|---|---|---|---|")
    for group in (*SUITES, *KINDS, "all"):
        total: Counter[str] = Counter()
        for trial in (t for t in trials if group in (t["project"], t["kind"], "all")):
            total.update(slowdowns=1, slower=int(trial["slower"]), rows=trial["rows"])
            total.update(spared=trial["spared"], dropped=len(trial["dropped"]))
        print(f"| {group} | {' | '.join(map(str, total.values()))} |")


if __name__ == "__main__":
    main()
