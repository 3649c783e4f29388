"""Whose failure it is, on lists of outcomes."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from outcomes import MIB, NAME, PASS, POLICY, SOUND, failed, gpu_oom, passes, play, sides, verdicts

from drperf.judge.cautions import cautions_about
from drperf.judge.rule import FALSE_ALARM_RATE
from drperf.measure.ledger import Ledger
from drperf.measure.plan import next_step, row_so_far
from drperf.measure.plan.attempts import Check, Pair, Part
from drperf.measure.plan.history import History
from drperf.measure.plan.outcomes import Absent, BadStart, NoRoom, Skipped
from drperf.model import OnMain

HEAD, BASE = failed("head"), failed("base")
HANG = failed("head", "timeout", seconds=600)
EDITED = replace(SOUND, files_changed=True)


def checks(attempts):
    return [(each.purpose, each.part.code) for each in attempts if isinstance(each, Check)]


def tries(attempts):
    """On head, the pair included, and on base."""
    counts = Counter(side for _, side in checks(attempts))
    return counts["head"] + 1, counts["base"]


def test_head_is_blamed_once_its_oom_repeats_and_base_passes():
    on_base = passes(gpu_memory=(50 * MIB, 0))
    row, attempts = play(*[gpu_oom("head")] * 2, on_base, on_base, *[gpu_oom("head"), on_base] * 3)
    assert set(checks(attempts)) == {("repeat", "head"), ("try_base", "base")}
    assert (row.status, row.failure.kind, row.time) == ("new_failure", "oom", ())
    assert [(each.base, each.head) for each in row.gpu_memory] == [(50 * MIB, None)]
    assert row.note == (
        "It failed all 5 tries on head and none of 5 on base; equally flaky code would do so "
        "at most 1 time in 252."
    )


@pytest.mark.parametrize(("suite_size", "each"), [(1, 5), (20, 7), (50_000, 12)])
def test_a_larger_suite_needs_more_tries(suite_size, each):
    row, attempts = play(then=sides(head=[HEAD]), policy=replace(POLICY, suite_size=suite_size))
    assert (row.status, tries(attempts)) == ("new_failure", (each, each))


@pytest.mark.parametrize(("kind", "fewest"), [("error", 3), ("crash", 3), ("timeout", 2)])
def test_a_failure_that_is_dear_to_repeat_gets_the_fewest_tries(kind, fewest):
    row, attempts = play(then=sides(head=[failed("head", kind, seconds=600)]))
    assert (row.status, row.failure.kind, tries(attempts)[0]) == ("new_failure", kind, fewest)
    assert tries(attempts)[1] > fewest  # base's are cheap, and shorten the odds


def test_a_short_budget_is_not_spent_on_tries():
    slow = failed("head", "oom", seconds=3)
    row, attempts = play(then=sides(head=[slow]), policy=replace(POLICY, budget=60))
    assert (row.status, tries(attempts)[0]) == ("new_failure", 2)


def test_a_failure_that_another_benchmark_has_confirmed_gets_two_tries_on_each_side():
    policy = replace(POLICY, confirmed=(HEAD,))
    row, attempts = play(then=sides(head=[HEAD]), policy=policy)
    assert (row.status, tries(attempts)) == ("new_failure", (2, 2))
    assert row.note == "It failed all 2 tries on head and none of 2 on base."
    _, attempts = play(then=sides(head=[failed("head", message="another")]), policy=policy)
    assert tries(attempts) == (5, 5)


def test_one_that_is_flaky_on_main_gets_all_its_tries_and_is_not_excused():
    subject, policy = (
        replace(SOUND, on_main=OnMain(flaky_runs=1)),
        replace(POLICY, confirmed=(HEAD,)),
    )
    row, attempts = play(then=sides(head=[HEAD]), subject=subject, policy=policy)
    assert (row.status, tries(attempts), row.history) == ("new_failure", (5, 5), subject.on_main)


def test_one_that_is_noisy_on_main_gets_more_rounds_from_its_second_pair():
    for noise in (None, 0.1):
        _, attempts = play(then=PASS, subject=replace(SOUND, on_main=OnMain(noise=noise)))
        assert [pair.thorough for pair in attempts[:2]] == [False, bool(noise)]


def test_the_ledger_remembers_a_confirmed_failure():
    ledger, answer = Ledger(POLICY), sides(head=[HEAD])
    for name in ("a.py::first", "a.py::second"):
        ledger.enter(History(replace(SOUND, name=name)))
        while upcoming := ledger.upcoming([name]):
            ledger.record(upcoming[0], answer(upcoming[0]))
    assert [row.status for row in ledger.rows()] == ["new_failure"] * 2
    assert [len(history.steps) for history in ledger.histories.values()] == [10, 4]


def test_base_gets_the_most_calls_that_it_took_head_to_fail():
    late, early = failed("head", blocks=(1, 8, 8)), failed("head", blocks=(1,))
    _, attempts = play(then=sides(head=[late, early]))
    assert {each.failed.blocks for each in attempts[1:]} == {(1, 8, 8)}


@pytest.mark.parametrize(
    ("on_base", "status", "note"),
    [
        (BASE, "broken_on_base", None),
        (failed("base", message="another"), "broken_on_base", "On base: another"),
        (Absent("base"), "new_failure", "This pull request adds it."),
        (Skipped("base", "no data"), "new_failure", None),
        (failed("base", "disk"), "unmeasured", None),
        (gpu_oom("base", beside_stranger=True), "unmeasured", "Something else was using the GPU."),
    ],
)
def test_what_base_does_decides_heads_failure(on_base, status, note):
    row, _ = play(then=sides(head=[HEAD], base=[on_base]))
    assert (row.status, row.note) == (status, note)
    assert (row.base_failure is not None) == (note == "On base: another")


def test_base_gets_as_many_tries_as_head_and_more_if_it_fails_otherwise():
    assert tries(play(then=sides(head=[HEAD], base=[BASE]))[1]) == (3, 3)
    assert tries(play(then=sides(head=[failed("head", "oom")], base=[BASE]))[1]) == (2, 6)


@pytest.mark.parametrize("kind", ["oom", "error", "timeout"])
@pytest.mark.parametrize("mishaps", [1, 2, 3])
def test_a_mishap_on_base_does_not_excuse_a_head_that_always_fails(kind, mishaps):
    mishap = failed("base", message="ConnectionError")
    row, _ = play(then=sides(head=[failed("head", kind)], base=[*[mishap] * mishaps, None]))
    assert (row.status, row.failure.kind) == ("new_failure", kind)
    assert f"{mishaps} of " in row.note and row.note.endswith("On base: ConnectionError")


def test_a_head_that_never_passes_beside_a_base_that_seldom_does_is_neither_blamed_nor_cleared():
    row, _ = play(then=sides(head=[HEAD], base=[None, BASE]))
    assert (row.status, row.time) == ("flaky", ())


@pytest.mark.parametrize("chance", [0.2, 0.5, 0.7])
def test_equally_flaky_code_is_seldom_blamed(chance):
    rng = random.Random(0)

    def world():
        luck = {side: [rng.random() < chance for _ in range(400)] for side in ("head", "base")}
        return sides(**{s: [failed(s) if bad else None for bad in luck[s]] for s in luck})

    statuses = Counter(play(then=world())[0].status for _ in range(300))
    assert statuses["new_failure"] <= FALSE_ALARM_RATE * statuses.total()
    assert statuses["flaky"] > 150


@pytest.mark.parametrize("side", ["base", "head"])
@pytest.mark.parametrize("kind", ["shm", "compiler", "disk", "driver"])
def test_the_runners_fault_is_neither_sides(side, kind):
    row, _ = play(failed(side, kind), failed(side, kind))
    assert (row.status, row.failure.kind) == ("unmeasured", kind)


def test_an_oom_beside_a_stranger_is_nobodys_verdict():
    row, _ = play(gpu_oom("head"), gpu_oom("head", beside_stranger=True))
    assert (row.status, row.note) == ("unmeasured", "Something else was using the GPU.")


def test_a_kernels_error_that_blocking_launches_hide_is_repeated_without_them():
    race = failed("head", device="gpu")

    def answer(attempt):
        hidden = isinstance(attempt, Check) and (attempt.blocking or attempt.part.code == "base")
        return PASS(attempt) if hidden else race

    row, attempts = play(then=answer)
    assert [each.blocking for each in attempts[1:6]] == [True, False, True, False, False]
    assert row.status == "new_failure"


@pytest.mark.parametrize("side", ["base", "head"])
def test_a_failure_that_does_not_repeat_is_flaky_and_still_gets_a_verdict(side):
    row, _ = play(failed(side), failed(side), PASS, then=passes(time=(0.01, 0.02)))
    assert (row.status, verdicts(row)["time"]) == ("flaky", "worse")
    assert row.note == f"It failed on {side}, then passed in a fresh process."


def test_a_head_that_fails_in_every_second_process_is_judged_by_the_others():
    processes = iter(range(1000))
    slow = passes(time=(0.01, 0.1))
    row, _ = play(then=lambda attempt: slow(attempt) if next(processes) % 2 else HEAD)
    assert (row.status, row.schedule, verdicts(row)["time"]) == ("flaky", "together", "worse")
    assert row.note == "It failed in 3 of 6 pairs: 3 on head and none on base."
    assert cautions_about(row, {}) == (
        "It failed 3 times on head and never on base, so it may be newly flaky.",
    )


@pytest.mark.parametrize("outcomes", [[HEAD, PASS], [HEAD, PASS, HEAD, BASE, PASS]])
def test_one_flake_or_one_on_each_side_is_not_put_down_to_the_change(outcomes):
    row, _ = play(*outcomes, then=PASS)
    assert (row.status, cautions_about(row, {})) == ("flaky", ())


def test_sides_that_are_as_flaky_apart_go_back_to_taking_turns():
    row, attempts = play(HEAD, PASS, *[HEAD] * 5, HEAD, PASS, HEAD, then=PASS)
    assert [each.lineup.schedule for each in attempts[7:10:2]] == ["one_at_a_time", "together"]
    assert (row.status, row.schedule, verdicts(row)["time"]) == ("flaky", "together", "unchanged")


@pytest.mark.parametrize(("seconds", "failures"), [(0, 41), (50, 5)])
def test_sampling_past_flakes_ends_when_they_are_too_many_or_too_dear(seconds, failures):
    flake = failed("head", seconds=seconds)
    row, attempts = play(flake, PASS, PASS, then=flake)  # one failure follows a quick start
    assert (row.status, len(row.time), len(attempts)) == ("flaky", 1, failures + 2)


@pytest.mark.parametrize(
    "outcomes",
    [
        [NoRoom("both do not fit")],
        [PASS, NoRoom("both do not fit")],
        [gpu_oom("head"), PASS],
        [failed("base", "oom"), PASS],
        [failed("head", "shm"), PASS],
        [failed("head", needs_gpu_room=True), PASS],
        [HEAD, PASS, BASE, PASS, HEAD, BASE, HEAD, BASE],
        [HANG, PASS, HANG],
    ],
)
def test_sides_that_cannot_share_the_machine_run_one_at_a_time(outcomes):
    row, attempts = play(*outcomes, then=PASS)
    assert (row.status, row.schedule, row.failure) == ("compared", "one_at_a_time", None)
    assert all(each.own_processes for each in attempts[len(outcomes) :])
    assert not any(pair.alternated for pair in row.time)


@pytest.mark.parametrize("trouble", [HEAD, BASE, Absent("head"), Skipped("base", ""), BadStart()])
def test_trouble_after_a_quick_start_is_nobodys_and_brings_full_starts(trouble):
    row, attempts = play(PASS, trouble, then=PASS)
    assert (row.status, row.failure, checks(attempts)) == ("compared", None, [])
    assert [each.quick for each in attempts] == [False, True] + [False] * (len(attempts) - 2)


@pytest.mark.parametrize(
    ("on_base", "status", "note"),
    [
        ([BASE] * 6, "fixed", None),
        ([Absent("base")], "added", None),
        ([Skipped("base", "too old")], "added", "Skipped on base: too old"),
    ],
)
def test_where_base_cannot_run_it_head_must_still_pass(on_base, status, note):
    row, attempts = play(*on_base, PASS)
    assert (row.status, row.note, list(attempts[-1].lineup.parts)) == (status, note, ["head"])
    assert row.failure == (BASE.failure if status == "fixed" else None)
    assert (row.time[0].base, len(row.time[0].head)) == ((), 20)
    row, _ = play(*on_base, HEAD, HEAD, HEAD, then=on_base[0])
    assert row.status == ("broken_on_base" if status == "fixed" else "new_failure")


def test_where_base_cannot_run_heads_files_both_run_bases_or_else_their_own():
    row, attempts = play(BASE, BASE, BASE, PASS, then=PASS, subject=EDITED)
    assert (row.status, row.workload) == ("compared", "base")
    assert attempts[3].lineup.parts == {"head": Part(NAME, "head", "head")}
    assert all(pair.base for pair in row.time)
    row, _ = play(BASE, BASE, BASE, PASS, HEAD, HEAD, HEAD, then=PASS, subject=EDITED)
    assert (row.status, row.workload) == ("compared", "own")


def test_an_edit_that_breaks_the_benchmark_on_both_sides_is_the_changes_failure():
    row, attempts = play(then=sides(head=[HEAD]), subject=EDITED)
    assert (row.status, attempts[-1].part) == ("new_failure", Part(NAME, "base", "base"))


@pytest.mark.parametrize("runs_on_base", [True, False])
def test_a_skip_is_new_if_base_runs_the_same_files(runs_on_base):
    skip = Skipped("head", "no device", runs_on_base=runs_on_base)
    shared = None if runs_on_base else Skipped("base", "no device")
    on_import = replace(
        SOUND, on_head=Skipped("head", "no device"), on_base_with_heads_files=shared
    )
    for row, _ in (play(skip), play(subject=on_import)):
        assert (row.status, row.note, row.newly_skipped) == ("skipped", "no device", runs_on_base)


def test_an_id_that_head_lacks_is_removed_unless_head_listed_it():
    assert play(subject=replace(SOUND, on_head=Absent("head")))[0].status == "removed"
    assert play(Absent("head"))[0].status == "unmeasured"


@pytest.mark.parametrize(
    ("on_base", "status"),
    [(PASS, "new_failure"), (BASE, "broken_on_base"), (failed("base", "disk"), "unmeasured")],
)
def test_a_benchmark_that_head_cannot_load_is_tried_on_base(on_base, status):
    row, attempts = play(then=on_base, subject=replace(SOUND, on_head=replace(HEAD, streak=6)))
    assert row.status == status
    assert len({each.shared_as for each in attempts}) == len(attempts)


def test_a_mishap_on_base_does_not_excuse_a_head_that_cannot_load():
    subject = replace(SOUND, on_head=replace(HEAD, streak=6))
    assert play(BASE, then=PASS, subject=subject)[0].status == "new_failure"


@pytest.mark.parametrize(
    ("on_head", "on_base", "status"),
    [
        (HEAD, Absent("base"), "new_failure"),
        (HEAD, BASE, "broken_on_base"),
        (failed("head", "compiler"), BASE, "unmeasured"),
    ],
)
def test_a_file_that_does_not_load_has_a_row(on_head, on_base, status):
    subject = replace(SOUND, on_head=on_head, on_base=on_base, whole_file=True)
    assert play(subject=subject)[0].status == status


def test_a_failure_that_is_still_being_checked_is_no_pass_and_no_blame():
    history = History(SOUND)
    for answer in (PASS, lambda _: BadStart(), lambda _: HEAD):
        pair = next_step(history, POLICY)
        assert isinstance(pair, Pair)
        history = history.then(pair, answer(pair))
    row = row_so_far(history, next_step(history, POLICY))
    assert (row.status, row.failure) == ("unmeasured", HEAD.failure)


def test_a_flake_counts_only_against_the_lineup_that_had_it():
    row, _ = play(HEAD, PASS, BASE, BASE, BASE, then=PASS, subject=EDITED)
    assert (row.status, row.workload, row.failure) == ("compared", "base", None)
    row, _ = play(HEAD, PASS, *[BASE] * 6, PASS)
    assert (row.status, row.failure) == ("fixed", BASE.failure)
