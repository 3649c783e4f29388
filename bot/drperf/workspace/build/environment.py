"""Installing packages on top of the user's environment, which stays as it is."""

import importlib.util
import json
import os
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from drperf.errors import DrPerfError
from drperf.workspace.build.shell import Transcript

_PROBE = """
import importlib.metadata, importlib.util, json, os, platform, site, sys, sysconfig
print("\\n" + json.dumps({
    "version": platform.python_version(),
    "identity": [sys.version, sys.base_prefix, sysconfig.get_config_var("EXT_SUFFIX")],
    "sites": [p for p in sys.path if p in (*site.getsitepackages(), site.USER_SITE)],
    "packages": [
        [d.metadata["Name"], d.version] for d in importlib.metadata.distributions() if d.metadata
    ],
    "has_pip": importlib.util.find_spec("pip") is not None,
    "stdlib": sysconfig.get_path("stdlib"),
}))
"""
# Settings of the user's that would send an install elsewhere, or refuse it.
_PIP_SETTINGS = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_NO_INPUT": "1"}


@dataclass(frozen=True)
class Environment:
    python: str
    root_python: str  # the user's, under any layers
    version: str
    identity: tuple[str, ...]  # what tells this interpreter from others
    sites: tuple[str, ...]  # nearest first
    packages: Mapping[str, str]  # versions, by canonical name
    pip: tuple[str, ...]  # the interpreter's arguments that start pip
    variables: Mapping[str, str]

    def pip_install(self, arguments: Sequence[str], cwd: Path, transcript: Transcript) -> bool:
        options = ("--disable-pip-version-check", "--no-compile", "--progress-bar=off")
        command = [self.python, *self.pip, "install", *options, *arguments]
        return transcript.run(command, cwd, {**self.variables, **_PIP_SETTINGS})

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


def inspect_environment(python: str, variables: Mapping[str, str]) -> Environment:
    # As activating it would, so that a build finds the `ninja` and `cmake` beside it.
    path = os.pathsep.join([str(Path(python).parent), variables.get("PATH", os.defpath)])
    variables = {**variables, "PATH": path}
    try:
        facts = json.loads(_ask(python, ["-c", _PROBE], variables).rpartition("\n")[2])
    except ValueError:
        raise DrPerfError(f"cannot run {python}: it does not answer as Python does") from None
    packages = {canonicalize_name(n): v for n, v in reversed(facts["packages"]) if n and v}
    return Environment(
        python=python,
        root_python=python,
        version=facts["version"],
        identity=tuple(facts["identity"]),
        sites=tuple(facts["sites"]),
        packages={str(name): version for name, version in packages.items()},
        pip=("-m", "pip") if facts["has_pip"] else _spare_pip(Path(facts["stdlib"])),
        variables=variables,
    )


def add_layer(parent: Environment, folder: Path) -> Environment:
    """A virtual environment in which pip sees the parent's packages, and cannot remove them."""
    _ask(parent.python, ["-m", "venv", "--without-pip", str(folder)], parent.variables)
    (site,) = folder.glob("lib/*/site-packages")
    lines = (f"import site; site.addsitedir({path!a})\n" for path in parent.sites)
    (site / "_drperf_parent.pth").write_text("".join(lines))
    elsewhere = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")
    variables = {key: value for key, value in parent.variables.items() if key not in elsewhere}
    layer = inspect_environment(str(folder / "bin/python"), variables)
    return replace(layer, root_python=parent.root_python, sites=(str(site), *parent.sites))


def parse_requirement(text: object) -> Requirement | None:
    try:
        return Requirement(str(text))
    except InvalidRequirement:
        return None


def _ask(python: str, arguments: Sequence[str], variables: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            [python, *arguments],
            cwd="/",
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DrPerfError(f"cannot run {python}: {error}") from None
    if done.returncode != 0:
        last_words = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
        raise DrPerfError(f"cannot run {python}: {last_words or 'it gave no message'}")
    return os.fsdecode(done.stdout).strip()


def _spare_pip(stdlib: Path) -> tuple[str, ...]:
    """Environments that uv makes have no pip, but most interpreters carry a copy."""
    for library in (stdlib, Path(sysconfig.get_path("stdlib"))):
        if wheel := next(library.glob("ensurepip/_bundled/pip-*.whl"), None):
            return (f"{wheel}/pip",)
    if (ours := importlib.util.find_spec("pip")) and ours.origin:
        return (str(Path(ours.origin).with_name("__pip-runner__.py")),)
    return ("-m", "pip")  # fails, and says what is missing
