"""What a unit says about a figure, and what it does not."""

import pytest

from drperf.units.quantities import quantity_of


@pytest.mark.parametrize(
    ("written", "unit", "scale"),
    [
        ("it/s", "ops/s", 1),
        ("ops/ms", "ops/s", 1e3),
        ("Mops/s", "ops/s", 1e6),
        ("tokens per minute", "tokens/s", 1 / 60),
        ("samples_per_second", "samples/s", 1),
        ("samplesPerSecond", "samples/s", 1),
        ("GiB/s", "B/s", 2**30),
        ("Mops", "ops/s", 1e6),
        ("GHz", "ops/s", 1e9),
        ("kfps", "frames/s", 1e3),
        ("Mbps", "B/s", 125_000),
        ("TFLOPS", "flop/s", 1e12),
        ("PFLOP/s", "flop/s", 1e15),
        ("TFLOPs/s/GPU", "flop/s/GPU", 1e12),
        ("TFLOPS per GPU", "flop/s/GPU", 1e12),
        ("tokens/s/GPU", "tokens/s/GPU", 1),
        ("tokens / GPU / sec", "tokens/s/GPU", 1),
        ("tokens/(s·GPU)", "tokens/s/GPU", 1),
        ("tokens per GPU-hour", "tokens/s/GPU", 1 / 3600),
        ("samples per second per device", "samples/s/device", 1),
        ("tokens_per_sec_per_gpu", "tokens/s/gpu", 1),
        ("img/sec (8 GPUs)", "img/s", 1),
        ("req/s, median", "req/s", 1),
        ("speed (tokens/s)", "tokens/s", 1),
        ("QPS/core", "queries/s/core", 1),
        ("sustained QPS", "queries/s", 1),
        ("rows/100 ms", "rows/s", 10),
        ("tokens·s⁻¹", "tokens/s", 1),
        ("s^-1", "ops/s", 1),
        ("per second", "ops/s", 1),
        ("ns/day", "ns/s", 1 / 86400),
    ],
)
def test_anything_per_time_is_a_rate(written, unit, scale):
    quantity, factor = quantity_of(written)
    assert (quantity.unit, quantity.better, factor) == (unit, "higher", pytest.approx(scale))


@pytest.mark.parametrize(
    ("written", "unit", "scale"),
    [
        ("ns/iter", "s", 1e-9),
        ("μs", "s", 1e-6),
        ("Milliseconds", "s", 1e-3),
        ("s/it", "s", 1),
        ("seconds per step", "s", 1),
        ("ms/token/GPU", "s", 1e-3),
        ("ms/op (min)", "s", 1e-3),
        ("ms per micro-batch", "s", 1e-3),
        ("ms per second of audio", "s", 1e-3),
        ("s/hour of audio", "s", 1),
        ("GPU-hours", "s", 3600),
        ("latency [ms]", "s", 1e-3),
        ("B/op", "B", 1),
        ("Megabytes", "B", 1e6),
        ("allocs/op", "allocs/op", 1),
        ("J/token", "J/token", 1),
    ],
)
def test_a_time_a_size_or_another_resource_is_a_cost(written, unit, scale):
    quantity, factor = quantity_of(written)
    assert (quantity.unit, quantity.better, factor) == (unit, "lower", pytest.approx(scale))


@pytest.mark.parametrize(
    "written",
    [
        *("", "%", "x", "/", "points", "accuracy", "F1 score", "loss", "error rate", "tokens/$"),
        *("score (min)", "item(s)", "seconds saved", "failed ops", "ops/call", "GFLOPs"),
    ],
)
def test_nothing_else_has_a_direction(written):
    quantity, factor = quantity_of(written)
    assert (quantity.unit, quantity.better, factor) == (written, None, 1)
