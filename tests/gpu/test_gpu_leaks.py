"""Tensors that each call keeps, on the simulated card."""

from simulated_runner import Runner, row_of

CASES = """
    import collections
    kept, recent = [], collections.deque(maxlen=400)
    def case_leaks(): return lambda: (launch(0.005), {0} and kept.append(Buffer(1)), Buffer(1))
    def case_caches(): return lambda: (launch(0.005), {0} and recent.append(Buffer(1)), Buffer(1))
"""


def test_a_leak_on_the_gpu_is_flagged_before_it_fills_the_card_but_not_a_cache(tmp_path):
    runner = Runner(tmp_path)
    outcome = runner.compare(CASES.format(False), CASES.format(True), "--threshold", "50000%")
    leak = outcome.rows[row_of("leaks")]["metrics"]["gpu_leak"]
    assert (leak["verdict"], leak["base"], leak["head"]) == ("worse", 0, 2**20)
    assert outcome.verdict(row_of("caches"), "gpu_leak") == "unchanged"
