"""What `track` and `history` share."""

import sys

from drperf.errors import DrPerfError
from drperf.github.runner.inputs import parse_name
from drperf.history.store import REF, Store
from drperf.text import log_safe
from drperf.workspace.git import Repository


def open_store(repo: Repository, name: str | None) -> Store:
    """The repository's history, with what its remote has added if that can be reached."""
    try:
        store = Store(repo, "" if name is None else parse_name(name))
    except ValueError as error:
        raise DrPerfError(f"--name: {error}") from None
    try:
        store.pull()
    except DrPerfError as error:
        warn(f"using this clone's own {REF}, since the remote's could not be fetched: {error}")
    return store


def warn(message: str) -> None:
    print(log_safe(f"drperf: {message}"), file=sys.stderr)
