"""The folders that workers run in: each side's code, with either side's benchmark files."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from drperf.model import Failure, Side
from drperf.workspace.files import mirror
from drperf.workspace.project.contents import Contents
from drperf.workspace.project.edits import Edits


@dataclass(frozen=True)
class Tree:
    side: Side  # whose code
    home: Path  # holds the checkout and all else that this tree's workers write
    roots: tuple[str, ...]  # the folders of the checkout that go on the import path
    modules: frozenset[str]  # names that must come from this tree, or not at all
    build_failure: Failure | None = None
    dependencies: Path | None = None  # the site-packages of this side's own dependencies

    @property
    def checkout(self) -> Path:
        return self.home / "code"

    @property
    def site(self) -> Path:
        """Where the project's metadata, scripts and built modules are installed."""
        return self.home / "site"


@dataclass(frozen=True)
class Workspace:
    """Both sides, ready to run under `scratch`. Every tree's path has the same length."""

    origin: Path  # the user's own checkout
    scratch: Path
    python: str
    contents: Contents
    trees: dict[tuple[Side, Side], Tree]  # by whose code and whose benchmark files
    replaced_modules: frozenset[str]  # that a side does not take from the user's environment
    changed_files: tuple[str, ...]
    changed_modules: list[str]  # that must not come from an installed copy
    changed_benchmark_files: tuple[str, ...]
    edits: Edits  # holds the ids of the benchmarks that the change edits
    changed_dependency_files: tuple[str, ...]  # those whose change is not measured
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    rebuilt: bool = False  # the sides may differ in more than the files in their checkouts

    def tree(self, side: Side, files: Side) -> Tree:
        """`side`'s code with the benchmark files of `files`."""
        own = self.trees[side, side]
        if side == files or not self.changed_benchmark_files:
            return own
        if (side, files) not in self.trees:
            mixed = replace(own, home=self.scratch / f"{side}-{files}")
            shutil.copytree(own.checkout, mixed.checkout, symlinks=True)
            shutil.copytree(own.site, mixed.site, symlinks=True)
            for path in self.changed_benchmark_files:
                mirror(self.trees[files, files].checkout, mixed.checkout, path)
            self.trees[side, files] = mixed
        return self.trees[side, files]
