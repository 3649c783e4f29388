"""What must be seen with every fold closed, and what must not be said above it."""

import json
import re
from dataclasses import replace

import pytest
from sample_reports import FILE, OOM, PULL, Page, clean, memory, report, row, timed, timing

from drperf.model import Acceptance, Failure, Metric, Settings, Thresholds
from drperf.report.html import render_html
from drperf.report.markdown import MAX_COMMENT, render_comment
from drperf.report.terminal import print_report

ALL_CLEAR = "no measurable effect"
DOUBT = "It could be 40% slower. Raise the budget."
CAUTION = "A thread was still running 12 ms after the call."
ERROR = Failure(kind="error", message="ConnectionError: refused")
STEADY = {
    "first_call": timing(1.1),
    "leak": Metric(unit="B", base=0, head=0, verdict="unchanged"),
    "gpu_leak": Metric(unit="B", base=0, head=8),
}
LEAK = Metric(unit="B", base=0, head=100 * 2**10, verdict="worse")
SCORE = {"unit": "points", "base": 90, "head": 45, "ratio": 0.5}


def page(result):
    return Page(render_comment(result, PULL))


def printed(result, capsys):
    print_report(result)
    return capsys.readouterr().out


def header(result):
    return re.search(r'<header>.*<section id="all"', render_html(result), re.S)[0]


@pytest.mark.parametrize(
    ("other", "title"),
    [
        (row("test_b", "removed"), "Removed"),
        (row("test_b", "skipped", newly_skipped=True), "Newly skipped"),
        (row("test_b", "skipped", edited=True), "Edited and skipped"),
        (row("test_b", edited=True), "Edited"),
        (row("test_b", "skipped"), "Skipped"),
        (row("test_b", "broken_on_base", failure=ERROR), "Broken on base"),
        (row("test_b", "flaky", failure=ERROR), "Flaky"),
        (row("test_b", cautions=(CAUTION,)), "Caution"),
        (None, "Left out by selection"),
    ],
)
def test_what_a_pass_does_not_cover_is_named_everywhere(other, title, capsys):
    rows, left_out = ([other], ()) if other else ([], (f"{FILE}::test_b",))
    result = report("pass", row("test_a"), *rows, left_out=left_out)
    shown = page(result)
    for text in (shown.visible, printed(result, capsys), header(result)):
        assert f"{title}: test_b." in text
    assert ALL_CLEAR not in shown.text
    assert len(shown.lines) <= 4


def test_what_every_pull_request_of_a_project_would_hear_costs_no_line():
    rows = [row("test_a"), row("test_b", "skipped"), row("test_c", "broken_on_base")]
    assert len(page(report("pass", *rows, left_out=("test_d",))).lines) == 3


@pytest.mark.parametrize("reserve", [0, 44_000, MAX_COMMENT - 2000])
def test_hundreds_are_named_and_counted_however_little_fits(reserve):
    rows = [row(f"test_bad[{n}]", "new_failure", failure=OOM) for n in range(500)]
    rows += [row(f"test_gone[{n}]", "removed") for n in range(300)]
    rows += [row("test_lone", "removed"), row("test_new", edited=True)]
    result = report("fail", *rows, left_out=[f"{FILE}::test_out[{n}]" for n in range(200)])
    visible = Page(render_comment(result, PULL, reserve=reserve)).visible
    assert re.search(r"Removed: test_gone\[0\], test_lone, .* and 293 more", visible)
    assert "Edited: test_new" in visible
    assert re.search(r"Left out by selection: test_out\[0\], .* and 197 more", visible)


def test_a_doubt_is_the_reason_for_an_incomplete_run(capsys):
    result = report("incomplete", row("test_a"), timed("test_b", 1.1, "inconclusive", doubt=DOUBT))
    lines, why = page(result).lines, "a regression cannot be ruled out in 1 benchmark"
    assert lines[0] == f"⚠️ Dr. Perf: incomplete, {why}"
    assert lines[2] == f"❓ In doubt: test_b. {DOUBT}"
    assert "/perf accept REASON" in lines[-1]
    output = printed(result, capsys)
    assert f"In doubt: test_b. {DOUBT}" in output
    assert output.endswith(f"INCOMPLETE: {why}\n")
    assert DOUBT in header(result)


