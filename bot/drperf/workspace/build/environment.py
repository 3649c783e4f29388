"""The Python environment of a build: the user's, or a temporary one on top of it."""

import importlib.util
import json
import os
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from drperf.errors import DrPerfError
from drperf.workspace.build.shell import Shell
from drperf.workspace.interpreter import (
    run_python,
    scrubbed_environment,
    search_path,
    users_import_path,
)

_PROBE = """
import importlib.metadata, importlib.util, json, os, platform, site, sys, sysconfig
installed = [distribution.metadata for distribution in importlib.metadata.distributions()]
print("\\n" + json.dumps({
    "version": platform.python_version(),
    "identity": [sys.version, sys.base_prefix, sysconfig.get_config_var("EXT_SUFFIX")],
    "sites": [p for p in sys.path if p in (*site.getsitepackages(), site.USER_SITE)],
    "packages": [[facts["Name"], facts["Version"]] for facts in installed if facts],
    "has_pip": importlib.util.find_spec("pip") is not None,
    "stdlib": sysconfig.get_path("stdlib"),
}))
"""
# Settings of the user's that would send an install elsewhere, or refuse it.
_PIP_SETTINGS = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_NO_INPUT": "1"}
_MOST_NAMED = 8


@dataclass(frozen=True)
class Environment:
    python: str
    version: str
    identity: tuple[str, ...]  # what tells this interpreter from others
    sites: tuple[str, ...]  # its site-packages folders, nearest first
    packages: Mapping[str, str]  # versions, by canonical name
    pip: tuple[str, ...]  # the interpreter's arguments that start pip
    variables: Mapping[str, str]
    users_python: str  # `python`, or the one that a temporary environment stands on

    def extended(self, folder: Path) -> "Environment":
        """A new virtual environment in which pip sees these packages, and cannot remove them."""
        _ask(self.python, ["-m", "venv", "--without-pip", str(folder)], self.variables)
        (site,) = folder.glob("lib/*/site-packages")
        lines = (f"import site; site.addsitedir({path!a})\n" for path in self.sites)
        (site / "_drperf_parent.pth").write_text("".join(lines))
        elsewhere = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
        variables = {key: value for key, value in self.variables.items() if key not in elsewhere}
        new = _inspect(str(folder / "bin/python"), variables)
        return replace(new, users_python=self.users_python, sites=(str(site), *self.sites))

    def refreshed(self) -> "Environment":
        """With the packages that it has after an install."""
        return replace(self, packages=_inspect(self.python, self.variables).packages)

    def pip_install(self, arguments: Sequence[str], cwd: Path, shell: Shell) -> bool:
        options = ("--disable-pip-version-check", "--no-compile", "--progress-bar=off")
        command = [self.python, *self.pip, "install", *options, *arguments]
        return shell.run(command, cwd, {**self.variables, **_PIP_SETTINGS})

    def lacks(self, requirement: Requirement) -> bool:
        short = self.version.rpartition(".")[0]
        facts = {"python_version": short, "python_full_version": self.version, "extra": ""}
        if requirement.marker and not requirement.marker.evaluate(facts):
            return False
        found = self.packages.get(canonicalize_name(requirement.name))
        try:
            return found is None or not requirement.specifier.contains(found, prereleases=True)
        except ValueError:
            return True

    def find_compilers(self, *names: str) -> list[Path]:
        """Those of `names` that are on PATH, and the nvcc of the CUDA toolkit's folder."""
        variables = self.variables
        cuda = variables.get("CUDA_HOME") or variables.get("CUDA_PATH") or "/usr/local/cuda"
        found = (shutil.which(n, path=variables["PATH"]) for n in (*names, f"{cuda}/bin/nvcc"))
        return [Path(file) for file in found if file]


def users_environment(python: str, origin: Path, pip_cache: Path | None) -> Environment:
    """A build must not import from the user's checkout, nor leave bytecode in their environment."""
    variables = scrubbed_environment() | {"PYTHONDONTWRITEBYTECODE": "1"}
    variables.pop("PYTHONPATH", None)
    if search := [path for path in users_import_path() if not path.is_relative_to(origin)]:
        variables["PYTHONPATH"] = search_path(search)
    if pip_cache:
        variables["PIP_CACHE_DIR"] = str(pip_cache)
    return _inspect(python, variables)


def describe_difference(on_base: Environment, on_head: Environment) -> str | None:
    base, head = on_base.packages, on_head.packages
    changes = [
        f"{name} {base.get(name, 'absent')} on base and {head.get(name, 'absent')} on head"
        for name in sorted({*base, *head})
        if base.get(name) != head.get(name)
    ]
    if not changes:
        return None
    more = f"; and {len(changes) - _MOST_NAMED} more" if changes[_MOST_NAMED:] else ""
    return f"Each side ran with its own dependencies: {'; '.join(changes[:_MOST_NAMED])}{more}."


def _inspect(python: str, variables: Mapping[str, str]) -> Environment:
    # As activating it would, so that a build finds the `ninja` and `cmake` beside it.
    path = os.pathsep.join([str(Path(python).parent), variables.get("PATH", os.defpath)])
    variables = {**variables, "PATH": path}
    try:
        facts = json.loads(_ask(python, ["-c", _PROBE], variables).rpartition("\n")[2])
    except ValueError:
        raise DrPerfError(f"cannot run {python}: it does not answer as Python does") from None
    return Environment(
        python=python,
        version=facts["version"],
        identity=tuple(facts["identity"]),
        sites=tuple(facts["sites"]),
        packages={canonicalize_name(n): v for n, v in reversed(facts["packages"]) if n and v},
        pip=("-m", "pip") if facts["has_pip"] else _spare_pip(Path(facts["stdlib"])),
        variables=variables,
        users_python=python,
    )


def _ask(python: str, arguments: Sequence[str], variables: Mapping[str, str]) -> str:
    done = run_python(python, arguments, variables, cwd="/")
    if done.returncode != 0:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise DrPerfError(f"cannot run {python}: {last_words or 'it gave no message'}")
    return done.stdout.strip()


def _spare_pip(stdlib: Path) -> tuple[str, ...]:
    """Environments that uv makes have no pip, but most interpreters carry a copy."""
    for library in (stdlib, Path(sysconfig.get_path("stdlib"))):
        if wheel := next(library.glob("ensurepip/_bundled/pip-*.whl"), None):
            return (f"{wheel}/pip",)
    if (ours := importlib.util.find_spec("pip")) and ours.origin:
        return (str(Path(ours.origin).with_name("__pip-runner__.py")),)
    return ("-m", "pip")  # fails, and says what is missing
