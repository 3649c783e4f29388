"""Running passes over the open benchmarks, in shared workers, within a budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from drperf.measure.execute import Executor
from drperf.measure.execute.pairs import Slot
from drperf.measure.flags import Flags
from drperf.measure.ledger import Ledger
from drperf.measure.outlook import Outlook
from drperf.measure.plan.attempts import Attempt, Check, Pair, Part, Scrutiny
from drperf.measure.plan.history import went_wrong_quickly
from drperf.measure.plan.outcomes import Failed, Surveyed
from drperf.measure.progress import Progress
from drperf.measure.queue import Intake, Queue, is_tight, sharing_workers
from drperf.measure.stops import OutOfTime
from drperf.model import Failure
from drperf.text import plural

_MOST_BAD_QUICK_STARTS = 2  # after these, no benchmark gets one
_SOME_ALLOWANCE, _MOST_OF_WHAT_IS_LEFT = 0.5, 1 / 8  # seconds, and a share
_OUTLOOK_EVERY = 2.0
_KEPT_TO_FINISH = 0.6  # of the budget, for the ordinary tests that have been begun
_SLOW_TEST = 15.0  # seconds for its first pair, beyond which it makes way


class Scheduler:
    def __init__(
        self,
        executor: Executor,
        ledger: Ledger,
        flags: Flags,
        progress: Progress,
        deadline: float,
        save: Callable[[], None],
    ) -> None:
        self.queue = Queue()
        self.drop: Callable[[Sequence[str]], None] = lambda names: None  # optional ones
        self._last_intake = 0.0  # the seconds left when no further optional one is begun
        self._executor = executor
        self._ledger = ledger
        self._flags = flags
        self._progress = progress
        self._deadline = deadline
        self._save = save
        self._outlook = Outlook(ledger)
        self._next_outlook = 0.0
        self._bad_quick_starts = 0
        self._untried: set[str] = set()
        self._was_cut = False  # an attempt of this pass had to make way

    def measure(self, names: Sequence[str], *, quiet: bool = False) -> None:
        """Until each has its row. Raises `OutOfTime` when the budget ends first."""
        for name in names:
            self._follow_up(name, Slot(self._deadline))
        self._untried = {attempt.name for attempt in self._ledger.upcoming(names)}
        self._save()
        passes, self._last_intake = 0, _KEPT_TO_FINISH * self._left
        while attempts := self._still_wanted(names):
            passes += 1
            if not quiet:
                count = plural(len(attempts), "benchmark")
                self._progress.stage(f"Sample {passes}: {count} still undecided", len(attempts))
            self._run_pass(attempts, passes, quiet=quiet)
            if self._flags.need_time and (self._was_cut or is_tight(self._left)):
                self._flags.explain_so_far()
                self._executor.pool.stop()

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def _still_wanted(self, names: Sequence[str]) -> list[Attempt]:
        late = [each.name for each in self._ledger.upcoming(names) if self._is_too_late(each)]
        if len(late) < len(self._ledger.histories):  # or else nothing would be measured
            self.drop(late)
            self._untried.difference_update(late)
        return self._ledger.upcoming(names)

    def _is_too_late(self, attempt: Attempt) -> bool:
        if attempt.name not in self.queue.optional or self._left > self._last_intake:
            return False
        if attempt.name in self.queue.slow:
            return False
        steps = self._ledger.histories[attempt.name].steps
        return all(isinstance(step.outcome, Surveyed) for step in steps)

    def _run_pass(self, attempts: Sequence[Attempt], number: int, *, quiet: bool) -> None:
        histories = self._ledger.histories
        steps_before = {each.name: len(histories[each.name].steps) for each in attempts}
        open_ = [(each, histories[each.name]) for each in attempts]
        new, begun = self.queue.next_pass(open_, number, self._left)
        intake = Intake(self.queue, new, self._left)
        self._was_cut = False
        for group in sharing_workers([*new, *begun]):
            for place, attempt in enumerate(group):
                if not intake.takes(attempt, self._left, self._executor.overhead):
                    continue
                if place and self._is_too_late(attempt):
                    continue
                if not quiet:
                    self._progress.step(attempt.name)
                began = time.monotonic()
                self._run_in_turn(group, place)
                if attempt.name not in histories:  # a test that has been dropped
                    del steps_before[attempt.name]
                    continue
                seconds, steps = time.monotonic() - began, histories[attempt.name].steps
                if steps and steps[-1].outcome == Surveyed(None):
                    intake.note_waste(seconds, self._executor.overhead)
                self._note_time(attempt.name, seconds)
        if self._executor.end_pass():  # nobody knows when in the pass it came
            for name, count in steps_before.items():
                self._ledger.enter(histories[name].shared_gpu_since(count))

    def _note_time(self, name: str, seconds: float) -> None:
        self._outlook.add(name, seconds)
        if time.monotonic() >= self._next_outlook:
            unfinished = self._ledger.unfinished()
            guess = self._outlook.seconds_for(unfinished)
            self._progress.outlook(len(unfinished), guess and min(guess, max(self._left, 0)))
            self._next_outlook = time.monotonic() + _OUTLOOK_EVERY

    def _run_in_turn(self, group: Sequence[Attempt], place: int) -> None:
        attempt, waiting, left = group[place], len(group) - place - 1, self._left
        if left < 0:
            raise OutOfTime
        others_wait = len(self._untried) > 1 or self._flags.need_time
        # Leaves time for the three passes that a verdict needs.
        share = left / (3 * (waiting + 1) + len(self._untried))
        seconds = left / 2 if others_wait else left
        is_new_test = attempt.name in self.queue.optional and attempt.name in self._untried
        if is_new_test:
            seconds = min(left / 2, 2 * self._executor.overhead + max(_SLOW_TEST, left / 20))
        slot = Slot(
            deadline=min(time.monotonic() + seconds, self._deadline),
            allowance=max(share, min(_SOME_ALLOWANCE, _MOST_OF_WHAT_IS_LEFT * left)),
            following=group[place + 1].name if waiting else None,
            sharers=len(group),
        )
        self._untried.discard(attempt.name)
        self.queue.tried.add(attempt.name)
        try:
            self._run(attempt, slot)
            self._follow_up(attempt.name, slot)
        except OutOfTime:
            if self._left < 0:
                raise
            self._was_cut = True
            if is_new_test and self._is_slow_on_base(attempt.name, seconds / 2):
                self.drop([attempt.name])
                self._progress.event(f"{attempt.name} is too slow for the budget on base too.")
                return
            self.queue.slow.add(attempt.name)
            self._progress.event(f"{attempt.name} is slow, so it waits for the others.")
        self._save()

    def _is_slow_on_base(self, name: str, seconds: float) -> bool:
        """If not, the change may be what made it slow, and it must stay."""
        failed = Failed("head", Failure(kind="timeout", message="It was cut short."))
        check = Check(name, "try_base", Part(name, "base", "head"), failed)
        try:
            self._executor.run(check, Slot(time.monotonic() + min(seconds, self._left)))
        except OutOfTime:
            return True
        return False

    def _follow_up(self, name: str, slot: Slot) -> None:
        """Pairs wait for the next pass. So does a scrutiny, which would end this one's workers."""
        waiting = Pair | Scrutiny
        while (upcoming := self._ledger.upcoming([name])) and not isinstance(upcoming[0], waiting):
            self._run(upcoming[0], slot)
        if not upcoming:
            self._flags.note(name)

    def _run(self, attempt: Attempt, slot: Slot) -> None:
        if isinstance(attempt, Pair) and self._bad_quick_starts >= _MOST_BAD_QUICK_STARTS:
            attempt = replace(attempt, files=None)
        outcome = self._executor.run(attempt, slot)
        self._bad_quick_starts += went_wrong_quickly(attempt, outcome)
        before = self._ledger.histories[attempt.name].then(attempt, outcome).lineup
        self._ledger.record(attempt, outcome)
        match self._ledger.upcoming([attempt.name]):
            case [Check()] if isinstance(attempt, Pair) and isinstance(outcome, Failed):
                cause = outcome.failure.message
                self._progress.event(f"{attempt.name} failed on {outcome.side}: {cause}")
            case [Pair(lineup=lineup)] if lineup.because != before.because:
                self._progress.event(
                    f"The sides will run {attempt.name} one at a time, because {lineup.because}."
                )
