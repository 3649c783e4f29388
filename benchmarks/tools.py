"""Dr. Perf and its peers, each asked for its verdicts on a pull request."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.planted import PullRequest, git

# Dr. Perf's default; the peers get it too, as it makes their times steadier.
_ENV = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_PYTEST_THRESHOLD = 1.05
_ASV_ROW = re.compile(r"^\|\s*([-+~!x]?)\s*\|.*suite\.time_(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    verdicts: dict[str, str]  # worse, better, unchanged or inconclusive
    seconds: float
    peak_memory: int  # of the command's own process
    incomplete: bool = False
    remarks: int = 0  # warnings and cautions, which a reader sees although they flag nothing


def run_drperf(pull: PullRequest, folder: Path, *flags: str) -> Answer:
    command = ["drperf", "compare", pull.base, pull.head, "--python", sys.executable, *flags]
    seconds, peak, _ = _timed([*command, "--out", str(folder)], pull.repo, allowed=(0, 1, 2))
    report, verdicts = json.loads((folder / "report.json").read_text()), {}
    for row in report["benchmarks"]:
        said = {metric["verdict"] for metric in row["metrics"].values()}
        if row["status"] != "compared":
            said.add("worse" if row["status"] == "new_failure" else "inconclusive")
        ranked = ("worse", "better", "inconclusive", "unchanged")
        verdicts[row["id"].partition("::test_")[2]] = next(v for v in ranked if v in said)
    remarks = len(report["warnings"]) + sum(len(row["cautions"]) for row in report["benchmarks"])
    return Answer(verdicts, seconds, peak, report["conclusion"] == "incomplete", remarks)


def run_pytest_benchmark(pull: PullRequest, folder: Path) -> Answer:
    """One run of each side, judged as `--benchmark-compare-fail=mean:5%` does."""
    means, seconds, peak = [], 0.0, 0
    for revision in (pull.base, pull.head):
        git(pull.repo, "checkout", "--quiet", revision)
        # Saving, unlike --benchmark-json, leaves out the raw data, which takes seconds to write.
        storage = folder / revision
        saving = ["--benchmark-save=run", f"--benchmark-storage={storage}"]
        took, used, _ = _timed(["pytest", "benchmarks", *saving], pull.repo)
        rows = json.loads(next(storage.rglob("*.json")).read_text())["benchmarks"]
        means.append({row["name"].removeprefix("test_"): row["stats"]["mean"] for row in rows})
        seconds, peak = seconds + took, max(peak, used)
    base, head = means
    return Answer({name: _by_ratio(head[name] / base[name]) for name in base}, seconds, peak)


def run_asv(pull: PullRequest, folder: Path) -> Answer:
    """`asv continuous` at its default factor of 1.1, with no build and its environment ready."""
    config = pull.repo.parent / f"{pull.repo.name}-asv" / "asv.conf.json"
    if not config.exists():
        _set_up_asv(pull.repo, config)
    command = ["asv", "continuous", "--launch-method=forkserver", "--no-only-changed"]
    seconds, peak, output = _timed([*command, pull.base, pull.head], config.parent, allowed=(0, 1))
    marks = {"+": "worse", "-": "better", "": "unchanged", "~": "inconclusive"}
    verdicts = {name: marks[mark] for mark, name in _ASV_ROW.findall(output)}
    if verdicts.keys() != pull.truth.keys():
        raise RuntimeError(f"asv did not compare every benchmark:\n{output}")
    return Answer(verdicts, seconds, peak)


TOOLS: dict[str, Callable[[PullRequest, Path], Answer]] = {
    "drperf": run_drperf,
    "pytest-benchmark": run_pytest_benchmark,
    "asv": run_asv,
    "one-at-a-time": lambda pull, folder: run_drperf(pull, folder, "--schedule=one-at-a-time"),
}


def _set_up_asv(repo: Path, config: Path) -> None:
    config.parent.mkdir()
    # Installing is one line in a .pth file: the commit's folder, then this environment's packages.
    install = config.with_name("install.py")
    install.write_text(
        "import pathlib, sys, sysconfig\n"
        "pth = pathlib.Path(sysconfig.get_path('purelib'), 'project.pth')\n"
        f"pth.write_text(sys.argv[1] + '\\n' + {sysconfig.get_path('purelib')!r})\n"
    )
    settings = {
        "version": 1,
        "project": "lib",
        "repo": str(repo),
        "branches": ["main"],
        "benchmark_dir": str(repo / "asv_suite"),
        "environment_type": "virtualenv",
        "build_command": [],
        "install_command": [f"python {install} {{build_dir}}"],
        "uninstall_command": [],
    }
    config.write_text(json.dumps(settings))
    _timed(["asv", "machine", "--yes"], config.parent)
    _timed(["asv", "setup"], config.parent, allowed=(0, 1))  # 1 even when it works


def _by_ratio(ratio: float) -> str:
    if ratio > _PYTEST_THRESHOLD:
        return "worse"
    return "better" if ratio < 1 / _PYTEST_THRESHOLD else "unchanged"


def _timed(
    module: Sequence[str], cwd: Path, allowed: Sequence[int] = (0,)
) -> tuple[float, int, str]:
    """Seconds, peak memory and output of `python -m`."""
    # asv keeps its machine file in the home folder.
    env = _ENV | ({"HOME": str(cwd)} if module[0] == "asv" and module[1] != "setup" else {})
    log = cwd.parent / "output.log"
    start, peak = time.monotonic(), 0
    with log.open("w") as output:
        command = [sys.executable, "-m", *module]
        process = psutil.Popen(command, cwd=cwd, env=env, stdout=output, stderr=output)
        while process.poll() is None:
            peak = max(peak, _peak_memory(process))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.1)
    if process.returncode not in allowed:
        raise RuntimeError(f"{' '.join(module)} failed:\n{log.read_text()}")
    return time.monotonic() - start, peak, log.read_text()


def _peak_memory(process: psutil.Process) -> int:
    with suppress(OSError, TypeError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
    return 0
