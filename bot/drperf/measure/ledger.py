"""Every row's history, and the step that the plan makes of it."""

from collections.abc import Iterable
from dataclasses import replace

from drperf.measure.plan import next_step, row_so_far
from drperf.measure.plan.attempts import Attempt
from drperf.measure.plan.history import AnyHistory, Policy
from drperf.measure.plan.outcomes import Failed, Outcome
from drperf.model import Measurement


class Ledger:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.histories: dict[str, AnyHistory] = {}
        self.changes = 0
        self._steps: dict[str, Attempt | Measurement] = {}
        self._rows: dict[str, Measurement] = {}  # of those that are open, as last worked out

    def enter(self, history: AnyHistory) -> None:
        # In this order, so that an interrupt leaves no history without a step.
        self._steps[history.name] = next_step(history, self.policy)
        self._rows.pop(history.name, None)
        self.histories[history.name] = history
        self.changes += 1
        self._note_new_failure(self._steps[history.name])

    def _note_new_failure(self, step: Attempt | Measurement) -> None:
        if isinstance(step, Measurement) and step.status == "new_failure" and step.failure:
            failed = Failed("head", step.failure)
            if not self.policy.has_confirmed(failed):
                self.policy = replace(self.policy, confirmed=(*self.policy.confirmed, failed))

    def remove(self, name: str) -> None:
        del self.histories[name], self._steps[name]
        self.changes += 1

    def record(self, attempt: Attempt, outcome: Outcome) -> None:
        self.enter(self.histories[attempt.name].then(attempt, outcome))

    def upcoming(self, names: Iterable[str]) -> list[Attempt]:
        """The next attempt of each that is still open."""
        steps = (self._steps[name] for name in names if name in self._steps)
        return [step for step in steps if not isinstance(step, Measurement)]

    def row(self, name: str) -> Measurement:
        step = self._steps[name]
        if isinstance(step, Measurement):
            return step
        if name not in self._rows:
            self._rows[name] = row_so_far(self.histories[name], step)
        return self._rows[name]

    def rows(self) -> list[Measurement]:
        return [self.row(name) for name in self.histories]

    def unfinished(self) -> set[str]:
        return {attempt.name for attempt in self.upcoming(self.histories)}
