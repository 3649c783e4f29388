"""Installing a plain Python project with no build: it gets a dist-info and its scripts."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from drperf.workspace.project.layout import project_layout
from drperf.workspace.project.packaging_files import Metadata, read_metadata
from drperf.workspace.project.version import find_version, write_version_files

_SCRIPT = """\
#!/bin/sh
'''exec' {python} "$0" "$@"
'''
import sys
from {module} import {owner}
sys.exit({function}())
"""


def install_from_source(folder: Path, site: Path, python: str) -> None:
    layout, declared = project_layout(folder), read_metadata(folder)
    for name, source in layout.renamed.items():
        if not (site / name).exists():
            (site / name).symlink_to(os.path.relpath(folder / source, site))
    if not declared.name:
        return
    version = find_version(folder) or "0.0.0"
    write_version_files(folder, version)
    info = site / f"{re.sub(r'[^A-Za-z0-9]+', '_', declared.name).lower()}-{version}.dist-info"
    info.mkdir(exist_ok=True)
    files = {
        "METADATA": (
            f"{key}: {' '.join(text.split())}" for key, text in _fields(declared, version)
        ),
        "top_level.txt": sorted({name.partition(".")[0] for name in layout.modules}),
        "entry_points.txt": (
            line
            for group, entries in declared.entry_points.items()
            for line in (f"[{group}]", *(f"{name} = {to}" for name, to in entries.items()))
        ),
        "RECORD": [f"{info.name}/METADATA,,"],
    }
    for name, lines in files.items():
        (info / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    _write_scripts(declared.entry_points.get("console_scripts", {}), site / "bin", python)


def _fields(declared: Metadata, version: str) -> Iterator[tuple[str, str]]:
    yield from {"Metadata-Version": "2.1", "Name": declared.name or "", "Version": version}.items()
    yield "Summary", declared.summary or ""
    yield from (("Requires-Dist", requirement) for requirement in declared.dependencies)
    for extra, requirements in declared.extras.items():
        yield "Provides-Extra", extra
        for requirement in requirements:
            wanted, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker else ""
            yield "Requires-Dist", f'{wanted} ; {condition}extra == "{extra}"'


def _write_scripts(scripts: Mapping[str, str], folder: Path, python: str) -> None:
    for name, target in scripts.items():
        found = re.match(r"([\w.]+)\s*:\s*((\w+)[\w.]*)", target)
        if found and re.fullmatch(r"\w[\w.+-]*", name):
            folder.mkdir(exist_ok=True)
            parts = dict(zip(("module", "function", "owner"), found.groups(), strict=True))
            (folder / name).write_text(_SCRIPT.format(python=shlex.quote(python), **parts))
            (folder / name).chmod(0o755)
