"""What passes between the stages: a `Run` (run.json) and a `Report` (report.json).

Both are stored, so a change here is a change of format: add optional fields, never rename. The
string below a field is its description in schemas/, which `tests/contract/schemas.py` writes.
"""

from drperf.model.benchmark import (
    COMMAND_SUITE,
    PARITY_SUITE,
    Benchmark,
    Failure,
    FailureKind,
    GpuLoad,
    Labels,
    Status,
    Workload,
)
from drperf.model.comparison import Comparison, Gpu, Imported, Machine, Shard
from drperf.model.explanation import Count, Explanation, Place, Stack
from drperf.model.record import Amount, Bytes, Fraction, Record, Seconds, Sha, Side
from drperf.model.report import (
    EXIT_STATUS,
    Acceptance,
    Conclusion,
    Metric,
    Report,
    Result,
    Verdict,
    conclude,
)
from drperf.model.run import Measurement, Run
from drperf.model.samples import (
    Clock,
    MemorySample,
    Overhead,
    Reading,
    Readings,
    Samples,
    Suspicion,
    TimeSample,
    ValueSamples,
)
from drperf.model.settings import (
    Allowance,
    Command,
    ParityRule,
    Schedule,
    Settings,
    ThresholdRule,
    Thresholds,
)

__all__ = [
    "COMMAND_SUITE",
    "EXIT_STATUS",
    "PARITY_SUITE",
    "Acceptance",
    "Allowance",
    "Amount",
    "Benchmark",
    "Bytes",
    "Clock",
    "Command",
    "Comparison",
    "Conclusion",
    "Count",
    "Explanation",
    "Failure",
    "FailureKind",
    "Fraction",
    "Gpu",
    "GpuLoad",
    "Imported",
    "Labels",
    "Machine",
    "Measurement",
    "MemorySample",
    "Metric",
    "Overhead",
    "ParityRule",
    "Place",
    "Reading",
    "Readings",
    "Record",
    "Report",
    "Result",
    "Run",
    "Samples",
    "Schedule",
    "Seconds",
    "Settings",
    "Sha",
    "Shard",
    "Side",
    "Stack",
    "Status",
    "Suspicion",
    "ThresholdRule",
    "Thresholds",
    "TimeSample",
    "ValueSamples",
    "Verdict",
    "Workload",
    "conclude",
]
