"""Which of a monorepo's projects the benchmarks use."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from drperf.worker.suites import is_config
from drperf.workspace.project.layout import project_layout
from drperf.workspace.project.packaging_files import (
    PACKAGING_FILES,
    is_project,
    read_metadata,
    read_text,
)

_NOT_THE_PROJECT = {
    *("tests", "test", "testing", "docs", "doc", "examples", "example", "templates", "fixtures"),
    *("third_party", "3rdparty", "vendor", "_vendor", "extern", "external"),
    *("node_modules", "site-packages"),
}
_DEEPEST = 4
_IMPORT = re.compile(
    r"^[ \t]*from[ \t]+(\w[\w.]*)[ \t]+import[ \t]+(\([^)]*\)|.*)"
    r"|^[ \t]*import[ \t]+(.+)"
    r"""|(?:import_module|importorskip|__import__)\(\s*['"]([\w.]+)""",
    re.MULTILINE,
)
_EXTENSION = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?['"](\w+)['"]""")


def find_projects(
    checkouts: Sequence[Path], suites: Sequence[str], import_path: Sequence[str]
) -> list[str]:
    """The projects in subfolders that hold the suite, or that it imports, directly or not.

    An import that two projects provide chooses neither. Projects not chosen are never built.
    """
    named = [suite.partition("::")[0] for suite in suites]
    paths = [path for path in named if any((top / path).exists() for top in checkouts)]
    commands = paths != named  # commands are the one kind of suite that is no path
    return sorted({p for top in checkouts for p in _used(top, paths, import_path, commands)})


def _used(
    checkout: Path, paths: Sequence[str], import_path: Sequence[str], commands: bool
) -> set[str]:
    others = list(_subprojects(checkout))
    if len(others) == 1 and not is_project(checkout) and commands:
        return set(others)
    chosen = {home for path in (*paths, *import_path) if (home := _project_of(checkout, path))}
    offers = {project: _names(checkout, project) for project in {*others, *chosen}}
    if offers.keys() <= chosen:
        return chosen
    offers["."] = _names(checkout, ".")
    chosen.add(".")
    unread = [*paths, *(path for project in chosen for path in _sources(checkout, project))]
    if commands:  # any script outside the projects may be what a command runs
        files = (file.relative_to(checkout) for file in checkout.rglob("*.py"))
        unread += [str(f) for f in files if not any(map(f.is_relative_to, others))]
    unread += [str(Path(path).parent) for path in paths if is_config(path)]
    while unread:
        imported = _imports(checkout / unread.pop())
        for name in imported.difference(*(offers[project] for project in chosen)):
            providers = [project for project, names in offers.items() if name in names]
            if len(providers) == 1 and providers[0] not in chosen:
                chosen.add(providers[0])
                unread += _sources(checkout, providers[0])
    return chosen - {"."}


def _project_of(checkout: Path, path: str) -> str | None:
    if Path(path).is_absolute() or ".." in Path(path).parts:
        return None
    folders = (Path(path), *Path(path).parents)
    return next((str(f) for f in folders if f.parts and is_project(checkout / f)), None)


def _subprojects(checkout: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(checkout):
        here = Path(parent).relative_to(checkout)
        descend = len(here.parts) < _DEEPEST and not (here.parts and "__init__.py" in files)
        folders[:] = [f for f in folders if descend and f[0] != "." and f not in _NOT_THE_PROJECT]
        if here.parts and not set(files).isdisjoint(PACKAGING_FILES) and is_project(Path(parent)):
            yield str(here)


def _names(checkout: Path, project: str) -> set[str]:
    """The names that `project` provides, with its extensions, which have no Python file."""
    folder = checkout / project
    names = {*project_layout(folder).modules, *_EXTENSION.findall(read_text(folder / "setup.py"))}
    if not names and project != "." and (name := read_metadata(folder).name):
        names.add(name.replace("-", "_"))
    return names


def _sources(checkout: Path, project: str) -> list[str]:
    """The paths where `project`'s Python code may be."""
    layout = project_layout(checkout / project)
    places = [
        *layout.renamed.values(),
        *(
            f"{root}/{name.replace('.', '/')}{suffix}"
            for root in layout.roots
            for name in layout.modules
            for suffix in ("", ".py")
        ),
    ]
    return [f"{project}/{place}" for place in [*places, "conftest.py"]]


def _imports(path: Path) -> set[str]:
    """Every dotted name that the files under `path` import, with the packages above it."""
    files: Iterable[Path] = path.rglob("*.py") if path.is_dir() else [path]
    names: set[str] = set()
    for file in files:
        for package, members, plain, dynamic in _IMPORT.findall(read_text(file)):
            names.update(f"{package}.{member}" for member in re.findall(r"\w+|\*", members))
            names.update(re.findall(r"(?:^|,)\s*([\w.]+)", plain or dynamic))
    return {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}
