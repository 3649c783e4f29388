"""How many pairs a benchmark gets and of what kind, on lists of outcomes."""

import itertools
from dataclasses import replace

import pytest
from outcomes import MIB, POLICY, SOUND, passes, play, verdicts

from drperf.judge.metrics.kinds import Probed
from drperf.judge.rule import FEWEST_PAIRS, MOST_PAIRS
from drperf.measure.plan.attempts import Pair, Recompile
from drperf.measure.plan.outcomes import Measured, Pace, Readout
from drperf.model import GpuLoad


def in_turn(*answers):
    cycle = itertools.cycle(answers)
    return lambda attempt: next(cycle)(attempt)


def test_the_first_pair_starts_in_full_and_later_ones_use_what_it_learned():
    row, pairs = play(then=passes(used_gpu=True))
    assert (row.status, set(verdicts(row).values())) == ("compared", {"unchanged"})
    assert [(pair.first, pair.files, pair.pace, pair.expects_gpu) for pair in pairs] == [
        (True, None, Pace(), False),
        *[(False, ("test_it.py",), Pace(1, 0.01), True)] * (FEWEST_PAIRS - 1),
    ]
    assert pairs[0].long


def test_a_noisy_benchmark_gets_more_pairs_up_to_a_limit():
    row, pairs = play(then=in_turn(passes(time=(0.001, 0.002)), passes(time=(0.002, 0.001))))
    assert (len(pairs), verdicts(row)["time"]) == (MOST_PAIRS, "inconclusive")
    assert len(row.memory) == FEWEST_PAIRS


def test_calibrating_takes_the_pairs_that_it_asks_for():
    row, _ = play(then=passes(), policy=replace(POLICY, exact_pairs=9))
    assert len(row.time) == 9


@pytest.mark.parametrize("metric", ["memory", "gpu_memory"])
def test_memory_is_flagged_only_after_full_starts(metric):
    row, pairs = play(then=passes(**{metric: (100 * MIB, 200 * MIB)}))
    assert verdicts(row)[metric] == "worse"
    assert [pair.quick for pair in pairs] == [False] * FEWEST_PAIRS


def test_memory_that_moves_with_the_order_is_measured_in_processes_of_its_own():
    charged, clear = passes(memory=(100 * MIB, 200 * MIB)), passes()
    row, pairs = play(charged, clear, charged, then=clear)
    assert [pair.own_processes for pair in pairs] == [False] * 3 + [True]
    assert (verdicts(row)["memory"], row.schedule) == ("unchanged", "together")
    assert [pair.alternated for pair in row.time] == [True] * 3


def test_an_unchanged_peak_is_not_worth_another_slow_pair():
    assert len(play(then=passes(time=None, seconds=100))[1]) == 1
    assert len(play(then=passes(time=None, seconds=1))[1]) == FEWEST_PAIRS


def test_a_noisy_figure_of_the_suites_own_gets_more_pairs():
    def scores(base, head):
        sides = {"base": base, "head": head}.items()
        return Measured({side: Readout({"score": Probed(v)}, {"score": "pt"}) for side, v in sides})

    assert len(play(then=scores(5, 5))[1]) == FEWEST_PAIRS
    row, pairs = play(*[scores(5, 9), scores(9, 5)] * (MOST_PAIRS // 2))
    assert (len(pairs), verdicts(row)) == (MOST_PAIRS, {"score": "inconclusive"})


def test_a_system_that_reports_no_memory_still_gets_a_time():
    row, _ = play(then=passes(memory=(0, 0)))
    assert verdicts(row) == {"time": "unchanged"}


@pytest.mark.parametrize(("later", "verdict"), [((0.01, 0.01), "unchanged"), ((1, 2), "worse")])
def test_a_change_in_compiled_code_must_survive_compiling_again(later, verdict):
    recompiled = []

    def answer(attempt):
        recompiled.extend([attempt] if isinstance(attempt, Recompile) else [])
        return passes(later if recompiled else (0.01, 0.02), compiled=True)(attempt)

    row, attempts = play(then=answer)
    assert (len(recompiled), verdicts(row)["time"]) == (1, verdict)
    assert len(row.time) == len(attempts) - attempts.index(recompiled[0]) - 1


def test_unchanged_compiled_code_is_not_compiled_again():
    assert all(isinstance(each, Pair) for each in play(then=passes(compiled=True))[1])


@pytest.mark.parametrize("suspicion", ["throttling", "contention"])
@pytest.mark.parametrize(("head", "verdict"), [(0.011, "inconclusive"), (0.2, "worse")])
def test_suspect_samples_flag_only_a_gross_change(suspicion, head, verdict):
    row, _ = play(then=passes((0.01, head), suspicion=suspicion))
    assert verdicts(row)["time"] == verdict


def test_the_row_has_the_fullest_that_head_left_the_card():
    loads = [GpuLoad(base=1, head=size, capacity=9) for size in (5, 8, 6)]
    row, _ = play(*(passes(gpu_load=load) for load in loads))
    assert row.gpu_load == loads[1]


def test_a_schedule_that_the_user_chose_holds_from_the_first_pair():
    row, pairs = play(then=passes(), subject=replace(SOUND, schedule="one_at_a_time"))
    assert row.schedule == "one_at_a_time"
    assert all(pair.own_processes for pair in pairs)
    assert all(sample.alone for sample in row.memory)


@pytest.mark.parametrize(("head", "fresh"), [(0.01, False), (0.02, True), (0.005, True)])
def test_a_change_in_sight_asks_for_fresh_fork_servers(head, fresh):
    _, attempts = play(then=passes(time=(0.01, head)))
    assert {pair.fresh_server for pair in attempts[1:]} == {fresh}
