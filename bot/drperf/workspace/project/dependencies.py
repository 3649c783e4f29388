"""Whether a change touches the project's dependencies, and what each side then needs."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from drperf.workspace.project.packaging_files import (
    PACKAGING_FILES,
    parse_requirements,
    pyproject_value,
    read_metadata,
    read_text,
)

_FOR_PIP = re.compile(
    r"(.*/)?([\w.-]*(requirements|constraints)[^/]*|requirements/.+)\.(txt|in)", re.IGNORECASE
)
_LOCK = re.compile(r"(.*/)?(uv|poetry|pdm)\.lock")
_FOR_OTHER_TOOLS = re.compile(r"(.*/)?(environment\.ya?ml|(Pipfile|pixi)\.lock)")
_NOT_FOR_BENCHMARKS = re.compile(r"(^|[/_.-])(docs?|examples?|lint\w*)[/_.-]")
_FOR_BENCHMARKS = re.compile(r"bench|perf|test")
_REQUIRES = re.compile(r"install_requires\s*=\s*(\[.*?\]\s*[,)\n]|.*?(?=\n\S|\Z))", re.DOTALL)


def changed_dependency_files(
    base: Path, head: Path, changed: Sequence[str], projects: Sequence[str]
) -> list[str]:
    kinds = (_FOR_PIP, _LOCK, _FOR_OTHER_TOOLS)
    files = [path for path in changed if any(kind.fullmatch(path) for kind in kinds)]
    for project in projects:
        if _declared(base / project) != _declared(head / project):
            paths = (str(PurePosixPath(project, name)) for name in PACKAGING_FILES)
            files += [path for path in paths if path in changed]
    return files


def can_install(file: str) -> bool:
    if PurePosixPath(file).name in PACKAGING_FILES:
        return True
    known = _FOR_PIP.fullmatch(file) or _LOCK.fullmatch(file)
    return bool(known) and not _NOT_FOR_BENCHMARKS.search(file)


def pip_arguments(
    own: Path, other: Path, files: Sequence[str], projects: Sequence[str], installed: Container[str]
) -> list[str]:
    """What `pip install` needs to give the checkout `own` its dependencies.

    Optional and locked packages count only where they differ in `other`, and are `installed`.
    """
    declared = [read_metadata(own / project) for project in projects]
    texts = [text for metadata in declared for text in metadata.dependencies]
    for project in projects:
        texts += _changed_extras(own / project, other / project, installed)
    options = []
    for file in files:
        if _LOCK.fullmatch(file):
            texts += _changed_pins(own / file, other / file, installed)
        elif _FOR_PIP.fullmatch(file) and (own / file).is_file():
            if constrains := "constraints" in PurePosixPath(file).name:
                # A constraint alone would leave an installed package as it is.
                texts += _in_use(read_text(own / file).splitlines(), installed)
            options += ["-c" if constrains else "-r", f"./{file}"]
    own_names = {canonicalize_name(d.name) for d in declared if d.name}
    wanted = [
        str(requirement)
        for requirement in parse_requirements(texts)
        if canonicalize_name(requirement.name) not in own_names
    ]
    return [*options, *dict.fromkeys(wanted)] if wanted or "-r" in options else []


def _declared(folder: Path) -> list[object]:
    """A project's dependencies, with the text of `install_requires` in case it is computed."""
    metadata = read_metadata(folder)
    return [
        sorted(metadata.dependencies),
        {name: sorted(texts) for name, texts in metadata.extras.items()},
        pyproject_value(folder, "tool.poetry.dependencies"),
        _REQUIRES.findall(read_text(folder / "setup.py")),
    ]


def _changed_extras(own: Path, other: Path, installed: Container[str]) -> Iterator[str]:
    others = read_metadata(other).extras
    for name, texts in read_metadata(own).extras.items():
        changed = [text for text in texts if text not in others.get(name, ())]
        yield from changed if _FOR_BENCHMARKS.search(name) else _in_use(changed, installed)


def _changed_pins(own: Path, other: Path, installed: Container[str]) -> list[str]:
    others = _pins(other)
    changed = [f"{name}=={pin}" for name, pin in _pins(own).items() if others.get(name) != pin]
    return _in_use(changed, installed)


def _pins(lock: Path) -> dict[str, str]:
    """The version of each package in a lock file, but for those that it locks at several."""
    try:
        packages = tomllib.loads(read_text(lock)).get("package")
    except tomllib.TOMLDecodeError:
        return {}
    versions = defaultdict(set)
    for package in packages if isinstance(packages, list) else ():
        if isinstance(package, dict) and {"name", "version"} <= package.keys():
            source = package.get("source", "registry")
            if isinstance(source, str) or (isinstance(source, dict) and "registry" in source):
                versions[str(package["name"])].add(str(package["version"]))
    return {name: found.pop() for name, found in versions.items() if len(found) == 1}


def _in_use(texts: Sequence[str], installed: Container[str]) -> list[str]:
    parsed = parse_requirements(text.partition(" #")[0] for text in texts)
    return [str(found) for found in parsed if canonicalize_name(found.name) in installed]
