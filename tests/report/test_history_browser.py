"""history.html in headless Chromium."""

import os
from pathlib import Path

import pytest
from browser import CHROMIUM, DESKTOP, PHONE, Browser

from drperf.history.findings import Findings
from drperf.report.history import write_history
from made_up_history import Main, row

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH"),
    pytest.mark.xdist_group("history-page"),
]

URL = "https://git.invalid/org/lib"
HOSTILE = "</script><img src=x onerror=pwned=1>"


@pytest.fixture(scope="module")
def main():
    ids = [f"bench/test_it.py::{name}" for name in ("flat", "creeps", "jumps", HOSTILE, "breaks")]
    main = Main(10, {0: "v1.0", 2: HOSTILE}, start=[row(None, id=each) for each in ids])
    for base, commit in [(0, 1), (1, 2), (2, 3), (3, 4), (4, 7), (7, 8)]:
        ratios = [1, 1.025, 1.4 if commit == 4 else 1, 0.5 if commit == 7 else 1, 1]
        rows = [row(ratio, id=each) for ratio, each in zip(ratios, ids, strict=True)]
        rows[4] = {"id": ids[4], "status": "new_failure"} if commit == 8 else rows[4]
        main.compare(base, commit, *rows, machine=HOSTILE)
    return main


@pytest.fixture(scope="module")
def opened(main, tmp_path_factory):
    findings, out = Findings(main.timeline()), tmp_path_factory.mktemp("page")
    write_history(findings, findings.subjects(), out, URL)
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser, out / "history.html"
    browser.close()


@pytest.fixture
def show(opened, request):
    browser, page = opened

    def show(fragment="", size=DESKTOP):
        browser.resize(*size)
        browser.open(page, fragment)
        return browser

    yield show
    if folder := os.environ.get("SCREENSHOTS"):
        browser.screenshot(Path(folder, f"{request.node.name}.png"))
    assert (browser.errors, len(browser.requests), browser.each("img")) == ([], 1, [])


def test_the_worst_drift_is_first_and_each_row_has_a_plot_with_its_marks(show):
    page = show()
    assert page.each("#worst h2 a") == ["jumps", "creeps", "breaks"]
    assert page.each(".opener") == ["jumps", "creeps", "breaks", "flat", HOSTILE]
    marks = (
        "['path', '.release', '.step.worse', '.step.better'].map(s => e.querySelectorAll(s).length)"
    )
    assert page.each(".plot > svg", marks) == [[1, 2, 1, 0], *[[1, 2, 0, 0]] * 3, [1, 2, 0, 1]]


def test_the_filter_the_order_and_the_links_are_the_reports(show):
    page = show("#show=stepped&sort=change")
    assert page.each(".opener") == [HOSTILE, "jumps"]
    page.press("/", "j", "ArrowDown", "Enter")
    assert (page.each(".opener"), len(page.each(".details"))) == (["jumps"], 1)
    assert "q=j" in page.ask("location.hash")
    page.click("#worst article:nth-child(2) a")
    assert page.each(".opener[aria-expanded=true]") == ["creeps"]


def test_a_plot_names_the_commit_under_the_cursor_and_links_to_steps(show, main):
    page = show("#q=jumps&row=bench/test_it.py::jumps")
    links = [f"{URL}/commit/{main.sha(4)}", f"{URL}/pull/104"]
    assert page.each(".details table a", "e.href") == links
    page.click(".area")
    page.press("End", "ArrowLeft", "ArrowLeft")
    assert page.each(".readout a", "e.href") == links
    assert page.each(".readout b") == ["+40%"]
    assert page.each(".readout small") == [f"2026-01-01 · read 10 ms on {HOSTILE}"]
    page = show("#q=script")
    page.click(".opener")
    assert page.each(".details table a", "e.href") == [
        f"{URL}/compare/{main.sha(4)}...{main.sha(7)}"
    ]


def test_it_fits_a_phone(show):
    page = show("#row=bench/test_it.py::jumps", PHONE)
    assert page.ask("document.documentElement.scrollWidth <= innerWidth")
    assert page.each(".area", "e.clientWidth > 150") == [True]