def test_doubts_follow_the_regressions_and_those_that_are_alike_share_a_line():
    rows = [
        timed(f"test_{n}", 1.1, "inconclusive", doubt=DOUBT.replace("40", str(40 + n)))
        for n in range(20)
    ]
    shown = page(report("fail", *rows, timed("test_slow", 2, "worse")))
    assert shown.lines[0] == "❌ Dr. Perf: 1 slowdown, 20 in doubt"
    said = f"In doubt: test_0, test_1, test_2 and 17 more. For the first: {DOUBT}"
    assert shown.visible.index("Regressions") < shown.visible.index(said)


def test_many_different_cautions_take_a_few_lines():
    rows = [row(f"test_{word}", cautions=(f"It is {word}.",)) for word in "abcdefghijkl"]
    lines = [line for line in page(report("pass", *rows)).lines if "Caution" in line]
    assert len(lines) == 5
    assert "test_e, test_f, test_g and 5 more" in lines[-1]


def test_an_accepted_doubt_is_not_called_a_regression():
    accepted = Acceptance(by="maintainer", reason="a noisy runner")
    shown = page(report("pass", timed("a", 1.1, "inconclusive", doubt=DOUBT, accepted=accepted)))
    assert shown.lines[0].startswith("✅ Dr. Perf: 1 accepted doubt.")
    assert DOUBT in shown.text and DOUBT not in shown.visible
    assert ALL_CLEAR not in shown.text


def test_a_gain_with_a_caution_gets_no_applause(capsys):
    result = report("pass", row("test_a"), timed("test_b", 1 / 241, "better", cautions=(CAUTION,)))
    comment = render_comment(result, PULL)
    assert f"Caution: test_b. {CAUTION}" in Page(comment).visible
    assert not re.search(r"faster|[iI]mproved|🚀|🟢 \*|^\+ ", comment, re.M)
    assert not re.search("better|improved", printed(result, capsys))
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', render_html(result))[1])
    assert [group["tone"] for group in data["groups"].values()] == ["inconclusive", "plain"]
    assert data["rows"][0]["metrics"][0]["verdict"] == "inconclusive"


def test_a_template_that_knows_no_suspect_rows_finds_them_among_the_inconclusive():
    result = report("pass", row("test_a"), timed("test_b", 1 / 241, "better", cautions=(CAUTION,)))
    own = (
        "{% for row in report.groups.inconclusive.rows %}unsure: {{ row.name | code }}{% endfor %}"
    )
    pull = replace(PULL, templates=(("comment.md.j2", own),))
    assert "unsure: test_b" in Page(render_comment(result, pull)).visible


def test_an_unjudged_change_is_shown_with_its_note():
    score = Metric(**SCORE, better=None, note="Say which way is better.")
    visible = page(report("pass", row("track_a", metrics={"value": score}))).visible
    assert "track_a. Its value went from 90 points to 45 points (−50%). Say which" in visible
    assert ALL_CLEAR not in visible


def test_a_benchmark_is_not_mentioned_twice_for_one_reason():
    score = Metric(**SCORE, better=None, note="Say which way is better.")
    rows = [row("track_a", metrics={"value": score}, doubt=DOUBT), row("test_b", "skipped")]
    rows.append(row("test_c", "skipped", newly_skipped=True))
    left_out = [each.id for each in rows[1:]]
    visible = page(report("incomplete", *rows, left_out=left_out)).visible
    assert "In doubt: track_a. Its value went from 90 points" in visible
    assert [visible.count(name) for name in ("track_a", "test_b", "test_c")] == [1, 1, 1]
    passed = page(report("pass", row("test_a"), *rows[1:], left_out=left_out))
    assert "(1 skipped only on head, 1 left out)" in passed.lines[0]


def test_a_flaky_regression_is_shown_with_its_failure():
    flaky = timed("test_a", 10, "worse", status="flaky", failure=ERROR, note="It failed 1 in 2.")
    shown = page(report("fail", flaky))
    assert shown.lines[0] == "❌ Dr. Perf: 1 slowdown"
    subject = shown.tables[0][1][0]
    assert ERROR.message in subject and "It failed 1 in 2." in subject
    assert ERROR.message in shown.visible


