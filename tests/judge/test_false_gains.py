import pytest

from drperf.judge.cautions import cautions_about
from drperf.model import Measurement, Metric


@pytest.mark.parametrize(
    ("base", "head", "verdict", "cautioned"),
    [
        (64, 16, "better", True),
        (64, 64, "better", False),
        (1.5, 3.1, "better", False),
        (64, 16, "unchanged", False),
    ],
)
def test_a_gain_beside_another_whole_number_label_may_be_less_work(base, head, verdict, cautioned):
    labels = {"base": {"batch": base}, "head": {"batch": head}}
    row = Measurement(id="it", status="compared", extra_info=labels)
    time = Metric(unit="s", base=2, head=1, ratio=0.5, verdict=verdict)
    expected = ("Its label batch went from 64 to 16, so it may be doing less work.",)
    assert cautions_about(row, {"time": time}) == expected * cautioned


@pytest.mark.parametrize("head", [0, -0.5])
def test_a_time_that_is_not_positive_is_no_gain(head):
    value = Metric(unit="s", base=0.5, head=head, verdict="better")
    (caution,) = cautions_about(Measurement(id="it", status="compared"), {"value": value})
    assert "is no gain" in caution
