"""The worker's half of the conversation. Every kind of suite goes through it."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from . import cards, devices, shuffling, system
from .bounded import BoundedCaches
from .calls import Calls
from .channel import STACK, Channel, Message, Orders
from .clock import Stopwatch
from .compiling.dynamo import compiled_graphs
from .compiling.log import CompileLog
from .exceptions import Skip, describe
from .footprints import Recorder
from .heavy_imports import HeavyImports
from .libraries import Libraries
from .open_benchmark import OpenBenchmark
from .probes import Probes
from .provenance import Provenance
from .suites.found import Found, Runner
from .surroundings import Surroundings
from .tracing.helpers import helpers_of
from .tracing.holders import Holders
from .turns import Dialogue, drive

_REPORTED_PACKAGES = ("torch", "numpy", "pytest")
_MOST_LABELS, _LONGEST_LABEL = 20, 200


class Session:
    """Adapters fill `found`. `serve` then calls each runner asked for, which calls `measure`."""

    def __init__(self, orders: Orders, channel: Channel) -> None:
        self.orders = orders
        self.found = Found()
        self.following: str | None = None  # the benchmark that will be opened next
        self.opening: Message = {}  # the request for the open benchmark
        self.probes: Probes  # made once the suite is loaded
        self.seconds_per_call: list[float] = []  # of the latest benchmark, block by block
        self.recorder = Recorder(orders.checkout)
        self.heavy_imports = HeavyImports(self.recorder, orders.modules)
        self.records = False  # the open benchmark's footprint
        self.channel = channel
        self._provenance = Provenance(orders)
        self._libraries = Libraries(in_a_rank=orders.is_rank)
        self._measured = False
        self._waiting: Message | None = None  # a request that `go_on` took, and could not serve
        self.graphs_before = 0  # that `torch.compile` had made before the benchmark's set-up
        self.compile_log = CompileLog(orders.checkout)
        self._results: Message = {}
        self.helpers = helpers_of(orders)
        self.holders: Holders | None = None  # while a benchmark is weighed
        self.bounded: BoundedCaches | None = None  # once what calls keep is counted
        self.surroundings = Surroundings()

    def importing(self, path: str) -> None:
        """Name the file, so that the controller knows whom to blame if this process dies."""
        self.channel.send("importing", path=path)

    def give_up(self, reason: str) -> NoReturn:
        self.channel.send("unusable", reason=reason)
        system.leave()

    def serve(self) -> NoReturn:
        self._ready()
        while True:
            request, self._waiting = self._waiting or self.channel.receive(), None
            if request["do"] == "find_gpu":
                available, reason = devices.find_gpu()
                self.channel.send("gpu", available=available, reason=reason)
            else:
                self._run(request)

    def serve_only(self, runner: Runner) -> NoReturn:
        """For a rank, which has no suite."""
        self._ready()
        request = self.channel.receive()
        self.found.add(request["id"], runner)
        self._run(request)
        self.wait_for_the_end()

    def measure(self, calls: Calls, *, timed: bool = True) -> Any:
        """Run blocks of `calls` as the controller asks. Returns the last call's result."""
        drive(self.dialogue(calls, timed=timed), calls)
        return calls.results.pop()

    def dialogue(self, calls: Calls, *, timed: bool = True) -> Dialogue[None]:
        """As `measure`, for a caller that makes the calls itself."""
        self.seconds_per_call = []
        self._results |= yield from OpenBenchmark(self, calls, timed=timed).dialogue()
        self._results["surroundings"] = self.surroundings.found
        self.surroundings.begin_stage()
        self._measured = True
        if self.records and not self.recorder.is_on:
            self.recorder.start()

    def end_here(self, error: BaseException | None = None) -> NoReturn:
        """For a runner that has measured, and cannot be asked to return, such as a loop."""
        self.spend()
        try:
            skip = None if error else self._finish()
        except Exception as raised:
            error, skip = raised, None
        self._say_done(error and describe(error), skip)
        self.wait_for_the_end()

    def wait_for_the_end(self) -> NoReturn:
        """The controller still has to see this process's children, and then ends them all."""
        while True:
            self.channel.receive()

    def spend(self) -> None:
        """The benchmark has the process to itself from here on, so no other can follow it."""
        self._results["spent"] = True

    def go_on(self, can_run: Callable[[str], bool]) -> str | None:
        """For a runner that has measured, and could run a later benchmark from where it stands.

        Returns the benchmark that has now begun in place of its own, or `None` if it must return.
        """
        if self.holders or not (self.following and can_run(self.following)):
            return None
        self._say_done(None, self._finish())
        request = self.channel.receive()
        if request["do"] != "open" or request["weigh"] or not can_run(request["id"]):
            self._waiting = request
            return None
        self._begin(request)
        return str(request["id"])

    def discount_peak(self, leftovers: int) -> None:
        """Take from the measured peak some bytes of earlier benchmarks that no probe knows of."""
        self._results["peak"] -= leftovers

    def report_value(self, name: str, value: float, unit: str) -> None:
        """Report a number that the suite worked out itself. It gets a verdict."""
        self._results.setdefault("values", {})[name] = {"value": value, "unit": unit}
        self.surroundings.begin_stage()  # working it out is no part of the teardown

    def report_labels(self, group: object, extra_info: Mapping[Any, Any]) -> None:
        """Report what the suite says about the benchmark. It is shown, and gets no verdict."""
        pairs = list(extra_info.items())[:_MOST_LABELS]
        self._results["group"] = None if group is None else str(group)[:_LONGEST_LABEL]
        self._results["extra_info"] = {str(k)[:_LONGEST_LABEL]: _plain(v) for k, v in pairs}

    def report_departure(self, benchmark: str, departure: str) -> None:
        """Report that a failure may be due to our not doing just what the test asked for."""
        self._results["departure"] = benchmark, departure

    def report_printed(self, figures: Message, results: str | None) -> None:
        """Report a command's figures as it printed them, and the file that holds more."""
        self._results |= {"printed": figures, "results": results}
        self.surroundings.begin_stage()

    def _ready(self) -> None:
        found = self.found
        self.surroundings.loaded()
        self.heavy_imports.remove()
        footprint = self.recorder.stop_after_imports() if self.recorder.is_on else None
        # Again, because pytest installs a handler of its own.
        system.dump_stack_on_signals(Path(self.orders.folder, STACK))
        foreign = self._provenance.foreign_modules()
        if not footprint:  # or else taking it has done so
            gc.collect()
        gc.freeze()
        self.probes = Probes()
        loaded = (name for name in _REPORTED_PACKAGES if name in sys.modules)
        self.channel.send(
            "ready",
            benchmarks=list(found.benchmarks),
            kinds=found.kinds,
            timeouts=found.timeouts,
            errors={path: describe(error) for path, error in found.errors.items()},
            skips=found.skips,
            bystanders=found.bystanders,
            left_out=found.left_out,
            tests=found.tests,
            keys=found.keys,
            foreign=foreign,
            python=sys.version.split()[0],
            packages={name: str(getattr(sys.modules[name], "__version__", "")) for name in loaded},
            footprint=footprint,
            sees_queue=Stopwatch().sees_queue,
            **self.probes.ask(lambda probe: probe.for_ready()),
            **self._state(),
        )

    def _run(self, request: Message) -> None:
        """Run one benchmark from its set-up to its end, and say how it ended."""
        runner = self.found.benchmarks.get(request["id"]) or self.found.unselected[request["id"]]
        error, skip = None, None
        try:
            self._begin(request)
            with self.holders or contextlib.nullcontext():
                runner()
            skip = self._finish()
        except Skip as skipped:
            error, skip = skipped.caught and describe(skipped.caught), str(skipped)
        except BaseException as raised:
            error = describe(raised)
        if not self._waiting:  # or else `go_on` has said it
            self._say_done(error, skip)

    def _begin(self, request: Message) -> None:
        self.opening, self.following = request, request["following"]
        os.chdir(self.orders.checkout)
        self._results, self._measured = {"compiled_before": self.compile_log.take()}, False
        self.graphs_before = compiled_graphs()
        shuffling.shuffle_buffers()
        self.probes.tell("begin")
        self.surroundings.begin_benchmark()
        self.holders = Holders(self.orders) if request["weigh"] else None
        self.records = request.get("record", False)
        if self.records:
            self.recorder.start()

    def _finish(self) -> str | None:
        """Returns why the benchmark counts as skipped, if it does."""
        # A kernel's error surfaces at the next wait, which must not be another benchmark's.
        devices.synchronize()
        if self._measured:
            self.surroundings.found["teardown"] += self.surroundings.seconds()
            return None
        return "It never calls the benchmark fixture."

    def _say_done(self, error: object, skip: str | None) -> None:
        if self.recorder.is_on:
            self._results["footprint"] = self.recorder.stop()
        if error:
            self._results["gpu_had_room"] = cards.had_room()
        elif devices.is_in_use():
            gc.collect()
            devices.release_cache()
        foreign = self._provenance.foreign_modules()
        self.channel.send(
            "done", error=error, skip=skip, foreign=foreign, **self._results, **self._state()
        )

    def _state(self) -> Message:
        return {
            "libraries": self._libraries.newly_loaded(),
            "may_fork": self._libraries.allow_forks,
            "started_gpu": devices.is_in_use(),
            "gpu_reserved": cards.reserved(),
            "slow_threads": self.recorder.holds_threads,
        }


def _plain(value: object) -> object:
    is_number = isinstance(value, (int, float)) and abs(value) < 1e300
    return value if is_number else str(value)[:_LONGEST_LABEL]
