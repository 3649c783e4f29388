"""Making both sides runnable: their dependencies, their builds, and whose fault a failure is."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.model import Failure, Side
from drperf.units import format_seconds
from drperf.workspace.build import outputs as products
from drperf.workspace.build import with_pip as build
from drperf.workspace.build.cache import BuildCache
from drperf.workspace.build.cache_key import build_key
from drperf.workspace.build.environment import Environment, inspect_environment
from drperf.workspace.build.from_source import install_from_source
from drperf.workspace.build.overlay import Overlay, describe_difference, install_overlay
from drperf.workspace.build.shell import OutOfPatience, Transcript
from drperf.workspace.interpreter import build_environment
from drperf.workspace.project.dependencies import Sides, can_install
from drperf.workspace.project.layout import Layout
from drperf.workspace.project.packaging_files import is_project

# Head has hung once it takes `timeout` more than this many times as long as base did.
_TIMES_BASE = 5
_USUAL_SECONDS = 60.0  # where base has no build to go by


@dataclass(frozen=True)
class Options:
    build: bool | str | None = None  # `None` builds the projects that need it; text is a command
    dependencies: bool = False
    timeout: float = math.inf
    deadline: float = math.inf  # the budget's end, on the monotonic clock
    cache: BuildCache | None = None
    announce: Callable[[str], None] = lambda _: None


@dataclass
class Target:
    """One side, and what has come of installing it."""

    side: Side
    home: Path
    layout: Layout
    source: str  # tells its files from those of any other version
    overlay: Overlay | None = None
    failure: Failure | None = None
    seconds: dict[str, float] = field(default_factory=dict)  # that each step took

    @property
    def checkout(self) -> Path:
        return self.home / "code"

    @property
    def site(self) -> Path:
        return self.home / "site"


class Installer:
    """Base goes first, so its builds are stored before any of head's code has run."""

    def __init__(
        self,
        targets: Mapping[Side, Target],
        python: str,
        origin: Path,
        logs: Path,
        options: Options,
    ) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.measured_files: list[str] = []  # dependency files whose change each side has
        self._base, self._head = targets["base"], targets["head"]
        self._python, self._origin, self._logs, self._options = python, origin, logs, options
        self._from_source: set[str] = set()
        self._transcripts = {
            side: Transcript(target.checkout, target.home / "build.log", options.deadline)
            for side, target in targets.items()
        }

    def install(self, changed: Sequence[str], dependency_files: Sequence[str]) -> None:
        files = [
            file for file in dependency_files if self._options.dependencies and can_install(file)
        ]
        try:
            for target in (self._base, self._head):
                target.site.mkdir()
                if files and not self._add_dependencies(target, files):
                    files = []
                self._add_projects(target, changed)
        finally:
            for side, transcript in self._transcripts.items():
                transcript.save(self._logs / f"build-{side}.log")
        self._note_uncompiled(changed)
        if self._base.overlay and self._head.overlay:
            overlays: dict[Side, Overlay] = {"base": self._base.overlay, "head": self._head.overlay}
            if difference := describe_difference(overlays):
                self.notes.append(difference)
                self.measured_files = files

    @cached_property
    def _users(self) -> Environment:
        variables = build_environment(self._origin)
        if not self._options.cache or self._options.cache.scope:
            # pip keeps the wheels that it builds, for whichever pull request comes next.
            variables["PIP_CACHE_DIR"] = str(self._base.home.with_name("pip"))
        return inspect_environment(self._python, variables)

    def _note_uncompiled(self, changed: Sequence[str]) -> None:
        head = self._head
        if not head.seconds or head.failure or isinstance(self._options.build, str):
            return
        inside = [p for p in changed if any(map(Path(p).is_relative_to, head.seconds))]
        if files := build.left_uncompiled([head.checkout, head.site], inside, self._users):
            more = f" and {len(files) - 1:,} more" if files[1:] else ""
            self.warnings.append(
                f"The change to {files[0]}{more} was not measured: the build did not compile it. "
                "Check that the runner has its compiler."
            )

    def _add_dependencies(self, target: Target, files: Sequence[str]) -> bool:
        self._options.announce(f"Installing the dependencies of {target.side}")
        other = self._head if target is self._base else self._base
        sides = Sides(target.checkout, other.checkout)
        # How long base took says nothing of what head must download.
        transcript = self._transcripts[target.side]
        result = install_overlay(sides, files, target.layout.projects, self._users, transcript)
        if isinstance(result, Overlay):
            target.overlay = result
        elif target is self._base:
            self.notes.append(f"On base: {_headline(result)}")
            transcript.offline = False
            return False
        else:
            self._blame(target, result)
        return True

    def _add_projects(self, target: Target, changed: Sequence[str]) -> None:
        setting = self._options.build
        if isinstance(setting, str) and not target.failure:
            self._blame(target, self._build(target, ".", setting))
        for project in target.layout.projects:
            if target.failure:
                return
            need = self._need(target.checkout, project, changed)
            failure = self._build(target, project, None) if need else None
            if failure and need == "generates" and target is self._base:
                self._from_source.add(project)
                self._transcripts["base"].offline = False
                self.notes.append(f"Both sides ran from source. On base: {_headline(failure)}")
            elif need:
                self._blame(target, failure)
                continue
            install_from_source(target.checkout / project, target.site, self._python)

    def _need(self, checkout: Path, project: str, changed: Sequence[str]) -> build.Need | None:
        folder = checkout / project
        if self._options.build is not None:
            return "compiles" if self._options.build is True and is_project(folder) else None
        inside = [path for path in changed if Path(path).is_relative_to(project)]
        need = build.find_need(folder, inside)
        return None if need == "generates" and project in self._from_source else need

    def _build(self, target: Target, project: str, command: str | None) -> Failure | None:
        environment = target.overlay.environment if target.overlay else self._users
        cache, made = self._options.cache, target.home / "products"
        source = (cache.scope if cache else "", target.source, project, command or "")
        key = build_key(target.checkout / project, environment, *source)
        name = target.side if project == "." else f"{project} of {target.side}"
        if cache and (seconds := cache.restore(key, made)) is not None:
            self._options.announce(f"Using an earlier build of {name}")
        else:
            self._options.announce(f"Building {name}")
            started = time.monotonic()
            if failure := self._make(target, project, command, environment, made):
                shutil.rmtree(made)
                return failure
            seconds = time.monotonic() - started
            if cache and not products.refer_to(made, target.home.parent):
                cache.store(key, made, seconds)
        target.seconds[project] = seconds
        products.put_in_place(made, target.checkout, target.site, target.layout)
        return None

    def _make(
        self, target: Target, project: str, command: str | None, env: Environment, made: Path
    ) -> Failure | None:
        checkout, transcript = target.checkout, self._transcripts[target.side]
        made.mkdir()
        before = products.stamp_files(checkout)
        limit = self._limit(target, project)
        try:
            with _limited(transcript, limit):
                if command is None:
                    failure = build.build_with_pip(
                        checkout, project, made / "site", env, transcript
                    )
                else:
                    failure = build.build_with_command(checkout, command, env, transcript)
        except OutOfPatience:
            what = f"The build was stopped after {format_seconds(limit or 0)}."
            return transcript.failure(what, project, "timeout")
        if failure is None:
            products.gather(checkout, before, made, target.layout if command is None else None)
        return failure

    def _limit(self, target: Target, project: str) -> float | None:
        """`None` where nothing says how long is normal, so that only the budget ends it."""
        if target is self._base:
            return None
        return self._options.timeout + _TIMES_BASE * self._base.seconds.get(project, _USUAL_SECONDS)

    def _blame(self, target: Target, failure: Failure | None) -> None:
        if failure is None:
            return
        if self._transcripts[target.side].offline:
            raise DrPerfError(
                f"cannot reach the package index for {target.side}. {_headline(failure)}"
            )
        log = f"{self._logs.name}/build-{target.side}.log"
        target.failure = failure.model_copy(update={"log": log, "in_build": True})


@contextmanager
def _limited(transcript: Transcript, seconds: float | None) -> Iterator[None]:
    transcript.limit = None if seconds is None else time.monotonic() + seconds
    try:
        yield
    finally:
        transcript.limit = None


def _headline(failure: Failure) -> str:
    return failure.message.partition("\n")[0]
