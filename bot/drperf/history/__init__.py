"""The history of main. docs/history.md has the rules.

`store` holds the `entries`, each one comparison of two commits on main's `line`. `timeline` gathers
them by benchmark, `fit` turns their ratios into levels, and `series` finds steps and drift in
those. `agenda` says what to measure next, and `past` what a pull request's run is told.
"""

from collections.abc import Callable

from drperf.config import Config
from drperf.history.line import read_line
from drperf.history.store import Store
from drperf.model import Past
from drperf.workspace.git import Repository


def past_or_nothing(
    open_store: Callable[[], Store],
    commits: Callable[[], Repository],
    base: str,
    config: Config,
    say: Callable[[str], None],
) -> Past:
    """What a run is told of main up to `base`. `commits` gives a repository with main's."""
    try:
        if not (store := open_store()).files():
            return Past()
        from drperf.history.past import read_past  # numpy and scipy are slow to import

        return read_past(store, read_line(commits(), base, config.release_tags), config, say)
    except Exception as error:  # whatever is wrong with the history, the run can do without it
        say(f"The history of main was not used: {error}")
        return Past()
