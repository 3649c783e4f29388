"""Building one project with pip."""

import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from packaging.requirements import Requirement

from drperf.workspace.build.environment import Environment
from drperf.workspace.build.shell import FAILED, BuildFailed, Shell
from drperf.workspace.project.packaging_files import (
    build_backend,
    parse_requirements,
    pyproject_value,
    setup_arguments,
)
from drperf.workspace.project.version import find_version, write_version_files

_MISSING_TOOL = re.compile(
    r"No module named|ModuleNotFoundError|BackendUnavailable|invalid command 'bdist_wheel'"
    r"|(?i:(cmake|ninja|meson|patchelf)\b.*(not found|must be installed)"
    r"|(not find|no such file).*\b(cmake|ninja|meson|patchelf))"
)


def build_with_pip(
    site: Path, environment: Environment, shell: Shell, watching: AbstractContextManager[None]
) -> None:
    """Build the project of `shell` into `site`. Only the build itself runs inside `watching`.

    It is not isolated, so that an extension is compiled against the torch that it runs with.
    """
    folder, outside = shell.checkout / shell.project, shell.checkout.parent
    tools = site.with_name("tools")
    builder, no_tools = environment, None
    if missing := _missing_tools(folder, environment):
        builder = environment.extended(tools)
        # Should this fail, the tools that are there may still be enough.
        if not builder.pip_install(missing, outside, shell):
            failure = shell.failure(f"{FAILED}, as its tools could not be installed")
            no_tools = BuildFailed(failure, offline=shell.lacked_network)
    # Before 23.1, a pip with no `wheel` beside it would run `setup.py install` instead.
    arguments = ["--verbose", "--use-pep517", "--no-deps", "--target", str(site), str(folder)]
    with watching:
        if not builder.pip_install(["--no-build-isolation", *arguments], outside, shell):
            own = shell.failure(FAILED)
            if own.location or not _MISSING_TOOL.search(shell.output()):
                raise BuildFailed(own)
            if no_tools:
                raise no_tools
            # Some backends name their tools only once they run; only isolation installs those.
            if not environment.pip_install(arguments, outside, shell):
                isolated = shell.failure(FAILED)
                raise BuildFailed(isolated if isolated.location else own)
    _finish(folder, site, builder)
    shutil.rmtree(tools, ignore_errors=True)


def _missing_tools(folder: Path, environment: Environment) -> list[str]:
    """The build requirements that `environment` lacks. An installed torch is never replaced."""
    declared = pyproject_value(folder, "build-system.requires")
    texts = list(declared) if isinstance(declared, list) else ["setuptools"]
    if isinstance(older := setup_arguments(folder).get("setup_requires"), list):
        texts += older
    wanted = list(parse_requirements(texts))
    if build_backend(folder).startswith("setuptools"):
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


def _finish(folder: Path, site: Path, builder: Environment) -> None:
    """Remove this run's paths from `site`, and set the version that an absent plugin left at 0."""
    for note in site.glob("*.dist-info/direct_url.json"):
        note.unlink()
    for script in filter(Path.is_file, site.glob("bin/*")):
        if (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(text.replace(builder.python.encode(), builder.users_python.encode()))
    version = find_version(folder) or "0.0.0"
    write_version_files(folder, version)
    for file in site.glob("*-0.0.0.dist-info/METADATA"):
        found = f"\nVersion: {version}\n".encode()
        file.write_bytes(file.read_bytes().replace(b"\nVersion: 0.0.0\n", found, 1))
