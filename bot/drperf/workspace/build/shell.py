"""Running a side's build commands, and explaining a failure from their log."""

import contextlib
import math
import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.model import Failure, FailureKind
from drperf.storage import janitor, write_text
from drperf.storage.scratch import full_disk
from drperf.units import format_seconds

FAILED = "The build failed"

_LONGEST_LOG, _KEPT_LOG, _QUOTED_LINES = 64 * 2**20, 2**20, 10
# As gcc, clang, nvcc and Cython name a place.
_DIAGNOSTIC = re.compile(
    r"(?P<file>[^\s:()]+)[:(](?P<line>\d+)(?::\d+|\))?: (?:(?:fatal )?error\b|(?<=\d: )(?=[A-Z']))"
)
# Lines that may say why a build failed, the most telling first. Of each, the last one counts.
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


class BuildFailed(Exception):
    """Its text is the failure's first line."""

    def __init__(self, failure: Failure, *, offline: bool = False) -> None:
        super().__init__(failure.message.partition("\n")[0])
        self.failure = failure
        self.offline = offline  # the fault is the network's, and not the side's


@dataclass
class Shell:
    """Runs the commands of one step of a build, with their output added to `log`."""

    checkout: Path
    log: Path
    deadline: float  # the budget's end, on the monotonic clock
    project: str = "."  # the folder that compilers' paths start from
    limit: float = math.inf  # seconds after which the step has hung
    _started: float = field(init=False, default_factory=time.monotonic)
    _offset: int = field(init=False, default=0)  # of the last command's output

    def run(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> bool:
        """Whether the command succeeded. Nothing that it started outlives it."""
        with self.log.open("ab") as output:
            self._offset = output.tell()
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
                status = self._wait(process)
            finally:
                # Not its process group alone: ninja gives each compiler a group of its own.
                janitor.end_processes([process.pid], [janitor.BUILD_MARK])
                process.wait()
                janitor.forget(process.pid)
        if status is None:
            stopped = f"The build was stopped after {format_seconds(self.limit)}."
            raise BuildFailed(self.failure(stopped, kind="timeout"))
        if status != 0 and _NO_SPACE in self.output():
            raise full_disk()
        return status == 0

    def run_script(self, script: str, env: Mapping[str, str]) -> None:
        if not self.run(["/bin/sh", "-ec", script], self.checkout, env):
            raise BuildFailed(self.failure(FAILED))

    def output(self, *, whole: bool = False) -> str:
        """The end of what the last command printed, or of what they all did."""
        if not self.log.exists():
            return ""
        with self.log.open("rb") as file:
            file.seek(max(0 if whole else self._offset, self.log.stat().st_size - _KEPT_LOG))
            text = file.read().decode(errors="replace")
        return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text).replace(f"{self.checkout}/", "")

    @property
    def lacked_network(self) -> bool:
        return bool(_NO_NETWORK.search(self.output()))

    def failure(self, what: str, kind: FailureKind = "error") -> Failure:
        """The last command's failure: `what`, the line that says why, and its last lines."""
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
        place = self._place(diagnostic) if diagnostic else None
        return Failure(kind=kind, message="\n".join([headline, *tail]), location=place)

    def save_log(self, file: Path) -> None:
        if text := self.output(whole=True):
            write_text(file, text)

    def _place(self, diagnostic: re.Match[str]) -> str | None:
        """The file and line that a compiler names, if the file is in the checkout."""
        for folder in (self.checkout / self.project, self.checkout):
            file = Path(os.path.normpath(folder / diagnostic["file"]))
            if file.is_relative_to(self.checkout) and os.access(file, os.R_OK):
                return f"{file.relative_to(self.checkout)}:{diagnostic['line']}"
        return None

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        """The exit status, or `None` once the step has hung."""
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.2)
            if time.monotonic() > self.deadline:
                raise DrPerfError(
                    "the budget ended before the project was built and installed; raise `budget`"
                )
            if time.monotonic() - self._started > self.limit:
                return None
            if self.log.stat().st_size > _LONGEST_LOG:
                os.truncate(self.log, 0)
                self._offset = 0
