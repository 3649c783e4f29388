"""Scripts that use `torch.utils.benchmark`. Each `Timer` that one runs is a benchmark.

To measure one, the script is run as far as that timer, so that it finds the state that it would.
It goes on from there if a later timer is asked for next.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import importlib.util
import itertools
import os
import re
import runpy
import sys
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..calls import Calls
from ..clock import Lap, Stopwatch
from ..exceptions import Skip
from ..naming import stable_ids
from ..startup.sitecustomize import import_roots
from .files import benchmark_folder, files, read
from .found import Source
from .pytest_kind import uses_benchmarks
from .timer_residue import Residue, keep_random_state

if TYPE_CHECKING:
    from ..session import Session

CONFIG = None

_IMPORT = re.compile(r"torch\.utils\.benchmark|from torch\.utils import .*\bbenchmark\b")
_TEST = re.compile(r"(?m)^\s*(async )?def test|^class Test")
_METHODS = ("timeit", "blocked_autorange", "adaptive_autorange")
_BLOCK = """
def _drperf_block(_drperf_repeat, _drperf_finish):
{setup}
    for _ in _drperf_repeat(None, (yield)):
{statement}
    yield
"""


class _Leave(BaseException):
    """Ends a script that has no more timers to give."""


def find(checkout: Path) -> list[str]:
    scripts = files(checkout, defines_benchmarks)
    return [str(path) for path in scripts if benchmark_folder(path) or "bench" in path.name.lower()]


def claim(checkout: Path, suite: str, taken: bool) -> list[Source]:
    path = suite.partition("::")[0]
    file = checkout / path
    # A script that was named may leave its timers to a helper.
    if not taken and path.endswith(".py") and file.is_file() and not _is_for_pytest(file):
        return [Source(path)]
    return [Source(str(script)) for script in files(checkout, defines_benchmarks, path)]


def defines_benchmarks(file: Path) -> bool:
    text = read(file) if file.suffix == ".py" and not file.name.startswith("_") else ""
    return bool(_IMPORT.search(text)) and "Timer(" in text and not _is_for_pytest(file)


def _is_for_pytest(file: Path) -> bool:
    return bool(_TEST.search(read(file))) or uses_benchmarks(file)


def load(sources: Sequence[Source], session: Session) -> None:
    for script in dict.fromkeys(source.path for source in sources):
        if script in session.orders.ignore or not Path(script).is_file():
            continue
        # For some other script, torch's absence would be a misleading cause.
        if defines_benchmarks(Path(script)) or importlib.util.find_spec("torch"):
            _load_script(script, session)


def _load_script(script: str, session: Session) -> None:
    orders, found = session.orders, session.found
    session.importing(script)
    names: list[str] = []
    try:
        left_early = _run(script, lambda timer: names.append(f"{script}::{_name(timer)}"))
        if left_early and not names:  # as after catching an ImportError
            found.skips[script] = "The script exits before it runs a timer."
    except BaseException as error:
        found.errors[script] = error
        if names:  # those still run, and nobody knows what else there was
            found.errors[f"{script}::(the rest of the script)"] = error
    os.chdir(orders.checkout)
    positions = {name: at for at, name in enumerate(stable_ids(names, orders.checkout))}
    for name, position in positions.items():
        found.offer(name, partial(_measure, session, script, positions, position), orders.keyword)


def _measure(session: Session, script: str, positions: dict[str, int], position: int) -> None:
    while (again := _Walk(session, positions, position).through(script)) is not None:
        position = again
        os.chdir(session.orders.checkout)
        session.probes.tell("begin")
        session.surroundings.begin_benchmark()


class _Walk:
    """One run of a script, which measures one timer and then each later one that is asked for."""

    def __init__(self, session: Session, positions: dict[str, int], wanted: int) -> None:
        self._session = session
        self._positions = positions
        self._wanted = wanted
        self._position = -1
        self._over = False
        self._resuming = False  # it has measured a timer, and is on its way to the wanted one
        self._residue = Residue()
        self._set_up = 0.0  # the script's own seconds, up to the last measured timer
        # Kept as they are now, because what the script goes on to hold is each timer's own.
        self._probes = copy.deepcopy(session.probes)

    def through(self, script: str) -> int | None:
        """Returns the position of a timer for which the script must start again, if any."""
        try:
            _run(script, self._on_timer)
        except _Leave:
            pass
        except BaseException:
            if not self._resuming:  # or else an earlier statement may be to blame
                raise
        if self._resuming:
            return self._wanted
        if not self._over:
            raise Skip("The script did not reach this timer.")
        return None

    def _on_timer(self, timer: Any) -> None:
        self._position += 1
        if self._position == self._wanted and not self._over:
            self._over = self._residue.spoils(timer) or not self._measure_and_go_on(timer)
        if self._over:
            raise _Leave

    def _measure_and_go_on(self, timer: Any) -> bool:
        session, self._resuming = self._session, False
        if not hasattr(timer._timer, "inner"):
            raise Skip("C++ timers are not supported.")
        earlier, self._set_up = self._set_up, self._set_up + session.surroundings.seconds()
        session.probes.tell("forget_peak")
        with self._residue.watching(timer), contextlib.ExitStack() as undo:
            undo.callback(os.chdir, Path.cwd())
            _keep_settings(undo)
            keep_random_state(undo)
            sys.modules["torch"].set_num_threads(timer._task_spec.num_threads)
            session.measure(_Statement(timer))
            session.surroundings.found["set_up"] += earlier
            session.discount_peak(self._residue.resident)
            following = session.go_on(lambda name: self._positions.get(name, -1) > self._position)
        if following is None:
            return False
        self._wanted, self._resuming = self._positions[following], True
        session.probes = copy.deepcopy(self._probes)
        return not self._residue.spoils_all


def _run(script: str, on_timer: Callable[[Any], object]) -> bool:
    """Run `script` with timers that call `on_timer`, time nothing and return a made-up result.

    Returns whether it ended by calling `sys.exit`.
    """
    from torch.utils.benchmark import Measurement, Timer

    def stand_in(timer: Any, *args: Any, **kwargs: Any) -> Any:
        on_timer(timer)
        return Measurement(number_per_run=1, raw_times=[0.001] * 4, task_spec=timer._task_spec)

    file = Path(script).resolve()
    with contextlib.ExitStack() as undo:
        for name in _METHODS:
            _replace(undo, Timer, name, stand_in)
        _as_if_alone(undo, file)
        try:
            runpy.run_path(str(file), run_name="__main__")
        except SystemExit as leaving:
            if leaving.code:
                raise
            return True
    return False


def _as_if_alone(undo: contextlib.ExitStack, file: Path) -> None:
    """Give a script what a process of its own would, and undo what it sets for the process."""
    torch = sys.modules["torch"]
    _replace(undo, sys, "argv", [str(file)])
    sys.path.insert(0, str(file.parent))
    undo.callback(sys.path.remove, str(file.parent))
    _keep_settings(undo)
    undo.callback(torch.multiprocessing.set_start_method, None, force=True)
    set_interop = torch.set_num_interop_threads

    def set_interop_once(count: int) -> None:
        with contextlib.suppress(RuntimeError):
            set_interop(count)

    _replace(undo, torch, "set_num_interop_threads", set_interop_once)
    # Another script may have its own `utils.py`.
    if str(file.parent) not in import_roots():
        for name in {path.stem for path in file.parent.glob("*.py")} - sys.modules.keys():
            undo.callback(sys.modules.pop, name, None)


def _keep_settings(undo: contextlib.ExitStack) -> None:
    torch = sys.modules["torch"]
    undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    undo.callback(torch.set_num_threads, torch.get_num_threads())


def _replace(undo: contextlib.ExitStack, owner: object, name: str, value: object) -> None:
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _name(timer: Any) -> str:
    task = timer._task_spec
    threads = f"{task.num_threads} thread{'' if task.num_threads == 1 else 's'}"
    details = filter(None, [task.sub_label, task.description, task.env, threads])
    title = " ".join(str(task.label or task.stmt).split())[:120]
    return f"{title}[{', '.join(map(str, details))}]"


class _Statement(Calls):
    """A `Timer`'s statement. Its set-up runs before each block and shares its variables with it."""

    def __init__(self, timer: Any) -> None:
        statement = timer._task_spec.stmt or "pass"
        self._plain = _compile_block(timer, statement)
        self._finishing = _compile_block(timer, _finishing(statement))
        super().__init__(self._plain)

    def run(self, stopwatch: Stopwatch, count: int, *, keep: bool = False) -> tuple[Lap, int]:
        may_be_lazy = self.finisher.saw_lazy or not self.made
        start = self._finishing if may_be_lazy else self._plain
        block, lap = start(itertools.repeat, self.finisher.finish), Lap()
        next(block)
        stopwatch.time(lap, partial(block.send, count))
        self.made += count
        self.results = [None]
        return lap, count


def _compile_block(timer: Any, statement: str) -> Any:
    source = _BLOCK.format(
        setup=textwrap.indent(timer._task_spec.setup or "pass", " " * 4),
        statement=textwrap.indent(statement, " " * 8),
    )
    scope: dict[str, Any] = {}
    exec(compile(source, "<drperf loop>", "exec"), timer._timer.inner.__globals__, scope)
    return scope["_drperf_block"]


def _finishing(statement: str) -> str:
    """`statement`, with the value of its last call passed to `Finisher.finish`."""
    tree = ast.parse(textwrap.dedent(statement))
    last = tree.body[-1] if tree.body else None
    if not (isinstance(last, (ast.Expr, ast.Assign)) and isinstance(last.value, ast.Call)):
        return statement
    targets = last.targets if isinstance(last, ast.Assign) else []
    if all(isinstance(target, ast.Name) for target in targets):  # unpacking consumes it already
        last.value = ast.Call(ast.Name("_drperf_finish", ast.Load()), [last.value], [])
    return ast.unparse(tree)
