import pytest

from drperf.measure.execute.turns import Turns, calls_back_to_back
from drperf.measure.plan.outcomes import Pace


@pytest.mark.parametrize(
    ("calls", "block", "long", "rounds"),
    [
        (1000, 0.002, True, 12),
        (1, 0.002, False, 12),
        (1, 0.01, False, 8),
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


@pytest.mark.parametrize("step", [0.001, 0.01, 0.08, 0.25, 0.4])
def test_most_of_a_lost_overlap_shows_in_a_devices_block(step):
    """The host takes 40% of a step. Only a block's first call cannot hide that."""
    calls = calls_back_to_back(1.4 * step)
    assert 1.4 * step / (step + 0.4 * step / calls) > 1.27
