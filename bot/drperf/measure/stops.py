"""What ends an attempt, or the whole run, before its time."""

from dataclasses import dataclass

from drperf.measure.plan.outcomes import BadStart, Failed, NoRoom, Trouble


@dataclass
class NotMeasured(Exception):
    """Carries an attempt's outcome up to the executor, which returns it."""

    outcome: Trouble | NoRoom | BadStart


@dataclass
class Departed(Exception):
    """A test failed, perhaps only because it was not run as written, so the attempt is void."""

    benchmark: str
    departure: str  # the worker's name for what it did, such as making more calls
    failed: Failed


class OutOfSteps(Exception):
    """A training loop has too few steps left for a request. It can still be closed."""


class OutOfTime(Exception):
    """The budget, or one benchmark's share of it, is spent."""


class RunnerFault(Exception):
    """The machine cannot go on, through no fault of either side."""


class WrongCode(Exception):
    """A side imported project code from outside its checkout, so no number can be trusted."""
