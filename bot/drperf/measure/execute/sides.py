"""Opening and closing a pair's benchmark on one side, also after the other has stopped."""

from collections.abc import Sequence
from dataclasses import replace

from drperf.measure.execute.turns import Turns, too_few_steps
from drperf.measure.plan.attempts import Pair
from drperf.measure.plan.outcomes import Failed, Measured, Skipped
from drperf.measure.stops import NotMeasured, OutOfSteps
from drperf.measure.workers.process import Ending
from drperf.measure.workers.worker import Worker


def open_side(pair: Pair, worker: Worker, turns: Turns, following: str | None) -> None:
    _open_once(pair, worker, following)
    if worker.opened.on_device:
        turns.pace = replace(turns.pace, on_device=True)
    # A loader that worked on while its side waits would never be seen to be slow.
    if worker.opened.ranks or (worker.opened.in_steps and worker.has_children):
        turns.pace = replace(turns.pace, parallel=True)
    if turns.pace.parallel:
        worker.process.pause()


def _open_once(pair: Pair, worker: Worker, following: str | None) -> None:
    if not worker.is_open:
        benchmark = pair.lineup.parts[worker.side].benchmark
        worker.open(benchmark, following, record=pair.survey is not None, timeout=pair.timeout)


def may_try_base(pair: Pair, failed: Failed) -> bool:
    parts = pair.lineup.parts
    same = "base" in parts and parts["base"].benchmark == parts["head"].benchmark
    return same and pair.first and failed.side == "head" and failed.is_plain and not failed.blocks


def try_base(pair: Pair, worker: Worker, following: str | None) -> Failed | Measured | None:
    try:
        _open_once(pair, worker, following)
        return Measured({"base": worker.close()})
    except NotMeasured as stopped:
        return stopped.outcome if isinstance(stopped.outcome, Failed) else None


def replay(worker: Worker, blocks: Sequence[int]) -> None:
    for done, count in enumerate(blocks):
        try:
            worker.run(count)
        except OutOfSteps:
            if done or count > 1:
                return
            raise NotMeasured(too_few_steps(worker)) from None


def opens(pair: Pair, worker: Worker, following: str | None) -> bool:
    try:
        _open_once(pair, worker, following)
    except NotMeasured as stopped:
        if isinstance(stopped.outcome, Failed):
            worker.process.end(Ending("exit"))  # a failure may leave memory or a device unusable
    return worker.is_open


def close_all(workers: Sequence[Worker]) -> None:
    """So that they can go on to the next benchmark. One that fails as it closes is a failure."""
    for worker in workers:
        try:
            if worker.is_open:
                worker.close()
        except NotMeasured as stopped:
            if not isinstance(stopped.outcome, Skipped):
                raise
