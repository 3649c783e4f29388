import pytest

from drperf.measure.execute.turns import Turns
from drperf.measure.plan.outcomes import Pace


@pytest.mark.parametrize(
    ("calls", "block", "long", "rounds"),
    [
        (1000, 0.002, True, 8),
        (1, 0.002, False, 8),
        (4, 0.002, True, 64),
        (1, 0.003, True, 128),
        (1, 0.02, True, 64),
        (1, 0.5, True, 20),  # or a stall on every 20th step would never be met
        (1, 0.5, False, 4),
        (1, 30, True, 1),
    ],
)
def test_rounds_in_a_pair(calls, block, long, rounds):
    assert Turns(Pace(calls, block), long=long, alternating=True).rounds == rounds
