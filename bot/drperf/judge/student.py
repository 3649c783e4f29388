"""Student's t, from scipy. scipy is loaded on first use, since that takes a fifth of a second."""

import mmap
import os
from collections.abc import Callable
from functools import cache, lru_cache

_THREADS = "OPENBLAS_NUM_THREADS"
_ADDRESS_SPACE = 192 * 2**20  # that loading scipy takes, with a margin


@lru_cache(maxsize=1024)
def critical_value(freedom: int, tail: float) -> float:
    """The value that Student's t exceeds with a chance of `tail`."""
    return -float(_inverse_distribution()(freedom, tail))


@cache
def _inverse_distribution() -> Callable[[int, float], float]:
    """Load scipy with one BLAS thread, or raise `MemoryError` if there is no room for it.

    Its OpenBLAS maps a buffer for each thread as it loads, and under `ulimit -v` retries for ever.
    """
    try:
        mmap.mmap(-1, _ADDRESS_SPACE, flags=mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        raise MemoryError from None
    users = os.environ.get(_THREADS)
    os.environ[_THREADS] = "1"
    try:
        from scipy.special import stdtrit
    finally:
        del os.environ[_THREADS]  # workers must get the user's own setting
        if users is not None:
            os.environ[_THREADS] = users
    inverse: Callable[[int, float], float] = stdtrit
    return inverse
