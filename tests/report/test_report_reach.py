"""What reports say of untouched benchmarks and of diff coverage."""

import json
import re
from dataclasses import replace

import pytest
from sample_reports import HEAD, PULL, REPOSITORY, Page, memory, report, row, timed

from drperf.github.display.texts import CheckMessage
from drperf.github.state.acceptance import accept, apply_acceptances
from drperf.github.state.encoding import MAX_LENGTH, decode, encode, fit
from drperf.github.state.partial_rerun import merge_rerun
from drperf.github.state.record import State
from drperf.model import ChangedFunction, Coverage, Metric, Settings, Shard, Thresholds
from drperf.report.html import render_html
from drperf.report.markdown import MAX_COMMENT, render_comment
from drperf.report.terminal import print_report
from drperf.report.view import build_view

WHY = "It runs Model.forward, which changed in lib/model.py."


def touched(name="test_touched"):
    return row(name, touched=True, touched_by=WHY)


def checked(name="test_checked"):
    time = Metric(unit="s", base=1, head=1.07, ratio=1.07, verdict="unchanged", samples=1)
    return row(name, metrics={"time": time, "memory": memory()}, touched=False)


def untimed(name="test_untimed"):
    return row(name, "skipped", touched=False, note="The change cannot reach it.")


def many(kind, count):
    return [kind(f"test_{kind.__name__}[{n}]") for n in range(count)]


def coverage(changed, covered, name="f"):
    rest = range(covered, changed)
    functions = [ChangedFunction(file="lib/a.py", function=f"{name}{n}", line=n + 1) for n in rest]
    return Coverage(changed=changed, covered=covered, uncovered=functions)


def first_line(result):
    return Page(render_comment(result, PULL)).lines[0]


def test_a_clean_pull_request_still_gets_three_lines():
    result = report("pass", touched(), *many(checked, 2), coverage=coverage(5, 3))
    page = Page(render_comment(result, PULL))
    assert len(page.lines) == 3
    assert page.lines[0].endswith(
        "will have no measurable effect. This change touches 1 of 3 benchmarks; the other 2 got a "
        "short check. Benchmarks run 3 of 5 changed functions."
    )
    for folded in ("2 changed functions that no benchmark runs", "f4 at lib/a.py:5", WHY):
        assert folded in page.text and folded not in page.visible
    assert f"{REPOSITORY}/blob/{HEAD}/lib/a.py#L5" in page.links


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ([touched(), untimed()], "touches 1 of 2 benchmarks; the other was not timed."),
        ([touched(), *many(untimed, 2)], "touches 1 of 3 benchmarks; the other 2 were not timed."),
        ([touched(), row("a", touched=False)], "touches 1 of 2 benchmarks."),
        (
            [touched(), checked(), row("a", touched=False)],
            "touches 1 of 3 benchmarks; of the others, 1 got a short check.",
        ),
        ([row("a"), checked()], "may touch 1 of 2 benchmarks; the other got a short check."),
        (many(touched, 2), "touches all 2 benchmarks."),
        ([touched(), row("a", "skipped")], "touches the benchmark."),
        (many(checked, 2), "touches none of the 2 benchmarks, which got a short check."),
        ([checked()], "does not touch the benchmark, which got a short check."),
    ],
)
def test_it_says_how_many_are_touched_and_what_the_others_got(rows, sentence):
    assert build_view(report("pass", *rows)).reach == f"This change {sentence}"


@pytest.mark.parametrize("found", [None, coverage(0, 0)])
def test_nothing_is_said_of_what_is_not_known(found):
    comment = render_comment(report("pass", row("a"), coverage=found), PULL)
    assert "no measurable effect" in comment and not re.search("function|touch", comment)


def test_a_short_checks_noise_is_no_finding():
    settings = Settings(thresholds=Thresholds(default=0.1))
    view = build_view(report("pass", touched(), checked(), settings=settings))
    assert (view.all_clear, view.tolerated) == (True, ())
    assert view.headline == "no regressions in 2 benchmarks"
    assert re.search(r"Total time +12.0 ms +12.0 ms +0.0%", "\n".join(view.totals))
    assert view.totals[-1] == "# Totals: the 1 benchmark measured in full"


def test_a_change_that_touches_nothing_says_so_and_worries_nobody():
    line = first_line(report("pass", *many(untimed, 20)))
    assert line.startswith("✅ Dr. Perf: this change touches none of the 20 benchmarks. ")
    assert line.endswith("no measurable effect. Nothing was timed.")


def test_a_benchmark_that_skips_itself_is_still_named():
    view = build_view(report("pass", touched(), untimed(), row("test_cuda", "skipped")))
    assert (view.headline, view.all_clear) == ("no regressions in 1 benchmark (1 skipped)", False)
    assert [mention.names for mention in view.omissions] == [("test_cuda",)]


