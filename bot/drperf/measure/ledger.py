"""Every row's history, and the step that the plan makes of it."""

from collections.abc import Iterable

from drperf.measure.plan import next_step, row_so_far
from drperf.measure.plan.attempts import Attempt
from drperf.measure.plan.history import AnyHistory, Policy
from drperf.measure.plan.outcomes import Outcome
from drperf.model import Measurement


class Ledger:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.histories: dict[str, AnyHistory] = {}
        self.changes = 0
        self._steps: dict[str, Attempt | Measurement] = {}

    def enter(self, history: AnyHistory) -> None:
        self.histories[history.name] = history
        self._steps[history.name] = next_step(history, self.policy)
        self.changes += 1

    def record(self, attempt: Attempt, outcome: Outcome) -> None:
        self.enter(self.histories[attempt.name].then(attempt, outcome))

    def upcoming(self, names: Iterable[str]) -> list[Attempt]:
        """The next attempt of each that is still open."""
        steps = (self._steps[name] for name in names)
        return [step for step in steps if not isinstance(step, Measurement)]

    def row(self, name: str) -> Measurement:
        step = self._steps[name]
        return step if isinstance(step, Measurement) else row_so_far(self.histories[name], step)

    def rows(self) -> list[Measurement]:
        return [self.row(name) for name in self.histories]

    def unfinished(self) -> set[str]:
        return {attempt.name for attempt in self.upcoming(self.histories)}
