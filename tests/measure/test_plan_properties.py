"""What holds for any history."""

import random
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from outcomes import MIB, NAME, POLICY, SOUND, failed, gpu_oom, passes, play, verdicts

from drperf.measure.plan import next_step, row_so_far
from drperf.measure.plan.attempts import Check, Pair
from drperf.measure.plan.history import Collected, History, Rule
from drperf.measure.plan.outcomes import Absent, BadStart, Failed, NoRoom, Skipped
from drperf.model import Allowance, Measurement, ParityRule
from seeded_examples import seeded

RULE = ParityRule(
    benchmark="a.py::a", baseline="a.py::b", limits={"time": Allowance(), "memory": Allowance()}
)
seeds = st.integers(0, 2**32)
schedules = st.sampled_from(["together", "one_at_a_time"])


def any_trouble(rng, side):
    return rng.choice(
        [
            *(failed(side, kind) for kind in ("error", "crash", "timeout", "oom", "shm", "disk")),
            failed(side, device="gpu"),
            gpu_oom(side),
            gpu_oom(side, beside_stranger=True),
            Skipped(side, "no data"),
            Absent(side),
        ]
    )


def any_world(seed):
    """A benchmark, and an executor that answers as it likes. It notes each step that it takes."""
    rng, steps = random.Random(seed), []
    mishaps, noise = rng.choice([0.1, 0.5, 0.9]), rng.choice([0, 0.5])
    habit = {side: any_trouble(rng, side) for side in ("base", "head")}

    def obstacle(side):
        return any_trouble(rng, side) if rng.random() < 0.15 else None

    def answer(attempt):
        sides = [attempt.part.code] if isinstance(attempt, Check) else []
        sides += attempt.lineup.parts if isinstance(attempt, Pair) else []
        troubles = [rng.choice([habit[side]] * 4 + [any_trouble(rng, side)]) for side in sides]
        if isinstance(attempt, Pair):
            troubles += [BadStart()] * attempt.quick
            troubles += [NoRoom("it is full")] * (not attempt.own_processes and rng.random() < 0.2)
        if troubles and rng.random() < mishaps:
            outcome = rng.choice(troubles)
        else:
            time, size = (rng.lognormvariate(0, noise) for _ in range(2))
            peaks = 100 * MIB, int(100 * MIB * size)
            outcome = passes((0.01, 0.01 * time), peaks, compiled=rng.random() < 0.2)(attempt)
        steps.append((attempt, outcome))
        return outcome

    obstacles = obstacle("head"), obstacle("base"), obstacle("base")
    return Collected(NAME, "together", *obstacles, rng.random() < 0.5), answer, steps


@seeded(300)
@given(seeds, schedules)
def test_every_history_ends_and_no_failure_is_blamed_on_one_try(seed, schedule):
    subject, answer, steps = any_world(seed)
    row, _ = play(then=answer, subject=replace(subject, schedule=schedule))
    Measurement.model_validate(row.model_dump())
    if row.status in ("new_failure", "broken_on_base"):
        last, _ = steps[-1]
        assert (last.purpose, last.part.code, last.part.files) == ("try_base", "base", "base")
        first = max((i for i, (each, _) in enumerate(steps) if isinstance(each, Pair)), default=0)
        tried = [(isinstance(a, Check) and a.purpose, found) for a, found in steps[first:]]
        on_base = [found for purpose, found in tried if purpose == "try_base"]
        assert all(isinstance(each, Failed) for each in on_base) == (row.status == "broken_on_base")
        if not subject.on_head:  # collecting repeats an error of loading
            tries = [f for purpose, f in tried if purpose != "try_base" and isinstance(f, Failed)]
            assert len(tries) >= 2 and {each.side for each in tries} == {"head"}
            assert not steps[first][0].quick and not tries[-1].is_runners_fault
            assert len(on_base) >= 2 or isinstance(on_base[-1], Skipped | Absent)
    if row.status == "compared":
        assert row.time and all(pair.base and pair.head for pair in row.time)
    if row.status in ("added", "fixed"):
        assert row.time[0].head


@seeded(60)
@given(seeds)
def test_a_run_that_is_cut_short_anywhere_blames_nobody_and_the_plan_has_no_memory(seed):
    subject, answer, steps = any_world(seed)
    play(then=answer, subject=subject)
    for count in range(len(steps)):
        history = History(subject, tuple(steps[:count]))
        assert next_step(history, POLICY) == steps[count][0]
        row = row_so_far(history, steps[count][0])
        assert row.status in ("unmeasured", "flaky") or (row.status == "compared" and row.time)


@seeded(60)
@given(seeds, schedules)
def test_every_history_of_a_parity_rule_ends(seed, schedule):
    row, attempts = play(then=any_world(seed)[1], subject=Rule("parity::it", RULE, schedule))
    assert all(isinstance(each, Pair) for each in attempts)
    assert (row.status == "compared") == (set(row.overheads) == {"base", "head"})


def mirrored_worlds(seed):
    """Two executors in which each side's code does what the other side's does in the other."""
    rng = random.Random(seed)
    slower, larger = rng.choice([1, 1.02, 1.5]), rng.choice([1, 2])
    kind, noise = rng.choice(["error", "crash", "timeout", "oom"]), rng.choice([0, 0.02, 0.3])
    # The first is broken, flaky or sound, and the second is sound unless both are broken.
    chances = rng.choice([(0, 0), (0, 0), (0.3, 0), (1, 0), (1, 1)])

    def world(first, second):
        luck = {first: random.Random(seed), second: random.Random(seed + 1)}
        chance = dict(zip((first, second), chances, strict=True))
        jitter = random.Random(seed)

        def answer(attempt):
            is_check = isinstance(attempt, Check)
            for side in [attempt.part.code] if is_check else attempt.lineup.parts:
                if luck[side].random() < chance[side]:
                    return failed(side, kind)
            wobble = 1 if is_check else jitter.lognormvariate(0, noise)
            time = {first: 0.01 * slower * wobble, second: 0.01}
            size = {first: 100 * MIB * larger, second: 100 * MIB}
            return passes((time["base"], time["head"]), (size["base"], size["head"]))(attempt)

        return answer

    return world("head", "base"), world("base", "head")


@seeded(150)
@given(seeds, schedules)
def test_swapping_the_sides_mirrors_the_result(seed, schedule):
    subject = replace(SOUND, schedule=schedule)
    one, other = (play(then=world, subject=subject)[0] for world in mirrored_worlds(seed))
    mirror = {"new_failure": "fixed", "worse": "better", "better": "worse"}
    assert other.status == mirror.get(one.status, one.status)
    if one.status in ("compared", "flaky"):
        assert verdicts(other) == {name: mirror.get(v, v) for name, v in verdicts(one).items()}
        assert [(p.base, p.head) for p in other.time] == [(p.head, p.base) for p in one.time]
        assert other.schedule == one.schedule
