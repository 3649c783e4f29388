"""Benchmarks' ids, as short as a list of them allows."""

import posixpath
from collections.abc import Callable, Iterable

from drperf.model import COMMAND_SUITE, PARITY_SUITE
from drperf.worker.naming import STEP


def shortener(ids: Iterable[str]) -> Callable[[str], str]:
    """A function that takes from an id the file or folder that all of `ids` share."""
    suites = {id_.partition("::")[0] for id_ in ids}
    files = sorted(suites - {COMMAND_SUITE, PARITY_SUITE} or suites)
    if len(files) == 1:
        shared = f"{files[0]}::"
    else:
        shared = posixpath.commonprefix(files)
        shared = shared[: shared.rfind("/") + 1]
    # A loop's row is known by its script.
    return lambda id_: short if (short := id_.removeprefix(shared)) not in ("", STEP) else id_
