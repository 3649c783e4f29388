"""Confirming a first call or a leak, with each side in a new process that runs nothing else."""

import random
import time
from collections.abc import Sequence
from typing import NamedTuple

from drperf.judge.metrics import LEAKS
from drperf.measure.plan.attempts import Scrutiny
from drperf.measure.plan.outcomes import Scrutinised
from drperf.measure.stops import NotMeasured, OutOfSteps, WrongCode
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.worker import Limits, Worker
from drperf.model import Cost, CostSample, Side

Costs = dict[str, Cost]  # by metric

_LATER_CALLS, _TIME_FOR_LATER_CALLS = 5, 1.0
# Memory that still grows is watched for this many calls and seconds, to see whether it stops.
_ENOUGH_CALLS, _ENOUGH_TIME = 3000, 1.0
_PATIENCE, _BRIEF_PATIENCE = 20.0, 2.0  # seconds, however few the calls
_STRETCHES_OF_A_LOOP = 5
_MOST_BYTES = 512 * 2**20
_SHARE_OF_ROOM = 0.25  # of what is free under the memory limit, or on the card


class _Watched(NamedTuple):
    costs: Costs
    stretches: int
    grows: bool


def scrutinise(pool: Pool, scrutiny: Scrutiny, limits: Limits) -> Scrutinised:
    """A failure gives no samples, and is nobody's fault: the benchmark has passed its pairs."""
    take = _leaks if scrutiny.metrics[0] in LEAKS else _first_calls
    try:
        costs = take(pool, scrutiny, limits)
    except (NotMeasured, WrongCode):
        return Scrutinised({})
    finally:
        pool.stop()
    base, head = costs["base"], costs["head"]
    return Scrutinised(
        {
            name: CostSample(base=base.get(name), head=head.get(name), scrutiny=True)
            for name in scrutiny.metrics
        }
    )


def _open(pool: Pool, scrutiny: Scrutiny, side: Side, limits: Limits) -> Worker:
    benchmark, code, files = scrutiny.lineup.parts[side]
    (worker,) = pool.start((pool.workspace.tree(code, files),), scrutiny.files, limits)
    worker.open(benchmark)
    return worker


def _first_calls(pool: Pool, scrutiny: Scrutiny, limits: Limits) -> dict[Side, Costs]:
    costs = {}
    with pool.launcher.cold_caches():
        for side in random.sample(list(scrutiny.lineup.parts), 2):
            worker = _open(pool, scrutiny, side, limits)
            stop_at = time.monotonic() + _TIME_FOR_LATER_CALLS
            for made in range(_LATER_CALLS):
                if made < 2 or time.monotonic() < stop_at:
                    worker.run(1, last=True)
            found = worker.close()
            before = {"before": found.surroundings.imports + found.surroundings.set_up}
            costs[side] = {
                name: each.model_copy(update=before) for name, each in found.costs.items()
            }
    return costs


def _leaks(pool: Pool, scrutiny: Scrutiny, limits: Limits) -> dict[Side, Costs]:
    """Head makes base's calls, so that a cache of both is equally full, and more only to settle."""
    patience = _BRIEF_PATIENCE if scrutiny.brief else _PATIENCE
    worker = _open(pool, scrutiny, "base", limits)
    room = _room(worker)
    base = _watch(worker, scrutiny, room, patience, fewest=2)
    worker = _open(pool, scrutiny, "head", limits)
    head = _watch(worker, scrutiny, room, 0 if base.grows else _PATIENCE, fewest=base.stretches)
    return {"base": base.costs, "head": head.costs}


def _watch(
    worker: Worker, scrutiny: Scrutiny, room: float, patience: float, *, fewest: int
) -> _Watched:
    """Make stretches of calls until memory stops growing, or it is clear that it will not."""
    shortest = max(1, min(scrutiny.calls, int(room / 8 / max(scrutiny.kept, 1))))
    if worker.opened.in_steps:  # a pair may have taken all the steps that there are
        shortest = max(1, shortest // _STRETCHES_OF_A_LOOP)
    room = min(room, _room(worker))
    start, made, kept = time.monotonic(), 0, 0.0
    stretches: list[Costs] = []
    while True:
        count = max(shortest, made // 8)
        try:
            stretches.append(latest := worker.count_kept(count))
        except OutOfSteps:
            return _Watched(_least(stretches[1:][-2:], scrutiny.metrics), len(stretches), True)
        made += count
        kept += sum(cost.amount * cost.calls for cost in latest.values())
        # The first is left out, as it may have emptied a cache of what that held before.
        costs = _least(stretches[1:][-2:], scrutiny.metrics)
        grows = any(cost.amount > LEAKS[name].floor for name, cost in costs.items())
        spent = time.monotonic() - start
        enough = (made >= _ENOUGH_CALLS and spent >= _ENOUGH_TIME) or spent >= patience
        if (len(stretches) >= fewest and (enough or not grows)) or (costs and kept >= room):
            return _Watched(costs, len(stretches), grows)


def _least(stretches: Sequence[Costs], metrics: Sequence[str]) -> Costs:
    """A table that happens to be resized makes one stretch look worse than it is."""
    found = {name: [each[name] for each in stretches if name in each] for name in metrics}
    return {name: min(costs, key=lambda c: c.amount) for name, costs in found.items() if costs}


def _room(worker: Worker) -> float:
    """The bytes that a watch may let the benchmark keep."""
    free = [card.free for card in worker.gpu.cards] if worker.gpu else []
    if limit := worker.limits.memory:
        free.append(limit - worker.opened.resident)
    return min([_MOST_BYTES, *(_SHARE_OF_ROOM * each for each in free)])
