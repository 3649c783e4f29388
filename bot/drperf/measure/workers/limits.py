"""How long a worker may take, and how much memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Limits:
    """Shared by all workers, which read it as they wait."""

    timeout: float  # for one request
    deadline: float  # on the monotonic clock
    memory: int | None

    @contextmanager
    def changed(
        self, *, timeout: float | None = None, deadline: float | None = None
    ) -> Iterator[None]:
        before = self.timeout, self.deadline
        self.timeout = self.timeout if timeout is None else timeout
        self.deadline = self.deadline if deadline is None else deadline
        try:
            yield
        finally:
            self.timeout, self.deadline = before
