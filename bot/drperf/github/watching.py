"""Noticing, while benchmarks run, that nobody wants their result any more."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drperf.github.api.client import Client
from drperf.github.api.payloads import PullRequest
from drperf.github.api.transport import ApiError
from drperf.github.plan import Plan
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import log
from drperf.github.runner.tasks import CLOSED, OPTED_OUT, SKIP_LABEL

INTERVAL = 30


def why_stop(plan: Plan, pull: PullRequest) -> str | None:
    if pull.state != "open":
        reason = CLOSED
    elif pull.has_label(SKIP_LABEL):
        reason = OPTED_OUT
    elif pull.head not in (plan.head, plan.latest):
        reason = f"{pull.head[:7]} has superseded this commit"
    else:
        return None
    return f"Measuring was stopped, because {reason}."


def watch(client: Client, plan: Plan, is_over_within: Callable[[float], bool]) -> str | None:
    """The reason to stop, or `None` if measuring ends first or GitHub will not say."""
    while plan.number and not is_over_within(INTERVAL):
        try:
            if reason := why_stop(plan, client.poll_pull(plan.number)):
                return reason
        except ApiError as error:
            if error.refused:
                break
    return None


@contextmanager
def stopping_if_unwanted(client: Client, plan: Plan, folders: Folders) -> Iterator[None]:
    """Watch from a thread, which alone uses `client`, and end the block as Ctrl-C would."""
    over, deciding, measuring = threading.Event(), threading.Lock(), threading.get_ident()
    reasons = []

    def interrupt() -> None:
        reason = watch(client, plan, over.wait)
        with deciding:
            if reason and not over.is_set():
                reasons.append(reason)
                signal.pthread_kill(measuring, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    try:
        try:
            yield
        finally:
            with deciding:
                over.set()
    except KeyboardInterrupt:
        if not reasons:
            raise
        log(reasons[0])
        folders.leave_ending(reasons[0])
