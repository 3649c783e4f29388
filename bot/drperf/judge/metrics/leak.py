"""Bytes of host memory that each call keeps."""

from drperf.judge.metrics.kinds import LeakMetric

METRIC = LeakMetric(
    "leak",
    label="leak per call",
    long_label="the host memory that each call keeps",
    unit="B",
    floor=1024,
    default_threshold=0.1,
    peak="memory",
)
