"""Whether both sides can hold a benchmark at once, with a margin."""

from collections.abc import Sequence

from drperf.measure.machine import available_memory
from drperf.measure.workers.replies import GpuUse
from drperf.measure.workers.worker import Worker

_MARGIN = 1.2
_CONTEXT, _CONTEXT_SHARE = 2**30, 0.1  # what a process takes on a GPU before its first tensor
_SPARE_SHARE = 0.05


def why_no_room(workers: Sequence[Worker], *, exclusive: bool) -> str | None:
    """Ask before each side opens the benchmark, and after the last."""
    if len(workers) < 2:
        return None
    if exclusive and any(worker.started_gpu for worker in workers):
        return "the GPU takes one process at a time"
    waiting = [worker for worker in workers if not worker.is_open]
    for worker in (worker for worker in workers if worker.is_open):
        if waiting and _MARGIN * worker.growth > available_memory():
            return "both do not fit in host memory"
        if worker.gpu and not _fits_on_gpu(worker.gpu, waiting):
            return "both do not fit in GPU memory"
    return None


def _fits_on_gpu(use: GpuUse, waiting: Sequence[Worker]) -> bool:
    """The other side is taken to need as much as this one reserved."""
    for card in use.cards:
        needed = _SPARE_SHARE * card.capacity
        for other in waiting:
            context = 0 if other.started_gpu else min(_CONTEXT, _CONTEXT_SHARE * card.capacity)
            needed += _MARGIN * card.reserved + context
        if card.free < needed:
            return False
    return not use.squeezed
