"""Building one project of one side with pip, or with the user's own command."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement

from drperf.model import Failure
from drperf.workspace.build.environment import Environment, add_layer, parse_requirement
from drperf.workspace.build.shell import Transcript
from drperf.workspace.project.layout import pyproject_value, read_text
from drperf.workspace.project.packaging_files import (
    is_project,
    read_declaration,
    setup_arguments,
    setup_cfg,
)
from drperf.workspace.project.version import find_version, write_version_files

# Where a build only generates files, a project can often do without it.
Need = Literal["compiles", "generates"]

FAILED = "The build failed"

_NATIVE_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|cu|cuh|h|hpp|hip|pyx|pxd|rs|f|f90|mm)", re.I)
_LIBRARIES = ("*.so", "*.so.*", "*.dylib")
_COMPILING = re.compile(
    r"ext_modules|Extension\(|cythonize|mypycify|rust_extensions|cffi_modules|skbuild"
)
_COMPILING_BACKENDS = ("mesonpy", "scikit_build", "maturin", "py_build_cmake", "sipbuild")
_COMPILING_SETTINGS = ("setuptools.ext-modules", "setuptools-rust", "cython")
_PLAIN_BACKENDS = ("setuptools", "hatchling", "flit", "poetry", "pdm", "uv_build")
_GENERATING_SETTINGS = (
    *("setuptools.cmdclass", "setuptools_scm.version_file", "setuptools_scm.write_to"),
    *("hatch.build.hooks", "hatch.build.targets.wheel.hooks", "versioningit.write"),
    *("poetry.build", "pdm.version.write_to", "poetry-dynamic-versioning.files"),
)
_WRITES = re.compile(r"""write_to|version_file|\.write(_text|_bytes)?\(|open\(.*['"]w""")
_MISSING_TOOL = re.compile(
    r"No module named|ModuleNotFoundError|BackendUnavailable|invalid command 'bdist_wheel'"
    r"|(?i:(cmake|ninja|meson|patchelf)\b.*(not found|must be installed)"
    r"|(not find|no such file).*\b(cmake|ninja|meson|patchelf))"
)


def find_need(folder: Path, changed: Sequence[str]) -> Need | None:
    """Most projects are plain Python, and a build would only cost them seconds and a network."""
    if not is_project(folder):
        return None
    backend = _backend(folder)
    script = re.sub(r"(?m)^\s*#.*", "", read_text(folder / "setup.py"))
    if (
        backend.startswith(_COMPILING_BACKENDS)
        or _COMPILING.search(script + str(setup_cfg(folder).get("options", "")))
        or any(pyproject_value(folder, f"tool.{key}") for key in _COMPILING_SETTINGS)
    ):
        return "compiles"
    if (
        not backend.startswith(_PLAIN_BACKENDS)
        or any(pyproject_value(folder, f"tool.{key}") for key in _GENERATING_SETTINGS)
        or (folder / "pdm_build.py").exists()
        or (script and _is_more_than_a_declaration(folder, script))
    ):
        return "compiles" if any(map(_NATIVE_SOURCE.fullmatch, changed)) else "generates"
    return None


def left_uncompiled(
    folders: Sequence[Path], changed: Sequence[str], environment: Environment
) -> list[str]:
    """Changed sources that a build passed over, as many do quietly where there is no compiler."""
    sources = [path for path in changed if _NATIVE_SOURCE.fullmatch(path)]
    if sources and not any(any(top.rglob(name)) for top in folders for name in _LIBRARIES):
        return sources
    variables = environment.variables
    cuda = variables.get("CUDA_HOME") or variables.get("CUDA_PATH") or "/usr/local/cuda"
    names = ("nvcc", "hipcc", f"{cuda}/bin/nvcc", variables.get("CUDACXX", "nvcc"))
    if any(shutil.which(name, path=variables["PATH"]) for name in names):
        return []
    return [path for path in sources if path.endswith((".cu", ".cuh"))]


def build_with_pip(
    checkout: Path, project: str, site: Path, environment: Environment, transcript: Transcript
) -> Failure | None:
    """Without isolation, so that an extension is compiled against the torch that it runs with."""
    folder, tools = checkout / project, site.with_name("tools")
    builder, failure = environment, None
    if missing := _missing_tools(folder, environment):
        builder = add_layer(environment, tools)
        # Should this fail, the tools that are there may still be enough.
        if not builder.pip_install(missing, checkout.parent, transcript):
            failure = transcript.failure(f"{FAILED}, as its tools could not be installed")
    lacked_tools = failure is not None and transcript.lacked_network
    arguments = ["--verbose", "--no-deps", "--target", str(site), str(folder)]
    if not builder.pip_install(["--no-build-isolation", *arguments], checkout.parent, transcript):
        own = transcript.failure(FAILED, project)
        if own.location or not _MISSING_TOOL.search(transcript.output()):
            return own
        if failure:
            transcript.offline |= lacked_tools
            return failure
        # Some backends name their tools only once they run, and only isolation installs those.
        if not environment.pip_install(arguments, checkout.parent, transcript):
            isolated = transcript.failure(FAILED, project)
            return isolated if isolated.location else own
    _finish(folder, site, builder.python, environment)
    shutil.rmtree(tools, ignore_errors=True)
    return None


def build_with_command(
    checkout: Path, command: str, environment: Environment, transcript: Transcript
) -> Failure | None:
    built = transcript.run(["/bin/sh", "-ec", command], checkout, environment.variables)
    return None if built else transcript.failure(FAILED)


def _backend(folder: Path) -> str:
    return str(pyproject_value(folder, "build-system.build-backend") or "setuptools")


def _is_more_than_a_declaration(folder: Path, script: str) -> bool:
    unknown = {"**", "cmdclass", "distclass"}.intersection(setup_arguments(folder))
    known = read_declaration(folder).name and find_version(folder)
    return bool(unknown or _WRITES.search(script) or not known)


def _missing_tools(folder: Path, environment: Environment) -> list[str]:
    declared = pyproject_value(folder, "build-system.requires")
    texts = list(declared) if isinstance(declared, list) else ["setuptools"]
    if isinstance(older := setup_arguments(folder).get("setup_requires"), list):
        texts += older
    wanted = [found for text in texts if (found := parse_requirement(text))]
    if _backend(folder).startswith("setuptools"):
        # From 70.1 on, setuptools has what it needed of wheel.
        wanted = [requirement for requirement in wanted if requirement.name != "wheel"]
        if environment.lacks(Requirement("setuptools>=70.1")):
            wanted.append(Requirement("wheel"))
    return [
        str(requirement)
        for requirement in wanted
        if environment.lacks(requirement)
        and not (requirement.name == "torch" and "torch" in environment.packages)
    ]


def _finish(folder: Path, site: Path, builder: str, environment: Environment) -> None:
    """Take out what names this run's folders, and make up for a version plugin that was absent."""
    for note in site.glob("*.dist-info/direct_url.json"):
        note.unlink()
    for script in filter(Path.is_file, site.glob("bin/*")):
        if (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(text.replace(builder.encode(), environment.root_python.encode()))
    version = find_version(folder) or "0.0.0"
    write_version_files(folder, version)
    for file in site.glob("*-0.0.0.dist-info/METADATA"):
        found = f"\nVersion: {version}\n".encode()
        file.write_bytes(file.read_bytes().replace(b"\nVersion: 0.0.0\n", found, 1))
