"""Everything that shapes a build, as a key for the cache. In doubt, a thing counts."""

import hashlib
import json
import platform
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from drperf import __version__
from drperf.workspace.build.environment import Environment
from drperf.workspace.project.layout import PACKAGING_FILES, read_text
from drperf.workspace.project.version import describe

# These differ from one shell or job to the next. Any other variable may be a build's switch.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|HOSTNAME|DISPLAY|COLUMNS|LINES|STY|WINDOWID|GPG_TTY|JOURNAL_STREAM"
    r"|TMPDIR|TE?MP|PIP_CACHE_DIR|\w*(_ID|_PID|_SOCK|_SOCKET|SESSION\w*|TOKEN\w*)"
    r"|(GITHUB|RUNNER|CI|SSH|XDG|DRPERF|PYTEST|VSCODE|KITTY|GNOME|SLURM)_\w*|(TERM|TMUX)\w*"
)
_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "gfortran", "ld", "nvcc", "hipcc", "cmake", "rustc")
_TOOL_VARIABLES = ("CC", "CXX", "FC", "CUDACXX")


def build_key(folder: Path, environment: Environment, *source: str) -> str:
    """`source` says which code is built, how, and for whom."""
    mentioned = set(re.findall(r"\w\w+", "".join(read_text(folder / n) for n in PACKAGING_FILES)))
    # A side's own packages are in a folder that has a new name in each run.
    layer = str(Path(environment.python).parent)
    variables = {
        name: value.replace(layer, "")
        for name, value in environment.variables.items()
        if name in mentioned or not _INCIDENTAL.fullmatch(name)
    }
    facts = [
        [__version__, *source, describe(folder)],
        [environment.identity, dict(environment.packages), variables],
        [_tools(environment.variables), _hardware(), platform.libc_ver(), platform.machine()],
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def digest_files(checkout: Path, paths: Iterable[str]) -> str:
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


def _tools(variables: Mapping[str, str]) -> list[tuple[str, int, int]]:
    named = [word for name in _TOOL_VARIABLES for word in variables.get(name, "").split()]
    cuda = variables.get("CUDA_HOME") or variables.get("CUDA_PATH") or "/usr/local/cuda"
    names = (*_TOOLS, *named, f"{cuda}/bin/nvcc")
    found = filter(None, (shutil.which(name, path=variables.get("PATH")) for name in names))
    return [(Path(f).name, Path(f).stat().st_size, Path(f).stat().st_mtime_ns) for f in found]


def _hardware() -> list[str]:
    """`-march=native` compiles for this processor, and torch for the cards that it sees."""
    files = [Path("/proc/cpuinfo"), *Path("/proc/driver/nvidia/gpus").glob("*/information")]
    text = "".join(map(read_text, files))
    return sorted(set(re.findall(r"^(?:model name|flags|Features|Model)\s*:.*", text, re.M)))
