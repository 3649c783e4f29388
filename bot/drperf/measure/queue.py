"""Which open benchmarks a pass takes, and in what order. No I/O and no clock."""

import itertools
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from drperf.impact.verdict import NEAR
from drperf.judge.rule import FEWEST_PAIRS
from drperf.measure.plan.attempts import Attempt, Pair
from drperf.measure.plan.history import AnyHistory

_LONGEST_INTAKE = 60.0  # seconds of a pass for new benchmarks, so that the first flags come early
_PASSES_TO_FINISH = 6  # a pass takes in only what leaves time for about this many like it
_WORTH_A_START = 3  # times what new workers cost
_PAIRS_TO_CONFIRM = 12
_FEW = 50
_MOST_DELAY = 4  # starts of workers, for which far benchmarks may keep near ones waiting


def is_tight(left: float) -> bool:
    """Whether so few seconds are left that begun benchmarks must be finished before any other."""
    return left < _PASSES_TO_FINISH * _LONGEST_INTAKE


@dataclass
class Queue:
    distances: Mapping[str, float] = field(default_factory=dict)  # guessed steps to the change
    in_order: Container[str] = ()  # files whose benchmarks are quick to run only forwards
    optional: Container[str] = ()  # ordinary tests, which are sampled to fit the budget
    tried: set[str] = field(default_factory=set)
    restarts: int = 0  # for the sake of footprints
    slow: set[str] = field(default_factory=set)  # took half of the time left, and were stopped

    def is_far(self, name: str) -> bool:
        return self.distances.get(name, 0) > NEAR

    def next_pass(
        self, open_: Sequence[tuple[Attempt, AnyHistory]], number: int, left: float
    ) -> tuple[list[Attempt], list[Attempt]]:
        """The new benchmarks, as far as the pass will get with them, and the begun ones."""
        open_ = [each for each in open_ if each[0].name not in self.slow] or open_
        new = sorted((each for each, history in open_ if _is_new(each, history)), key=self._rank)
        far = [each for each in new if self.is_far(each.name)]
        if number == 1 and len(far) <= _FEW and not is_tight(left):
            # They need workers that have run no changed code, and these spare them a start.
            new = far + [each for each in new if not self.is_far(each.name)]
        begun = [(each, history) for each, history in open_ if not _is_new(each, history)]
        if is_tight(left) and (urgent := [each for each in begun if _is_urgent(*each)]):
            new, begun = [], urgent
        elif is_tight(left) and new:
            begun = []
        elif any(_is_being_confirmed(*each) for each in begun):
            new = []  # a flag must not wait for them
        attempts = [each for each, _ in begun]
        # Each benchmark meets both its neighbours' leftovers, and shared fixtures stay shared.
        return new, attempts if number % 2 else self._backwards(attempts)

    def _rank(self, attempt: Attempt) -> tuple[bool, float]:
        """Far ones stay in the suite's own order, which shares the most fixtures."""
        return attempt.name in self.tried, min(self.distances.get(attempt.name, 0), NEAR + 1)

    def _backwards(self, attempts: Sequence[Attempt]) -> list[Attempt]:
        def unit(attempt: Attempt) -> str:
            file = attempt.name.partition("::")[0]
            return file if file in self.in_order else attempt.name

        runs = [list(run) for _, run in itertools.groupby(attempts, unit)]
        return [attempt for run in reversed(runs) for attempt in run]


class Intake:
    """How far one pass gets with its new benchmarks."""

    def __init__(self, queue: Queue, new: Sequence[Attempt], left: float) -> None:
        self._queue, self._left = queue, left
        self._waiting = {each.name for each in new}
        self._near = sum(not queue.is_far(name) for name in self._waiting)
        self._is_first, self._is_over = True, False

    def takes(self, attempt: Attempt, left: float, overhead: float) -> bool:
        """`overhead` is the seconds that going on in new workers would cost."""
        if attempt.name not in self._waiting:
            return True
        self._waiting.remove(attempt.name)
        spent, is_first, self._is_first = self._left - left, self._is_first, False
        if not self._queue.is_far(attempt.name):
            self._near -= 1
        elif self._near and spent > _MOST_DELAY * overhead:
            return False
        usual = min(_LONGEST_INTAKE, self._left / _PASSES_TO_FINISH)
        self._is_over |= spent > max(
            usual, min(_WORTH_A_START * overhead, self._left / FEWEST_PAIRS)
        )
        return is_first or not self._is_over

    def note_waste(self, seconds: float, overhead: float) -> None:
        """Workers that have run changed code cannot show that a benchmark is untouched.

        New ones can, until their starts have cost more than taking the rest's footprints twice.
        """
        if len(self._waiting) * seconds > (self._queue.restarts + 1) * overhead:
            self._queue.restarts += 1
            self._is_over = True


def _is_new(attempt: Attempt, history: AnyHistory) -> bool:
    return isinstance(attempt, Pair) and (attempt.survey is not None or not history.pairs)


def _is_being_confirmed(attempt: Attempt, history: AnyHistory) -> bool:
    in_sight = isinstance(attempt, Pair) and attempt.fresh_server
    reach = history.surveyed
    return in_sight and _is_urgent(attempt, history) and (reach is None or reach.touched)


def _is_urgent(attempt: Attempt, history: AnyHistory) -> bool:
    """Not one that is merely noisy, which may take forty pairs and show nothing."""
    in_sight = not isinstance(attempt, Pair) or attempt.fresh_server or not attempt.quick
    return len(history.passed()) < (_PAIRS_TO_CONFIRM if in_sight else FEWEST_PAIRS)


def sharing_workers(attempts: Sequence[Attempt]) -> list[list[Attempt]]:
    """The attempts by the trees that they run in, with one kind of start for all that can share."""
    by_trees: dict[object, list[Pair]] = defaultdict(list)
    for pair in (attempt for attempt in attempts if isinstance(attempt, Pair)):
        by_trees[tuple((part.code, part.files) for part in pair.lineup.parts.values())].append(pair)
    groups: list[list[Attempt]] = [[each] for each in attempts if not isinstance(each, Pair)]
    for pairs in by_trees.values():
        sharing = [pair for pair in pairs if not pair.own_processes]
        files = tuple(sorted({file for pair in sharing for file in pair.files or ()}))
        start = files if all(pair.quick for pair in sharing) else None
        fresh = any(pair.fresh_server for pair in sharing)
        shared = [replace(pair, files=start, fresh_server=fresh) for pair in sharing]
        groups.append([*shared, *(pair for pair in pairs if pair.own_processes)])
    return groups
