"""A small process that outlives the controller, and clears away what that could not.

The controller tells it, over a pipe, of each thing that it makes and of each that it has cleared
itself. The pipe closes however the controller ends, and what is still listed is then removed.
PR_SET_PDEATHSIG would not do: it removes no file, and a benchmark's own children do not inherit it.
"""

import atexit
import contextlib
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

# An environment variable by which a process is found even after it has left its session.
# Its value is the name of a worker's folder, or one of the two marks below.
MARK = "DRPERF_WORKER"
GIT_MARK, BUILD_MARK = (f"{kind}-{os.urandom(8).hex()}" for kind in ("git", "build"))

Litter = Path | int  # a file or folder, or the id of a session of processes

_TRIES, _PAUSE = 50, 0.02


def watch(litter: Litter) -> None:
    """Have `litter` cleared away if this process ends before it calls `forget`."""
    _tell(litter, watched=True)


def forget(litter: Litter) -> None:
    _tell(litter, watched=False)


def remove(path: Path) -> None:
    """Remove a file or a whole folder, even where a benchmark or a build made it read-only."""
    with contextlib.suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_writable(path)
        shutil.rmtree(path, ignore_errors=True)


def end_processes(sessions: Collection[int], marks: Collection[str]) -> None:
    """Kill every process that is in one of `sessions` or has one of `marks`, and its children."""
    import psutil

    for _ in range(_TRIES):  # one may fork between being listed and being killed
        if not (found := _find(sessions, marks)):
            return
        for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none sees another die
            for process in found:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
        time.sleep(_PAUSE)


def _make_writable(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if stat.S_ISDIR(folder.lstat().st_mode):
            folder.chmod(stat.S_IRWXU)
            for entry in folder.iterdir():
                _make_writable(entry)


def _tell(litter: Litter, *, watched: bool) -> None:
    entry = litter if isinstance(litter, int) else str(litter.absolute())
    with contextlib.suppress(OSError):  # a run does not depend on its janitor
        os.write(_pipe(), json.dumps([entry, watched]).encode() + b"\n")


@cache
def _pipe() -> int:
    reading, writing = os.pipe()
    # A session of its own keeps it from a signal that is sent to the controller's whole group.
    janitor = subprocess.Popen(
        [sys.executable, "-I" if sys.flags.isolated else "-P", __file__, GIT_MARK, BUILD_MARK],
        cwd="/",
        stdin=reading,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(reading)
    atexit.register(_dismiss, janitor, writing)
    return writing


def _dismiss(janitor: subprocess.Popen[bytes], pipe: int) -> None:
    os.close(pipe)
    with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        janitor.wait(30)


def _serve(own_marks: Collection[str]) -> None:
    left: set[str | int] = set()
    for line in sys.stdin.buffer:
        entry, watched = json.loads(line)
        (left.add if watched else left.discard)(entry)
    paths = [Path(entry) for entry in left if isinstance(entry, str)]
    sessions = {entry for entry in left if isinstance(entry, int)}
    if left:
        end_processes(sessions, {*own_marks, *(path.name for path in paths)})
    for path in paths:
        remove(path)


def _find(sessions: Collection[int], marks: Collection[str]) -> "list[psutil.Process]":
    import psutil

    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            ours = os.getsid(process.pid) in sessions or process.environ().get(MARK) in marks
            if ours and process.status() != psutil.STATUS_ZOMBIE:
                found |= {process, *process.children(recursive=True)}
    return list(found)


if __name__ == "__main__":
    _serve(sys.argv[1:])
