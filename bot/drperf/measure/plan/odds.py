"""How often each side must be tried before a failure is put down to the change, and not to chance.

If the code is as flaky on base as on head, the failures that were seen could have fallen on any of
the tries. Fisher's exact test gives the chance that they would fill all of head's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from drperf.judge.rule import FALSE_ALARM_RATE
from drperf.measure.plan.outcomes import Failed, Measured
from drperf.model import Side

FAILS_EVERY_TIME = 6  # tries in a row, where no other side's tries can be set against them

_MOST_TRIES = 12
_WORTH_STATING = 0.05  # past this chance, a verdict rests on more than the tally
_TRIES_AT_ANY_COST = 3
_LONGEST_PATIENCE, _SHARE_OF_BUDGET = 60.0, 0.1


def patience_within(budget: float) -> float:
    """The seconds of tries on one side, after which it gets no more than the fewest."""
    return min(_LONGEST_PATIENCE, _SHARE_OF_BUDGET * budget)


def rare_enough(suite_size: int) -> float:
    """One benchmark's share of the false alarms, and never more than half of them."""
    return FALSE_ALARM_RATE / max(suite_size, 2)


def seconds_of(tries: Sequence[Failed | Measured]) -> float:
    return sum(each.seconds for each in tries)


@dataclass(frozen=True)
class Tries:
    """Head has failed every one of its tries. Base may have passed some."""

    head: Sequence[Failed]
    base: Sequence[Failed | Measured]

    @property
    def on_head(self) -> int:
        return sum(each.streak for each in self.head)

    @property
    def base_failures(self) -> list[Failed]:
        return [each for each in self.base if isinstance(each, Failed)]

    @property
    def base_never_passed(self) -> bool:
        return len(self.base_failures) == len(self.base)

    @property
    def chance(self) -> float:
        head, base, failures = self.on_head, len(self.base), len(self.base_failures)
        return math.comb(base, failures) / math.comb(head + base, head + failures)

    def next_side(self, rare: float, patience: float, *, may_repeat_head: bool) -> Side | None:
        """Who is tried next, or `None` once that is settled or too dear."""
        head, base = self.on_head, len(self.base)
        base_has_more = base < _MOST_TRIES and seconds_of(self.base) < patience
        if base < min(head, _TRIES_AT_ANY_COST):
            return "base"
        if self.base_never_passed:
            alike = all(self.head[-1].resembles(each) for each in self.base_failures)
            return "base" if not alike and base < FAILS_EVERY_TIME and base_has_more else None
        if base < head and base_has_more:
            return "base"
        if self.chance <= rare:
            return None
        if may_repeat_head and head < _MOST_TRIES and seconds_of(self.head) < patience:
            return "head"
        return "base" if base_has_more else None

    def describe(self) -> str:
        on_base = f"{len(self.base_failures) or 'none'} of {len(self.base)} on base"
        tally = f"It failed all {self.on_head} tries on head and {on_base}"
        if self.chance > _WORTH_STATING:
            return f"{tally}."
        odds = math.floor(round(1 / self.chance, 6))
        return f"{tally}; equally flaky code would do so at most 1 time in {odds:,}."
