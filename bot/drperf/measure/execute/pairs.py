"""Running a pair: each side opens the benchmark, they are timed, and each lets its test finish."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from drperf.impact.footprint import Footprint
from drperf.impact.verdict import Impact
from drperf.judge.surroundings import leaves_work
from drperf.measure.execute import sides
from drperf.measure.execute.device_turns import take_device_time
from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.room import NO_GPU_ROOM, is_squeezed, why_no_room
from drperf.measure.execute.surveying import Retries, Surveying
from drperf.measure.execute.turns import Turns, is_steady
from drperf.measure.plan.attempts import Pair
from drperf.measure.plan.outcomes import (
    Absent,
    BadStart,
    Failed,
    Measured,
    NoRoom,
    Skipped,
    Surveyed,
)
from drperf.measure.stops import NotMeasured
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.replies import Card
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import COMMAND_SUITE, GpuLoad, GpuTimeSample, Settings, Side, TimeSample
from drperf.workspace.trees import Tree

_Runner = TypeVar("_Runner", Worker, Tree)
_Sample = TypeVar("_Sample", bound=TimeSample)


@dataclass(frozen=True)
class Slot:
    """An attempt's place in the schedule."""

    deadline: float  # on the monotonic clock
    allowance: float = math.inf  # seconds, after which a pair starts no further round
    following: str | None = None  # the next benchmark in the same workers, for shared fixtures
    sharers: int = 1  # the benchmarks that the same workers run


