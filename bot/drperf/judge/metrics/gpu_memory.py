"""The most that torch's allocator held for tensors, over all devices."""

from drperf.judge.metrics.kinds import PeakMetric

# torch may round a large block up by as much as the floor.
METRIC = PeakMetric(
    "gpu_memory",
    label="GPU memory",
    long_label="peak GPU memory",
    unit="B",
    floor=2**20,
    device="gpu",
)
