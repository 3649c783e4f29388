"""Finding the suite, and telling its files from the code under test."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from drperf.errors import DrPerfError
from drperf.spelling import nearest
from drperf.worker.suites import KINDS, claim_all, commands, defines_benchmarks, is_config
from drperf.worker.suites.files import (
    BENCHMARK_FOLDER,
    BENCHMARKS,
    files,
    is_test_file,
    is_within,
    outermost,
)
from drperf.workspace.project.layout import Layout
from drperf.workspace.project.packaging_files import PACKAGING_FILES

TEST_FOLDER = re.compile(r"tests?|testing")
_TOOLING = {"setup", "conftest", "noxfile", "versioneer", "test", "tests"}


class NoSuite(DrPerfError):
    pass


class MissingPath(DrPerfError):
    """One that the settings name."""


def find_suites(
    checkouts: Sequence[Path], named: Sequence[str], *, required: bool = True
) -> tuple[str, ...]:
    """The suite's files and folders, relative to a checkout. Either side may be the one with it."""
    paths = [path for path in named if path != commands.SUITE]
    suites = require_paths("the suite", paths, checkouts) or outermost(
        path for checkout in checkouts for kind in KINDS.values() for path in kind.find(checkout)
    )
    if required and not (suites or named):
        raise NoSuite(
            "found no benchmark suite for pytest, asv, Triton or torch.utils.benchmark. Put "
            "`suite`, `scripts`, `tests` or `commands` in drperf.toml, as `drperf init` can, or on "
            "the command line use --suite, --script or --tests"
        )
    return tuple(dict.fromkeys([*suites, *(path for path in named if path not in paths)]))


def require_paths(what: str, paths: Sequence[str], checkouts: Sequence[Path]) -> tuple[str, ...]:
    for path in paths:
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            raise DrPerfError(f"{what} {path} is outside the repository")
        if not any(os.path.exists(top / path.partition("::")[0]) for top in checkouts):  # noqa: PTH110
            where = "in neither base nor head" if checkouts[1:] else "not in the repository"
            raise MissingPath(f"{what} {path} is {where}{_hint(path, checkouts)}")
    return tuple(str(PurePosixPath(path)) for path in paths)


def _hint(suite: str, checkouts: Sequence[Path]) -> str:
    """Suggest an existing path, by correcting the spelling of each part of `suite` in turn."""
    path, separator, test = suite.replace("\\", "/").partition("::")
    meant = PurePosixPath()
    for part in PurePosixPath(path).parts:
        names = [entry.name for top in checkouts for entry in (top / meant).glob("*")]
        if (found := part if part in names else nearest(part, names)) is None:
            return ""
        meant /= found
    return f"; did you mean {meant}{separator}{test}?"


def benchmark_files(
    paths: Iterable[str],
    suites: Sequence[str],
    layout: Layout,
    checkouts: Sequence[Path],
    tests: Sequence[str] = (),
) -> list[str]:
    """Those of `paths` that are benchmark modules, or the suite's conftests, helpers or data.

    In doubt a file is left out: code under test that ran on both sides would hide its regression.
    """
    named = [name.partition("::")[0] for name in suites if name != commands.SUITE]
    configs = list(filter(is_config, named))
    claims = (sources for top in checkouts for sources in claim_all(top, configs).values())
    of_tests = [name.partition("::")[0] for name in tests]
    roots = {*named, *of_tests, *(source.path for sources in claims for source in sources)}
    return [
        path
        for path in paths
        if any(_belongs(PurePosixPath(path), PurePosixPath(r), layout, checkouts) for r in roots)
        or (is_test_file(Path(path)) and any(is_within(path, root) for root in of_tests))
    ]


def _belongs(
    file: PurePosixPath, suite: PurePosixPath, layout: Layout, checkouts: Sequence[Path]
) -> bool:
    if file == suite:
        return True
    if file.name == "conftest.py" and (file.parent in suite.parents or suite in file.parents):
        return True
    if suite in file.parents and any(defines_benchmarks(top / file) for top in checkouts):
        return True
    return any(
        _is_folder_of(suite, folder, checkouts) and _holds_only_suite(folder, layout, checkouts)
        for folder in file.parents[:-1]
    )


def _is_folder_of(suite: PurePosixPath, folder: PurePosixPath, checkouts: Sequence[Path]) -> bool:
    """Whether `folder` is the suite's own, or a benchmark or test folder around or inside it."""
    if folder == (suite.parent if suite.suffix == ".py" else suite):
        return True
    named = bool(BENCHMARK_FOLDER.fullmatch(folder.name))
    if folder in suite.parents:
        return named
    return (
        suite in folder.parents
        and (named or bool(TEST_FOLDER.fullmatch(folder.name)))
        and any(any(files(top / folder, defines_benchmarks)) for top in checkouts)
    )


def _holds_only_suite(folder: PurePosixPath, layout: Layout, checkouts: Sequence[Path]) -> bool:
    """Whether `folder` is sure to hold no code under test."""
    roots = [PurePosixPath(root) for root in layout.roots]
    if any(folder in root.parents for root in roots):
        return False
    if any(map(TEST_FOLDER.fullmatch, folder.parts)):
        return True
    if folder.parent in roots and folder.name in layout.modules:
        # A package such as `gpu_perf`, or anything in `src`, is the project itself.
        return len(folder.parts) == 1 and bool(BENCHMARKS.fullmatch(folder.name))
    packages = [above for above in folder.parents if above.parent in roots]
    if any(p.name in layout.modules and not BENCHMARKS.fullmatch(p.name) for p in packages):
        # Inside a package, `perf` or `benchmark` is as likely to be a feature of the library.
        return folder.name.lower().endswith(("benchmarks", "benches"))
    if BENCHMARK_FOLDER.fullmatch(folder.name):
        return True
    # Its name says nothing, so it must look like no library, and the library must be elsewhere.
    outer = PurePosixPath(folder.parts[0])
    signs = ("__init__.py", *PACKAGING_FILES)
    return (
        not any(root == outer or outer in root.parents for root in roots)
        and not any(any((top / outer).rglob(name)) for top in checkouts for name in signs)
        and bool(layout.modules - _TOOLING)
    )
