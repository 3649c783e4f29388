"""Looking through a checkout without importing anything."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

BENCHMARKS = re.compile(r"(micro)?bench(mark)?(e?s|ing)?|perf(ormance)?", re.IGNORECASE)
BENCHMARK_FOLDER = re.compile(rf"(\w+[_-])?({BENCHMARKS.pattern})(_\w+)?", re.IGNORECASE)
_TEST_FILE = re.compile(r"(test_.*|.*_test|tests?)\.py")
_NOT_THE_PROJECT = {"node_modules", "site-packages", "third_party", "vendor", "examples", "docs"}


def read(path: Path) -> str:
    """A file's text, or "" if there is no such file."""
    data = path.read_bytes() if path.is_file() else b""
    return data.decode(json.detect_encoding(data), errors="replace")


def files(top: Path, wanted: Callable[[Path], bool], within: str = ".") -> Iterator[PurePosixPath]:
    """The wanted files under `top / within`, which may be a file itself, relative to `top`."""
    if (top / within).is_file() and wanted(top / within):
        yield PurePosixPath(within)
    for parent, folders, names in os.walk(top / within):
        folders[:] = sorted(name for name in folders if _is_searched(Path(parent, name)))
        for name in sorted(names):
            if wanted(Path(parent, name)):
                yield PurePosixPath(Path(parent, name).relative_to(top))


def benchmark_folder(path: PurePosixPath) -> PurePosixPath | None:
    """The innermost folder above `path` that is named for benchmarks."""
    return next((p for p in path.parents if BENCHMARK_FOLDER.fullmatch(p.name)), None)


def is_named_for_benchmarks(path: PurePosixPath) -> bool:
    return bool(benchmark_folder(path) or BENCHMARK_FOLDER.fullmatch(path.stem))


def is_test_file(path: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(path.name))


def outermost(paths: Iterable[str]) -> list[str]:
    unique = set(map(PurePosixPath, paths))
    return sorted(str(path) for path in unique if unique.isdisjoint(path.parents))


def is_within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def _is_searched(folder: Path) -> bool:
    if (folder / ".git").exists():  # a submodule counts only if it is named for benchmarks
        return bool(BENCHMARKS.fullmatch(folder.name))
    return not folder.name.startswith(".") and folder.name not in _NOT_THE_PROJECT
