"""What holds for every report: it fits, its text stays text, and no failure goes uncounted."""

import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from unittest import mock

import pytest
from drawn_reports import holding, seeds, texts
from hypothesis import given
from hypothesis import strategies as st
from sample_reports import HEAD, PULL, REPOSITORY, Page

from drperf.report.fitting import fullest
from drperf.report.html import render_html
from drperf.report.markdown import MAX_COMMENT, render_comment, render_notice
from drperf.report.terminal import print_report
from seeded_examples import seeded

GITHUB_LIMIT = 65_536
# What GitHub acts on after parsing, anywhere but in code.
ACTS = re.compile(r"@\w|#(?!7\b)\d|GH-\d|:tada:|\$|site\.example|\[!CAUTION")
FAILING = ("new_failure", "broken_on_base", "flaky")


def layout(page):
    """Code spans come and go, and so does the fold of commands, which not every id can have."""
    counts = {tag: count for tag, count in page.tags.items() if tag not in ("code", "a")}
    if "Reproduce locally" in page.text:
        heading = ("h4",) if page.lines[0].startswith("✅") else ("details", "summary")
        for tag in ("pre", *heading):
            counts[tag] -= 1
    cells = [[len(row) for row in table] for table in page.tables]
    return {tag: count for tag, count in counts.items() if count}, cells


@seeded(30)
@given(texts, seeds, st.booleans())
def test_text_stays_text_in_the_comment(text, seed, on_github):
    def comment(text):
        pull = replace(PULL, base_name=text) if on_github else None
        return render_comment(holding(text, seed), pull)

    page = Page(written := comment(text))
    assert layout(page) == layout(Page(comment("plain")))
    assert not ACTS.search(page.outside_code)
    assert all(link.startswith(f"{REPOSITORY}/") for link in page.links)
    assert written.count("<!--") == 1 + on_github
    assert Page(render_notice("running", PULL, HEAD, written)).tables == page.tables


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(re.sub("</?code>", "", page))  # which backticks may give

    def handle_starttag(self, tag, attributes):
        # A link to a row has its id, in which nothing may be left that could act.
        self.seen.append(
            (tag, [(k, re.sub(r"^#row=[\w%/.~-]*$", "", v or "")) for k, v in attributes])
        )

    def handle_endtag(self, tag):
        self.seen.append(tag)

    def handle_comment(self, data):
        self.seen.append(data)


@seeded(15)
@given(texts, seeds)
def test_text_stays_text_in_the_page(text, seed):
    page = render_html(holding(text, seed))
    assert Elements(page).seen == Elements(render_html(holding("plain", seed))).seen
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1]
    assert "<" not in data
    assert len(json.loads(data)["rows"]) == 12


def printed(report, *, terminal):
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8")
    stream.isatty = lambda: terminal
    screen = {"TERM": "xterm", "COLUMNS": "120"}
    with mock.patch("sys.stdout", stream), mock.patch.dict("os.environ", screen, clear=True):
        print_report(report)
    stream.flush()
    return stream.buffer.getvalue().decode()


@pytest.mark.parametrize("terminal", [False, True])
@seeded(20)
@given(texts, seeds)
def test_text_commands_neither_a_terminal_nor_the_runner(terminal, text, seed):
    report = holding(text, seed, rows=6)
    output = printed(report, terminal=terminal)
    if terminal:
        output = re.sub(r"\x1b\[[\d;]*m", "", output)  # our own colours
    lines = output.splitlines()
    assert all(line.isprintable() for line in lines)
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in lines)
    assert lines[-1].startswith(report.conclusion.upper())
    assert terminal or all(row.id[-7:] in output for row in report.benchmarks)


def failures_accounted_for(text, title, ids):
    """Those that the section names, and those in its last "… and N more"."""
    section = re.search(rf"{title}\n(.*?)\n(####|```diff|<details><summary>[^…])", text, re.S)
    more = re.search(r"… and ([\d,]+) more in `report.json`", section[1])
    return sum(name in section[1] for name in ids) + int(more[1].replace(",", "") if more else 0)


@seeded(20)
@given(
    st.sampled_from(["x", "é", "漢", "🙂", "@a ", "`"]),
    st.sampled_from([1, 30, 2000]),
    seeds,
    st.sampled_from([5, 60, 400]),
    st.sampled_from([0, 0, 30_000, 44_000]),
)
def test_the_comment_fits_and_counts_every_failure(piece, repeats, seed, rows, reserve):
    report = holding(piece * repeats, seed, rows)
    comment = render_comment(report, PULL, reserve=reserve)
    notice = render_notice("error", PULL, HEAD, comment, "🙂" * 2000, reserve=reserve)
    assert len(comment.encode()) + reserve < MAX_COMMENT
    assert len(notice.encode()) + reserve < GITHUB_LIMIT
    open_rows = [row for row in report.benchmarks if not row.accepted]
    new, broken, flaky = ([r.id[-7:] for r in open_rows if r.status == s] for s in FAILING)
    headline = Page(comment).lines[0]
    assert not new or re.search(rf"❌ Dr. Perf: {len(new)} new (out-of-memory )?fail", headline)
    if accepted := len(report.benchmarks) - len(open_rows):
        assert f" {accepted} accepted" in headline
    if "The rest does not fit" in comment:
        assert repeats > 30 and reserve, "only outlandish text may cost the whole result"
        return
    titles = (r"#### New failures.*?", r"\d+ broken on base.*?", r"\d+ flaky.*?")
    for title, ids in zip(titles, (new, broken, flaky), strict=True):
        assert not ids or failures_accounted_for(comment, title, ids) == len(ids)


@seeded(100)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 900))), st.integers(0, 20_000))
def test_fitting_keeps_all_the_rows_that_there_is_room_for(stretches, limit):
    lengths = [length for count, length in stretches for _ in range(count)]
    tried = []

    def render(rows):
        tried.append(rows)
        return "é" * (50 + sum(lengths[:rows])) + f"{rows:6}"

    text = fullest(render, len(lengths), limit)
    assert len(tried) < 30
    if text is None:
        assert len(render(0).encode()) >= limit
    else:
        rows, size = int(text[-6:]), len(text.encode())
        assert size < limit
        full = rows == len(lengths) or size >= 0.99 * limit
        assert full or len(render(rows + 1).encode()) >= limit
