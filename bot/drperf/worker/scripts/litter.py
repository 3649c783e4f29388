"""Removing what a training script wrote, so that its next run finds no checkpoint to resume."""

from __future__ import annotations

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
        self._checkout, self._note = program.orders.checkout, program.memo("files")
        self.clear()
        self._note.write_text(json.dumps(list(self._paths())))

    def clear(self) -> None:
        if not self._note.exists():
            return
        for path in sorted(set(self._paths()) - set(json.loads(self._note.read_text()))):
            if Path(path).is_dir() and not Path(path).is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                Path(path).unlink(missing_ok=True)
        self._note.unlink()

    def _paths(self) -> Iterator[str]:
        for parent, folders, files in os.walk(self._checkout):
            folders[:] = [name for name in folders if not _KEPT.fullmatch(name)]
            yield from (f"{parent}/{name}" for name in (*folders, *files))
