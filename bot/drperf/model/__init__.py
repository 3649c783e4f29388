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
from drperf.model.costs import Cost, CostSample, Surroundings
from drperf.model.coverage import ChangedFunction, Coverage
from drperf.model.explanation import (
    PROCESSES,
    THREADS,
    Count,
    Explanation,
    Kernel,
    Place,
    Stack,
    frame_name,
)
from drperf.model.past import Drift, OnMain, Past, Trend, Visit, Walk
from drperf.model.record import (
    Amount,
    Bytes,
    Direction,
    Fraction,
    Record,
    Seconds,
    Sha,
    Side,
    Verdict,
)
from drperf.model.report import (
    EXIT_STATUS,
    Acceptance,
    Conclusion,
    Metric,
    Report,
    Result,
    conclude,
)
from drperf.model.run import Measurement, Run
from drperf.model.samples import (
    Average,
    Clock,
    GpuTimeSample,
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
    DirectionRule,
    Figure,
    ParityRule,
    Schedule,
    Script,
    Settings,
    ThresholdRule,
    Thresholds,
    Untouched,
    matches,
    script_titles,
)
