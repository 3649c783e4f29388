"""Timing one benchmark, with the sides taking turns in short blocks."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from drperf.judge.estimate import MAD_TO_DEVIATION, MEDIAN_COST
from drperf.judge.metrics import LEAKS
from drperf.judge.timing import CALLS_FOR_STALLS
from drperf.measure.machine import allowed_cores
from drperf.measure.plan.outcomes import Failed, Pace
from drperf.measure.stops import NotMeasured, OutOfSteps
from drperf.measure.workers.replies import Block, Scanned
from drperf.measure.workers.worker import Scan, Worker
from drperf.model import Clock, Failure, TimeSample
from drperf.worker.exceptions import TOO_FEW_STEPS

# Short enough for both sides to meet the same noise. Thread pools need longer to get going.
_BLOCK, _PARALLEL_BLOCK = 0.002, 0.010
_SHORTEST_BLOCK = 0.0001  # below it, reading the clock dilutes the faster side's time
_LONGEST_BLOCK = 0.020
_ROUNDS, _ROUNDS_WITHOUT_TURNS = 8, 20
_BRIEF_ROUNDS, _BRIEF_TIME_PER_SIDE = 5, 0.04
# A round of quick calls costs far less than the further pair that it may save.
_CHEAP_ROUNDS, _CHEAP_TIME = 12, 0.04  # seconds on a side
_THOROUGH_ROUNDS, _THOROUGH_TIME = 32, 0.15
_ROUNDS_OF_STEPS, _TIME_FOR_STEPS = 128, 1.0  # since a loop's start is dear
_MOST_STEPS, _TIME_FOR_NOISY_STEPS, _PRECISE_ENOUGH = 512, 3.5, 0.02
_SINGLE_STEPS = 3  # to find a loop's pace
_ALIKE = 1.05
_FEWEST_TO_SCAN = 8  # blocks
_STALL, _SOME_STALLS = 1.4, 0.025  # a multiple of the usual block, and a share of the total
_DEEPEST_STACK = 64
_TIME_PER_SIDE = 2.0  # slow calls get fewer rounds
_MOST_CALLS = 10**7
# On a device, the host prepares a call while the last one runs, so a block needs several to show
# that overlap being lost. These are the fewest, for calls of up to so many seconds.
_BACK_TO_BACK = {0.06: 8, 0.6: 4, 5.0: 2}
_BLOCKS_TO_SHIFT, _CHEAP_BLOCK = 3, 0.15
_CROWDED = 0.1  # of a block, spent waiting for its core
_HELPED = 0.05  # other threads' and processes' CPU time, as a share of the block

Round = list[Block]  # one block from each worker


class Turns:
    """The timing of one pair. `pace` starts as what is known, and ends as what was learned."""

    def __init__(
        self,
        pace: Pace,
        *,
        long: bool,
        alternating: bool,
        brief: bool = False,
        may_scan: bool = False,
        thorough: bool = False,
        free_cores: Callable[[], None] = lambda: None,
    ) -> None:
        """With `may_scan`, head alone makes the calls that only a `long` pair has, if it can.

        `free_cores` waits until nothing else of ours is running.
        """
        self._free_cores = free_cores
        self.pace = pace
        self._may_scan, self._thorough = may_scan and alternating, thorough
        self.long, self.brief = long, brief
        self._alternating, self._in_steps = alternating, False
        cores = allowed_cores()
        self._chosen_core = random.choice(cores) if cores else None
        self._shift = random.random()  # the same for both sides, even one at a time

    @property
    def rounds(self) -> int:
        if self.brief:
            return min(_BRIEF_ROUNDS, math.ceil(_BRIEF_TIME_PER_SIDE / max(self.pace.block, 1e-6)))
        return self.full_rounds(long=self.long and not self.scan)

    @property
    def scan(self) -> Scan | None:
        """Looking for a new stall takes only head, which halves the dearest part of a pair."""
        pace = self.pace
        if not (self.long and self._may_scan and pace.calls) or pace.parallel or pace.on_device:
            return None
        blocks = self.full_rounds(long=True) - self.full_rounds(long=False)
        return Scan(blocks, pace.calls, self.core) if blocks >= _FEWEST_TO_SCAN else None

    def full_rounds(self, *, long: bool) -> int:
        affordable = math.ceil(_TIME_PER_SIDE / max(self.pace.block, 1e-6))
        usual = min(_ROUNDS if self._alternating else _ROUNDS_WITHOUT_TURNS, affordable)
        most, seconds = (
            (_THOROUGH_ROUNDS, _THOROUGH_TIME) if self._thorough else (_CHEAP_ROUNDS, _CHEAP_TIME)
        )
        most, seconds = (_ROUNDS_OF_STEPS, _TIME_FOR_STEPS) if self._in_steps else (most, seconds)
        usual = max(usual, min(most, int(seconds / max(self.pace.block, 1e-6))))
        for calls, seconds in CALLS_FOR_STALLS.items() if long else ():
            if (for_stalls := math.ceil(calls / self.pace.calls)) * self.pace.block <= seconds:
                return max(usual, for_stalls)
        return usual

    @property
    def core(self) -> int | None:
        """Where both sides run, unless the benchmark needs several."""
        return None if self.pace.parallel else self._chosen_core

    def take(self, workers: Sequence[Worker], allowance: float) -> TimeSample:
        """Time the benchmark that `workers` have open, for about `allowance` seconds at most."""
        self._in_steps = any(worker.opened.in_steps for worker in workers)
        if any(worker.opened.once for worker in workers):
            self._may_scan = False
            rounds = [self._only_round(workers)]
        elif self._in_steps:
            self._may_scan = False
            rounds = self._rounds_of_steps(workers, time.monotonic() + allowance)
        else:
            rounds = self._repeated_rounds(workers, time.monotonic() + allowance)
        self._may_scan &= len(rounds) >= self.rounds  # or else its time has run out
        sees_queue = all(worker.facts and worker.facts.sees_queue for worker in workers)
        # A device works on while the calling thread waits for a core, as other threads do.
        alone = not (self.pace.parallel or self.pace.on_device)
        clock: Clock = "net" if sees_queue and alone else "wall"
        seconds = {
            worker.side: tuple(max(getattr(r[i], clock) / r[i].calls, 1e-12) for r in rounds)
            for i, worker in enumerate(workers)
        }
        return TimeSample(
            base=seconds.get("base", ()),
            head=seconds.get("head", ()),
            calls_per_block=rounds[0][0].calls,
            clock=clock,
            in_steps=self._in_steps,
            long=self.long and not (self.brief or self.scan),
        )

    def _only_round(self, workers: Sequence[Worker]) -> Round:
        blocks = self._round(workers, 1, self.core if self.pace.calls else None)
        self.pace = replace(self.pace, calls=1)
        self._note_helpers(blocks)
        return blocks

    def _rounds_of_steps(self, workers: Sequence[Worker], stop_at: float) -> list[Round]:
        """A loop has only so many steps, so all of them count if it has too few."""
        singles: list[Round] = []
        rounds: list[Round] = []
        known = self.pace.calls
        self.pace = replace(self.pace, calls=known or 1)
        with contextlib.suppress(OutOfSteps):
            while len(singles) < (1 if known else _SINGLE_STEPS):
                singles.append(self._round(workers, 1, self.core if known else None))
                self.pace = replace(self.pace, block=self.pace.block or _cost(singles[0]))
            self._pace_steps(workers, [] if known else singles)
            while self._wants_more(rounds) or (not self.brief and is_worth_more_steps(rounds)):
                rounds.append(self._round(workers, self.pace.calls, self.core))
                if time.monotonic() > stop_at:
                    break
        if self.pace.calls == 1 and len(rounds) < _ROUNDS:
            rounds = singles + rounds
        if not (rounds or singles):
            raise NotMeasured(too_few_steps(next(w for w in workers if w.is_out_of_steps)))
        return rounds or singles

    def _pace_steps(self, workers: Sequence[Worker], singles: Sequence[Round]) -> None:
        """Several to a turn wherever work overlaps: on a device, or in a loader's processes."""
        calls, step = self.pace.calls, self.pace.block / self.pace.calls
        if singles:
            self._note_helpers(singles[-1])
            step = max(statistics.median(map(_cost, singles)), 1e-6)
            overlaps = self.pace.on_device or any(worker.has_children for worker in workers)
            block = _PARALLEL_BLOCK if self.pace.parallel or overlaps else _BLOCK
            calls = max(round(block / step), calls_back_to_back(step) if overlaps else 1)
        left = [w.opened.steps_left for w in workers if w.opened.steps_left is not None]
        calls = max(1, min([calls, *(each // _ROUNDS for each in left)]))
        self.pace = replace(self.pace, calls=calls, block=step * calls)

    def _repeated_rounds(self, workers: Sequence[Worker], stop_at: float) -> list[Round]:
        first = [] if self.pace.calls else self._find_pace(workers)
        if rounds := self._run_rounds(workers, first, stop_at):
            return rounds
        self.pace = replace(self.pace, parallel=True)
        return self._run_rounds(workers, self._find_pace(workers), stop_at) or []

    def _run_rounds(
        self, workers: Sequence[Worker], rounds: list[Round], stop_at: float
    ) -> list[Round] | None:
        """`rounds` and the rest of them, or `None` if it turns out that one core is not enough."""
        pace = self.pace
        if pace.on_device and pace.calls > 1:
            # Blocks would otherwise meet work that comes every few calls at the same points in
            # every pair, and repeat one error.
            most = pace.calls * (_BLOCKS_TO_SHIFT if pace.block <= _CHEAP_BLOCK else 1)
            self._round(workers, 1 + int(self._shift * most), self.core)
        elif pace.block <= _LONGEST_BLOCK:
            self._round(workers, pace.calls, self.core)  # warms the core's caches
        children_before = [worker.process.family.children_cpu() for worker in workers]
        while self._wants_more(rounds) and not (rounds and time.monotonic() > stop_at):
            last = len(rounds) + 1 >= self.rounds
            rounds.append(self._round(workers, pace.calls, self.core, last=last))
            self._note_cost(rounds, pace.block)
            if pace.on_device and _is_crowded(rounds[-1]):
                self._chosen_core = None
        for i, worker in enumerate(workers):
            children = worker.process.family.children_cpu() - children_before[i]
            if not pace.parallel and _is_helped([blocks[i] for blocks in rounds], children):
                return None
        return rounds

    def _note_cost(self, rounds: Sequence[Round], known: float) -> None:
        """A stall in the block that set the pace would leave every pair with too few rounds."""
        if known > _LONGEST_BLOCK and rounds[1:]:
            cost = statistics.fmean(sorted(map(_cost, rounds))[:-1])
            self.pace = replace(self.pace, block=cost if cost < known / 2 else known)

    def _wants_more(self, rounds: Sequence[Round]) -> bool:
        """A brief pair goes on while the sides seem to differ, which is cheaper than a new one."""
        if len(rounds) < self.rounds:
            return True
        if not self.brief or len(rounds) >= self.full_rounds(long=False):
            return False
        ratio = statistics.median(max(r[0].net, 1e-9) / max(r[-1].net, 1e-9) for r in rounds)
        return not 1 / _ALIKE < ratio < _ALIKE

    def _find_pace(self, workers: Sequence[Worker]) -> list[Round]:
        """Grow the block to its size, unpinned. Returns the round if it is too dear to waste."""
        calls, confirmed = 1, False
        while True:
            blocks = self._round(workers, calls, None, last=True)
            cost = _cost(blocks)
            timed = [max(block.net, 1e-9) for block in blocks]
            target = _PARALLEL_BLOCK if self.pace.parallel or self.pace.on_device else _BLOCK
            wanted = max(target / max(timed), _SHORTEST_BLOCK / min(timed))
            growth = min(wanted, _LONGEST_BLOCK / max(cost, 1e-9))
            if growth >= 1.5 and calls < _MOST_CALLS:
                calls = min(math.ceil(calls * min(growth, 100)), _MOST_CALLS)
                continue
            self._note_helpers(blocks)
            # One more round, since waking a thread pool can make a quick call fill a block.
            if confirmed or cost > _LONGEST_BLOCK:
                break
            confirmed = True
        size = calls
        if self.pace.on_device and not any(worker.opened.in_rounds for worker in workers):
            size = max(calls, calls_back_to_back(cost / calls))
        self.pace = replace(self.pace, calls=size, block=cost * size / calls)
        return [blocks] if cost > _LONGEST_BLOCK and size == calls else []

    def _round(
        self, workers: Sequence[Worker], calls: int, core: int | None, *, last: bool = False
    ) -> Round:
        if self.pace.parallel:
            self._free_cores()
        blocks = {}
        depth = random.randrange(_DEEPEST_STACK)
        for worker in random.sample(workers, len(workers)):
            blocks[worker] = worker.run(calls, core, depth, last=last)
            if self.pace.parallel:
                worker.process.pause()
        return [blocks[worker] for worker in workers]

    def _note_helpers(self, blocks: Round) -> None:
        if any(_is_helped([block], 0) for block in blocks):
            self.pace = replace(self.pace, parallel=True)


def is_worth_more_steps(rounds: Sequence[Round]) -> bool:
    """Noisy steps, as those of ranks on few cores are, cost less than starting the script again."""
    if len(rounds) >= _MOST_STEPS or sum(r[0].wall for r in rounds) > _TIME_FOR_NOISY_STEPS:
        return False
    ratios = [math.log(max(r[0].wall, 1e-9) / max(r[-1].wall, 1e-9)) for r in rounds]
    middle = statistics.median(ratios)
    scatter = MAD_TO_DEVIATION * MEDIAN_COST * statistics.median(abs(r - middle) for r in ratios)
    return scatter / math.sqrt(len(rounds)) > _PRECISE_ENOUGH


def too_few_steps(worker: Worker) -> Failed:
    return Failed(worker.side, Failure(kind="error", message=TOO_FEW_STEPS), blocks=(1,))


def is_steady(scanned: Scanned | None) -> bool:
    """Whether head's further calls had no stall, and kept no memory."""
    if scanned is None:
        return False
    usual = statistics.median(scanned.blocks)
    stalls = sum(each - usual for each in scanned.blocks if each > _STALL * usual)
    keeps = any(
        name in LEAKS and cost.amount > LEAKS[name].floor for name, cost in scanned.costs.items()
    )
    return stalls <= _SOME_STALLS * sum(scanned.blocks) and not keeps


def calls_back_to_back(seconds: float) -> int:
    return next((calls for longest, calls in _BACK_TO_BACK.items() if seconds <= longest), 1)


def _cost(blocks: Round) -> float:
    """The dearer side's seconds. Time spent waiting for a core says nothing about the benchmark."""
    return max(block.elapsed - block.wall + block.net for block in blocks)


def _is_crowded(blocks: Round) -> bool:
    """Wall time counts the wait for a core, so a core that others want is worse than none."""
    return any(block.wall - block.net > _CROWDED * block.wall for block in blocks)


def _is_helped(blocks: Sequence[Block], children_cpu: float) -> bool:
    """Whether other threads or processes did a share of the work."""
    helpers = children_cpu + sum(block.helpers for block in blocks)
    return helpers > _HELPED * sum(block.net for block in blocks) + _SHORTEST_BLOCK
