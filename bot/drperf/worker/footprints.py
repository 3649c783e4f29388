"""Recording which of the project's functions run, in any thread.

The recorder is `cProfile`'s, which is written in C. `torch.compile` would compile one in Python.
"""

from __future__ import annotations

import _lsprof
import gc
import inspect
import os
import resource
import sys
import sysconfig
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, wraps
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from . import devices, system
from .channel import Message
from .provenance import module_attribute

_METHODS = (MethodType, staticmethod, classmethod)
_SEES_ALL_THREADS = sys.version_info >= (3, 12)
# Functions, by the end of their file's path, that show that code runs with no frames of its own.
_COMPILES_BYTECODE = ("numba/core/dispatcher.py", "__init__")
_COMPILES = ("torch/_dynamo/convert_frame.py", "_compile")
_RUNS_COMPILED = "torch/_dynamo/eval_frame.py"
_AUTOGRAD = "torch/autograd/__init__.py"  # on a device, it runs Python in threads of its own


class Recorder:
    def __init__(self, checkout: str) -> None:
        self._checkout = checkout
        self._profiler: Any = None
        self._threads: dict[threading.Thread, Any] = {}  # with their profilers
        self._counts: dict[threading.Thread, Counter[int]] = defaultdict(Counter)
        self._entered: list[CodeType] = []  # each new thread's first call, which turns its own on
        self._compiled = self._is_paused = False
        self._read: list[object] = []  # code whose source text was asked for
        os.register_at_fork(after_in_child=self._abandon)

    @property
    def is_on(self) -> bool:
        return self._profiler is not None

    @property
    def holds_threads(self) -> bool:
        """Only a thread itself can turn its recorder off, so these stay slow."""
        return any(thread.is_alive() for thread in self._threads)

    def watch_source(self) -> None:
        """TorchScript and Triton compile a function's text, and never run the function."""
        read = inspect.getsourcelines

        @wraps(read)
        def noting(thing: Any) -> Any:
            self._read += _code_of(thing) if self.is_on else ()
            return read(thing)

        inspect.getsourcelines = noting  # type: ignore[assignment]

    def start(self) -> None:
        self._children = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._displaced, self._profiler = False, _lsprof.Profiler()
        if not _SEES_ALL_THREADS:
            threading.setprofile(self._enter_thread)
        self._enable()

    def pause(self) -> None:
        """Until `resume`. It counts the calls that are under way as if they had returned."""
        if self.is_on and (_SEES_ALL_THREADS or sys.getprofile() is self._profiler):
            self._profiler.disable()
            self._is_paused = True

    def resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self._enable()

    def stop(self) -> Message:
        """The keys of a `Footprint`."""
        profiler, self._profiler = self._profiler, None
        lost = self._displaced or not (_SEES_ALL_THREADS or sys.getprofile() is profiler)
        profiler.disable()
        threading.setprofile(None)
        entries = profiler.getstats()
        in_threads = list(self._new_in_threads())
        codes = [entry.code for entry in (*entries, *in_threads)]
        codes += _running()  # a call is counted only once it has returned
        codes, self._entered = codes + self._entered, []
        read, self._read = self._read, []
        unseen = self._unseen([*entries, *in_threads])
        if resource.getrusage(resource.RUSAGE_CHILDREN) != self._children:
            unseen.add("children")
        return {
            "functions": self._places(codes),
            "compiled": self._places(read),
            "unseen": list(unseen | ({"unknown"} if lost else set())),
            "slowed": bool(in_threads) and self.holds_threads,
        }

    def stop_after_imports(self) -> Message:
        profiler = self._profiler
        found = self.stop()
        found["calls"] = [
            (file, *place, entry.callcount)
            for entry in profiler.getstats()
            for file, (place,) in self._places([entry.code]).items()
        ]
        profiler.clear()
        # Libraries ask git and the like for a version. The controller sees any that stay alive.
        found["unseen"] = [each for each in found["unseen"] if each != "children"]
        gc.collect()
        system.call_libc("malloc_trim", 0)
        return {**found, "libraries": self._libraries(), "resident": system.anonymous_memory()}

    def _abandon(self) -> None:
        """Nobody reads what a loader's process or a rank inherits, and it would slow them."""
        if self.is_on:
            self._profiler.disable()
            self._profiler, self._is_paused = None, False

    def _enable(self) -> None:
        self._displaced |= sys.getprofile() is not None
        try:
            self._profiler.enable(subcalls=False, builtins=False)
        except ValueError:  # another profiler is on
            self._displaced = True
        else:
            if _SEES_ALL_THREADS:
                self._enter_running_calls()

    def _enter_running_calls(self) -> None:
        """All threads share one stack, and a return that finds it empty is not counted.

        So each call that is under way needs a place on it, or its return would take another's.
        """
        if enter := getattr(self._profiler, "_pystart_callback", None):
            for _ in list(_running()):
                enter(_running.__code__, 0)
        else:
            self._displaced |= threading.active_count() > 1

    def _enter_thread(self, frame: FrameType, *_: object) -> None:
        profiler = _lsprof.Profiler()
        self._threads[threading.current_thread()] = profiler
        profiler.enable(subcalls=False, builtins=False)
        self._entered.append(frame.f_code)

    def _new_in_threads(self) -> Iterator[Any]:
        for thread, profiler in list(self._threads.items()):
            ended, counts = not thread.is_alive(), self._counts[thread]
            for entry in profiler.getstats():
                if entry.callcount != counts[id(entry.code)]:
                    counts[id(entry.code)] = entry.callcount
                    yield entry
            if ended:
                del self._threads[thread], self._counts[thread]

    def _unseen(self, entries: Iterable[Any]) -> set[str]:
        unseen, runs_compiled = set(), False
        for entry in entries:
            code = entry.code
            if not isinstance(code, CodeType):
                continue
            place = _tail(code.co_filename), code.co_name
            self._compiled |= place == _COMPILES
            runs_compiled |= place[0] == _RUNS_COMPILED
            in_own_threads = place[0] == _AUTOGRAD and code.co_name in ("backward", "grad")
            hidden = in_own_threads and not _SEES_ALL_THREADS and devices.is_in_use()
            if hidden or place == _COMPILES_BYTECODE:
                unseen.add("by_name")
        return unseen | ({"compiled"} if runs_compiled and self._compiled else set())

    def _places(self, codes: Iterable[object]) -> dict[str, list[tuple[int, str]]]:
        places = defaultdict(list)
        for code in codes:
            if isinstance(code, CodeType) and (file := _relative(code.co_filename, self._checkout)):
                places[file].append((code.co_firstlineno, code.co_name))
        return places

    def _libraries(self) -> list[str]:
        standard, home = sysconfig.get_path("stdlib"), os.path.dirname(self._checkout)  # noqa: PTH120
        files = {
            name: module_attribute(each, "__file__") for name, each in list(sys.modules.items())
        }
        return [
            name
            for name, file in files.items()
            if file
            and not file.startswith(home)
            and ("-packages" in file or not file.startswith(standard))
        ]


def _running() -> Iterator[CodeType]:
    for innermost in sys._current_frames().values():
        frame: FrameType | None = innermost
        while frame:
            yield frame.f_code
            frame = frame.f_back


def _code_of(thing: Any) -> Iterator[object]:
    """A function's, or that of each of a class's methods."""
    for member in vars(thing).values() if isinstance(thing, type) else [thing]:
        function = getattr(member, "__func__", member) if type(member) in _METHODS else member
        yield (
            getattr(inspect.unwrap(function), "__code__", None)
            if type(function) is FunctionType
            else function
        )


@cache
def _tail(file: str) -> str:
    return "/".join(file.split("/")[-3:])


@cache
def _relative(file: str, checkout: str) -> str | None:
    """Links are followed, since a package may be imported through one."""
    home = checkout.rpartition("/")[0]
    if file.startswith("<") or (file.startswith("/") and not file.startswith(home)):
        return None
    real = os.path.realpath(os.path.join(checkout, file))  # noqa: PTH118
    return real[len(checkout) + 1 :] if real.startswith(f"{checkout}/") else None
