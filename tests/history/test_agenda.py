"""Which comparisons a history calls for, and what it tells a pull request's run."""

import pytest

from drperf.history import agenda
from drperf.history.line import Line
from drperf.history.past import read_past
from drperf.model import Metric, Result
from drperf.report.trends import on_main
from made_up_history import ID, Main, row

BROKEN = {"id": ID, "status": "new_failure"}


def numbers(main, wanted):
    places = main.line.places
    return wanted and (places[wanted.base], places[wanted.commit], wanted.anchor, wanted.only)


def link(main, commit, selection=""):
    wanted = agenda.next_link(main.timeline(commit), commit, selection)
    return wanted and numbers(main, wanted)[:2]


def upkeep(main, commit, selection="", **options):
    return [
        numbers(main, each)
        for each in agenda.upkeep(main.timeline(commit), commit, selection, **options)
    ]


def test_a_commit_is_compared_with_the_last_one_at_which_anything_ran():
    assert link(Main(start=()), 3) == (3, 3)
    main = Main().chain(1, 1)
    assert [link(main, commit) for commit in (0, 2, 5)] == [None, None, (2, 5)]
    main.compare(2, 3, BROKEN)
    assert [link(main, commit) for commit in (3, 4)] == [None, (2, 4)]


def test_a_commit_is_measured_again_once_a_nearer_one_is_tracked_or_its_file_is_lost():
    assert link(Main().compare(0, 3, row()).chain(1), 3) == (1, 3)
    main = Main().chain(1, 1, 1).damage(2)
    assert [link(main, commit) for commit in (2, 3)] == [(1, 2), None]


def test_another_selection_is_not_yet_tracked():
    main = Main().chain(1, 1)
    assert link(main, 2, "other") == (1, 2)
    assert link(main.compare(0, 1, row(), selection="other"), 3, "other") == (1, 3)


def test_the_whole_suite_meets_the_anchor_every_twenty_commits_and_at_a_release():
    main = Main(releases={30: "v2.0"}).chain(*[1] * 20, error=0)
    assert upkeep(main, 20) == []
    assert upkeep(main, 20, thorough=True) == [(0, 20, True, None)]
    assert upkeep(main.chain(1, start=20, error=0), 21) == [(0, 21, True, None)]
    main.compare(0, 21, row(), anchor=True)
    assert upkeep(main, 21, thorough=True) == upkeep(main, 22) == []
    assert upkeep(main.compare(21, 30, row()), 30) == [(0, 30, True, None)]
    assert upkeep(main.compare(30, 31, row()), 31) == []


def test_a_release_between_tracked_commits_is_measured_once_even_if_that_fails():
    main = Main(releases={1: "v1.0"}).compare(0, 3, row())
    assert upkeep(main, 3) == [(1, 3, True, None)]
    assert upkeep(main.compare(1, 3, anchor=True).compare(3, 4, row()), 4) == []


def test_drift_is_checked_against_the_anchor_once_and_noise_when_it_has_added_up():
    main = Main().chain(1.025, 1.025, 1.025)
    assert upkeep(main, 3) == [(0, 3, True, (ID,))]
    main.compare(0, 3, row(1.08), anchor=True, partial=True)
    assert upkeep(main.chain(1.02, 1.02, start=3), 5) == []
    noisy = Main().chain(1, 1, 1, error=0.04)
    assert upkeep(noisy, 3) == []
    assert upkeep(noisy.chain(1, start=3, error=0.04), 4) == [(0, 4, True, (ID,))]


def test_a_younger_benchmark_has_its_own_anchor_and_one_that_failed_is_not_tried_again():
    main = Main(start=[row(None, id="older")]).compare(0, 1, row(None, status="added"))
    assert upkeep(main.chain(1.025, 1.025, 1.025, start=1), 4) == [(1, 4, True, (ID,))]
    main.compare(1, 4, row(None, status="added"), anchor=True, partial=True)
    assert upkeep(main.chain(1.025, start=4), 5) == []


def test_each_shard_meets_the_anchor():
    main = Main(releases={2: "v2.0"}, start=())
    for shard in "ab":
        for base, commit in ((0, 0), (0, 1), (1, 2)):
            main.compare(base, commit, row(id=shard), selection=shard)
    main.compare(0, 2, row(id="a"), selection="a", anchor=True)
    assert [upkeep(main, 2, shard) for shard in "ab"] == [[], [(0, 2, True, None)]]


def test_what_the_budget_did_not_reach_is_asked_for_until_it_is_measured():
    main = Main().compare(0, 1, {"id": ID, "status": "unmeasured"}, row(id="other"))
    for rest in ({"id": ID, "status": "unmeasured"}, row()):
        assert upkeep(main, 1) == [(0, 1, False, (ID,))]
        main.compare(0, 1, rest, partial=True)
    assert upkeep(main, 1) == []


def test_a_failure_is_narrowed_too_and_an_older_id_asked_for():
    main = Main().compare(0, 2, BROKEN, row(id="other"))
    assert upkeep(main, 2, thorough=True) == [(0, 1, False, (ID,)), (1, 2, False, (ID,))]
    assert main.compare(0, 1, BROKEN, partial=True).timeline().tracks[ID].failing_since == 1
    main = Main().compare(0, 2, row(1.4)).compare(2, 3, row(id="new"), renamed={"new": ID})
    assert upkeep(main, 3, thorough=True)[1] == (0, 1, False, (ID, "new"))


def test_a_gap_is_bridged_once():
    main = Main().chain(1).compare(1, 2, {"id": ID, "status": "unmeasured"}, row(id="other"))
    assert upkeep(main.compare(2, 3, row()), 3) == [(1, 3, False, (ID,))]
    assert upkeep(main.compare(1, 3, partial=True), 3) == []


def test_only_a_run_with_time_to_spare_narrows_a_range_and_not_one_of_one_pull_request():
    main = Main().compare(0, 3, row(1.4))
    assert upkeep(main, 3) == []
    assert upkeep(main, 3, thorough=True) == [(n, n + 1, False, (ID,)) for n in range(3)]
    assert len(upkeep(Main().compare(0, 40, row(1.4)), 40, thorough=True)) == 8
    assert upkeep(Main().compare(0, 3, row(1.4), pull=7), 3, thorough=True) == []


def said(main, base, **fields):
    line = Line(main.line.commits[: base + 1], main.line.releases)
    past = dict(read_past(main.store, line, main.config, print).rows).get(ID)
    return on_main(Result(id=ID, status="compared", history=past, **fields))


def test_a_row_gets_its_trend_and_drift_as_of_its_base():
    main = Main(releases={0: "v1.0"}).chain(*[1.02] * 8, 3)
    trend = "On main: time ▁▂▃▃▄▅▆▆▇ over 9 tracked commits"
    assert said(main, 8, touched=True) == f"{trend}, drifted +17% since `v1.0`."
    assert (
        said(main, 1) == "On main: time ▁▂ over 2 tracked commits, no drift (+2.0%) since `v1.0`."
    )
    assert said(main, 0) is said(main, 8, touched=False) is None
    worse = {"time": Metric(unit="s", base=1, head=2, verdict="worse")}
    assert said(main, 8, touched=False, metrics=worse).startswith(trend)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"flaky": True}, "; flaky in 3 of the last 4 runs."),
        ({"error": 0.02, "pairs": 25}, "; noisy, with a spread of 10% between pairs."),
        ({"pairs": 25}, "`0000000`."),
    ],
)
def test_a_row_says_if_it_is_flaky_or_noisy_on_main(options, words):
    assert said(Main().chain(1, 1, 1, **options), 3).endswith(words)
