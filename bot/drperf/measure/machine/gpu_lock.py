"""Keeping two runs on one host off the same GPU. The kernel frees a killed run's locks."""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterable
from pathlib import Path

# Not under TMPDIR, which each runner on a host may set differently.
_SHARED_FOLDER = "/tmp/drperf-gpu-locks"


class GpuLock:
    def __init__(self, uuids: Iterable[str]) -> None:
        self._folder = Path(os.environ.get("DRPERF_LOCK_DIR") or _SHARED_FOLDER)
        self._names = sorted(re.sub(r"[^\w-]", "_", uuid) + ".lock" for uuid in uuids)
        self._held: list[int] = []

    def try_to_take(self) -> bool:
        """All of the GPUs or none, so that two runs cannot wait for each other."""
        self.release()
        for name in self._names:
            if (descriptor := self._open(name)) is None:
                continue
            self._held.append(descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.release()
                return False
        return True

    def release(self) -> None:
        while self._held:
            os.close(self._held.pop())

    def _open(self, name: str) -> int | None:
        """Read-only, because the file may be another user's. `None` if it cannot be made."""
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True)
            self._folder.chmod(0o1777)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with contextlib.suppress(OSError):
            return os.open(self._folder / name, flags)
        with contextlib.suppress(OSError):
            descriptor = os.open(self._folder / name, flags | os.O_CREAT)
            os.fchmod(descriptor, 0o644)
            return descriptor
        return None
