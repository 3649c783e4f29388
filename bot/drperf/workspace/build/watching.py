"""Seeing which files and folders of a checkout a build opens, through Linux's inotify.

Access times would not do: they cannot tell a file that is only copied from one that is also run.
"""

import ctypes
import os
import select
import struct
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drperf.workspace.files import list_files

_WRITTEN, _READ, _OPEN, _CREATED, _OVERFLOW, _FOLDER = 0x8, 0x10, 0x20, 0x100, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


class Watcher:
    """What was opened while `watching`, by paths relative to the checkout."""

    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.complete = False  # whether nothing can have been missed
        self.originals: frozenset[str] = frozenset()  # the files that were there before
        self.reads: Counter[str] = Counter()
        self.listed: set[str] = set()
        self.altered: set[str] = set()  # written, linked to, moved or removed
        self._folders: dict[int, str] = {}
        self._libc = ctypes.CDLL(None)

    @contextmanager
    def watching(self) -> Iterator[None]:
        before = {name: self._stamp(name) for name in list_files(self.checkout)}
        self.originals = frozenset(before)
        start = getattr(self._libc, "inotify_init1", None)
        if not start or (queue := start(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            yield
            return
        self.complete = True
        self._watch(queue, self.checkout)
        self._drain(queue)
        self.listed.clear()  # by `_watch` itself
        ended = threading.Event()
        reader = threading.Thread(target=self._follow, args=(queue, ended), daemon=True)
        reader.start()
        try:
            yield
        finally:
            ended.set()
            reader.join()
            self._drain(queue)
            os.close(queue)
        self.altered |= {name for name, stamp in before.items() if self._stamp(name) != stamp}
        # Some file systems take a watch and report nothing.
        self.complete &= bool(self.reads)

    def _watch(self, queue: int, top: Path) -> None:
        for folder, inner, _ in os.walk(top):
            if ".git" in inner:
                inner.remove(".git")
                _trust_index(Path(folder, ".git/index"))
            # With the openings between them, two reads in a row are not merged into one event.
            events = _OPEN | _READ | _WRITTEN | _CREATED
            if (watch := self._libc.inotify_add_watch(queue, os.fsencode(folder), events)) >= 0:
                self._folders[watch] = os.path.relpath(folder, self.checkout)
            elif os.access(folder, os.F_OK):
                self.complete = False

    def _follow(self, queue: int, ended: threading.Event) -> None:
        waiting = select.poll()
        waiting.register(queue, select.POLLIN)
        while not ended.is_set():
            if waiting.poll(20):
                self._drain(queue)

    def _drain(self, queue: int) -> None:
        for watch, kind, name in _events(queue):
            if kind & _OVERFLOW or watch not in self._folders:
                self.complete = False
                continue
            path = os.path.normpath(f"{self._folders[watch]}/{name}")
            if kind == _FOLDER | _CREATED:
                self._watch(queue, self.checkout / path)
            elif kind == _FOLDER | _READ:
                self.listed.add(path)
            elif kind == _READ:
                self.reads[path] += 1
            elif kind == _WRITTEN:
                self.altered.add(path)

    def _stamp(self, name: str) -> tuple[int, int] | None:
        try:
            facts = (self.checkout / name).lstat()
        except OSError:
            return None
        return facts.st_ctime_ns, facts.st_nlink


def _events(queue: int) -> Iterator[tuple[int, int, str]]:
    while True:
        try:
            data, at = os.read(queue, 2**16), 0
        except BlockingIOError:
            return
        while at < len(data):
            watch, kind, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            yield watch, kind, os.fsdecode(data[at - length : at].rstrip(b"\0"))


def _trust_index(index: Path) -> None:
    """Git reads every file as new as its index, when a build asks whether the tree is dirty."""
    if index.is_file():
        later = time.time() + 1
        os.utime(index, (later, later))
