"""Benchmarks whose work happens in a new process."""

from __future__ import annotations

import compileall
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..calls import Calls
from ..channel import COMMAND_OUTPUT, Orders
from ..clock import SCHEDULER_STATISTICS, Lap, Stopwatch
from ..exceptions import ScriptFailed
from ..startup.sitecustomize import import_roots

_LAST_WORDS, _SHOWN = 3000, 300  # for the log, and for the comment
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Runs a command and saves its peak memory. That starts at its parent's, so this parent is small.
_WEIGH = """
import os, sys
if (pid := os.fork()) == 0:
    os.execv(sys.argv[2], sys.argv[2:])
_, status, usage = os.wait4(pid, 0)
with open(sys.argv[1], "w") as file:
    print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=file)
code = os.waitstatus_to_exitcode(status)
sys.exit(128 - code if code < 0 else code)
"""
# Times a statement, and saves its wait for a core, its wall time and other threads' CPU time.
# The clocks are default arguments, where a set-up that freezes time cannot replace them.
_TIME = f"""
import os, sys, time, timeit
def queued():
    if not os.path.exists({SCHEDULER_STATISTICS!r}):
        return 0
    with open({SCHEDULER_STATISTICS!r}) as file:
        return int(file.read().split()[1]) / 1e9
marks = []
def clock(now=time.perf_counter, process=time.process_time, thread=time.thread_time):
    marks.append((queued(), now(), process() - thread()))
    return marks[-1][1]
result, statement, setup, number = sys.argv[1:]
del sys.argv[1:]
timeit.timeit(statement, setup, clock, int(number))
with open(result, "w") as file:
    print(*(after - before for before, after in zip(*marks)), file=file)
"""


class CommandFailed(Exception):
    pass


class CommandKilled(CommandFailed):
    pass


class _InChild(Calls):
    """Calls that each start a process."""

    def __init__(self, orders: Orders, env: Mapping[str, str], setup: str | None = None) -> None:
        _compile_project(orders)
        tools = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        self._env = {**os.environ, "PATH": tools, **env}
        self._scratch = Path(tempfile.mkdtemp())
        self._output = Path(orders.folder, COMMAND_OUTPUT)
        super().__init__(
            self._call, setup=(lambda: self._execute(_in_shell(setup))) if setup else None
        )

    def _call(self) -> None:
        raise NotImplementedError

    def _weigh(self, command: Sequence[str]) -> None:
        """Run `command`, and the first time note its peak memory."""
        if self.outside_peak is not None:
            self._execute(command)
            return
        self._execute([sys.executable, "-ISc", _WEIGH, str(self._scratch / "peak"), *command])
        self.outside_peak = int((self._scratch / "peak").read_text())

    def _execute(self, command: Sequence[str]) -> None:
        with self._output.open("a+b") as output:
            output.truncate(0)
            status = subprocess.call(command, env=self._env, stdout=output, stderr=output)
            if not status:
                return
            output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_WORDS))
            text = output.read().decode(errors="replace").strip()
        number = -status if status < 0 else status - 128
        if number in set(signal.Signals):
            raise CommandKilled(f"The command was killed by {signal.Signals(number).name}.\n{text}")
        last = text.rpartition("\n")[2]
        raise CommandFailed(f"It exited with status {status}{last and ': '}{last}\n{text}")


class Command(_InChild):
    def __init__(self, orders: Orders, line: str, setup: str | None) -> None:
        super().__init__(orders, {}, setup)
        self._line = line

    def _call(self) -> None:
        self._weigh(_in_shell(self._line))

    def printed(self, figure: str, pattern: str) -> str:
        """From the last match in its output, since a summary follows any lines of progress."""
        matches = re.finditer(pattern, self._text(), re.MULTILINE)
        if found := [group for match in matches for group in [*filter(None, match.groups())][:1]]:
            return found[-1][:_LAST_WORDS]
        raise self.lacks(f"The pattern for {figure} matches nothing that the command prints.")

    def lacks(self, what: str) -> ScriptFailed:
        end = self._text().strip()[-_LAST_WORDS:]
        lines = " ⏎ ".join(filter(None, map(str.strip, end.splitlines())))
        said = f"Its output ends: {'…' * bool(lines[_SHOWN:])}{lines[-_SHOWN:]}"
        return ScriptFailed(f"{what} {said if end else 'It printed nothing.'}\n{end}")

    def _text(self) -> str:
        return _COLOUR.sub("", self._output.read_text(encoding="utf-8", errors="replace"))


class RawTimings(_InChild):
    """A statement that a new interpreter times itself, so that its start-up does not count."""

    def __init__(
        self, orders: Orders, statement: str, setup: str, number: int, env: Mapping[str, str]
    ) -> None:
        super().__init__(orders, env)
        self._code, self._number = [statement, setup or "pass", str(number)], number

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        lap, result = Lap(), self._scratch / "seconds"
        for _ in range(count):
            self._weigh([sys.executable, "-c", _TIME, str(result), *self._code])
            queued, wall, helpers = map(float, result.read_text().split())
            lap.wall += wall
            lap.net += max(wall - queued, wall / 10)
            lap.helpers += max(0, helpers)
        self.results = [None]
        return lap, count * self._number


def _in_shell(line: str) -> list[str]:
    """The command that runs `line`. With bash, a failure in front of `| tee` counts too."""
    bash = shutil.which("bash")
    return [bash, "-eo", "pipefail", "-c", line] if bash else ["/bin/sh", "-ec", line]


def _compile_project(orders: Orders) -> None:
    """Write the project's bytecode once, or each child would be timed compiling it."""
    done = Path(orders.home, "compiled-project")
    if done.exists():
        return
    prefix, sys.pycache_prefix = sys.pycache_prefix, None
    try:
        for root in import_roots():
            for path in (Path(root, *name.split(".")) for name in orders.modules):
                if path.is_dir():
                    compileall.compile_dir(path, quiet=2)
                elif path.with_suffix(".py").is_file():
                    compileall.compile_file(path.with_suffix(".py"), quiet=2)
    finally:
        sys.pycache_prefix = prefix
    done.touch()
