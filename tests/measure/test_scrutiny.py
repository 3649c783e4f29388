"""When the plan asks for a closer look at a cost, and how long a leak is watched."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from outcomes import NAME, PASS, SOUND, play, verdicts

from drperf.measure.execute import scrutinising
from drperf.measure.plan.attempts import Pair, Scrutiny
from drperf.measure.plan.history import History
from drperf.measure.plan.outcomes import Scrutinised
from drperf.model import Cost, CostSample, Surroundings


def costing(unfinished=(), calls=50, **amounts):
    """Pairs pass with these costs, each base's and head's, and a scrutiny finds the same."""
    costs = {
        side: {name: Cost(amount=both[i], calls=calls) for name, both in amounts.items()}
        for i, side in enumerate(("base", "head"))
    }
    left = {"base": Surroundings(unfinished=[0]), "head": Surroundings(unfinished=unfinished)}

    def answer(attempt):
        if isinstance(attempt, Scrutiny):
            sides = {name: {side: costs[side][name] for side in costs} for name in attempt.metrics}
            return Scrutinised({n: CostSample(**s, scrutiny=True) for n, s in sides.items()})
        passed = PASS(attempt)
        readouts = {
            side: replace(each, costs=costs[side], surroundings=left[side])
            for side, each in passed.readouts.items()
        }
        return replace(passed, readouts=readouts)

    return answer


def test_unchanged_costs_ride_on_the_pairs_that_time_needs():
    row, attempts = play(then=costing(first_call=(3, 3), leak=(0, 20), gpu_leak=(0, 0)))
    assert attempts == play(then=PASS)[1]
    assert verdicts(row) == dict.fromkeys(["time", "memory", "first_call", "leak"], "unchanged")


def test_suspicions_are_confirmed_last_and_a_first_call_never_in_a_fork():
    row, attempts = play(then=costing(first_call=(0.1, 3), leak=(0, 100_000)))
    assert [type(each) for each in attempts] == [Pair] * 3 + [Scrutiny] * 3
    assert [(each.metrics, each.files) for each in attempts[3:]] == [
        *[(("first_call",), None)] * 2,
        (("leak",), ("test_it.py",)),
    ]
    assert (verdicts(row)["first_call"], verdicts(row)["leak"]) == ("worse", "worse")


def test_a_scrutiny_that_fails_blames_nobody_and_is_not_repeated():
    row, _ = play(*[costing(leak=(0, 100_000))] * 3, Scrutinised({}))
    assert (row.status, verdicts(row)["leak"]) == ("compared", "inconclusive")


def test_work_that_piles_up_is_not_taken_for_a_leak():
    row, attempts = play(then=costing(unfinished=[1], leak=(0, 5000)))
    assert len(attempts) == 3 and "leak" not in verdicts(row)


@pytest.mark.parametrize(("in_short_pairs", "stretch"), [(0, 50), (10_000, 10)])
def test_a_stretch_is_longer_than_any_pair_that_missed_the_leak(in_short_pairs, stretch):
    long, short = costing(calls=40, leak=(0, 10_000)), costing(calls=8, leak=(0, in_short_pairs))
    _, attempts = play(long, then=short)
    assert attempts[-1].calls == stretch


def watch(monkeypatch, base, head, seconds, *, size=100_000, limit=None, brief=False):
    """Each side keeps `size` bytes of a call that takes `seconds`, until it has that many."""
    made = {"base": 0, "head": 0}
    clock = SimpleNamespace(monotonic=lambda: seconds * sum(made.values()))

    def opened(pool, scrutiny, side, limits):
        def count_kept(count):
            entries = max(0, min(count, {"base": base, "head": head}[side] - made[side]))
            made[side] += count
            return {"leak": Cost(amount=size * entries / count, calls=count)}

        facts = {
            "limits": SimpleNamespace(memory=limit),
            "opened": SimpleNamespace(resident=0, in_steps=False),
        }
        return SimpleNamespace(count_kept=count_kept, gpu=None, **facts)

    monkeypatch.setattr(scrutinising, "time", clock)
    monkeypatch.setattr(scrutinising, "_open", opened)
    scrutiny = Scrutiny(NAME, History(SOUND).lineup, ("leak",), None, 8, size, brief)
    found = scrutinising.scrutinise(SimpleNamespace(stop=int), scrutiny, None).samples["leak"]
    return (found.base.amount, found.head.amount), made


ENDLESS = 10**9


@pytest.mark.parametrize(
    ("base", "head", "seconds", "expected"),
    [
        (0, ENDLESS, 0.00001, (0, 100_000)),
        (0, ENDLESS, 0.1, (0, 100_000)),
        (0, 128, 0.1, (0, 0)),
        (0, 1000, 0.01, (0, 0)),
        (0, 2000, 0.00001, (0, 0)),
        (128, ENDLESS, 0.01, (0, 100_000)),
        (ENDLESS, ENDLESS, 0.01, (100_000, 100_000)),
        (1000, 1000, 0.1, (100_000, 100_000)),  # neither is full, which is no difference
    ],
)
def test_a_watch_tells_a_cache_that_stops_from_a_leak(monkeypatch, base, head, seconds, expected):
    amounts, made = watch(monkeypatch, base, head, seconds)
    assert amounts == expected
    assert made["head"] * seconds < 25 and made["head"] * 100_000 < 650 * 2**20


def test_a_watch_stays_well_within_the_memory_limit(monkeypatch):
    amounts, made = watch(monkeypatch, 0, ENDLESS, 0.001, size=10**7, limit=10**9)
    assert amounts == (0, 10**7) and made["head"] * 10**7 < 0.3 * 10**9


def test_a_leak_that_both_sides_have_is_watched_briefly(monkeypatch):
    _, made = watch(monkeypatch, ENDLESS, ENDLESS, 0.01, brief=True)
    assert made["base"] == made["head"] < 250
