"""Doing something now and then, however long the main thread is busy or waiting."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `action` at that interval until the block ends. In between, its thread never wakes."""
    over = threading.Event()

    def repeat() -> None:
        # A signal that came to this thread would not interrupt the main thread's wait.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with suppress(OSError):  # a closed stream is for the main thread to find
            while not over.wait(seconds):
                action()

    thread = threading.Thread(target=repeat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join(seconds)  # it may be stuck on a full pipe
