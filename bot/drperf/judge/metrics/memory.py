"""The most resident memory on the host, child processes included."""

from drperf.judge.memory import NOISE_FLOOR
from drperf.judge.metrics.kinds import PeakMetric

METRIC = PeakMetric(
    "memory",
    label="peak memory",
    long_label="peak host memory",
    unit="B",
    floor=NOISE_FLOOR,
    device="host",
    counts_imports=True,
)
