"""Installing both sides in order, and deciding whose fault a failure is."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.workspace.build.builder import Build, Order, restore_build, run_build
from drperf.workspace.build.cache import BuildCache
from drperf.workspace.build.environment import Environment, describe_difference, users_environment
from drperf.workspace.build.from_source import install_from_source
from drperf.workspace.build.need import Need, find_need, left_uncompiled
from drperf.workspace.build.sharing import describe_change
from drperf.workspace.build.shell import BuildFailed, Shell
from drperf.workspace.project.dependencies import can_install, pip_arguments
from drperf.workspace.project.layout import Layout, installed_names
from drperf.workspace.project.packaging_files import is_project
from drperf.workspace.project.version import nearest_tag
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
    builds: dict[str, Build] = field(default_factory=dict)  # by project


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
        self._builds_differ = False
        # Before any build writes among the source.
        self._changes = [
            describe_change(base.tree.checkout, head.tree.checkout, p) for p in changed
        ]

    @property
    def rebuilt(self) -> bool:
        """Whether the sides may differ in more than the files that run from their checkouts."""
        base, head = self._base, self._head
        return (
            self._builds_differ
            or self._dependencies_differ
            or base.builds.keys() != head.builds.keys()
            or any(build.moved.intersection(self._changed) for build in head.builds.values())
        )

    def install_base(self) -> None:
        """For the cache's sake alone."""
        self._install(self._base, [])

    def install(self, dependency_files: Sequence[str]) -> Sequence[str]:
        """Returns those of the changed `dependency_files` whose change will not be measured."""
        base, head = self._base, self._head
        files = list(filter(can_install, dependency_files)) if self._options.dependencies else []
        self._install(base, files)
        self._install(head, files if base.environment else [])
        for one in (base, head):
            shutil.rmtree(one.tree.home / "outputs", ignore_errors=True)
        self._warn_of_uncompiled()
        if not (base.environment and head.environment):
            return dependency_files
        if not (difference := describe_difference(base.environment, head.environment)):
            return dependency_files
        self.notes.append(difference)
        return [file for file in dependency_files if file not in files]

    @property
    def _dependencies_differ(self) -> bool:
        sides = (self._base, self._head)
        if not (folders := [one.tree.dependencies for one in sides if one.tree.dependencies]):
            return False
        base, head = ((one.environment or self._users).packages for one in sides)
        # What comes from a URL or a folder can change and keep its version.
        return base != head or any(any(f.glob("*.dist-info/direct_url.json")) for f in folders)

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
        """Build `project` with `command`, or else with pip, unless a build is there to be had."""
        environment, cache = one.environment or self._users, self._options.cache
        order = Order(one.tree, one.layout, one.code, project, command, environment)
        made, say = one.tree.home / "outputs" / str(len(one.builds)), self._options.announce
        made.parent.mkdir(exist_ok=True)
        bases = self._base.builds.get(project) if one is self._head else None
        cause = self._why_rebuild(bases) if bases else None
        self._builds_differ |= one is self._head and bool(cause or not bases)
        if bases and not cause and bases.portable:
            say(f"Using base's build for {order.name}: it reads nothing that has changed")
            build = bases
        elif cache and (earlier := restore_build(order, made, cache)):
            say(f"Using an earlier build of {order.name}")
            build = earlier
        else:
            say(f"Building {order.name}" + (f", for the change to {cause}" if cause else ""))
            shell = replace(shell, project=project, limit=self._time_limit(one, project))
            build = run_build(order, made, shell, cache)
        one.builds[project] = build
        build.put_in(one.tree)

    def _why_rebuild(self, bases: Build) -> str | None:
        if self._dependencies_differ:
            return "the dependencies"
        if self._builds_differ:  # this build may read what that one wrote
            return "another project"
        base, head = (nearest_tag(one.tree.checkout) for one in (self._base, self._head))
        if base != head:  # code may ask which release it is
            return "the release's tag"
        return bases.altered_by(self._changes, self._head.tree)

    def _time_limit(self, one: Installation, project: str) -> float:
        """Nothing says how long base's build should take, so only the budget ends it."""
        if one is self._base:
            return math.inf
        bases = self._base.builds.get(project)
        return self._options.timeout + _TIMES_BASE * (bases.seconds if bases else _USUAL_SECONDS)

    def _warn_of_uncompiled(self) -> None:
        tree, built = self._head.tree, list(self._head.builds)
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
