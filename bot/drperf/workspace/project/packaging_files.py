"""What a project's packaging files say of it, read without running them."""

import ast
import configparser
import re
import tomllib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from drperf.storage.reading import decode

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
COMPUTED = object()  # an argument of `setup()` that only running it would give


@dataclass(frozen=True)
class Metadata:
    name: str | None
    version: str | None
    summary: str | None
    dependencies: tuple[str, ...]
    extras: Mapping[str, tuple[str, ...]]  # with the dependency groups
    entry_points: Mapping[str, Mapping[str, str]]


def read_text(path: Path) -> str:
    return decode(path.read_bytes()) if path.is_file() else ""


def pyproject_value(folder: Path, key: str) -> Any:
    """The value at a dotted `key` of pyproject.toml, or `None`."""
    try:
        value: Any = tomllib.loads(read_text(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return None  # pytest reports a broken file, as that side's failure
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def pyproject_list(folder: Path, key: str) -> list[Any]:
    """As `pyproject_value`, for a setting that is a list or a single item."""
    value = pyproject_value(folder, key) or []
    return value if isinstance(value, list) else [value]


def parse_requirements(texts: Iterable[object]) -> Iterator[Requirement]:
    """Those of `texts` that are valid requirements."""
    for text in texts:
        with suppress(InvalidRequirement):
            yield Requirement(str(text))


def is_project(folder: Path) -> bool:
    """Whether `folder` can be installed: its packaging files do more than configure tools."""
    tables = ("project", "build-system", "tool.poetry")
    return (
        any(pyproject_value(folder, table) for table in tables)
        or bool(re.search(r"\bsetup\w*\(|setuptools", read_text(folder / "setup.py")))
        or "name" in setup_cfg(folder).get("metadata", {})
    )


def build_backend(folder: Path) -> str:
    return str(pyproject_value(folder, "build-system.build-backend") or "setuptools")


def read_metadata(folder: Path) -> Metadata:
    project, poetry = (_table(pyproject_value(folder, key)) for key in ("project", "tool.poetry"))
    call, cfg = setup_arguments(folder), setup_cfg(folder)

    def text(key: str) -> str | None:
        values = (table.get(key) for table in (project, poetry, call, cfg.get("metadata", {})))
        return next((value.strip() for value in values if isinstance(value, str)), None)

    extras = {
        **_table(pyproject_value(folder, "dependency-groups")),
        **cfg.get("options.extras_require", {}),
        **_table(call.get("extras_require")),
        **_table(project.get("optional-dependencies")),
    }
    dependencies = (
        _lines(project.get("dependencies"))
        or tuple(_poetry_requirements(_table(poetry.get("dependencies"))))
        or _lines(call.get("install_requires"))
        or _lines(cfg.get("options", {}).get("install_requires"))
    )
    older = {**cfg.get("options.entry_points", {}), **_table(call.get("entry_points"))}
    groups = {
        **{group: _assignments(entries) for group, entries in older.items()},
        **_table(poetry.get("plugins")),
        **_table(project.get("entry-points")),
    }
    if scripts := project.get("scripts") or poetry.get("scripts"):
        groups["console_scripts"] = scripts
    return Metadata(
        name=text("name"),
        version=text("version"),
        summary=text("description"),
        dependencies=dependencies,
        extras={str(name): _lines(value) for name, value in extras.items()},
        entry_points={
            str(group): {k: v for k, v in _table(entries).items() if isinstance(v, str)}
            for group, entries in groups.items()
        },
    )


def setup_arguments(folder: Path) -> dict[str, Any]:
    """The keywords of the call in setup.py. `**` stands for any that it passes in bulk."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(read_text(folder / "setup.py"))
    except (SyntaxError, ValueError):
        return {"**": COMPUTED}
    constants: dict[str, Any] = {}

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return constants.get(node.id, COMPUTED)
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return COMPUTED

    for statement in module.body:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            constants[statement.targets[0].id] = value(statement.value)
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup":
            return {keyword.arg or "**": value(keyword.value) for keyword in node.keywords}
    return {"**": COMPUTED} if module.body else {}


def setup_cfg(folder: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(folder / "setup.cfg"))
    except configparser.Error:
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _lines(value: object) -> tuple[str, ...]:
    items = value.splitlines() if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    lines = (re.sub(r"(^|\s)#.*", "", item).strip() for item in items if isinstance(item, str))
    return tuple(line for line in lines if line and not line.startswith("file:"))


def _assignments(value: object) -> dict[str, str]:
    pairs = (line.partition("=") for line in _lines(value))
    return {name.strip(): target.strip() for name, _, target in pairs}


def _poetry_requirements(table: Mapping[str, Any]) -> Iterator[str]:
    for name, given in table.items():
        entry = {"version": given} if isinstance(given, str) else _table(given)
        if name != "python" and "version" in entry and not entry.get("optional"):
            marker = f"; {entry['markers']}" if "markers" in entry else ""
            bounds = (_poetry_bound(part.strip()) for part in str(entry["version"]).split(","))
            yield name + ",".join(filter(None, bounds)) + marker


def _poetry_bound(bound: str) -> str:
    if found := re.fullmatch(r"([\^~]) *(\d+(?:\.\d+)*)(.*)", bound):
        parts = found[2].split(".")
        # A caret keeps the first part that is not zero, and a tilde keeps the first two.
        kept = next((i + 1 for i, part in enumerate(parts) if int(part)), len(parts))
        prefix = parts[: kept if found[1] == "^" else 2]
        return f">={found[2]}{found[3]},=={'.'.join(prefix)}.*"
    return "" if bound == "*" else f"=={bound}" if bound[:1].isdigit() else bound
