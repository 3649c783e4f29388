"""Whether both sides can hold a benchmark at once, with a margin."""

from collections.abc import Sequence

from drperf.measure.machine import available_memory
from drperf.measure.outcomes import Crowded
from drperf.measure.workers.worker import Worker

_MARGIN = 1.2
_CONTEXT, _CONTEXT_SHARE = 2**30, 0.1  # what a process takes on a GPU before its first tensor
_SPARE_SHARE = 0.05

EXCLUSIVE = "the GPU takes one process at a time"
_GPU_FULL = "both do not fit in GPU memory"
_HOST_FULL = "both do not fit in host memory"


def require_room(workers: Sequence[Worker], *, exclusive: bool) -> None:
    """Call it before each side opens the benchmark, and after the last. Raises `Crowded`."""
    if len(workers) < 2:
        return
    if exclusive and any(worker.started_gpu for worker in workers):
        raise Crowded(EXCLUSIVE)
    opened = [worker for worker in workers if worker.is_open]
    waiting = [worker for worker in workers if not worker.is_open]
    for worker in opened:
        if waiting and _MARGIN * worker.growth > available_memory():
            raise Crowded(_HOST_FULL)
        if worker.gpu and not _fits_on_gpu(worker, waiting):
            raise Crowded(_GPU_FULL)


def _fits_on_gpu(worker: Worker, waiting: Sequence[Worker]) -> bool:
    """The other side is taken to need as much as this one reserved."""
    if worker.gpu is None:
        return True
    for card in worker.gpu.cards:
        needed = _SPARE_SHARE * card.capacity
        for other in waiting:
            context = 0 if other.started_gpu else min(_CONTEXT, _CONTEXT_SHARE * card.capacity)
            needed += _MARGIN * card.reserved + context
        if card.free < needed:
            return False
    return not worker.gpu.squeezed
