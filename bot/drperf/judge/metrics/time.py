"""Seconds for one call."""

from drperf.judge.metrics.kinds import TimeMetric

METRIC = TimeMetric("time", label="time", unit="s")
