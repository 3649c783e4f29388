"""Where a checkout keeps its importable code, and under which names."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drperf.workspace.project.packaging_files import pyproject_list, pyproject_value, read_text

_USUAL_ROOTS = ("src", "lib", "python")
_SETUP_ROOT = re.compile(
    r"""package_dir\s*=\s*(?:\{\s*['"]{2}\s*:\s*['"]|=\s*)([\w./-]+)|^where\s*=\s*([\w./-]+)""",
    re.MULTILINE,
)
_SETUP_FOLDERS = re.compile(r"package_dir\s*=\s*(\{[^}]*\}|(?:\n[ \t]+.*)+)")
_SETUP_FOLDER = re.compile(r"""(\w[\w.]*)['"]?[ \t]*[:=][ \t]*['"]?([\w./-]+)""")
# Names that any project's folder may hold, and that installing it does not provide.
NOT_INSTALLED = re.compile(
    r"(setup|conftest|noxfile|versioneer|tests?|docs?|examples?|scripts|tools|build|bench\w*)"
    r"(\..*)?"
)


@dataclass(frozen=True)
class Layout:
    roots: tuple[str, ...]  # folders for the import path, relative to the checkout
    modules: frozenset[str]  # the importable names that they provide
    renamed: Mapping[str, str]  # packages whose folder has another name, with that folder
    projects: tuple[str, ...] = (".",)  # the folders whose packaging files count


def find_layout(
    checkout: Path, import_path: Sequence[str] = (), subprojects: Sequence[str] = ()
) -> Layout:
    """The layout of the checkout's top folder, joined with those of a monorepo's `subprojects`."""
    top = _own_layout(checkout, import_path)
    if not subprojects:
        return top
    roots, modules, renamed = [r for r in top.roots if r != "."], set(top.modules), {**top.renamed}
    present = [project for project in subprojects if _is_folder_in(checkout, project)]
    for project in present:
        inner = project_layout(checkout / project)
        roots += [str(Path(project, root)) for root in inner.roots]
        modules |= inner.modules
        renamed |= {name: str(Path(project, folder)) for name, folder in inner.renamed.items()}
    # A project's folder is often named like its package, and is no namespace for it.
    modules -= {name for name in top.modules if "." in name and name.split(".")[0] in modules}
    return Layout(tuple(dict.fromkeys([*roots, "."])), frozenset(modules), renamed, (".", *present))


def project_layout(project: Path) -> Layout:
    """The layout of one project, with only the names that installing it would provide."""
    layout = _own_layout(project, ())
    modules = frozenset(name for name in layout.modules if not NOT_INSTALLED.fullmatch(name))
    return Layout(layout.roots, modules, layout.renamed)


def installed_names(site: Path) -> set[str]:
    """What can be imported from a folder of installed packages."""
    extensions = {file.name.partition(".")[0] for file in site.glob("*.so")}
    return {*_module_names(site, depth=2), *filter(str.isidentifier, extensions)}


def _own_layout(checkout: Path, import_path: Sequence[str]) -> Layout:
    renamed = {
        name: str(Path(folder))
        for name, folder in _package_folders(checkout)
        if name.isidentifier() and name != Path(folder).name and _is_folder_in(checkout, folder)
    }
    usual = [
        name
        for name in _USUAL_ROOTS
        if _is_source_root(checkout / name) and name not in renamed.values()
    ]
    named = (*import_path, *_declared_roots(checkout), *usual, ".")
    roots = dict.fromkeys(str(Path(root)) for root in named if _is_folder_in(checkout, root))
    modules = {
        name
        for root in roots
        for name in _module_names(checkout / root, depth=2)
        if name.partition(".")[0] not in sys.stdlib_module_names
        and not (root == "." and _is_script(checkout, name))
    }
    return Layout(tuple(roots), frozenset({*modules, *renamed}), renamed)


def _is_folder_in(checkout: Path, folder: str) -> bool:
    path = Path(folder)
    return not path.is_absolute() and ".." not in path.parts and (checkout / path).is_dir()


def _is_script(checkout: Path, name: str) -> bool:
    """At a repository's top, `datasets/utils.py` with no `__init__.py` is rarely a namespace's."""
    return "." in name and not checkout.joinpath(*name.split(".")).is_dir()


def _package_folders(checkout: Path) -> Iterator[tuple[str, str]]:
    """Each package and its folder in setuptools' `package_dir`, in any of the packaging files."""
    mapping = pyproject_value(checkout, "tool.setuptools.package-dir")
    if isinstance(mapping, dict):
        yield from ((name, str(folder)) for name, folder in mapping.items())
    for name in ("setup.py", "setup.cfg"):
        for setting in _SETUP_FOLDERS.findall(read_text(checkout / name)):
            yield from _SETUP_FOLDER.findall(setting)


def _is_source_root(folder: Path) -> bool:
    packages = any(folder.glob("*/__init__.py"))
    if folder.name == "src":
        return packages or not (folder / "__init__.py").exists()
    return packages and not (folder / "__init__.py").exists()


def _declared_roots(checkout: Path) -> Iterator[str]:
    """The import roots that the packaging files name, in any backend's words."""
    for name, folder in _package_folders(checkout):
        if not name or Path(folder).name == name:
            yield str(Path(folder).parent) if name else folder
    for key in (
        "setuptools.packages.find.where",
        "pdm.build.package-dir",
        "maturin.python-source",
        "hatch.build.targets.wheel.sources",
        "uv.build-backend.module-root",
        "pytest.ini_options.pythonpath",
    ):
        yield from map(str, pyproject_list(checkout, f"tool.{key}"))
    for key in ("tool.hatch.build.targets.wheel.packages", "tool.scikit-build.wheel.packages"):
        yield from (str(Path(str(package)).parent) for package in pyproject_list(checkout, key))
    for package in pyproject_list(checkout, "tool.poetry.packages"):
        if isinstance(package, dict):
            yield str(package.get("from", "."))
    for name in ("setup.py", "setup.cfg"):
        yield from map("".join, _SETUP_ROOT.findall(read_text(checkout / name)))


def _module_names(folder: Path, depth: int) -> Iterator[str]:
    """The modules and packages in `folder`, through `depth` levels of namespace packages."""
    for entry in folder.iterdir():
        if not entry.stem.isidentifier() or entry.stem.startswith("__"):
            continue
        if entry.suffix == ".py" or (entry / "__init__.py").is_file():
            yield entry.stem
        elif depth and entry.is_dir():
            yield from (f"{entry.name}.{name}" for name in _module_names(entry, depth - 1))
