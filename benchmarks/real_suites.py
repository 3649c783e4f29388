"""Suites from PyPI's sdists, unedited: an empty pull request, and one that slows the library.

It downloads the sdists, and installs what they need into an environment of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import time
import venv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted import commit, git

_NEEDS = ["hypothesis", "msgspec", "orjson", "pytest-asyncio", "pytest-codspeed", "pytest-describe"]
_WASTE = "sum(range(2000))"


@dataclass(frozen=True)
class Project:
    version: str
    file: str
    before: str  # the slowdown goes in front of this text
    slowdown: str
    keyword: str | None = None
    # pytest-asyncio warns as it loads, which stops a project that makes warnings errors.
    addopts: str = ""


PROJECTS = {
    "cattrs": Project(
        "26.2.1",
        "src/cattrs/converters.py",
        "return self._unstructure_func.dispatch(\n            obj.__class__ if unstructure_as",
        f"{_WASTE}; ",
    ),
    "attrs": Project("26.1.0", "src/attr/_next_gen.py", "return _asdict(", "sum(range(200)); "),
    "autograd": Project("1.9.1", "autograd/core.py", "outgrads = {end_node:", f"{_WASTE}; "),
    "pluggy": Project(
        "1.7.0",
        "src/pluggy/_execution.py",
        "__tracebackhide__ = True\n    results",
        f"{_WASTE}; ",
        addopts="-p no:asyncio",
    ),
    "graphql-core": Project(
        "3.3.2",
        "src/graphql/language/lexer.py",
        "self.last_token = self.token\n",
        "sum(range(200)); ",
    ),
    "multidict": Project(
        "7.3.0",
        "multidict/_multidict.c",
        "MultiDictObject* new_md = md_shell_new(self->state, Py_TYPE(self));",
        "for (volatile int i = 0; i < 20000; i++) {}\n    ",
        keyword="copy or getone",
        addopts="-p no:asyncio",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--out", type=Path, default=Path("build/real-suites"))
    args = parser.parse_args()
    out = args.out.resolve()
    python = environment(out / "venv")
    print("| Suite | Pull request | Exit status | Rows | Wall time |\n|---|---|---|---|---|")
    for name in args.projects:
        project = PROJECTS[name]
        repo = repository(name, project, out)
        for pull in ("empty", "slower"):
            results, start = out / f"{name}-{pull}", time.monotonic()
            flags = ["--python", python, "--out", results]
            flags += ["-k", project.keyword] if project.keyword else []
            command = [sys.executable, "-m", "drperf", "compare", "main", pull, *flags]
            with (out / f"{name}-{pull}.log").open("w") as log:
                env = os.environ | {"PYTEST_ADDOPTS": project.addopts}
                status = subprocess.call(command, cwd=repo, env=env, stdout=log, stderr=log)
            took = time.monotonic() - start
            figures = f"{status} | {_count(results)} | {took:.0f} s"
            print(f"| {name} {project.version} | {pull} | {figures} |", flush=True)


def environment(folder: Path) -> Path:
    python = folder / "bin/python"
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=True)
        (site,) = folder.glob("lib/*/site-packages")
        (site / "parent.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_NEEDS], check=True)
    return python


def repository(name: str, project: Project, out: Path) -> Path:
    folder = out / name
    if not folder.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", name, "--dest", folder]
        subprocess.run(
            [sys.executable, "-m", "pip", *download, f"{name}=={project.version}"], check=True
        )
        with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
            sdist.extractall(folder, filter="data")
    repo = next(path for path in folder.iterdir() if path.is_dir())
    if not (repo / ".git").exists():
        source = (repo / project.file).read_text()
        if project.before not in source:
            raise SystemExit(f"{project.file} has no {project.before!r}")
        git(repo, "init", "--initial-branch=main")
        git(repo, "add", "--force", ".")
        commit(repo, {project.file: source})
        git(repo, "checkout", "-b", "empty")
        commit(repo, {project.file: source})
        git(repo, "checkout", "-b", "slower")
        slower = source.replace(project.before, project.slowdown + project.before, 1)
        commit(repo, {project.file: slower})
    return repo


def _count(results: Path) -> str:
    if not (results / "report.json").exists():
        return "no report"
    counts: Counter[str] = Counter()
    for row in json.loads((results / "report.json").read_text())["benchmarks"]:
        verdicts = {metric["verdict"] for metric in row["metrics"].values()}
        ranked = (v for v in ("worse", "better", "inconclusive", "unchanged") if v in verdicts)
        counts[next(ranked) if row["status"] == "compared" else row["status"]] += 1
    return ", ".join(f"{count} {word.replace('_', ' ')}" for word, count in counts.most_common())


if __name__ == "__main__":
    main()