class PairRunner:
    def __init__(self, pool: Pool, gpu: GpuGuard, settings: Settings, impact: Impact) -> None:
        self._impact, self._retries = impact, Retries()
        self._surveying: Surveying | None = None  # of the pair in hand
        self.set_up_seconds = 0.0  # the longest in this pass, which new workers would pay again
        self._pool = pool
        self._gpu = gpu
        self._minds_room = settings.schedule != "together"
        self._cold_l2 = settings.cold_l2
        # Head's benchmark files that only one side loads to their end.
        self.one_sided_files: tuple[str, ...] = ()
        # For each of head's processes, its benchmarks' footprints, if they are to be kept.
        self.walks: list[list[tuple[str, Footprint]]] | None = None

    def measure(self, pair: Pair, limits: Limits, slot: Slot) -> Measured | Surveyed:
        """Raises `NotMeasured`."""
        trees = [
            replace(self._pool.workspace.tree(part.code, part.files), side=side)
            for side, part in pair.lineup.parts.items()
        ]
        starting = time.monotonic()
        if pair.fresh_server and pair.quick and self._pool.launcher.server_is_used:
            self._pool.stop()
            self._pool.launcher.replace_server()
        turns = Turns(
            pair.pace,
            long=pair.long,
            alternating=not pair.own_processes,
            brief=pair.brief,
            may_scan=pair.first,
            thorough=pair.thorough,
            free_cores=partial(self._pool.launcher.wait_for_spares, limits.deadline),
        )
        self._surveying = surveying = (
            Surveying(self._impact, self._retries, pair.survey) if pair.survey else None
        )
        workers = [] if pair.own_processes else self._start(self._pool.shared, pair, trees, limits)
        may_end_here = pair.brief or (pair.survey and pair.survey.untouched == "skip")
        if workers and not (may_end_here or pair.pace.parallel):
            self._pool.prepare_quick_starts()
        began = time.monotonic()
        is_command = any(part.file == COMMAND_SUITE for part in pair.lineup.parts.values())
        with self._gpu.watching_a_command(is_command) as command:
            if pair.own_processes:
                workers, found = self._one_at_a_time(pair, trees, turns, limits, slot)
            else:
                found = self._together(pair, workers, turns, slot)
        found = found.suspected(command.suspicion) if command.suspicion else found
        seconds = time.monotonic() - began
        surroundings = {side: each.surroundings for side, each in found.readouts.items()}
        set_up = sum(each.set_up for each in surroundings.values())
        self.set_up_seconds = max(self.set_up_seconds, set_up)
        reach = surveying.conclude(workers) if surveying else None
        if surveying:
            self._retries.note(pair.name, reach)
            self._keep_footprint(pair, workers)
        if any(leaves_work([surroundings], side) for side in surroundings):
            self._pool.stop()  # or what one side has left running would slow its next benchmark
        self._gpu.wait_if_disturbed()
        # Suites fall back to the CPU without a word.
        if (
            pair.expects_gpu
            and not is_command
            and not any(worker.started_gpu for worker in workers)
        ):
            if pair.quick:
                raise NotMeasured(BadStart())
            self._gpu.require_present(thorough=True)
        if surveying and not surveying.has_sample:
            return Surveyed(reach)
        return replace(
            found.with_times(cost=seconds + (began - starting) / slot.sharers),
            pace=turns.pace,
            seconds=seconds,
            compiled=any(worker.opened.compiled for worker in workers),
            used_gpu=turns.pace.on_device
            or command.used_gpu
            or any(worker.gpu for worker in workers),
            gpu_load=_gpu_load(workers),
            reach=reach,
            brief=turns.brief or turns.scan is not None,
        )

    def _keep_footprint(self, pair: Pair, workers: Sequence[Worker]) -> None:
        trail = next(worker.trail for worker in workers if worker.side == "head")
        if self.walks is not None and pair.lineup.head.files == "head":
            trail.keep(pair.name)
            if not any(walk is trail.finished for walk in self.walks):
                self.walks.append(trail.finished)

    def _start(
        self, start: Callable[..., list[Worker]], pair: Pair, trees: Sequence[Tree], limits: Limits
    ) -> list[Worker]:
        record = pair.survey is not None
        return start(trees, pair.files, limits, without=self._unequal(pair), record=record)

    def _unequal(self, pair: Pair) -> tuple[str, ...]:
        """The files whose imports and data would count against one side of other benchmarks."""
        trees = {(part.code, part.files) for part in pair.lineup.parts.values()}
        return self.one_sided_files if trees == {("head", "head"), ("base", "head")} else ()

    def _together(
        self, pair: Pair, workers: Sequence[Worker], turns: Turns, slot: Slot
    ) -> Measured:
        """Both sides hold the benchmark, and take turns. `workers` start with head's."""
        order = _in_order(pair, workers)
        try:
            self._require_room(workers)
            for worker in order:
                sides.open_side(pair, worker, turns, slot.following)
                self._require_room(workers)
            times = self._time(pair, workers, turns, slot.allowance)
            scan = turns.scan if times.time and not turns.brief else None
            readouts = {w.side: w.close(scan if w.side == "head" else None) for w in order}
            if scan and is_steady(workers[0].scanned):
                times = times.with_times(steady=True)
            if self._minds_room and workers[1:] and any(map(is_squeezed, workers)):
                raise NotMeasured(NoRoom(NO_GPU_ROOM))
            return replace(times, readouts=readouts)
        except NotMeasured as stopped:
            if isinstance(skip := stopped.outcome, Skipped) and skip.side == "head":
                on_base = len(workers) > 1 and sides.opens(pair, workers[1], slot.following)
                stopped.outcome = replace(skip, runs_on_base=on_base)
            if isinstance(stopped.outcome, Skipped | Absent):
                sides.close_all(workers)
            elif isinstance(failed := stopped.outcome, Failed) and sides.may_try_base(pair, failed):
                tried = sides.try_base(pair, workers[1], slot.following)
                stopped.outcome = replace(failed, on_base=tried)
            if self._surveying:
                self._surveying.conclude(workers, finished=False)
            raise

    def _one_at_a_time(
        self, pair: Pair, trees: Sequence[Tree], turns: Turns, limits: Limits, slot: Slot
    ) -> tuple[list[Worker], Measured]:
        """Each side in a new process that runs nothing else, with no other alive."""
        workers, times, readouts = [], {}, {}
        limits = replace(limits, timeout=min(limits.timeout, pair.timeout))
        for tree in _in_order(pair, trees):
            workers += self._start(self._pool.start, pair, (tree,), limits)
            sides.open_side(pair, workers[-1], turns, None)
            # The first side's block could take the second for ever, so each finds its own.
            earlier = turns.pace
            turns.pace = replace(earlier, calls=0) if pair.first else earlier
            times[tree.side] = self._time(pair, workers[-1:], turns, slot.allowance / len(trees))
            if 0 < earlier.calls < turns.pace.calls:
                turns.pace = replace(turns.pace, calls=earlier.calls, block=earlier.block)
            readouts[tree.side] = workers[-1].close()
        self._pool.stop()
        base, head = times.get("base", Measured({})), times["head"]
        gpu_time = _joined(base.gpu_time, head.gpu_time)
        return workers, Measured(readouts, _joined(base.time, head.time), gpu_time=gpu_time)

    def _time(
        self, pair: Pair, workers: Sequence[Worker], turns: Turns, allowance: float
    ) -> Measured:
        """With no readouts yet."""
        take = partial(self._take_times, pair, workers, turns, allowance)
        if self._surveying:
            return self._surveying.time(workers, turns, take, alone=pair.own_processes)
        return take()

    def _take_times(
        self, pair: Pair, workers: Sequence[Worker], turns: Turns, allowance: float
    ) -> Measured:
        if not all(worker.opened.timed for worker in workers):
            return Measured({})
        before = self._gpu.suspicion(workers)
        times, gpu_time = turns.take(workers, allowance), None
        can_queue = not any(w.opened.once or w.opened.in_steps or w.opened.ranks for w in workers)
        if pair.queued and turns.pace.on_device and can_queue:
            gpu_time = take_device_time(
                workers,
                turns.pace,
                allowance,
                cold=self._cold_l2,
                long=turns.long and not turns.brief,
            )
            if not gpu_time.waited:
                turns.pace = replace(turns.pace, queued_calls=gpu_time.calls_per_block)
        suspicion = self._gpu.suspicion(workers) or before
        found = Measured({}, times, gpu_time=gpu_time)
        return found.with_times(suspicion=suspicion, server=self._pool.launcher.server)

    def _require_room(self, workers: Sequence[Worker]) -> None:
        if self._minds_room and (because := why_no_room(workers, exclusive=self._gpu.exclusive)):
            raise NotMeasured(NoRoom(because))


