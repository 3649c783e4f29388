"""Finding the project's settings: `drperf.toml`, or `[tool.drperf]` in `pyproject.toml`."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from drperf.config.keys import Config as Config
from drperf.config.keys import Parity as Parity
from drperf.config.keys import Rule as Rule
from drperf.errors import DrPerfError
from drperf.limits import MAX_CONFIG_SIZE
from drperf.spelling import keyword, nearest
from drperf.storage import reading

CONFIG_FILE = "drperf.toml"
_SHARED_FILE = "pyproject.toml"
_LIKE_OURS = 0.82  # takes `drpref` for a misspelling, but not other tools' `perf` or `pyperf`

ReadFile = Callable[[str], bytes | None]


def load_config(read: ReadFile) -> Config:
    """The config in a tree of files, where `read` gives a file's bytes or `None`."""
    return find_config(read) or Config()


def find_config(read: ReadFile) -> Config | None:
    if (own := read(CONFIG_FILE)) is not None:
        return parse_config(own, CONFIG_FILE)
    if (shared := read(_SHARED_FILE)) is None:
        return None
    try:
        document = _parse(shared, _SHARED_FILE)
    except DrPerfError:
        if "drperf" in reading.decode(shared).lower():
            raise
        return None  # a broken file with none of our settings, which a pull request may mend
    table = _our_table(document, _SHARED_FILE)
    return None if table is None else Config.read(table, f"{_SHARED_FILE}: ")


def nearest_config(start: Path) -> Config:
    """The config in `start`, or in a repository the first on the way up to its top."""
    folders = [start, *start.parents]
    top = next((i for i, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    configs = (find_config(folder_reader(folder)) for folder in folders[: top + 1])
    return next(filter(None, configs), Config())


def has_hidden_table(read: ReadFile) -> bool:
    """Whether pyproject.toml has settings that are not read, since there is a drperf.toml."""
    shared = b"" if read(CONFIG_FILE) is None else read(_SHARED_FILE) or b""
    return bool(re.search(r"(?im)^[ \t]*\[+[ \t]*tool\.drperf\b", reading.decode(shared)))


def parse_config(data: bytes, name: str) -> Config:
    """The config in one file. A drperf.toml may keep the heading that it had in pyproject.toml."""
    document = _parse(data, name)
    if (table := _our_table(document, name)) is None:
        table = {} if PurePosixPath(name).name == _SHARED_FILE else document
    return Config.read(table, f"{name}: ")


def folder_reader(folder: Path) -> ReadFile:
    def read(name: str) -> bytes | None:
        path = folder / name
        return reading.read_bytes(path, MAX_CONFIG_SIZE) if os.path.lexists(path) else None

    return read


def _parse(data: bytes, name: str) -> dict[str, Any]:
    reading.require_size(len(data), MAX_CONFIG_SIZE, name)
    return reading.parse_toml(reading.text_of(data, name), name)


def _our_table(document: Mapping[str, Any], name: str) -> dict[str, Any] | None:
    """The table `tool.drperf`. A misspelt heading, or a setting outside the table, is refused."""
    tables: dict[tuple[str, ...], Any] = {(key,): value for key, value in document.items()}
    for outer, inner in document.items():
        if isinstance(inner, dict) and nearest(outer, ["tool"]):
            tables |= {(outer, key): value for key, value in inner.items()}
    near = [path for path in tables if nearest(keyword(path[-1]), ["drperf"], likeness=_LIKE_OURS)]
    for path in near:
        if tuple(map(keyword, path)) != ("tool", "drperf"):
            raise DrPerfError(
                f"{name}: [{'.'.join(path)}] is not read; did you mean [tool.drperf]?"
            )
    if not near:
        return None
    if near[1:]:
        raise DrPerfError(f"{name}: [tool.drperf] is given twice, in different case; keep one")
    if not isinstance(table := tables[near[0]], dict):
        raise DrPerfError(f"{name}: tool.drperf must be a table")
    for key in document:
        if keyword(key) in Config.spellings():
            raise DrPerfError(
                f"{name}: {key} is outside [tool.drperf], where the other settings are; "
                f"write it as tool.drperf.{key}, or move it there"
            )
    return table
