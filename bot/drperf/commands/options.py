"""The config that a command runs with: the project's settings, under the flags."""

import contextlib
import os
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from drperf.config import Config, folder_reader, has_hidden_table, load_config
from drperf.errors import DrPerfError
from drperf.model import script_titles
from drperf.workspace.git import open_repository


def read_config(args: Namespace) -> Config:
    top = open_repository(args.repo).path
    config = load_config(folder_reader(top))
    if has_hidden_table(folder_reader(top)):
        print("drperf: using drperf.toml, and ignoring pyproject.toml's settings", file=sys.stderr)
    if config.python and ("/" in config.python or (top / config.python / "bin").is_dir()):
        python = top / os.path.expanduser(config.python)  # noqa: PTH111
        config = config.with_flags({"python": str(python)})
    flags = {key: getattr(args, key, None) for key in Config.model_fields}
    for key in ("suite", "tests"):
        if paths := flags[key]:
            flags[key] = [_in_repository(path, args.repo, top) for path in paths]
    lines = getattr(args, "script", None) or []
    if not (lines or flags["suite"] or flags["tests"]):
        return config.with_flags(flags)
    # Flags say all that is to be measured.
    flags["scripts"] = [_script(line, config, args.repo, top) for line in lines]
    flags |= {key: flags[key] or [] for key in ("suite", "tests")}
    try:
        return config.with_flags(flags if flags["suite"] else flags | {"commands": []})
    except DrPerfError as error:
        raise DrPerfError(re.sub(r"^--scripts(\.run)?:", "--script:", str(error))) from None


def _script(line: str, config: Config, start: Path, top: Path) -> dict[str, object]:
    """The config's entry of that name or `run`, with its other keys, or else a new one."""
    for title, script in script_titles(config.scripts).items():
        if line in (title, script.run):
            return script.model_dump(exclude_none=True) | {"name": title}
    with contextlib.suppress(ValueError):  # which the config will explain
        file, *arguments = shlex.split(line)
        line = shlex.join([_in_repository(file, start, top), *arguments])
    return {"run": line}


def _in_repository(suite: str, start: Path, top: Path) -> str:
    """A flag's path from the repository's top, also if the shell completed it from elsewhere."""
    path, separator, test = suite.partition("::")
    for folder in (start, Path()):
        full = Path(os.path.realpath(folder / path))
        if full.is_relative_to(top) and (full.exists() or Path(path).is_absolute()):
            return f"{full.relative_to(top)}{separator}{test}"
    return suite