def _in_order(pair: Pair, both: Sequence[_Runner]) -> Sequence[_Runner]:
    """Head goes first the first time, because its failure makes base's answer unneeded."""
    return both if pair.first else random.sample(both, len(both))


def _joined(base: _Sample | None, head: _Sample | None) -> _Sample | None:
    if base is None or head is None:
        return head
    blocks = min(len(base.base), len(head.head)) or None  # a side may have no time on a device
    joined: dict[str, object] = {
        "base": base.base[:blocks],
        "head": head.head[:blocks],
        "calls_per_block": min(base.calls_per_block, head.calls_per_block),
        "alternated": False,
        "suspicion": base.suspicion or head.suspicion,
    }
    if isinstance(base, GpuTimeSample) and isinstance(head, GpuTimeSample):
        joined["waited"] = (*base.waited, *head.waited)
    return head.model_copy(update=joined)


def _gpu_load(workers: Sequence[Worker]) -> GpuLoad | None:
    if not any(worker.gpu and worker.gpu.allocated for worker in workers):
        return None
    fullest: dict[Side, Card] = {
        worker.side: max(worker.gpu.cards, key=lambda card: card.reserved / card.capacity)
        for worker in workers
        if worker.gpu and worker.gpu.cards
    }
    base, head = fullest.get("base"), fullest.get("head")
    if head is None:
        return None
    return GpuLoad(base=base.reserved if base else None, head=head.reserved, capacity=head.capacity)
