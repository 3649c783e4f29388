"""Outcomes to give the plan in place of an executor."""

from dataclasses import replace

from drperf.judge.metrics import findings
from drperf.judge.metrics.kinds import Probed
from drperf.measure.plan import next_step
from drperf.measure.plan.attempts import Check, Pair
from drperf.measure.plan.history import Collected, History, Policy
from drperf.measure.plan.outcomes import Failed, Measured, Pace, Readout
from drperf.model import Failure, Measurement, Thresholds, TimeSample

MIB = 2**20
NAME = "test_it.py::test_it"
POLICY = Policy(Thresholds())
SOUND = Collected(NAME)
MOST_STEPS = 300


def failed(side, kind="error", message="it broke", *, device=None, **flags):
    return Failed(side, Failure(kind=kind, message=message, device=device), **flags)


def gpu_oom(side, **flags):
    return failed(side, "oom", "no room", device="gpu", needs_gpu_room=True, **flags)


def passes(time=(0.01, 0.01), memory=(100 * MIB, 100 * MIB), *, suspicion=None, **more):
    """An answer to any attempt. Each figure is base's and head's, and `more` may name metrics."""
    figures = {"memory": memory} | {k: v for k, v in more.items() if isinstance(v, tuple)}
    facts = {name: value for name, value in more.items() if name not in figures}

    def answer(attempt):
        if isinstance(attempt, Pair):
            sides = list(attempt.lineup.parts)
        elif isinstance(attempt, Check):
            sides = [attempt.part.code]
        else:
            return None
        readouts = {
            side: Readout({name: Probed(both[side == "head"]) for name, both in figures.items()})
            for side in sides
        }
        if isinstance(attempt, Check) or not time:
            return replace(Measured(readouts), **facts)
        blocks = {side: (time[side == "head"],) * 20 for side in sides}
        sample = TimeSample(**blocks, alternated=not attempt.own_processes, suspicion=suspicion)
        return replace(Measured(readouts, sample, Pace(1, max(time))), **facts)

    return answer


PASS = passes()


def sides(**answers):
    """An executor in which each named side gives these outcomes in order, and then the last again.

    `None` is a pass. As in a real pair, head goes first, and its failure spares base.
    """
    left = {side: list(outcomes) for side, outcomes in answers.items()}

    def answer(attempt):
        for side in [attempt.part.code] if isinstance(attempt, Check) else attempt.lineup.parts:
            queue = left.get(side, [None])
            if outcome := queue.pop(0) if queue[1:] else queue[0]:
                return outcome
        return PASS(attempt)

    return answer


def play(*outcomes, then=None, subject=SOUND, policy=POLICY):
    """Answer with `outcomes` in order, and after them with `then`. Gives the row and the attempts.

    An answer that is a function is given the attempt. Without `then`, all must be used up exactly.
    """
    history, left = History(subject), list(outcomes)
    while not isinstance(step := next_step(history, policy), Measurement):
        assert len(history.steps) < MOST_STEPS, "it does not end"
        assert left or then, f"the plan also asks for {step}"
        answer = left.pop(0) if left else then
        history = history.then(step, answer(step) if callable(answer) else answer)
    assert not left
    return step, [attempt for attempt, _ in history.steps]


def verdicts(row, policy=POLICY):
    found = findings(row.id, row.samples, policy.thresholds, policy.suite_size)
    return {name: each.metric.verdict for name, each in found.items() if each.metric}
