"""Finished builds, kept between runs.

Each is one zip file that appears by renaming and is read through one descriptor, so runs that
share the folder need no lock. A cache that cannot be used only costs a build.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

BASE_BUILDS = "DRPERF_BASE_BUILDS"  # the variable for the folder where the action keeps base's

_ABANDONED = 24 * 3600  # seconds after which an unfinished entry's writer is surely dead
_ENTRY = re.compile(r"[0-9a-f]{64}\.zip|unfinished-\w+")


@dataclass(frozen=True)
class BuildCache:
    folder: Path
    capacity: int  # bytes
    scope: str  # whose builds these are, as a part of every key; empty for a person's own runs
    inherited: Path | None = None  # the folder of a cache with no scope, which is only read

    def restore(self, key: str, into: Path) -> float | None:
        """Unpack the entry, and return how many seconds its build took."""
        inherited = [self.inherited / f"{key}.zip"] if self.inherited else []
        for entry in (*inherited, self._entry(key)):
            try:
                with zipfile.ZipFile(entry) as archive:
                    _unpack(archive, into)
                    seconds = float(archive.comment)
            except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
                shutil.rmtree(into, ignore_errors=True)
                continue
            with contextlib.suppress(OSError):
                os.utime(self._entry(key))
            return seconds
        return None

    def store(self, key: str, folder: Path, seconds: float) -> None:
        files = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
        if sum(file.lstat().st_size for file in files) > self.capacity:
            return
        with contextlib.suppress(OSError, ValueError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, unfinished = tempfile.mkstemp(prefix="unfinished-", dir=self.folder)
            os.close(descriptor)
            try:
                with zipfile.ZipFile(unfinished, "w", strict_timestamps=False) as archive:
                    archive.comment = str(seconds).encode()
                    for file in files:
                        _pack(archive, file, str(file.relative_to(folder)))
                Path(unfinished).replace(self._entry(key))
            finally:
                Path(unfinished).unlink(missing_ok=True)
            self._evict()

    def _entry(self, key: str) -> Path:
        name = hashlib.sha256(os.fsencode(self.scope + key)).hexdigest() if self.scope else key
        return self.folder / f"{name}.zip"

    def _evict(self) -> None:
        """Remove abandoned entries, and those used longest ago until the rest fit."""
        entries = {}
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if _ENTRY.fullmatch(path.name):
                    entries[path] = path.stat()
        used = 0
        for path, facts in sorted(entries.items(), key=lambda entry: -entry[1].st_mtime_ns):
            finished = path.suffix == ".zip"
            used += facts.st_size if finished else 0
            if used > self.capacity if finished else time.time() - facts.st_mtime > _ABANDONED:
                path.unlink(missing_ok=True)


def open_cache(capacity: int, checkout: Path, head: str, *, untrusted: bool) -> BuildCache | None:
    """The cache, or `None` where it is switched off or would lie in the user's checkout."""
    try:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "drperf")
    except RuntimeError:  # a user with no home
        usual = checkout
    folder = Path(os.environ.get("DRPERF_CACHE_DIR") or usual, "builds").resolve()
    if not capacity or folder.is_relative_to(checkout):
        return None
    inherited = Path(given) if (given := os.environ.get(BASE_BUILDS)) else None
    return BuildCache(folder, capacity, _scope(head, untrusted=untrusted), inherited)


def _scope(head: str, *, untrusted: bool) -> str:
    """On a runner, nothing that one pull request's run stored is looked up by another's."""
    reference = os.environ.get("GITHUB_REF", "")
    if reference.startswith("refs/pull/"):
        return f"{os.environ.get('GITHUB_REPOSITORY')}/{reference}"
    return head if untrusted or os.environ.get("CI") else ""


def _pack(archive: zipfile.ZipFile, file: Path, name: str) -> None:
    if file.is_symlink():
        link = zipfile.ZipInfo(name)
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, bytes(file.readlink()))
    else:
        archive.write(file, name)


def _unpack(archive: zipfile.ZipFile, into: Path) -> None:
    into.mkdir()
    links = []
    for member in archive.infolist():
        file, mode = Path(archive.extract(member, into)), member.external_attr >> 16
        if stat.S_ISLNK(mode):
            links.append(file)
        else:
            file.chmod(mode & 0o777 | 0o600)
    for file in links:  # last, so that nothing is written through one
        target = os.fsdecode(file.read_bytes())
        file.unlink()
        file.symlink_to(target)
