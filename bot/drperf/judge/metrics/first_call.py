"""Seconds for the first call in a fresh process: lazy set-up, autotuning, compilation."""

from drperf.judge.metrics.kinds import FirstCallMetric

METRIC = FirstCallMetric(
    "first_call",
    label="first call",
    long_label="the first call in a fresh process",
    unit="s",
    floor=0.2,
    default_threshold=0.5,
)
