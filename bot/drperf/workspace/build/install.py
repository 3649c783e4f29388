"""Installing both sides in order, and deciding whose fault a failure is."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.workspace.build import outputs
from drperf.workspace.build.cache import BuildCache
from drperf.workspace.build.cache_key import build_key
from drperf.workspace.build.environment import Environment, describe_difference, users_environment
from drperf.workspace.build.from_source import install_from_source
from drperf.workspace.build.need import Need, find_need, left_uncompiled
from drperf.workspace.build.shell import BuildFailed, Shell
from drperf.workspace.build.with_pip import build_with_pip
from drperf.workspace.project.dependencies import can_install, pip_arguments
from drperf.workspace.project.layout import Layout, installed_names
from drperf.workspace.project.packaging_files import is_project
from drperf.workspace.trees import Tree

# Head has hung once it takes `timeout` more than this many times as long as base did.
_TIMES_BASE = 5
_USUAL_SECONDS = 60.0  # where base has no build to go by


@dataclass(frozen=True)
class InstallOptions:
    python: str
    logs: Path
    build: bool | str | None = None  # `None` builds the projects that need it; text is a command
    dependencies: bool = False  # whether each side gets its own, where the change touches them
    timeout: float = math.inf
    deadline: float = math.inf  # the budget's end, on the monotonic clock
    cache: BuildCache | None = None
    announce: Callable[[str], None] = lambda _: None


@dataclass
class Installation:
    """One side, and what has come of installing it so far."""

    tree: Tree
    layout: Layout
    code: str  # tells its files from those of any other version, for the cache
    environment: Environment | None = None  # set once its own dependencies are installed
    seconds: dict[str, float] = field(default_factory=dict)  # that each project's build took


class Installer:
    """Base goes first, so its builds are stored before any of head's code has run."""

    def __init__(
        self,
        base: Installation,
        head: Installation,
        origin: Path,
        changed: Sequence[str],
        options: InstallOptions,
    ) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._base, self._head = base, head
        self._origin, self._changed, self._options = origin, changed, options
        self._from_source: set[str] = set()  # projects that base could not generate files for

    def install(self, dependency_files: Sequence[str]) -> Sequence[str]:
        """Returns those of the changed `dependency_files` whose change will not be measured."""
        base, head = self._base, self._head
        files = list(filter(can_install, dependency_files)) if self._options.dependencies else []
        self._install(base, files)
        self._install(head, files if base.environment else [])
        self._warn_of_uncompiled()
        if not (base.environment and head.environment):
            return dependency_files
        if not (difference := describe_difference(base.environment, head.environment)):
            return dependency_files
        self.notes.append(difference)
        return [file for file in dependency_files if file not in files]

    @cached_property
    def _users(self) -> Environment:
        cache = self._options.cache
        # pip keeps the wheels that it builds, for whichever pull request comes next.
        private = self._base.tree.home.with_name("pip") if not cache or cache.scope else None
        return users_environment(self._options.python, self._origin, pip_cache=private)

    def _install(self, one: Installation, dependency_files: Sequence[str]) -> None:
        side, command = one.tree.side, self._options.build
        shell = Shell(one.tree.checkout, one.tree.home / "build.log", self._options.deadline)
        log = self._options.logs / f"build-{side}.log"
        one.tree.site.mkdir()
        try:
            if dependency_files:
                self._add_dependencies(one, dependency_files, shell)
            if isinstance(command, str):
                self._build(one, ".", command, shell)
            for project in one.layout.projects:
                self._add_project(one, project, shell)
        except BuildFailed as failed:
            if failed.offline:
                raise DrPerfError(f"cannot reach the package index for {side}. {failed}") from None
            facts = {"log": f"{log.parent.name}/{log.name}", "in_build": True}
            one.tree = replace(one.tree, build_failure=failed.failure.model_copy(update=facts))
        finally:
            shell.save_log(log)

    def _add_dependencies(self, one: Installation, files: Sequence[str], shell: Shell) -> None:
        """With no time limit, since how long base took says nothing of what head must download."""
        self._options.announce(f"Installing the dependencies of {one.tree.side}")
        own, other = one.tree, (self._head if one is self._base else self._base).tree
        environment = self._users
        wanted = pip_arguments(
            own.checkout, other.checkout, files, one.layout.projects, environment.packages
        )
        if wanted:
            extended = environment.extended(own.home / "dependencies")
            if not extended.pip_install(wanted, own.checkout, shell):
                failure = shell.failure("The dependencies could not be installed")
                failed = BuildFailed(failure, offline=shell.lacked_network)
                if one is self._head:
                    raise failed
                self.notes.append(f"On base: {failed}")
                return
            if installed_names(site := Path(extended.sites[0])):
                one.tree, environment = replace(own, dependencies=site), extended.refreshed()
        one.environment = environment

    def _add_project(self, one: Installation, project: str, shell: Shell) -> None:
        folder = one.tree.checkout / project
        if need := self._need(folder, project):
            try:
                self._build(one, project, None, shell)
                return
            except BuildFailed as failed:
                if need == "compiles" or one is self._head:
                    raise
                self._from_source.add(project)
                self.notes.append(f"Both sides ran from source. On base: {failed}")
        install_from_source(folder, one.tree.site, self._options.python)

    def _need(self, folder: Path, project: str) -> Need | None:
        if self._options.build is not None:
            return "compiles" if self._options.build is True and is_project(folder) else None
        need = find_need(folder, self._changed_in([project]))
        return None if need == "generates" and project in self._from_source else need

    def _build(self, one: Installation, project: str, command: str | None, shell: Shell) -> None:
        """Build `project` with `command`, or else with pip, unless the cache has that build."""
        tree, cache, environment = one.tree, self._options.cache, one.environment or self._users
        made = tree.home / "outputs"
        source = (cache.scope if cache else "", one.code, project, command or "")
        key = build_key(tree.checkout / project, environment, *source)
        name = tree.side if project == "." else f"{project} of {tree.side}"
        if cache and (seconds := cache.restore(key, made)) is not None:
            self._options.announce(f"Using an earlier build of {name}")
        else:
            self._options.announce(f"Building {name}")
            started = time.monotonic()
            shell = replace(shell, project=project, limit=self._time_limit(one, project))
            with outputs.gathered(tree.checkout, made, None if command is not None else one.layout):
                if command is None:
                    build_with_pip(made / "site", environment, shell)
                else:
                    shell.run_script(command, environment.variables)
            seconds = time.monotonic() - started
            if cache and not outputs.refer_to(made, tree.home.parent):
                cache.store(key, made, seconds)
        one.seconds[project] = seconds
        outputs.put_in_place(made, tree)

    def _time_limit(self, one: Installation, project: str) -> float:
        """Nothing says how long base's build should take, so only the budget ends it."""
        if one is self._base:
            return math.inf
        return self._options.timeout + _TIMES_BASE * self._base.seconds.get(project, _USUAL_SECONDS)

    def _warn_of_uncompiled(self) -> None:
        tree, built = self._head.tree, list(self._head.seconds)
        if not built or tree.build_failure or isinstance(self._options.build, str):
            return
        folders = [tree.checkout, tree.site]
        if files := left_uncompiled(folders, self._changed_in(built), self._users):
            more = f" and {len(files) - 1:,} more" if files[1:] else ""
            self.warnings.append(
                f"The change to {files[0]}{more} was not measured: the build did not compile it. "
                "Check that the runner has its compiler."
            )

    def _changed_in(self, projects: Sequence[str]) -> list[str]:
        return [path for path in self._changed if any(map(Path(path).is_relative_to, projects))]
