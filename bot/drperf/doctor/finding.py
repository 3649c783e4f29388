"""What one check of `drperf doctor` found."""

import subprocess
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "FAILED"]

_TIMEOUT = 20


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's output. A warning is a fault that only some set-ups suffer from."""

    level: Level
    subject: str
    observation: str
    remedy: str | None = None


def ask(*command: str) -> tuple[bool, str]:
    """Whether a program worked, and its output or else the last line of its complaint."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
    except OSError as error:
        return False, error.strerror or "it cannot be started"
    except subprocess.TimeoutExpired:
        return False, f"no answer in {_TIMEOUT} s"
    if done.returncode == 0:
        return True, done.stdout.strip()
    return False, done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
