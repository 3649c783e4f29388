"""From samples to verdicts. Nothing in this package does I/O; docs/method.md explains the rules."""

from functools import partial

from drperf.judge.cautions import cautions_about
from drperf.judge.doubt import doubt_about, doubted_unless_any_is_decided
from drperf.judge.metrics import findings, threshold_of
from drperf.judge.parity import judge_parity
from drperf.judge.readings import imported_metrics
from drperf.judge.surroundings import preparation_warnings
from drperf.judge.whole_run import broken_suite_problems, capacity_warnings, suspicion_warnings
from drperf.model import (
    Benchmark,
    Comparison,
    Measurement,
    Report,
    Result,
    Run,
    Thresholds,
    Untouched,
    conclude,
)

_FACTS = tuple(Benchmark.model_fields)  # what a result copies from its measurement


def judge(run: Run, thresholds: Thresholds) -> Report:
    suite_size = max(run.suite_size or 0, len(run.benchmarks), run.settings.series_length)
    rows = [
        judge_row(each, thresholds, suite_size, run.settings.untouched) for each in run.benchmarks
    ]
    results = doubted_unless_any_is_decided(rows)
    shared = {name: getattr(run, name) for name in Comparison.model_fields}
    shared["settings"] = run.settings.model_copy(update={"thresholds": thresholds})
    shared["warnings"] += (*capacity_warnings(run.benchmarks), *suspicion_warnings(run.benchmarks))
    shared["warnings"] += tuple(preparation_warnings(run.benchmarks))
    broken = broken_suite_problems(run.benchmarks, run.suite_size)
    shared["problems"] += tuple(problem for problem in broken if problem not in run.problems)
    return Report(**shared, conclusion=conclude(results, shared["problems"]), benchmarks=results)


def judge_row(
    measured: Measurement, thresholds: Thresholds, suite_size: int, untouched: Untouched
) -> Result:
    spared = measured.touched is False and untouched != "measure"
    found = findings(measured.id, measured.samples, thresholds, suite_size, spared=spared)
    metrics = {name: each.metric for name, each in found.items() if each.metric}
    metrics |= imported_metrics(measured.id, measured.readings, thresholds, suite_size)
    facts = {name: getattr(measured, name) for name in _FACTS}
    if measured.parity:
        metrics, already_broken = judge_parity(measured.parity, measured.overheads, suite_size)
        facts["status"] = "broken_on_base" if already_broken else measured.status
    row = Result(**facts, metrics=metrics, cautions=cautions_about(measured, metrics))
    doubt = doubt_about(
        row, measured, partial(threshold_of, thresholds, measured.id), spared=spared
    )
    return row.model_copy(update={"doubt": doubt}) if doubt else row
