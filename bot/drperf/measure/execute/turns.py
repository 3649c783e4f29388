"""Timing one benchmark, with the sides taking turns in short blocks."""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass

from drperf.judge.timing import LONG_PAIR_CALLS
from drperf.measure.machine import allowed_cores
from drperf.measure.workers.replies import Block
from drperf.measure.workers.worker import Worker
from drperf.model import Clock, TimeSample

# Short enough for both sides to meet the same noise. Thread pools need longer to get going.
_BLOCK, _PARALLEL_BLOCK = 0.002, 0.010
_SHORTEST_BLOCK = 0.0001  # below it, reading the clock dilutes the faster side's time
_LONGEST_BLOCK = 0.020
_ROUNDS, _APART_ROUNDS = 8, 20
_DEEPEST_STACK = 64
_TIME_PER_SIDE = 2.0  # slow calls get fewer rounds
_TIME_FOR_STALLS = 12.0
_MOST_CALLS = 10**7
_HELPED = 0.05  # other threads' and processes' CPU time, as a share of the block

Round = list[Block]  # one block from each worker


@dataclass
class Pace:
    """What earlier pairs learned about a benchmark."""

    calls: int = 0  # in a block; 0 until known
    block: float = 0.0  # seconds that it takes on the slower side, set-up included
    parallel: bool = False  # it uses other threads or processes, so one core would distort it
    long: bool = True  # this pair is to make enough calls to meet a rare stall
    core: int | None = None  # where both sides of this pair run, unless it is parallel
    apart: bool = False  # the sides do not alternate

    def begin_pair(self, *, long: bool, apart: bool) -> None:
        cores = allowed_cores()
        self.long, self.apart, self.core = long, apart, random.choice(cores) if cores else None

    @property
    def rounds(self) -> int:
        affordable = math.ceil(_TIME_PER_SIDE / max(self.block, 1e-6))
        usual = min(_APART_ROUNDS if self.apart else _ROUNDS, affordable)
        for_stalls = math.ceil(LONG_PAIR_CALLS / self.calls)
        worth_it = self.long and for_stalls * self.block <= _TIME_FOR_STALLS
        return max(usual, for_stalls) if worth_it else usual

    @property
    def is_slow(self) -> bool:
        return self.block > _LONGEST_BLOCK


def take_turns(workers: Sequence[Worker], pace: Pace, allowance: float) -> TimeSample:
    """Time the benchmark that `workers` have open, for about `allowance` seconds at most."""
    stop_at = time.monotonic() + allowance
    if any(worker.once for worker in workers):
        rounds = [_only_round(workers, pace)]
    else:
        rounds = _repeated_rounds(workers, pace, stop_at)
    sees_queue = all(worker.facts and worker.facts.sees_queue for worker in workers)
    clock: Clock = "net" if sees_queue and not pace.parallel else "wall"
    seconds = {
        worker.side: tuple(max(getattr(r[i], clock) / r[i].calls, 1e-12) for r in rounds)
        for i, worker in enumerate(workers)
    }
    return TimeSample(
        base=seconds.get("base", ()),
        head=seconds.get("head", ()),
        calls_per_block=rounds[0][0].calls,
        clock=clock,
    )


def _only_round(workers: Sequence[Worker], pace: Pace) -> Round:
    blocks = _round(workers, pace, 1, _core(pace) if pace.calls else None)
    pace.calls = 1
    pace.parallel |= any(_is_helped([block], 0) for block in blocks)
    return blocks


def _repeated_rounds(workers: Sequence[Worker], pace: Pace, stop_at: float) -> list[Round]:
    first = [] if pace.calls else _find_pace(workers, pace)
    if rounds := _run_rounds(workers, pace, first, stop_at):
        return rounds
    pace.parallel = True
    return _run_rounds(workers, pace, _find_pace(workers, pace), stop_at) or []


def _core(pace: Pace) -> int | None:
    return None if pace.parallel else pace.core


def _run_rounds(
    workers: Sequence[Worker], pace: Pace, rounds: list[Round], stop_at: float
) -> list[Round] | None:
    """`rounds` and the rest of them, or `None` if it turns out that one core is not enough."""
    core = _core(pace)
    if not pace.is_slow:
        _round(workers, pace, pace.calls, core)  # warms the core's caches
    children_before = [worker.process.family.children_cpu() for worker in workers]
    while len(rounds) < pace.rounds and not (rounds and time.monotonic() > stop_at):
        last = len(rounds) + 1 == pace.rounds
        rounds.append(_round(workers, pace, pace.calls, core, last=last))
    for i, worker in enumerate(workers):
        children = worker.process.family.children_cpu() - children_before[i]
        if not pace.parallel and _is_helped([blocks[i] for blocks in rounds], children):
            return None
    return rounds


def _find_pace(workers: Sequence[Worker], pace: Pace) -> list[Round]:
    """Grow the block to its size, on every core. Returns the round if it is too dear to waste."""
    calls, confirmed = 1, False
    while True:
        blocks = _round(workers, pace, calls, None, last=True)
        # Time spent waiting for a core says nothing about the benchmark.
        cost = max(block.elapsed - block.wall + block.net for block in blocks)
        timed = [max(block.net, 1e-9) for block in blocks]
        target = _PARALLEL_BLOCK if pace.parallel else _BLOCK
        growth = min(
            max(target / max(timed), _SHORTEST_BLOCK / min(timed)), _LONGEST_BLOCK / max(cost, 1e-9)
        )
        if growth >= 1.5 and calls < _MOST_CALLS:
            calls = min(math.ceil(calls * min(growth, 100)), _MOST_CALLS)
            continue
        pace.parallel |= any(_is_helped([block], 0) for block in blocks)
        # One more look, since waking a thread pool can make a quick call fill a block.
        if confirmed or cost > _LONGEST_BLOCK:
            break
        confirmed = True
    pace.calls, pace.block = calls, cost
    return [blocks] if pace.is_slow else []


def _round(
    workers: Sequence[Worker], pace: Pace, calls: int, core: int | None, *, last: bool = False
) -> Round:
    blocks = {}
    depth = random.randrange(_DEEPEST_STACK)
    for worker in random.sample(workers, len(workers)):
        blocks[worker] = worker.run(calls, core, depth, last=last)
        if pace.parallel:
            worker.process.pause()
    return [blocks[worker] for worker in workers]


def _is_helped(blocks: Sequence[Block], children_cpu: float) -> bool:
    helpers = children_cpu + sum(block.helpers for block in blocks)
    return helpers > _HELPED * sum(block.net for block in blocks) + _SHORTEST_BLOCK
