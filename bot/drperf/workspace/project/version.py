"""A project's version, where no build supplies it."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from drperf.workspace.git import Repository
from drperf.workspace.git.clones import VERSION_FROM_GIT
from drperf.workspace.project.layout import project_layout
from drperf.workspace.project.packaging_files import (
    PACKAGING_FILES,
    pyproject_list,
    pyproject_value,
    read_metadata,
    read_text,
    setup_cfg,
)

_ASSIGNED = re.compile(r"""^(?:__version__|VERSION|version)\b[^'"\n]*=\s*['"]([^'"]+)""", re.M)
_USUAL_MODULES = ("__init__", "version", "_version", "__version__", "__about__")
# Each tool that writes a version file: its table, the key of the path, and that of the template.
_VERSION_FILES = (
    ("setuptools_scm", "version_file", "version_file_template"),
    ("setuptools_scm", "write_to", "write_to_template"),
    ("hatch.build.hooks.vcs", "version-file", "template"),
    ("hatch.build.hooks.version", "path", "template"),
    ("versioningit.write", "file", "template"),
)
_VERSION_MODULE = """\
__version__ = version = {version!r}
__version_tuple__ = version_tuple = {version_tuple!r}
__commit_id__ = commit_id = None
"""


def find_version(folder: Path) -> str | None:
    for text in _candidates(folder):
        try:
            return str(Version(text or ""))
        except InvalidVersion:
            continue
    return None


def write_version_files(folder: Path, version: str) -> None:
    """Write the version files that a build would have written, if they are missing."""
    for table, key, template_key in _VERSION_FILES:
        name = pyproject_value(folder, f"tool.{table}.{key}")
        if not isinstance(name, str):
            continue
        file = (folder / name).resolve()
        if file.exists() or not (file.is_relative_to(folder) and file.parent.is_dir()):
            continue
        values = {"version": version, "version_tuple": Version(version).release}
        usual = _VERSION_MODULE if file.suffix == ".py" else "{version}\n"
        own = pyproject_value(folder, f"tool.{table}.{template_key}")
        text = usual.format(**values) if own is None else str(own)
        for field, value in values.items():
            text = text.replace(f"{{{field}}}", str(value)).replace(f"{{{field}!r}}", repr(value))
        file.write_text(text)


def describe(folder: Path) -> str | None:
    """The nearest tag, the distance from it and the commit, as in `v1.2-3-gabc1234`."""
    return Repository(folder).ask("describe", "--tags", "--long", "--match=*[0-9]*")


def nearest_tag(folder: Path) -> str:
    return (describe(folder) or "").rsplit("-", 2)[0]


def _candidates(folder: Path) -> Iterator[str | None]:
    """Texts that may be the version, the most trustworthy first."""
    declared = read_metadata(folder).version
    yield None if declared in ("0", "0.0.0") else declared  # placeholders for a plugin
    if re.search(VERSION_FROM_GIT, "".join(read_text(folder / name) for name in PACKAGING_FILES)):
        yield _from_tag(folder)
    for file in _files_with_version(folder):
        text = read_text(file)
        yield from _ASSIGNED.findall(text) if file.suffix == ".py" else [text.strip()]
    yield from re.findall(r"^Version: (.+)", read_text(folder / "PKG-INFO"), re.MULTILINE)


def _from_tag(folder: Path) -> str | None:
    """The tag's version, or past it a development release of the next, as in setuptools-scm."""
    found = re.search(r"(\d+(?:\.\d+)*(?:\.?[a-z]+\d+)?)-(\d+)-(g\w+)$", describe(folder) or "")
    if found is None:
        return None
    tag, distance, commit = found.groups()
    if distance == "0":
        return tag
    stem = re.sub(r"\.?dev\d+$", "", tag)
    following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), tag) if stem == tag else stem
    return f"{following}.dev{distance}+{commit}"


def _files_with_version(folder: Path) -> Iterator[Path]:
    kind, _, named = setup_cfg(folder).get("metadata", {}).get("version", "").partition(":")
    dynamic = "tool.setuptools.dynamic.version"
    for key in (f"{dynamic}.file", "tool.hatch.version.path", "tool.pdm.version.path"):
        yield from (folder / str(name) for name in pyproject_list(folder, key))
    if kind == "file":
        yield folder / named.strip()
    layout = project_layout(folder)
    attribute = pyproject_value(folder, f"{dynamic}.attr") or (kind == "attr" and named) or ""
    own = (read_metadata(folder).name or "").replace("-", "_").lower()
    modules = [str(attribute).strip().rpartition(".")[0]]
    modules += [own] if own in layout.modules else sorted(layout.modules)
    for module in filter(None, modules):
        for root in layout.roots:
            path = folder.joinpath(root, *module.split("."))
            yield path.with_name(f"{path.name}.py")
            yield from (path / f"{name}.py" for name in _USUAL_MODULES)
    yield from (folder / name for name in ("VERSION", "VERSION.txt", "version.txt"))
