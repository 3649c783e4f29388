"""Each side's own dependencies, in a folder that stands in front of the user's environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from drperf.model import Failure, Side
from drperf.workspace.build.environment import Environment, add_layer, inspect_environment
from drperf.workspace.build.shell import Transcript
from drperf.workspace.project.dependencies import Sides, pip_arguments
from drperf.workspace.project.layout import top_level_names

_MOST_NAMED = 8


@dataclass(frozen=True)
class Overlay:
    environment: Environment  # the user's, with this side's packages
    folder: Path | None = None
    names: frozenset[str] = field(default_factory=frozenset)  # what it provides


def install_overlay(
    sides: Sides,
    files: Sequence[str],
    projects: Sequence[str],
    users: Environment,
    transcript: Transcript,
) -> Overlay | Failure:
    if not (arguments := pip_arguments(sides, files, projects, users)):
        return Overlay(users)
    layer = add_layer(users, sides.own.with_name("dependencies"))
    if not layer.pip_install(arguments, sides.own, transcript):
        transcript.offline |= transcript.lacked_network
        return transcript.failure("The dependencies could not be installed")
    folder = Path(layer.sites[0])
    if not (names := top_level_names(folder)):
        return Overlay(users)
    packages = inspect_environment(layer.python, layer.variables).packages
    return Overlay(replace(layer, packages=packages), folder, frozenset(names))


def describe_difference(overlays: Mapping[Side, Overlay]) -> str | None:
    base, head = (overlays[side].environment.packages for side in ("base", "head"))
    changes = [
        f"{name} {base.get(name, 'absent')} on base and {head.get(name, 'absent')} on head"
        for name in sorted({*base, *head})
        if base.get(name) != head.get(name)
    ]
    if not changes:
        return None
    more = f"; and {len(changes) - _MOST_NAMED} more" if changes[_MOST_NAMED:] else ""
    return f"Each side ran with its own dependencies: {'; '.join(changes[:_MOST_NAMED])}{more}."
