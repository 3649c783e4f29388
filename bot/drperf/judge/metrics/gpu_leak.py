"""Bytes of tensors that each call keeps, as torch's allocator counts them."""

from drperf.judge.metrics.kinds import LeakMetric

# The floor is half of the allocator's smallest block, so that one scalar per call shows.
METRIC = LeakMetric(
    "gpu_leak",
    label="GPU leak per call",
    long_label="the GPU memory that each call keeps",
    unit="B",
    floor=256,
    default_threshold=0.1,
    peak="gpu_memory",
)
