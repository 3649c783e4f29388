"""Removing what a script wrote, so that its next run finds no checkpoint to resume."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .program import Program

# Folders that would only be filled again, at a cost.
_KEPT = re.compile(r"\.git|_*\.?(data(sets?)?|downloads?|\w*cache\w*|build)", re.IGNORECASE)


class Litter:
    """Notes what the checkout holds. The note outlives a run that is killed."""

    def __init__(self, program: Program) -> None:
        self._checkout = program.orders.checkout
        self._note = program.memo(f"files.{os.getpid()}")
        # Under a parity rule, another worker may be running it in this checkout.
        for note in self._note.parent.glob(f"{self._note.stem}.*"):
            if note == self._note or not _is_alive(int(note.suffix[1:])):
                self._clear_since(note)
        self._note.write_text(json.dumps(list(self._paths())))

    def clear(self) -> None:
        self._clear_since(self._note)

    def _clear_since(self, note: Path) -> None:
        with contextlib.suppress(OSError, ValueError):  # it is gone, or was never finished
            for path in sorted(set(self._paths()) - set(json.loads(note.read_text()))):
                if Path(path).is_dir() and not Path(path).is_symlink():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    Path(path).unlink(missing_ok=True)
        note.unlink(missing_ok=True)

    def _paths(self) -> Iterator[str]:
        for parent, folders, files in os.walk(self._checkout):
            folders[:] = [name for name in folders if not _KEPT.fullmatch(name)]
            yield from (f"{parent}/{name}" for name in (*folders, *files))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
