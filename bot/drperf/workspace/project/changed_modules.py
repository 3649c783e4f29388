"""The names by which an installed copy of the changed code would be imported.

They catch such a copy even when the code is in a folder that no side's import path has.
"""

import filecmp
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from drperf.workspace.project.packaging_files import PACKAGING_FILES

_NOT_INSTALLED = {
    *("tests", "test", "docs", "examples", "tools"),
    *("third_party", "3rdparty", "vendor", "_vendor", "extern", "external"),
}


def changed_modules(base: Path, head: Path, changed: Iterable[str]) -> list[str]:
    files = (file for path in changed for file in _changed_files(base, head, path))
    return sorted({name for file in files if (name := _module_name(head, file))})


def _changed_files(base: Path, head: Path, path: str) -> Iterator[PurePosixPath]:
    """`path` itself, or the changed files in it if it is a submodule, which git lists as one."""
    if (head / path).is_symlink() or not (head / path).is_dir():
        yield PurePosixPath(path)
    elif (base / path).is_dir():
        for new in filter(Path.is_file, (head / path).rglob("*")):
            file = PurePosixPath(new.relative_to(head))
            if not ((base / file).is_file() and filecmp.cmp(base / file, new, shallow=False)):
                yield file


def _module_name(checkout: Path, file: PurePosixPath) -> str | None:
    """The module that `file` is. One that is not Python, such as a kernel, gives its package."""
    packages = [p for p in file.parents[:-1] if (checkout / p / "__init__.py").exists()]
    root = packages[-1].parent if packages else _source_root(checkout, file)
    if root is None or _NOT_INSTALLED.intersection((packages[-1] if packages else root).parts):
        return None
    if file.suffix == ".py":
        return ".".join(file.with_suffix("").relative_to(root).parts).removesuffix(".__init__")
    return ".".join(packages[0].relative_to(root).parts) if packages else None


def _source_root(checkout: Path, file: PurePosixPath) -> PurePosixPath | None:
    """For a file in no package: the `src` that it is under, or the project that it is in."""

    def is_project(folder: PurePosixPath) -> bool:
        return any((checkout / folder / name).exists() for name in PACKAGING_FILES)

    if is_project(file.parent):
        return file.parent
    return next((p for p in file.parents if p.name == "src" and is_project(p.parent)), None)
