"""The worker's half of the conversation. Every kind of suite goes through it."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from . import cards, devices, shuffling, system
from .bounded import BoundedCaches
from .calls import Calls
from .channel import STACK, Channel, Message, Orders
from .clock import Lap, Stopwatch, now
from .exceptions import Skip, describe
from .footprints import Recorder
from .heavy_imports import HeavyImports
from .libraries import Libraries
from .probes import CallLog, Probes
from .provenance import Provenance
from .queueing import DeviceTimer
from .suites.found import Found
from .surroundings import Surroundings
from .tracing.holders import Holders
from .tracing.requests import watch
from .unfinished import Lookout
from .warm_up import compiled_graphs, warm_up

_REPORTED_PACKAGES = ("torch", "numpy", "pytest")
_MOST_LABELS, _LONGEST_LABEL = 20, 200
_LOOKS = 4  # blocks after which to look for work that is still running


class Session:
    """Adapters fill `found`. `serve` then calls each runner asked for, which calls `measure`."""

    def __init__(self, orders: Orders, channel: Channel) -> None:
        self.orders = orders
        self.found = Found()
        self.following: str | None = None  # the benchmark that will be opened next
        self.probes: Probes  # made once the suite is loaded
        self.seconds_per_call: list[float] = []  # of the latest benchmark, block by block
        self.recorder = Recorder(orders.checkout)
        self.heavy_imports = HeavyImports(self.recorder, orders.modules)
        self._records = False  # the open benchmark's footprint
        self._channel = channel
        self._provenance = Provenance(orders)
        self._libraries = Libraries()
        self._affinity = system.Affinity()
        self._measured = False
        self._waiting: Message | None = None  # a request that `go_on` took, and could not serve
        self._graphs_before = 0  # that `torch.compile` had made before the benchmark's set-up
        self._results: Message = {}
        self._holders: Holders | None = None  # while a benchmark is weighed
        self._bounded: BoundedCaches | None = None  # once what calls keep is counted
        self._log = CallLog()
        self._device_timer: DeviceTimer | None = None  # once the timed blocks are over
        self.surroundings = Surroundings()

    def importing(self, path: str) -> None:
        """Name the file, so that the controller knows whom to blame if this process dies."""
        self._channel.send("importing", path=path)

    def give_up(self, reason: str) -> NoReturn:
        self._channel.send("unusable", reason=reason)
        system.leave()

    def serve(self) -> NoReturn:
        self._ready()
        while True:
            request, self._waiting = self._waiting or self._channel.receive(), None
            if request["do"] == "find_gpu":
                available, reason = devices.find_gpu()
                self._channel.send("gpu", available=available, reason=reason)
            else:
                self._run(request)

    def measure(self, calls: Calls, *, timed: bool = True) -> Any:
        """Run blocks of `calls` as the controller asks. Returns the last call's result."""
        stopwatch = Stopwatch()
        self.seconds_per_call, self._log = [], CallLog()
        try:
            self._open(calls, stopwatch, timed=timed)
            while (request := self._channel.receive())["do"] != "close":
                self._affinity.set(request.get("core"))
                if request["do"] == "run":
                    self._run_block(calls, stopwatch, request)
                elif request["do"] == "queue":
                    self._queue_block(calls, request)
                elif request["do"] == "follow":
                    self._follow(calls, stopwatch, request["count"])
                elif request["do"] == "count_kept":
                    self._count_kept(calls, stopwatch, request["count"])
                else:
                    event, found = watch(calls, request, self.orders)
                    self._channel.send(event, **found)
            if self._holders:
                self._holders.finish()
        finally:
            self._affinity.set(None)
            self._device_timer = None  # it holds the benchmark's function, and so its tensors
        if not calls.results:  # the test needs one, and no block kept it
            self._note_block(*calls.run(stopwatch, 1, keep=True))
        if timed and not self._holders:
            self._results["figures"] = self.probes.figures(self._log.calls_made)
            # A single call's cost is its time, and a command's are those of other processes.
            # One that was only traced has made no timed call.
            if self._log.calls_made and not calls.once and calls.outside_peak is None:
                with self.surroundings.counting_what_is_left(self._log.calls_made):
                    self._results["costs"] = self.probes.costs(self._log)
        self._results.setdefault("figures", {})
        self._results.update(self.probes.ask(lambda probe: probe.for_done(calls)))
        if request.get("scan"):
            self._scan(calls, stopwatch, *request["scan"])
        self._results["surroundings"] = self.surroundings.found
        self.surroundings.found["teardown"] = calls.first_teardown.net
        self.surroundings.begin_stage()
        self._measured = True
        if self._records and not self.recorder.is_on:
            self.recorder.start()
        return calls.results.pop()

    def go_on(self, can_run: Callable[[str], bool]) -> str | None:
        """For a runner that has measured, and could run a later benchmark from where it stands.

        Returns the benchmark that has now begun in place of its own, or `None` if it must return.
        """
        if self._holders or not (self.following and can_run(self.following)):
            return None
        self._say_done(None, self._finish())
        request = self._channel.receive()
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
        self._channel.send(
            "ready",
            benchmarks=list(found.benchmarks),
            kinds=found.kinds,
            timeouts=found.timeouts,
            errors={path: describe(error) for path, error in found.errors.items()},
            skips=found.skips,
            bystanders=found.bystanders,
            left_out=found.left_out,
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
        runner = self.found.benchmarks[request["id"]]
        error, skip = None, None
        try:
            self._begin(request)
            with self._holders or contextlib.nullcontext():
                runner()
            skip = self._finish()
        except Skip as skipped:
            error, skip = skipped.caught and describe(skipped.caught), str(skipped)
        except BaseException as raised:
            error = describe(raised)
        if not self._waiting:  # or else `go_on` has said it
            self._say_done(error, skip)

    def _begin(self, request: Message) -> None:
        self.following = request["following"]
        os.chdir(self.orders.checkout)
        self._results, self._measured = {}, False
        self._graphs_before = compiled_graphs()
        shuffling.shuffle_buffers()
        self.probes.tell("begin")
        self.surroundings.begin_benchmark()
        self._holders = Holders(self.orders) if request["weigh"] else None
        self._records = request.get("record", False)
        if self._records:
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
        self._channel.send(
            "done", error=error, skip=skip, foreign=foreign, **self._results, **self._state()
        )

    def _follow(self, calls: Calls, stopwatch: Stopwatch, count: int) -> None:
        """Record more calls, to meet what only some of them run."""
        self.recorder.start()
        _, made = calls.run(stopwatch, count, keep=True)
        self._log.calls_made += made
        self._channel.send("followed", footprint=self.recorder.stop())

    def _scan(
        self, calls: Calls, stopwatch: Stopwatch, blocks: int, count: int, core: int | None
    ) -> None:
        """Make more calls, to meet a stall or a leak that only some of them have."""
        self.probes.tell("warmed_up")
        self._affinity.set(core)
        try:
            before = calls.made
            seconds = [calls.run(stopwatch, count, keep=True)[0].net for _ in range(blocks)]
        finally:
            self._affinity.set(None)
        costs = self.probes.costs(replace(self._log, calls_made=max(1, calls.made - before)))
        self._results["scanned"] = {"blocks": seconds, "costs": costs}

    def _count_kept(self, calls: Calls, stopwatch: Stopwatch, count: int) -> None:
        """Say what `count` more calls keep, apart from what they put in bounded caches."""
        if self._bounded is None:
            self._bounded = BoundedCaches()
            calls.run(stopwatch, 1, keep=True)
        self.probes.tell("warmed_up")
        lap, made = calls.run(stopwatch, max(1, count // (calls.round_size or 1)), keep=True)
        self._bounded.drop_new_entries()
        self._note_block(lap, made)
        self._channel.send("kept", costs=self.probes.costs(replace(self._log, calls_made=made)))

    def _state(self) -> Message:
        return {
            "libraries": self._libraries.newly_loaded(),
            "may_fork": self._libraries.allow_forks,
            "started_gpu": devices.is_in_use(),
            "gpu_reserved": cards.reserved(),
            "slow_threads": self.recorder.holds_threads,
        }

    def _open(self, calls: Calls, stopwatch: Stopwatch, *, timed: bool) -> None:
        """Warm the benchmark up or, if it is not timed, make its one call."""
        compiled, modules = False, len(sys.modules)
        self.surroundings.found["set_up"] = self.surroundings.seconds()
        if not timed:
            calls.run(stopwatch, 1, keep=True)
        elif not calls.once:
            self.probes.warming_up()
            compiled = warm_up(partial(self._warm_up_call, calls, stopwatch), calls.warmup_rounds)
        self._log.prepared = compiled or len(sys.modules) > modules
        # A benchmark of one call makes it later, so the recorder stays on.
        stays_on = self._records and timed and calls.once
        footprint = self.recorder.stop() if self._records else None
        if footprint and stays_on:
            footprint["slowed"] = True
            self.recorder.start()
        probed = self._end_warm_up(calls, timed=timed)
        # A round's set-up makes its state anew, and two of those would hide the call's own peak.
        if len(self._log.laps) == 1 and not calls.round_size and self.probes.want_second_call():
            self.probes.warming_up()
            self._warm_up_call(calls, stopwatch)
            probed = self._end_warm_up(calls, timed=timed)
        if not probed["on_device"]:
            found = self._works_in_place(calls) if timed else None
            probed["on_device"] = bool(probed["gpu"]) if found is None else found
        self._channel.send(
            "opened",
            timed=timed,
            once=calls.once,
            footprint=footprint,
            in_rounds=bool(calls.round_size),
            compiled=compiled_graphs() != self._graphs_before,
            started_gpu=devices.is_in_use(),
            **probed,
        )

    def _works_in_place(self, calls: Calls) -> bool | None:
        """Whether it uses a device although it has allocated nothing, if that can be found out."""
        if calls.once or self._holders or calls.outside_peak is not None:
            return None
        timer = self._new_device_timer(calls)
        found = timer.finds_work()
        self._log.calls_made += timer.made
        calls.results.clear()
        return found

    def _new_device_timer(self, calls: Calls) -> DeviceTimer:
        seconds, made = self._log.laps[-1]
        return DeviceTimer(calls, seconds / made)

    def _end_warm_up(self, calls: Calls, *, timed: bool) -> Message:
        """Returns the probes' keys for the reply."""
        probed = self.probes.ask(lambda probe: probe.for_opened(calls))
        if timed and not self._holders:
            self.probes.tell("warmed_up")
            self.surroundings.warmed_up()
        if timed:
            calls.results.clear()
        return probed

    def _warm_up_call(self, calls: Calls, stopwatch: Stopwatch) -> None:
        """Its result is kept as the last call's will be, which then does not look like a leak."""
        lap, made = calls.run(stopwatch, 1, keep=True)
        if not self._log.laps:  # a round may have a set-up of its own
            spent = self.surroundings.seconds() - lap.net - calls.first_teardown.net
            self.surroundings.found["set_up"] = max(0.0, spent)
        self._log.laps.append((lap.net, made))

    def _run_block(self, calls: Calls, stopwatch: Stopwatch, request: Message) -> None:
        keep, looks = request["keep"] or calls.once, self.surroundings.found["unfinished"]
        lookout = Lookout() if len(looks) < _LOOKS else None
        start = now()
        block = partial(calls.run, lookout or stopwatch, request["count"], keep=keep)
        lap, made = shuffling.at_depth(request["depth"], block)
        elapsed = now() - start
        if lookout:
            elapsed -= lookout.spent
            looks.append(lookout.unfinished or 0)
        self._note_block(lap, made)
        self._channel.send("ran", calls=made, elapsed=elapsed, **vars(lap))

    def _queue_block(self, calls: Calls, request: Message) -> None:
        if self._device_timer is None:
            self.probes.tell("timed")
            self._device_timer = self._new_device_timer(calls)
        timer, before = self._device_timer, self._device_timer.made
        seconds = timer.time(request["count"], cold=request["cold"])
        self._log.calls_made += timer.made - before
        self._channel.send("queued", seconds=seconds)

    def _note_block(self, lap: Lap, made: int) -> None:
        self.seconds_per_call.append(lap.wall / made)
        self._log.laps.append((lap.net, made))
        self._log.calls_made += made


def _plain(value: object) -> object:
    is_number = isinstance(value, (int, float)) and abs(value) < 1e300
    return value if is_number else str(value)[:_LONGEST_LABEL]
