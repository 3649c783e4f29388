"""What a runner can detect, from a run that compared a commit with itself."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drperf.judge.timing import Sensitivity, judge_time, sensitivity
from drperf.model import Measurement, Run
from drperf.text import log_safe, plural
from drperf.units import format_seconds

_SLOW_CALL = 0.1  # seconds


class _Calibrated(NamedTuple):
    measured: Measurement
    found: Sensitivity
    threshold: float


def calibration_lines(run: Run, machine_advice: Sequence[str]) -> Iterator[str]:
    size, calibrated, left_out = len(run.benchmarks), [], []
    for measured in run.benchmarks:
        threshold = run.settings.thresholds.of(measured.id, "time")
        if found := sensitivity(measured.time, threshold, size):
            calibrated.append(_Calibrated(measured, found, threshold))
        else:
            left_out.append(measured)
    calibrated.sort(key=lambda each: each.found.detectable)
    yield f"Dr. Perf: {run.head[:7]} against itself"
    yield f"{'Detects':>8} {'Noise':>7} {'Per call':>9}  Benchmark"
    overrides = []
    for measured, found, threshold in calibrated:
        call = format_seconds(found.seconds).replace("µ", "u")
        yield f"{found.detectable:8.1%} {found.spread:7.1%} {call:>9}  {log_safe(measured.id)}"
        if found.detectable > 2 * threshold or _is_false_alarm(measured, threshold, size):
            yield f"{'':27}  {_remedy(measured, found)}"
            overrides += ["", *_override(measured, found)]
    for measured in left_out:
        reason = (
            measured.failure.message if measured.failure else measured.note or "Too few samples."
        )
        yield f"{'-':>8} {'-':>7} {'-':>9}  {log_safe(measured.id)}: {log_safe(reason)}"
    yield ""
    yield "Detects: the smallest slowdown that is flagged at least nine times in ten."
    yield "Noise: how much one pair of processes differs when the code is the same."
    if calibrated:
        yield _summary(calibrated)
    for advice in (*run.problems, *machine_advice):
        yield f"- {log_safe(advice)}"
    if overrides:
        yield "If the noisy ones cannot be changed, add this to drperf.toml to save time on them:"
        yield from overrides


def _summary(calibrated: Sequence[_Calibrated]) -> str:
    worst = calibrated[-1].found.detectable
    text = f"This runner detects {worst:.1%} in all of {plural(len(calibrated), 'benchmark')}."
    if limited := sum(found.floor < threshold for _, found, threshold in calibrated):
        text += f" In {limited:,} the limit is the threshold, not the noise; lower it to see more."
    return text


def _is_false_alarm(measured: Measurement, threshold: float, suite_size: int) -> bool:
    metric = judge_time(measured.time, threshold, suite_size).metric
    return metric is not None and metric.verdict in ("worse", "better")


def _remedy(measured: Measurement, found: Sensitivity) -> str:
    if measured.schedule == "one_at_a_time":
        return "The sides cannot hold it at once. Shrink it until it fits in memory twice."
    if found.seconds > _SLOW_CALL:
        return "Long calls meet different noise on each side. Time one step, not many."
    if all(len(sample.base) == 1 for sample in measured.time):
        return "Each process times one cold call. Give `pedantic` a `setup`, or more rounds."
    if measured.time[0].clock == "wall":
        return "It is timed by the wall clock, which other load disturbs. Try one thread."
    return "Its speed differs between processes. Seed its inputs, or make them larger."


def _override(measured: Measurement, found: Sensitivity) -> list[str]:
    pattern = json.dumps(log_safe(measured.id), ensure_ascii=False)
    percent = math.ceil(100 * found.detectable)
    return ["[[overrides]]", f"pattern = {pattern}", f'time = "{percent}%"']