@pytest.mark.parametrize(
    ("status", "conclusion"), [("new_failure", "fail"), ("broken_on_base", "pass")]
)
def test_two_different_failures_are_both_visible(status, conclusion):
    both = row("test_b", status, failure=OOM, base_failure=ERROR, note=f"On base: {ERROR.message}")
    visible = page(report(conclusion, row("test_a"), both)).visible
    assert "Out of host memory" in visible
    assert f"On base: {ERROR.message}" in visible


@pytest.mark.parametrize(
    ("ratio", "ending"),
    [
        (2.5, "will make test_a 2.50× slower, which is within the threshold."),
        (0.4, "will cause no regression that this run could confirm."),
        (1.04, f"will have {ALL_CLEAR}."),
    ],
)
def test_a_change_under_a_large_threshold_is_not_denied(ratio, ending):
    settings = Settings(thresholds=Thresholds(default=3))
    lines = page(report("pass", timed("test_a", ratio, "unchanged"), settings=settings)).lines
    assert len(lines) == 3
    assert lines[0].endswith(ending)
    assert ("(1 worse within the threshold)" in lines[0]) == (ratio > 2)


@pytest.mark.parametrize("status", ["added", "fixed"])
def test_a_row_with_no_baseline_is_not_said_to_be_unaffected(status):
    assert ALL_CLEAR not in page(report("pass", row("test_a"), row("test_b", status))).text


@pytest.mark.parametrize(
    ("metrics", "headline", "outcome"),
    [
        ({"leak": LEAK}, "1 memory leak", "keep 100 KiB of memory a call"),
        ({"gpu_leak": LEAK}, "1 GPU memory leak", "keep 100 KiB of GPU memory a call"),
        (
            {"leak": memory(3, "worse", base=2**20)},
            "1 memory leak",
            "keep 2.00 MiB more memory a call",
        ),
        (
            {"first_call": timing(175, "worse")},
            "1 slower first call",
            "slower on the first call (12.0 ms → 2.10 s)",
        ),
        ({"gpu_memory": memory(1.4, "worse")}, "1 memory increase", "use 40% more GPU memory"),
        (
            {"value": Metric(**SCORE, verdict="worse", better="higher")},
            "1 regression",
            "50% worse in value (90 points → 45 points)",
        ),
        (
            {"time": timing(1.2, "worse"), "memory": memory(1.4, "worse")},
            "1 slowdown, 1 memory increase",
            "20% slower and use 40% more memory",
        ),
        (
            {"time": timing(1.2, "worse"), "memory": memory(1.4, "worse"), "leak": LEAK},
            "1 slowdown, 1 memory increase, 1 memory leak",
            "20% slower, use 40% more memory and keep 100 KiB of memory a call",
        ),
    ],
)
def test_the_first_sentence_names_the_metric_and_the_benchmark_once(metrics, headline, outcome):
    lines = page(report("fail", row("test_a", metrics=STEADY | metrics))).lines
    assert lines[0] == f"❌ Dr. Perf: {headline}"
    assert lines[1].endswith(f"will make test_a {outcome}.")


def test_a_change_with_no_ratio_is_shown_as_a_difference():
    table = page(report("fail", row("test_a", metrics=STEADY | {"leak": LEAK}))).tables[0]
    assert [cells[2:] for cells in table[1:]] == [["0 B", "100 KiB", "🔴 +100 KiB", "–"]]


def test_costs_that_did_not_move_change_nothing_that_is_shown(capsys):
    rows = [r.model_copy(update={"metrics": r.metrics | STEADY}) for r in clean().benchmarks]
    assert render_comment(report("pass", *rows), PULL) == render_comment(clean(), PULL)
    assert printed(report("pass", *rows), capsys) == printed(clean(), capsys)


def test_the_number_of_calls_costs_no_visible_line():
    rows = [row(f"test_{n}", metrics={"time": timing(calls=n)}) for n in (60, 12_000)]
    shown = page(report("pass", *rows))
    assert "Each side made 60 to 12,000 timed calls" in shown.text
    assert len(shown.lines) == 3
