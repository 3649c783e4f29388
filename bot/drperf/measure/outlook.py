"""A guess at how long the open benchmarks will take."""

import statistics
from collections.abc import Iterable

from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.ledger import Ledger


class Outlook:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seconds: dict[str, list[float]] = {}  # of each attempt, by benchmark

    def add(self, name: str, seconds: float) -> None:
        self._seconds.setdefault(name, []).append(seconds)

    def seconds_for(self, names: Iterable[str]) -> float | None:
        """One that has not begun is taken to be like those that have."""
        open_ = set(names)
        if not self._seconds:
            return None
        rest = {name: self._rest(name) if name in open_ else 0 for name in self._seconds}
        usual = statistics.fmean(sum(self._seconds[name]) + rest[name] for name in rest)
        return sum(rest.get(name, usual) for name in open_)

    def _rest(self, name: str) -> float:
        """The longer a benchmark has been undecided, the longer it is likely to stay so."""
        pairs = len(self._ledger.histories[name].passed())
        return max(1, FEWEST_PAIRS - pairs, pairs / 2) * self._seconds[name][-1]
