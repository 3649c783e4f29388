"""The config that a command runs with: the project's settings, under the flags."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from drperf.config import Config, folder_reader, has_hidden_table, load_config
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
    if flags["suite"]:
        flags["suite"] = [_in_repository(path, args.repo, top) for path in args.suite]
    return config.with_flags(flags)


def _in_repository(suite: str, start: Path, top: Path) -> str:
    """A `--suite` path from the repository's top, also if the shell completed it from elsewhere."""
    path, separator, test = suite.partition("::")
    for folder in (start, Path()):
        full = Path(os.path.realpath(folder / path))
        if full.is_relative_to(top) and (full.exists() or Path(path).is_absolute()):
            return f"{full.relative_to(top)}{separator}{test}"
    return suite
