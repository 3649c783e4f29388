"""Running a side's build commands, and explaining a failure from their log."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.model import Failure, FailureKind
from drperf.storage import janitor, write_text
from drperf.storage.scratch import full_disk

_LONGEST_LOG, _KEPT_LOG, _QUOTED_LINES = 64 * 2**20, 2**20, 10
# As gcc, clang, nvcc and Cython name a place.
_DIAGNOSTIC = re.compile(
    r"(?P<file>[^\s:()]+)[:(](?P<line>\d+)(?::\d+|\))?: (?:(?:fatal )?error\b|(?<=\d: )(?=[A-Z']))"
)
# Most telling first. Of each, the last line counts.
_CAUSES = (
    r"^error\[E\d+\]|undefined reference|^CMake Error",
    r"^[\w.]*(Error|Exception|Unavailable)\b.*: ",
    r"^ERROR: (No matching|Cannot install|Invalid)",
    r"(?i)\berror\b",
)
_PIP_BOILERPLATE = re.compile(
    r"^(error: (subprocess-exited-with|metadata-generation-failed|failed-wheel-build)|[×│╰]"
    r"|note: This (error|is an issue)|hint: See above|full command:|cwd: |\[notice\]"
    r"|ERROR: (Failed (building|to build)|Could not build)|Failed to build|.* status 'error'$)"
)
_NO_SPACE = "No space left on device"
_NO_NETWORK = re.compile(
    r"Retrying \(Retry\(total=0|Max retries exceeded|Read timed out|Could not resolve host"
)


class OutOfPatience(Exception):
    """A command was stopped at the side's time limit."""


class Transcript:
    def __init__(self, checkout: Path, file: Path, deadline: float) -> None:
        """`deadline` is the end of the run's budget, on the monotonic clock."""
        self.limit: float | None = None  # past this time, the side is to blame
        self.offline = False  # a failure was the network's, so the side is not
        self._checkout = checkout
        self._file = file
        self._deadline = deadline
        self._start = 0  # of the last command's output

    def run(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> bool:
        with self._file.open("ab") as output:
            self._start = output.tell()
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**env, janitor.MARK: janitor.BUILD_MARK},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            janitor.watch(process.pid)
            try:
                succeeded = self._wait(process) == 0
            finally:
                # Not its process group alone: ninja gives each compiler a group of its own.
                janitor.end_processes([process.pid], [janitor.BUILD_MARK])
                process.wait()
                janitor.forget(process.pid)
        if not succeeded and _NO_SPACE in self.output():
            raise full_disk()
        return succeeded

    def output(self, *, whole: bool = False) -> str:
        """The end of what the last command printed, or of what they all did."""
        if not self._file.exists():
            return ""
        with self._file.open("rb") as file:
            file.seek(max(0 if whole else self._start, self._file.stat().st_size - _KEPT_LOG))
            text = file.read().decode(errors="replace")
        return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text).replace(f"{self._checkout}/", "")

    @property
    def lacked_network(self) -> bool:
        return bool(_NO_NETWORK.search(self.output()))

    def failure(self, what: str, project: str = ".", kind: FailureKind = "error") -> Failure:
        """The last command's: a line that says why, and then the end of its output."""
        lines = [line.strip() for line in self.output().splitlines()]
        lines = [line for line in lines if line and not _PIP_BOILERPLATE.match(line)]
        diagnostic = next(filter(None, map(_DIAGNOSTIC.match, lines)), None)
        told = lines
        if diagnostic and kind == "error":  # the compiler's words, without the backend's stack
            after = lines[lines.index(diagnostic.string) + 1 :]
            told = list(takewhile(lambda line: not line.startswith("Traceback ("), after))
        tail = [line[:300] for line in told[-_QUOTED_LINES:]]
        causes = (line for cause in _CAUSES for line in lines[::-1] if re.search(cause, line))
        cause = diagnostic.string if diagnostic else next(causes, tail[-1] if tail else "no output")
        headline = f"{what}: {cause[:300]}" if kind == "error" else what
        place = self._place(diagnostic, project) if diagnostic else None
        return Failure(kind=kind, message="\n".join([headline, *tail]), location=place)

    def save(self, log: Path) -> None:
        if text := self.output(whole=True):
            write_text(log, text)

    def _place(self, diagnostic: re.Match[str], project: str) -> str | None:
        for folder in (self._checkout / project, self._checkout):
            file = Path(os.path.normpath(folder / diagnostic["file"]))
            if file.is_relative_to(self._checkout) and os.access(file, os.R_OK):
                return f"{file.relative_to(self._checkout)}:{diagnostic['line']}"
        return None

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.2)
            if time.monotonic() > self._deadline:
                raise DrPerfError(
                    "the budget ended before the project was built and installed; raise `budget`"
                )
            if self.limit and time.monotonic() > self.limit:
                raise OutOfPatience
            if self._file.stat().st_size > _LONGEST_LOG:
                os.truncate(self._file, 0)
                self._start = 0
