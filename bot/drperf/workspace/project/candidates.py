"""What a project has that could be measured, although no search for a suite would take it."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Literal

from drperf.worker.scripts import text
from drperf.worker.suites import scripts
from drperf.worker.suites.files import files, is_test_file, outermost, read
from drperf.workspace.project.suite import TEST_FOLDER

_MAY_TRAIN = re.compile(r"train|finetun|^main$|^run", re.IGNORECASE)
_MAY_TIME = re.compile(r"Timer\(|do_bench|perf_report|benchmark_[gc]pu")
_HAS_RANKS = re.compile(r"init_process_group|init_device_mesh|LOCAL_RANK")
_MAY_RUN_ALONE = re.compile(r"spawn\(|(get|getenv)\(.(LOCAL_RANK|RANK|WORLD_SIZE)|RANK. in ")
_UNIT_TESTS = re.compile(r"unit_?(tests?)?|tests?_unit")


@dataclass(frozen=True)
class ScriptFound:
    path: str
    kind: Literal["training loop", "timing calls"]
    needs: str | None  # an argument that it cannot do without
    processes: int
    module: str | None  # where it lies in a package, and so must be run as one


def find_scripts(top: Path) -> list[ScriptFound]:
    """Those nearest to the top first."""
    found = []
    for path in files(top, lambda file: file.suffix == ".py" and not is_test_file(file)):
        if kind := _kind_of(top / path):
            code = read(top / path)
            has_ranks = _HAS_RANKS.search(code) and not _MAY_RUN_ALONE.search(code)
            needs = text.needed_argument(top / path)
            found.append(
                ScriptFound(str(path), kind, needs, 2 if has_ranks else 1, _module(top, path))
            )
    return sorted(found, key=lambda each: (each.path.count("/"), each.path))


def find_tests(top: Path) -> list[str]:
    """The folders of tests or, where they have one for unit tests, just that."""
    folders = outermost(map(_folder_of, files(top, _holds_tests)))
    found = []
    for folder in folders:
        inside = sorted((top / folder).iterdir()) if (top / folder).is_dir() else []
        units = [each for each in inside if each.is_dir() and _UNIT_TESTS.fullmatch(each.name)]
        found += [f"{folder}/{each.name}" for each in units] or [folder]
    return found


def _kind_of(file: Path) -> Literal["training loop", "timing calls"] | None:
    if scripts.defines_benchmarks(file) or _MAY_TIME.search(read(file)):
        return "timing calls" if text.is_a_program(file) and text.makes_timing_calls(file) else None
    trains = _MAY_TRAIN.search(file.stem) and text.is_a_program(file) and text.trains(file)
    return "training loop" if trains else None


def _module(top: Path, path: PurePosixPath) -> str | None:
    packages = list(takewhile(lambda f: (top / f / "__init__.py").exists(), path.parents[:-1]))
    return ".".join([*(each.name for each in reversed(packages)), path.stem]) if packages else None


def _holds_tests(file: Path) -> bool:
    return is_test_file(file) and "def test" in read(file)


def _folder_of(test: PurePosixPath) -> str:
    """The outermost one that is named for tests, or else its own. At the top, just the file."""
    named = [folder for folder in test.parents if TEST_FOLDER.fullmatch(folder.name)]
    return str(named[-1] if named else test.parent if test.parent.name else test)
