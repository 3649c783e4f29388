"""The workflow job that this process runs in: its variables, outputs, log and cancellation."""

import re
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from drperf.errors import DrPerfError
from drperf.github.runner.inputs import Inputs


@dataclass(frozen=True)
class WorkflowJob:
    """A job of a GitHub workflow.

    Variables are read on use, because each step is given only those that it needs.
    """

    environ: Mapping[str, str] = field(repr=False)

    def get(self, name: str) -> str | None:
        return self.environ.get(name, "").strip() or None

    def require(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise DrPerfError(
                f"{name} is not set; `drperf action` runs in a GitHub Actions job "
                "(to measure locally, use `drperf compare`)"
            )
        return value

    @property
    def token(self) -> str:
        if (token := self.get("GITHUB_TOKEN")) is None:
            raise DrPerfError(
                "GITHUB_TOKEN is not set; give the step `env: GITHUB_TOKEN: ${{ github.token }}`"
            )
        # Else the HTTP library's complaint would quote it.
        if not all("!" <= character <= "~" for character in token):
            raise DrPerfError("GITHUB_TOKEN is not a token: it has white space or odd characters")
        return token

    @property
    def repository(self) -> str:
        name = self.require("GITHUB_REPOSITORY")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            raise DrPerfError(f"GITHUB_REPOSITORY must be like owner/name, not {name!r}")
        return name

    @property
    def api_url(self) -> str:
        return (self.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")

    @property
    def repository_url(self) -> str | None:
        server = self.get("GITHUB_SERVER_URL")
        return server and f"{server.rstrip('/')}/{self.repository}"

    @property
    def run_url(self) -> str | None:
        run = self.get("GITHUB_RUN_ID")
        return self.repository_url and run and f"{self.repository_url}/actions/runs/{run}"

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.environ)

    def set_output(self, name: str, value: object) -> None:
        self._append("GITHUB_OUTPUT", f"{name}={value}\n")

    def add_summary(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", f"{markdown}\n")

    def _append(self, variable: str, text: str) -> None:
        if (path := self.get(variable)) is None:
            return
        try:
            with Path(path).open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(text)
        except OSError as error:
            raise DrPerfError(f"cannot write {variable} ({path}): {error.strerror}") from None


def log(message: str) -> None:
    print(f"drperf: {_inert(' '.join(message.split()))}", flush=True)


def annotate(level: Literal["warning", "error"], message: str) -> None:
    """Log `message` so that it also shows on the run's page."""
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=Dr. Perf::{_inert(escaped)}", flush=True)


def _inert(line: str) -> str:
    # The runner obeys `##[command]` anywhere in a line, not only at its start.
    return "".join(c if c.isprintable() else " " for c in line).replace("##[", "## [")


_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def cancellation_deferred() -> Iterator[None]:
    """Hold back a cancellation until the block ends. The runner kills after ten seconds."""
    received: list[int] = []
    ours = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {s: signal.signal(s, lambda number, _: received.append(number)) for s in ours}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
