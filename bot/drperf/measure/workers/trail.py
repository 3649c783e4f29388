"""The footprints that one worker has left."""

import time
from collections.abc import Callable

from drperf.impact.footprint import Footprint
from drperf.impact.verdict import Seen


class Trail:
    def __init__(self, from_outside: Callable[[], Footprint]) -> None:
        """`from_outside` gives what only the controller sees: files read, and live children."""
        self.imports: Footprint | None = None  # if they were recorded
        self.benchmark = Footprint()  # the latest
        self.soiled_since: float | None = None  # when it may first have run changed code
        self.was_clean = False  # as the latest benchmark began
        self.finished: list[tuple[str, Footprint]] = []  # up to the first that left no footprint
        self._begun = 0
        self._loaded: frozenset[str] = frozenset()
        self._from_outside = from_outside

    @property
    def is_clean(self) -> bool:
        return self.imports is not None and self.soiled_since is None

    @property
    def seen(self) -> Seen:
        return Seen(self.imports or Footprint(), self._loaded, self.benchmark)

    def begin_benchmark(self) -> None:
        self.was_clean, self.benchmark = self.is_clean, Footprint()
        self._begun += 1
        self.soiled_since = self.soiled_since or time.time()

    def add(self, footprint: Footprint) -> None:
        footprint = footprint.joined(self._from_outside())
        self._loaded = self._loaded.union(footprint.functions)
        if self.imports is None:
            self.imports = footprint
        else:
            self.benchmark = self.benchmark.joined(footprint)

    def keep(self, benchmark: str) -> None:
        """The latest benchmark has run to its end with the recorder on."""
        if self.imports is not None and self._begun == len(self.finished) + 1:
            self.finished.append((benchmark, self.benchmark))

    def clear(self) -> None:
        """The latest benchmark ran nothing that the change affects."""
        if self.was_clean:
            self.soiled_since = None