@pytest.mark.parametrize("kind", [untimed, checked, touched])
def test_a_change_that_no_benchmark_runs_gets_no_all_clear(kind, capsys):
    result = report("pass", *many(kind, 2), coverage=coverage(3, 0))
    own = replace(PULL, templates=(("comment.md.j2", "clear: {{ report.all_clear }}"),))
    assert "clear: False" in render_comment(result, own)
    assert "change code that was not measured." in first_line(result)
    print_report(result)
    check = CheckMessage.of_report(result, PULL)
    assert check.title == "No benchmark runs the 3 changed functions"
    for text in (check.summary, capsys.readouterr().out, render_html(result)):
        assert "no benchmark runs the 3 changed functions" in text and "lib/a.py:3" in text
        assert re.search("This change touches (none of the|all) 2 benchmarks", text)
        assert not re.search("no measurable effect|no regression", text, re.I)


@pytest.mark.parametrize(
    "part", [{"settings": Settings(keyword="a")}, {"shard": Shard(index=1, count=2)}]
)
def test_a_part_of_the_suite_speaks_only_for_itself(part):
    line = first_line(report("pass", *many(untimed, 2), coverage=coverage(1, 0), **part))
    assert "no selected benchmark runs the changed function." in line
    assert "touches none of the 2 selected benchmarks" in line


def test_no_count_is_given_without_all_the_rows():
    result = report("incomplete", *many(untimed, 2), suite_size=4, problems=("Shard 2 is lost.",))
    assert build_view(result).reach == ""


def test_a_flagged_row_that_is_untouched_says_so_and_can_be_reproduced():
    rows = timed("test_a", 2, "worse", touched=False), timed("test_b", 1.5, "worse", touched=True)
    result = report("fail", *rows, coverage=coverage(1, 0))
    visible = Page(render_comment(result, PULL)).visible
    assert visible.count("No changed code was seen to run in it.") == 1
    assert "No benchmark runs the changed function." in visible
    first, second = build_view(result).reproduce
    assert first.endswith(" --untouched measure") and "--untouched" not in second


def test_the_page_says_how_a_row_is_touched():
    page = render_html(report("pass", touched(), checked(), untimed()))
    rows = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["rows"]
    assert [each["groups"] for each in rows] == [["unchanged"], ["untouched"], ["untouched"]]
    assert rows[0]["notes"] == [WHY] and "short check" in rows[1]["notes"][0]


@pytest.mark.parametrize(("name", "reserve"), [("f", 0), ("🙂" * 500, 50_000)])
def test_thousands_of_functions_are_counted_and_crowd_out_no_regression(name, reserve):
    rows = timed("test_slow", 2, "worse", touched=True), *many(untimed, 300)
    result = report("fail", *rows, coverage=coverage(3000, 1, name))
    comment = render_comment(result, PULL, reserve=reserve)
    page = Page(comment)
    assert len(comment.encode()) + reserve < MAX_COMMENT and "Regressions" in page.visible
    named = page.text.count(" at lib/a.py:")
    assert 0 < named <= 50 and f"and {2999 - named:,} more" in page.text


def test_impossible_counts_are_not_repeated():
    result = report("pass", touched(), coverage=Coverage(changed=2, covered=9))
    assert first_line(result).endswith("Benchmarks run all 2 changed functions.")


def test_a_partial_rerun_adds_to_the_coverage_and_takes_no_verdict_away():
    slow = timed("test_a", 2, "worse", touched=False)
    earlier = report("fail", slow, touched(), coverage=coverage(5, 3))
    for found, covered in ((coverage(5, 0), 3), (None, 3), (coverage(5, 4), 4)):
        fresh = report("pass", untimed("test_a"), coverage=found, settings=Settings(keyword="a"))
        merged = merge_rerun(earlier, fresh, "a")
        assert (merged.conclusion, merged.coverage) == ("fail", coverage(5, covered))
        assert "selected" not in build_view(merged).reach
    unknown = earlier.model_copy(update={"coverage": None})
    assert merge_rerun(unknown, fresh, "a").coverage is None


def test_an_acceptance_outlasts_a_push_that_leaves_its_row_untouched():
    slow = timed("test_a", 2, "worse", touched=True)
    terms = (accept([slow], Thresholds(), "ann", "intended"),)
    state = State(raw_report=report("pass", untimed("test_a")), acceptances=terms)
    state = decode(encode(fit(state)))
    assert build_view(state.report).headline == "this change does not touch the benchmark"
    assert apply_acceptances(report("fail", slow), state.acceptances).conclusion == "pass"


def test_a_state_with_no_room_drops_names_of_functions_and_untouched_rows_first():
    rows = [*(untimed(f"test_{n**9:x}") for n in range(2000)), touched()]
    state = fit(State(raw_report=report("pass", *rows, coverage=coverage(9000, 1))))
    assert len(encode(state)) <= MAX_LENGTH
    view = build_view(decode(encode(state)).report)
    assert 0 < view.groups["untouched"].total < 2000
    assert (view.headline, view.warnings) == ("no regressions in 1 benchmark", ())
    assert view.reach == "Benchmarks run 1 of 9,000 changed functions."
