"""Levels, steps and drift, from comparisons whose figures are given."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from drperf.history.entries import tracked_metric
from drperf.history.findings import Findings
from drperf.history.series import Series, Tally
from drperf.history.timeline import FOUND
from drperf.judge.rule import SERIES_LENGTH
from drperf.judge.timing import judge_time
from drperf.model import TimeSample
from drperf.report.history.words import release_notes
from made_up_history import ID, Main, row

UNTOUCHED = {"id": ID, "status": "skipped", "untouched": True}


def levels(main):
    course = main.course()
    return dict(zip(course.places.tolist(), np.round(course.levels, 2).tolist(), strict=True))


def test_eight_commits_of_two_percent_are_drift_and_no_step():
    course = Main(releases={0: "v1.0"}).chain(*[1.02] * 8).course()
    assert (course.drift.since, course.drift.verdict, course.steps) == ("v1.0", "worse", ())
    assert course.drift.ratio == pytest.approx(1.02**8, abs=1e-3)
    assert course.drift.interval == pytest.approx((1.14, 1.205), abs=2e-3)


def test_a_step_lands_on_its_commit_with_its_pull_request():
    (step,) = (main := Main().chain(1, 1, 1.4, 1)).course().steps
    assert (step.commit, step.commits, step.pull, step.verdict) == (main.sha(3), 1, 103, "worse")
    assert levels(main) == {0: 1, 1: 1, 2: 1, 3: 1.4, 4: 1.4}


def test_a_runner_half_as_fast_moves_the_values_alone():
    course = Main().chain(1, 1).chain(1, 1, start=2, value=0.02).course()
    assert course.values.tolist() == [0.01, 0.01, 0.01, 0.02, 0.02]
    assert (course.drift.ratio, course.drift.verdict, course.steps) == (1, "unchanged", ())


def test_errors_that_have_added_up_are_no_verdict_and_an_anchor_takes_them_out():
    main = Main().chain(*[1.008] * 20, error=0.02)
    assert (main.course().drift.verdict, levels(main)[20]) == ("inconclusive", 1.17)
    main.compare(0, 20, row(1.0), anchor=True)
    assert (main.course().drift.verdict, set(levels(main).values())) == ("unchanged", {1})


def test_confirmed_drift_outlasts_the_errors_of_later_commits():
    main = Main().chain(1.025, 1.025, 1.025, 1.025).compare(0, 4, row(1.1), anchor=True)
    assert main.chain(*[1] * 4, start=4, error=0.02).course().drift.verdict == "worse"


def test_an_anchor_shows_what_the_footprints_missed_since_the_last_one():
    main = Main()
    for commit in range(1, 11):
        main.compare(commit - 1, commit, UNTOUCHED)
    assert (main.course().drift.verdict, set(levels(main).values())) == ("unchanged", {1})
    assert math.isnan(main.course().values[-1])
    main.compare(0, 5, row(1.0), anchor=True).compare(0, 10, row(1.3), anchor=True)
    assert (main.course().drift.verdict, levels(main)[5], levels(main)[10]) == ("worse", 1, 1.3)
    assert main.steps() == []


def test_a_skipped_commit_gives_a_range_until_it_is_filled():
    main = Main().chain(1).compare(1, 4, row(1.4))
    (step,) = main.course().steps
    assert (main.steps(), step.commits, step.pull) == ([(1, 4, 1.4)], 3, None)
    assert main.chain(1, 1.4, 1, start=1).steps() == [(2, 3, 1.4)]


def test_a_range_that_turns_out_gradual_is_no_step():
    assert Main().compare(0, 4, row(1.08)).chain(*[1.02] * 4).steps() == []


def test_runs_that_all_had_one_base_still_place_the_step():
    main = Main()
    for commit in (5, 2, 6, 1, 4, 3):
        main.compare(0, commit, row(1.4 if commit >= 4 else 1))
    assert main.steps() == [(3, 4, 1.4)]


@pytest.mark.parametrize("lost", [0, 1, 2, 3])
def test_a_damaged_file_costs_its_own_point_and_no_level(lost):
    main = Main().chain(1.1, 1.4, 1)
    truth = levels(main)
    del truth[lost]
    first = next(iter(truth.values()))
    assert levels(main.damage(lost)) == {at: round(level / first, 2) for at, level in truth.items()}
    assert main.steps() == [(0, 1, 1.1), (1, 2, 1.4)]
    (remark,) = main.timeline().remarks()
    assert main.sha(lost) in remark


def test_a_rename_goes_on_with_the_series_even_if_its_file_is_lost():
    main = Main().chain(1.2).compare(1, 2, row(1.1, id="new"), renamed={"new": ID})
    main.compare(2, 3, row(1, id="new"))
    for _ in range(2):
        (subject,) = Findings(main.timeline()).subjects()
        assert (subject.track.id, subject.track.formerly) == ("new", [ID])
        assert subject.courses[0].drift.ratio == pytest.approx(1.32)
        main.damage(2)


def test_an_edit_moves_the_value_and_not_the_level():
    main = Main().chain(1).compare(1, 2, row(1, value=5, edited=True))
    assert (levels(main), main.steps()) == ({0: 1, 1: 1, 2: 1}, [])


def test_a_gap_is_no_all_clear_until_it_is_bridged():
    main = Main(releases={0: "v1.0"}).chain(1)
    main.compare(1, 2, {"id": ID, "status": "new_failure"})
    assert main.timeline().tracks[ID].failing_since == 2
    main.compare(2, 3, row(None, status="fixed")).chain(1, start=3)
    assert (main.course().gaps, main.course().drift.verdict) == ((3,), "inconclusive")
    assert main.timeline().tracks[ID].failing_since is None
    main.compare(1, 3, row(1.5), partial=True)
    assert (main.course().gaps, main.course().drift.since) == ((), "v1.0")
    assert main.steps() == [(1, 3, 1.5)]


def test_drift_is_since_the_release_before_the_last_point_or_since_what_is_asked():
    main = Main(releases={0: "v1.0", 2: "v2.0", 4: "v3.0"}).chain(1.5, 1, 1.2, 1)
    assert (main.course().drift.since, main.course().drift.ratio) == ("v2.0", 1.2)
    course = main.course(since=(1, "asked"))
    assert (course.drift.since, course.levels[0], len(course.steps)) == ("asked", 1, 1)


def test_a_release_that_was_never_tracked_is_reached_by_its_anchor():
    main = Main(releases={2: "v1.0"}, start=()).compare(5, 5, row(None))
    course = main.compare(2, 5, row(1.3), anchor=True).course()
    assert (course.drift.since, course.drift.ratio, main.steps()) == ("v1.0", 1.3, [(2, 5, 1.3)])


def test_a_gap_takes_no_confirmed_drift_away():
    drift = Main().chain(3, None, 1).course().drift
    assert (drift.ratio, drift.verdict, drift.has_gap) == (3, "worse", True)


def test_a_change_from_zero_is_a_step_and_drift_until_it_is_undone():
    def breaks(before, value, verdict):
        return {
            "id": ID,
            "metrics": {
                "time": {"unit": "s", "before": before, "value": value, "verdict": verdict}
            },
        }

    main = Main(start=[row(None, value=0)]).compare(0, 1, breaks(0, 50, "worse"))
    findings = Findings(main.timeline())
    assert "| 0.00 ns → 50.0 s, worse | – | 0.00 ns → 50.0 s at" in "".join(
        release_notes(findings, findings.subjects(), None)
    )
    course = main.compare(1, 2, breaks(50, 0, "better")).course()
    assert (course.drift.verdict, [s.verdict for s in course.steps]) == (
        "inconclusive",
        ["worse", "better"],
    )


@pytest.mark.parametrize("status", ["skipped", "unmeasured"])
def test_a_benchmark_that_is_no_longer_measured_is_not_called_unchanged(status):
    main = Main().chain(1).compare(1, 2, {"id": ID, "status": status})
    findings = Findings(main.timeline())
    *_, last = release_notes(findings, findings.subjects(), None)
    assert last == "For 1 benchmark, the history does not tell."


def test_a_file_that_loads_again_no_longer_fails():
    main = Main().compare(0, 1, row(), {"id": "bench/new.py", "status": "new_failure"})
    assert len(Findings(main.timeline()).subjects()) == 2
    assert len(Findings(main.chain(1, start=1).timeline()).subjects()) == 1


def test_an_accepted_step_that_was_reverted_excuses_no_later_one():
    main = Main().chain(1.4, accepted=True).chain(1 / 1.4, 1.4, start=1)
    assert main.course().unaccepted.verdict == "worse"


@pytest.mark.parametrize(
    ("better", "verdict"), [("higher", "worse"), ("lower", "better"), (None, "inconclusive")]
)
def test_a_figure_has_its_direction(better, verdict):
    options = {"metric": "score", "unit": "", "better": better}
    course = Main(start=[row(None, **options)]).chain(0.7, **options).course()
    assert [course.drift.verdict, *(step.verdict for step in course.steps)] == [verdict] * 2


@pytest.mark.parametrize(
    ("config", "options", "verdict"),
    [
        ({}, {}, "worse"),
        ({"drift-threshold": "20%"}, {}, "unchanged"),
        ({"overrides": [{"pattern": "test_it", "time": "20%"}]}, {}, "unchanged"),
        ({}, {"metric": "memory", "unit": "B", "value": 2**24}, "unchanged"),
        ({}, {"metric": "memory", "unit": "B", "value": 2**30}, "worse"),
    ],
)
def test_drift_must_pass_every_threshold_and_the_floor(config, options, verdict):
    main = Main(start=[row(None, **options)], **config).chain(*[1.02] * 5, **options)
    assert main.course().drift.verdict == verdict


def test_what_was_accepted_is_drift_but_not_unaccepted_drift():
    course = Main().chain(1.4, accepted=True).chain(1, start=1).course()
    assert (course.drift.verdict, course.unaccepted.verdict) == ("worse", "unchanged")
    assert course.steps[0].accepted


def test_values_in_an_old_unit_are_dropped_and_the_levels_kept():
    course = Main().chain(1.2).chain(1, start=1, unit="ms", value=12).course()
    assert (course.series.unit, np.isnan(course.values).tolist()) == ("ms", [True, True, False])
    assert course.drift.ratio == 1.2


def test_recorded_noise_gives_no_false_step_and_hides_none_of_five_percent():
    """`python -m benchmarks.history_series` does this at full size."""
    recorded = json.loads((Path(__file__).parents[1] / "judge/recorded_pairs.json").read_text())
    rng, false, found = np.random.default_rng(0), 0, 0

    def compare(pairs, ratio):
        samples = []
        while (finding := judge_time(samples, 0.03, SERIES_LENGTH)).needs:
            noise = np.array(pairs[rng.integers(len(pairs))]) * rng.choice([-0.001, 0.001])
            head = (0.002 * ratio * np.exp(noise[: 20 if finding.needs == "long" else 8])).tolist()
            samples.append(TimeSample(base=[0.002] * len(head), head=head, calls_per_block=3))
        return tracked_metric("time", finding.metric, spared=False, linked=True)

    for pairs in recorded.values():
        flat = [compare(pairs, 1) for _ in range(40)]
        for at in rng.integers(1, 200, 5):
            tally = Tally("s", "lower")
            tally.add_point(0, 1)
            for commit in range(1, 200):
                link = compare(pairs, 1.05) if commit == at else flat[rng.integers(len(flat))]
                tally.add_point(commit, 1)
                tally.add_link(
                    commit - 1, commit, link.ratio, link.error, FOUND[link.verdict], False
                )
            steps = {step.end for step in Series(tally, 0.03, 0.05, 0, 20).steps}
            false, found = false + bool(steps - {at}), found + (at in steps)
    assert false <= 1
    assert found >= 95
