"""Whether a project needs a build, and whether its build compiled what the change touches."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from drperf.workspace.build.environment import Environment
from drperf.workspace.project.packaging_files import (
    build_backend,
    is_project,
    pyproject_value,
    read_metadata,
    read_text,
    setup_arguments,
    setup_cfg,
)
from drperf.workspace.project.version import find_version

# Where a build only generates files, a project can often do without it.
Need = Literal["compiles", "generates"]

NATIVE_SOURCE = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inl|hip|pyx|pxd|pxi|rs|f|f90|mm)", re.I
)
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


def find_need(folder: Path, changed: Sequence[str]) -> Need | None:
    """What building `folder` would do. Plain Python needs none, which saves time and a network."""
    if not is_project(folder):
        return None
    backend = build_backend(folder)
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
        or (script and _must_be_run(folder, script))
    ):
        return "compiles" if any(map(NATIVE_SOURCE.fullmatch, changed)) else "generates"
    return None


def left_uncompiled(
    folders: Sequence[Path], changed: Sequence[str], environment: Environment
) -> list[str]:
    """Changed sources that a build passed over, as many do quietly where there is no compiler."""
    sources = [path for path in changed if NATIVE_SOURCE.fullmatch(path)]
    if sources and not any(any(top.rglob(name)) for top in folders for name in _LIBRARIES):
        return sources
    if environment.find_compilers("nvcc", "hipcc", environment.variables.get("CUDACXX", "nvcc")):
        return []
    return [path for path in sources if path.endswith((".cu", ".cuh"))]


def _must_be_run(folder: Path, script: str) -> bool:
    """Whether setup.py does more than give the metadata that can be read without running it."""
    unknown = {"**", "cmdclass", "distclass"}.intersection(setup_arguments(folder))
    known = read_metadata(folder).name and find_version(folder)
    return bool(unknown or _WRITES.search(script) or not known)
