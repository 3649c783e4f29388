"""Serving the controller's requests about one benchmark, from its warm-up to its `close`."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from . import devices, system
from .bounded import BoundedCaches
from .calls import Calls
from .channel import Message
from .clock import Lap, Stopwatch, now
from .compiling.dynamo import compiled_graphs
from .probes import CallLog
from .queueing import DeviceTimer
from .tracing.requests import watch
from .turns import Dialogue, OutOfSteps, Turn
from .unfinished import Lookout
from .warm_up import warm_up

if TYPE_CHECKING:
    from .session import Session

_LOOKS = 4  # blocks after which to look for work that is still running
_WARM_UP_OF_RANKS = 2  # calls; each rank deciding for itself would leave a collective waiting


class OpenBenchmark:
    def __init__(self, session: Session, calls: Calls, *, timed: bool) -> None:
        self._session, self._calls, self._timed = session, calls, timed
        self._channel, self._probes = session.channel, session.probes
        self._recorder, self._surroundings = session.recorder, session.surroundings
        self._holders = session.holders
        self._stopwatch, self._affinity = Stopwatch(), system.Affinity()
        self._log = CallLog()
        self._device_timer: DeviceTimer | None = None  # once the timed blocks are over
        # Whether the worker may make calls that nobody asked for.
        self._is_free = not (calls.in_steps or session.orders.is_rank)

    def dialogue(self) -> Dialogue[Message]:
        """Returns its keys for the `done` reply."""
        calls = self._calls
        try:
            yield from self._open()
            while (request := self._channel.receive())["do"] != "close":
                self._affinity.set(request.get("core"))
                try:
                    yield from self._answer(request)
                except OutOfSteps:
                    self._channel.send("ended")
            if self._holders:
                self._holders.finish()
        finally:
            self._affinity.set(None)
            self._session.helpers.end()
        if not (calls.results or calls.in_steps):  # the test needs one, and no block kept it
            self._note_block(*(yield Turn(self._stopwatch, 1)))
        results = self._figures()
        # Before the scan, which is head's alone, and before a teardown can reset torch's records.
        results["compiled"] = self._session.compile_log.take()
        if request.get("scan"):
            results["scanned"] = yield from self._scan(*request["scan"])
        self._surroundings.found["teardown"] = calls.first_teardown.net
        return results

    def _answer(self, request: Message) -> Dialogue[None]:
        if request["do"] == "run":
            yield from self._run_block(request)
        elif request["do"] == "queue":
            self._queue_block(request)
        elif request["do"] == "follow":
            yield from self._follow(request["count"])
        elif request["do"] == "count_kept":
            yield from self._count_kept(request["count"])
        else:
            event, found = yield from watch(request, self._session.orders, self._session.helpers)
            self._channel.send(event, **found)

    def _figures(self) -> Message:
        calls, log, results = self._calls, self._log, dict[str, object](figures={})
        if self._timed and not self._holders:
            results["figures"] = self._probes.figures(log.calls_made)
            # A single call's cost is its time, and a command's are those of other processes.
            # One that was only traced has made no timed call.
            if log.calls_made and not calls.once and calls.outside_peak is None:
                with self._surroundings.counting_what_is_left(log.calls_made):
                    results["costs"] = self._costs(log)
        return results | self._probes.ask(lambda probe: probe.for_done(calls))

    def _costs(self, log: CallLog) -> dict[str, Message]:
        found, only = self._probes.costs(log), self._calls.costs
        return {name: cost for name, cost in found.items() if only is None or name in only}

    def _follow(self, count: int) -> Dialogue[None]:
        """Record more calls, to meet what only some of them run."""
        left = self._calls.steps_left
        self._recorder.start()
        with contextlib.suppress(OutOfSteps):
            _, made = yield Turn(self._stopwatch, min(count, left or count))
            self._log.calls_made += made
        self._channel.send("followed", footprint=self._recorder.stop())

    def _scan(self, blocks: int, count: int, core: int | None) -> Dialogue[Message]:
        """Make more calls, to meet a stall or a leak that only some of them have."""
        self._probes.tell("warmed_up")
        self._affinity.set(core)
        seconds, before = [], self._calls.made
        try:
            for _ in range(blocks):
                lap, _ = yield Turn(self._stopwatch, count)
                seconds.append(lap.net)
        finally:
            self._affinity.set(None)
        made = max(1, self._calls.made - before)
        return {"blocks": seconds, "costs": self._costs(replace(self._log, calls_made=made))}

    def _count_kept(self, count: int) -> Dialogue[None]:
        """Say what `count` more calls keep, apart from what they put in bounded caches."""
        session = self._session
        if session.bounded is None:
            session.bounded = BoundedCaches()
            yield Turn(self._stopwatch, 1)
        self._probes.tell("warmed_up")
        lap, made = yield Turn(self._stopwatch, max(1, count // (self._calls.round_size or 1)))
        session.bounded.drop_new_entries()
        self._note_block(lap, made)
        self._channel.send("kept", costs=self._costs(replace(self._log, calls_made=made)))

    def _open(self) -> Dialogue[None]:
        """Warm the benchmark up or, if it is not timed, make its one call."""
        calls, session, timed = self._calls, self._session, self._timed
        graphs, modules = compiled_graphs(), len(sys.modules)
        self._surroundings.found["set_up"] = self._surroundings.seconds()
        session.compile_log.make_room()
        if not timed:
            yield Turn(self._stopwatch, 1)
        elif not calls.once:
            self._probes.warming_up()
            fixed = session.orders.is_rank
            for _ in range(_WARM_UP_OF_RANKS) if fixed else warm_up(calls.warmup_rounds):
                yield from self._warm_up_call()
        self._log.prepared = compiled_graphs() != graphs or len(sys.modules) > modules
        footprint = self._recorder.stop() if session.records else None
        if footprint and timed and calls.once:  # it makes its call later, so the recorder stays on
            footprint["slowed"] = True
            self._recorder.start()
        probed = self._end_warm_up()
        # A round's set-up makes its state anew, and two of those would hide the call's own peak.
        may_repeat = len(self._log.laps) == 1 and not calls.round_size and self._is_free
        if may_repeat and self._probes.want_second_call():
            self._probes.warming_up()
            yield from self._warm_up_call()
            probed = self._end_warm_up()
        if not probed["on_device"]:
            found = self._works_in_place() if timed else None
            probed["on_device"] = bool(probed["gpu"]) if found is None else found
        self._channel.send(
            "opened",
            timed=timed,
            once=calls.once,
            footprint=footprint,
            in_rounds=bool(calls.round_size),
            in_steps=calls.in_steps,
            steps_left=calls.steps_left,
            compiled=compiled_graphs() != session.graphs_before,
            started_gpu=devices.is_in_use(),
            **probed,
        )

    def _works_in_place(self) -> bool | None:
        """Whether it uses a device although it has allocated nothing, if that can be found out."""
        calls = self._calls
        if calls.once or self._holders or calls.outside_peak is not None or not self._is_free:
            return None
        timer = self._new_device_timer()
        found = timer.finds_work()
        self._log.calls_made += timer.made
        calls.results.clear()
        return found

    def _new_device_timer(self) -> DeviceTimer:
        seconds, made = self._log.laps[-1]
        return DeviceTimer(self._calls, seconds / made)

    def _end_warm_up(self) -> Message:
        """Returns the probes' keys for the reply."""
        probed = self._probes.ask(lambda probe: probe.for_opened(self._calls))
        if self._timed and not self._holders:
            self._probes.tell("warmed_up")
            self._surroundings.warmed_up()
        if self._timed:
            self._calls.results.clear()
        return probed

    def _warm_up_call(self) -> Dialogue[None]:
        """Its result is kept as the last call's will be, which then does not look like a leak."""
        lap, made = yield Turn(self._stopwatch, 1)
        if not self._log.laps:  # a round may have a set-up of its own
            spent = self._surroundings.seconds() - lap.net - self._calls.first_teardown.net
            self._surroundings.found["set_up"] = max(0.0, spent)
        self._log.laps.append((lap.net, made))

    def _run_block(self, request: Message) -> Dialogue[None]:
        keep, looks = request["keep"] or self._calls.once, self._surroundings.found["unfinished"]
        # A loop's loader is meant to work ahead.
        lookout = Lookout() if len(looks) < _LOOKS and not self._calls.in_steps else None
        start = now()
        lap, made = yield Turn(lookout or self._stopwatch, request["count"], keep, request["depth"])
        elapsed = now() - start
        if lookout:
            elapsed -= lookout.spent
            looks.append(lookout.unfinished or 0)
        self._note_block(lap, made)
        self._channel.send("ran", calls=made, elapsed=elapsed, **vars(lap))

    def _queue_block(self, request: Message) -> None:
        if self._device_timer is None:
            self._probes.tell("timed")
            self._device_timer = self._new_device_timer()
        timer, before = self._device_timer, self._device_timer.made
        seconds = timer.time(request["count"], cold=request["cold"])
        self._log.calls_made += timer.made - before
        self._channel.send("queued", seconds=seconds)

    def _note_block(self, lap: Lap, made: int) -> None:
        self._session.seconds_per_call.append(lap.wall / made)
        self._log.laps.append((lap.net, made))
        self._log.calls_made += made
