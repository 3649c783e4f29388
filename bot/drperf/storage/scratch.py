"""Temporary folders that are removed however the run ends."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.storage import janitor

_PREFIX = "drperf-tmp-"  # short, since a socket's path must fit in about a hundred bytes
_TIME_TO_LOCK = 60.0
_LEAST_ROOM = 2**20


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    parent = _parent()
    _sweep(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    janitor.watch(folder)
    try:
        with held(folder):
            yield folder
    except (DrPerfError, OSError):
        require_room()  # git, for one, does not say why it could not write
        raise
    finally:
        janitor.remove(folder)
        janitor.forget(folder)


@contextlib.contextmanager
def held(folder: Path) -> Iterator[bool]:
    """Lock `folder` for as long as this process lives. Gives `False` if another has it."""
    descriptor, ours = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), True
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            ours = False
        except OSError:  # a file system with no locks; nor can `_sweep` take one there
            pass
        yield ours
    finally:
        os.close(descriptor)


def require_room() -> None:
    """Raise if the disk is full. That makes anything fail, so ask before blaming a side."""
    usage = shutil.disk_usage(_parent())
    if usage.total > 0 and usage.free < _LEAST_ROOM:
        raise full_disk()


def full_disk() -> DrPerfError:
    return DrPerfError(
        f"the disk that holds {_parent()} is full; free some space, "
        "or set TMPDIR to a folder on another disk"
    )


def _parent() -> Path:
    """The temporary folder, unless its path has a colon, which would split PATH and PYTHONPATH."""
    chosen = Path(tempfile.gettempdir()).resolve()
    return Path("/tmp").resolve() if os.pathsep in str(chosen) else chosen


@cache
def _sweep(parent: Path) -> None:
    """Remove the folders of runs that lost their janitor too, as when the machine went down."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            facts = folder.lstat()
            if facts.st_uid == os.getuid() and time.time() - facts.st_mtime > _TIME_TO_LOCK:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    janitor.remove(folder)
                finally:
                    os.close(descriptor)
