"""One build of one side: run anew or taken from the cache, with what is known of it."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from drperf.workspace.build import outputs
from drperf.workspace.build.cache import BuildCache
from drperf.workspace.build.cache_key import build_key
from drperf.workspace.build.environment import Environment
from drperf.workspace.build.reads import Reads, load_reads, record_reads
from drperf.workspace.build.sharing import Change, first_to_alter
from drperf.workspace.build.shell import Shell
from drperf.workspace.build.watching import Watcher
from drperf.workspace.build.with_pip import build_with_pip
from drperf.workspace.project.layout import Layout
from drperf.workspace.trees import Tree

_UNSHARED = "unshared"  # among the outputs, so that the cache keeps it


@dataclass(frozen=True)
class Order:
    """One project of one side, to be built with `command`, or else with pip."""

    tree: Tree
    layout: Layout
    code: str  # tells its files from those of any other version, for the cache
    project: str
    command: str | None
    environment: Environment

    @cached_property
    def key(self) -> str:
        """Taken before the build, which may write among the source."""
        source = (self.code, self.project, self.command or "")
        return build_key(self.tree.checkout / self.project, self.environment, *source)

    @property
    def name(self) -> str:
        return self.tree.side if self.project == "." else f"{self.project} of {self.tree.side}"


@dataclass(frozen=True)
class Build:
    outputs: Path
    seconds: float
    reads: Reads | None  # `None` where that is not known
    places: dict[str, str]  # of the files that it installs, as `outputs.find_places` gives them
    portable: bool  # whether it works the same in another checkout

    @property
    def copies(self) -> dict[str, str]:
        return self.reads.copies if self.reads else {}

    @property
    def moved(self) -> set[str]:
        """The files whose copies run from another path than their own."""
        return {path for name, path in self.copies.items() if self.places[name] != f"code/{path}"}

    def altered_by(self, changes: Sequence[Change], head: Tree) -> str | None:
        """What of `changes` may make head's build differ from this one."""
        if outputs.find_places(self.outputs, head) != self.places:
            return "the layout"
        written = outputs.written_to_checkout(self.outputs, self.places, self.copies)
        return first_to_alter(changes, self.reads, written, self.moved)

    def put_in(self, tree: Tree) -> None:
        outputs.put_in_place(self.outputs, tree, self.places, self.copies)


def restore_build(order: Order, made: Path, cache: BuildCache) -> Build | None:
    seconds = cache.restore(order.key, made)
    return None if seconds is None else _found(made, order.tree, seconds)


def run_build(order: Order, made: Path, shell: Shell, cache: BuildCache | None) -> Build:
    checkout, started = order.tree.checkout, time.monotonic()
    seen = Watcher(checkout)
    with outputs.gathered(checkout, made, order.layout if order.command is None else None):
        if order.command is None:
            build_with_pip(made / "site", order.environment, shell, seen.watching())
        else:
            with seen.watching():
                shell.run_script(order.command, order.environment.variables)
    seconds = time.monotonic() - started
    record_reads(seen, made, order.command)
    # The outputs do not say what was removed, so another checkout would still have it.
    removed = not all(os.path.lexists(checkout / name) for name in seen.originals)
    tied = outputs.refer_to(made, order.tree.home.parent)
    if tied or removed or outputs.may_open(made, order.tree.home):
        (made / _UNSHARED).touch()
    if cache and not tied:
        cache.store(order.key, made, seconds)
    return _found(made, order.tree, seconds)


def _found(made: Path, tree: Tree, seconds: float) -> Build:
    portable = not (made / _UNSHARED).exists()
    return Build(made, seconds, load_reads(made), outputs.find_places(made, tree), portable)
