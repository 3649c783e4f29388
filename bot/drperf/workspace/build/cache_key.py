"""The cache's key: a hash of all that may shape a build."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from drperf import __version__
from drperf.workspace.build.environment import Environment
from drperf.workspace.project.packaging_files import PACKAGING_FILES, read_text
from drperf.workspace.project.version import describe

# These differ from one shell or job to the next. Any other variable may be a build's switch.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|HOSTNAME|DISPLAY|COLUMNS|LINES|STY|WINDOWID|GPG_TTY|JOURNAL_STREAM"
    r"|TMPDIR|TE?MP|PIP_CACHE_DIR|\w*(_ID|_PID|_SOCK|_SOCKET|SESSION\w*|TOKEN\w*)"
    r"|(GITHUB|RUNNER|CI|SSH|XDG|DRPERF|PYTEST|VSCODE|KITTY|GNOME|SLURM)_\w*|(TERM|TMUX)\w*"
)
_FORMAT = 2  # of an entry
_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "gfortran", "ld", "nvcc", "hipcc", "cmake", "rustc")
_TOOL_VARIABLES = ("CC", "CXX", "FC", "CUDACXX")


def build_key(folder: Path, environment: Environment, *source: str) -> str:
    """The key for the project in `folder`. `source` says which code is built, and how."""
    mentioned = set(re.findall(r"\w\w+", "".join(read_text(folder / n) for n in PACKAGING_FILES)))
    # A side's own packages are in a folder that has a new name in each run.
    temporary = str(Path(environment.python).parent)
    variables = {
        name: value.replace(temporary, "")
        for name, value in environment.variables.items()
        if name in mentioned or not _INCIDENTAL.fullmatch(name)
    }
    facts = [
        [__version__, _FORMAT, *source, describe(folder)],
        [environment.identity, dict(environment.packages), variables],
        [_compilers(environment), _hardware(), platform.libc_ver(), platform.machine()],
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def digest_files(checkout: Path, paths: Iterable[str]) -> str:
    """A hash of the names, modes and contents at `paths`, which stands for uncommitted work."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        top = checkout / path
        for file in [top, *(sorted(top.rglob("*")) if top.is_dir() else [])]:
            name = file.relative_to(checkout)
            if ".git" in name.parts:
                continue
            digest.update(b"\0" + bytes(name) + b"\0")
            if file.is_symlink():
                digest.update(bytes(file.readlink()))
            elif file.is_file():
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
                digest.update(str(file.stat().st_mode).encode())
    return digest.hexdigest()


def _compilers(environment: Environment) -> list[tuple[str, int, int]]:
    settings = (environment.variables.get(name, "") for name in _TOOL_VARIABLES)
    found = environment.find_compilers(*_TOOLS, *" ".join(settings).split())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in found]


def _hardware() -> list[str]:
    """The processor and the GPUs, which `-march=native` and torch compile for."""
    files = [Path("/proc/cpuinfo"), *Path("/proc/driver/nvidia/gpus").glob("*/information")]
    text = "".join(map(read_text, files))
    return sorted(set(re.findall(r"^(?:model name|flags|Features|Model)\s*:.*", text, re.M)))
