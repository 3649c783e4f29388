"""The user's interpreter, and the environment that code under test may see."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.workspace.git import LOCATION_VARIABLES

_WITHHELD = {
    *LOCATION_VARIABLES,
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    # Writing to these files sets the job's outputs and the environment of its later steps.
    *("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
    "CODSPEED_ENV",
}
_WITHHELD_PREFIXES = ("INPUT_", "ACTIONS_", "GIT_CONFIG_", "PYTEST_XDIST_", "COV_CORE_")
_SAY_VERSION = "import sys; print('Python %d.%d' % sys.version_info[:2])"
_OLDEST = (3, 9)
_TIME_TO_ANSWER = 120


def find_python(named: str | None) -> str:
    """The project's interpreter. Links stay unresolved, since that would leave its environment."""
    if named:
        # As text, since a `Path` would turn `./python` into a name to look for on PATH.
        text = os.path.expanduser(named)  # noqa: PTH111
        found = shutil.which(Path(text, "bin", "python")) or shutil.which(text)
        if found is None:
            raise DrPerfError(f"there is no Python interpreter at {named}")
        return _checked(str(Path(found).absolute()))
    if (active := os.environ.get("VIRTUAL_ENV")) and Path(active, "bin/python").exists():
        return str(Path(active, "bin/python"))
    # conda's base environment is often active without being anyone's choice.
    if (conda := os.environ.get("CONDA_PREFIX")) and any(Path(conda).glob("lib/*/*/pytest")):
        return str(Path(conda, "bin/python"))
    # Installed by itself, as pipx does it, our own environment is not the project's.
    if importlib.util.find_spec("pytest") is None:
        return shutil.which("python") or shutil.which("python3") or sys.executable
    return sys.executable


def _checked(program: str) -> str:
    """`program`, once it has shown that it is a Python that workers can run in."""
    done = run_python(program, ["-S", "-c", _SAY_VERSION], scrubbed_environment())
    if not (version := re.search(r"^Python (\d+)\.(\d+)$", done.stdout, re.MULTILINE)):
        said = done.stderr.strip().rpartition("\n")[2][:200]
        raise DrPerfError(f"{program} is not a working Python interpreter{said and f': {said}'}")
    if (int(version[1]), int(version[2])) < _OLDEST:
        raise DrPerfError(f"{program} is {version[0]}, and benchmarks need Python 3.9 or later")
    return program


def run_python(
    program: str, arguments: Sequence[str], env: Mapping[str, str], cwd: str | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [program, *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIME_TO_ANSWER,
        )
    except OSError as error:
        raise DrPerfError(f"cannot run {program}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise DrPerfError(f"cannot run {program}: no answer in {_TIME_TO_ANSWER} s") from None


def users_import_path() -> list[Path]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [Path(entry).resolve() for entry in entries if entry]


def search_path(folders: Iterable[Path]) -> str:
    """A value for PATH or PYTHONPATH, which have no way to quote their separator."""
    names = list(map(str, folders))
    for name in names:
        if os.pathsep in name:
            raise DrPerfError(
                f"{name} must go on a search path, which its colon would split; "
                "rename or move that folder"
            )
    return os.pathsep.join(names)


def scrubbed_environment() -> dict[str, str]:
    """This process's variables, without tokens or those that steer the job, git or pytest."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _WITHHELD and not name.startswith(_WITHHELD_PREFIXES)
    }
