"""What a card shows of other programs, when it is read with none of our workers alive."""

from drperf.measure.machine.nvml import GpuState
from drperf.model import Failure

_BUSY_UTILISATION = 10  # a desktop's display stays below it
_SOME_CONTEXT, _SHARE_FOR_A_CONTEXT = 64 * 2**20, 0.01  # less than any process takes
_SOME_MEMORY = 0.05  # a stranger's share that a failure can be put down to


def _has_stranger(gpu: GpuState) -> bool:
    context = min(_SOME_CONTEXT, _SHARE_FOR_A_CONTEXT * (gpu.total or 0))
    return gpu.processes > 0 or gpu.used > context


def is_at_work(gpu: GpuState) -> bool:
    return gpu.utilisation >= _BUSY_UTILISATION and (_has_stranger(gpu) or gpu.total is None)


def is_newly_taken(before: GpuState, now: GpuState) -> bool:
    """Whether one more process is on the card. An old driver shows that only by its memory."""
    context = min(_SOME_CONTEXT, _SHARE_FOR_A_CONTEXT * (now.total or 0))
    grew = now.used > before.used + context and not is_at_work(before)
    return now.processes > before.processes or grew


def may_have_caused(failure: Failure, gpu: GpuState) -> bool:
    """Not if what failed asked for more than would have been free without the stranger."""
    if gpu.exclusive and _has_stranger(gpu):
        return True
    known = failure.requested is not None and failure.available is not None
    shortfall = (failure.requested or 0) - (failure.available or 0) if known else 0
    return gpu.used > _SOME_MEMORY * (gpu.total or 0) and gpu.used >= shortfall
