"""Which flagged benchmarks to profile, and in what order. A profile never changes a verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

from drperf.judge.cautions import NEWLY_WAITS
from drperf.judge.metrics import LEAKS, PEAKS, TIMES, exhausted_by
from drperf.measure.plan.attempts import BaseCannotRun, Part, Profile
from drperf.measure.plan.compiling import with_compile_changes
from drperf.measure.plan.history import AnyHistory
from drperf.measure.plan.outcomes import Measured, Profiled
from drperf.model import COMMAND_SUITE, Explanation, Failure, Measurement, Metric, Result

_TRIES_IF_FLAKY = 4


def profiles_for(verdicts: Iterable[tuple[AnyHistory, Result]]) -> list[Profile]:
    """Times first, and the worst first. Those of time share their workers."""
    profiles = [each for history, result in verdicts for each in _profiles_of(history, result)]
    files = tuple(sorted({each.lineup.head.file for each in profiles}))
    shared = [replace(p, files=files) if p.files and p.metric in TIMES else p for p in profiles]
    return sorted(shared, key=lambda each: (each.metric not in TIMES, -_magnitude(each.symptom)))


def with_profiles(row: Measurement, history: AnyHistory) -> Measurement:
    """`row` with all that profiling has found."""
    profiles = [outcome for _, outcome in history.steps if isinstance(outcome, Profiled)]
    explanation = reduce(_joined, (each.explanation for each in profiles)) if profiles else None
    explanation = with_compile_changes(explanation, history)
    if explanation is None:
        return row
    stacks = tuple(stack for each in profiles for stack in each.stacks)
    return row.model_copy(update={"explanation": explanation, "stacks": stacks})


def _joined(first: Explanation, second: Explanation) -> Explanation:
    return Explanation(
        places=(*first.places, *second.places),
        counts=first.counts or second.counts,
        kernels=first.kernels or second.kernels,
        ran_changed_code=second.ran_changed_code or first.ran_changed_code,
        note=first.note and second.note,
        log=first.log or second.log,
    )


def _profiles_of(history: AnyHistory, result: Result) -> Iterator[Profile]:
    lineup = history.lineup
    if result.parity or lineup.head.file == COMMAND_SUITE or isinstance(lineup.base, BaseCannotRun):
        return
    symptoms: dict[str, Metric | Failure] = {
        name: metric
        for name, metric in result.metrics.items()
        if metric.verdict == "worse" and (name in TIMES or name in PEAKS or name in LEAKS)
    }
    if any(caution.startswith(NEWLY_WAITS) for caution in result.cautions):
        symptoms["gpu_time"] = result.metrics["gpu_time"]
    if "time" in symptoms:  # whose profile names the kernels too
        symptoms.pop("gpu_time", None)
    if result.status == "new_failure" and result.failure and result.failure.kind == "oom":
        symptoms[exhausted_by(result.failure).name] = result.failure
        lineup = replace(lineup, base=Part(history.name, "base", "head"))
    passed = [found for _, found in history.passed()] or [Measured({})]
    files = None if history.needs_full_starts else (lineup.head.file,)
    tries = _TRIES_IF_FLAKY if result.status == "flaky" else 1
    for name, symptom in symptoms.items():
        yield Profile(history.name, lineup, name, symptom, files, passed[-1].pace, tries)


def _magnitude(symptom: Metric | Failure) -> float:
    return symptom.magnitude if isinstance(symptom, Metric) else float("inf")
