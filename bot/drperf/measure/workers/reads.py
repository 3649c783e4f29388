"""Which of some files a side has read, by their access times. Those see C code and children too."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from drperf.workspace.files import list_files
from drperf.workspace.git import Repository
from drperf.workspace.trees import Tree

_CLOCK_STEP = 0.02  # seconds by which a file's times may lag
_TOOLS_OWN = (".pytest_cache/", ".benchmarks/", ".hypothesis/")
_MOST_ARGUMENTS = 500


class Reads:
    def __init__(self, scratch: Path, changed: Collection[str]) -> None:
        self._scratch, self._changed = scratch, changed
        self._watched: dict[Path, dict[str, Path]] = {}  # by the tree's home, and by name
        self._soiled: dict[Path, list[float]] = defaultdict(list)

    @cached_property
    def can_tell(self) -> bool:
        """Not on a file system that is mounted with `noatime`."""
        probe = self._scratch / "read"
        probe.write_text("?")
        _forget_access(probe)
        probe.read_text()
        return _was_read(probe)

    @property
    def is_guessing(self) -> bool:
        return any(not name.endswith(".py") for name in self._changed) and not self.can_tell

    def note_changed_code(self, tree: Tree, since: float) -> None:
        """What the side has written since then, such as a cache on disk, may differ too."""
        self._soiled[tree.home].append(since - _CLOCK_STEP)

    def begin(self, tree: Tree) -> None:
        if tree.home not in self._watched:
            files = {name: tree.checkout / name for name in self._changed}
            self._watched[tree.home] = {n: f for n, f in files.items() if os.path.lexists(f)}
            _keep_git_from(list(self._watched[tree.home]), tree.checkout)
        if times := self._soiled.pop(tree.home, None):
            self._watched[tree.home] |= dict(_written_since(min(times), tree))
        for file in self._watched[tree.home].values():
            _forget_access(file)

    def take(self, tree: Tree) -> frozenset[str]:
        """Those that were read since the last call, or that may have been."""
        watched = self._watched[tree.home]
        if not self.can_tell:
            return frozenset(name for name in watched if not name.endswith(".py"))
        read = frozenset(name for name, file in watched.items() if _was_read(file))
        for name in read:
            _forget_access(watched[name])
        return read


def _keep_git_from(names: list[str], checkout: Path) -> None:
    """pytest-benchmark asks git whether the tree is dirty, for which git would read them."""
    repo = Repository(checkout, {"GIT_LITERAL_PATHSPECS": "1"})
    listed = repo.ask("ls-files", "-z") if names else None
    tracked = sorted(set((listed or "").split("\0")).intersection(names))
    for start in range(0, len(tracked), _MOST_ARGUMENTS):
        some = tracked[start : start + _MOST_ARGUMENTS]
        repo.ask("-c", "core.fsmonitor=false", "update-index", "--assume-unchanged", "--", *some)


def _written_since(moment: float, tree: Tree) -> Iterator[tuple[str, Path]]:
    for top in (tree.checkout, tree.home / "asv"):
        for name in list_files(top):
            with contextlib.suppress(OSError):
                if not name.startswith(_TOOLS_OWN) and (top / name).lstat().st_mtime >= moment:
                    yield name, top / name


def _forget_access(file: Path) -> None:
    """Even with `relatime`, a read is noted if the last one was before the last write."""
    with contextlib.suppress(OSError):
        os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)


def _was_read(file: Path) -> bool:
    try:
        return file.lstat().st_atime_ns != 0
    except OSError:  # the benchmark has moved it
        return True
