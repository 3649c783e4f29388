import gc

import pytest


@pytest.fixture(autouse=True)
def garbage_is_collected_between_tests():
    """Some inputs exhaust the stack, and a finalizer that ran just then would fail their test."""
    gc.disable()
    yield
    gc.enable()
