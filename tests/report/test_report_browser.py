"""report.html in headless Chromium. With SCREENSHOTS set to a folder, each test leaves one."""

import os
from pathlib import Path
from urllib.parse import quote

import pytest
from browser import CHROMIUM, DESKTOP, PHONE, Browser
from sample_reports import FILE, MACHINE, OOM, report
from sample_runs import LOG, NOISY_LOG, WHY, large, measured, run_of, varied

from drperf import storage
from drperf.judge import judge
from drperf.model import Count, Failure, Measurement, Stack, ValueSamples
from drperf.report.files import write_report

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH"),
    pytest.mark.xdist_group("browser"),
]

FOCUSED = "document.activeElement.textContent"
HOSTILE = "</script><!--<script>pwned=1</script></noscript></title><img src=x onerror=pwned=1>\"'&"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def write(folder, run, log):
    storage.write_text(folder / "logs/oom.log", log)
    write_report(judge(run, run.settings.thresholds), folder, run=run)
    return folder / "report.html"


@pytest.fixture(scope="module")
def large_report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("large"), large(), NOISY_LOG)


@pytest.fixture
def watched(browser, request):
    browser.resize(*DESKTOP)
    browser.prefer("light")
    yield browser
    if folder := os.environ.get("SCREENSHOTS"):
        browser.screenshot(Path(folder, f"{request.node.name}.png"))
    assert browser.errors == []
    assert [url.rpartition("/")[2] for url in browser.requests] == ["report.html"]


@pytest.fixture
def show(watched, tmp_path):
    def show(run, fragment="", log=LOG):
        watched.open(write(tmp_path, run, log), fragment)
        return watched

    return show


@pytest.fixture(params=[(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def visit(watched, large_report, request):
    """Opens the page of 2,000 rows."""
    size, scheme = request.param
    watched.resize(*size)
    watched.prefer(scheme)

    def visit(fragment=""):
        watched.open(large_report, fragment)
        return watched

    return visit


def names(page, selector=".opener"):
    return [name.removeprefix("test_") for name in page.each(selector)]


def opened(page):
    return names(page, ".opener[aria-expanded=true]")


def link_to(name):
    return f"#row={quote(f'{FILE}::test_{name}')}"


def test_the_first_screen_shows_what_failed_or_slowed_and_why(visit):
    page = visit()
    assert names(page, "#worst h2 a") == ["confusion", "throughput", "attention", "step"]
    assert all(page.in_sight("#worst article")[:3])
    failure, _, compiled, slower = page.each("#worst article", "e.innerText")
    assert "Out of host memory" in failure and "lib/metrics.py:12" in failure
    assert "+50% time" in compiled and "kernels.py:41" in compiled and "graph break" in compiled
    assert "lib/meters.py:12" in slower
    page.click("#worst > p a")
    assert names(page) == ["confusion", "throughput", "attention", "step", "cache"]


def test_nothing_is_wider_than_the_screen(visit):
    rows = ["confusion", "throughput", "step", f"{'very_long_' * 14}name[{'x' * 90}]"]
    page = visit("#" + "&".join(link_to(name).replace("#row", "open") for name in rows))
    assert len(opened(page)) == len(rows)
    edge = page.ask("document.documentElement.clientWidth")
    assert page.ask("document.documentElement.scrollWidth") == edge
    assert max(page.each("main *", "e.getBoundingClientRect().right")) <= edge
    assert min(page.each(".line .label", "e.offsetWidth")) > 20  # nor squeezed to fit


def test_a_log_opens_at_the_failure(visit):
    page = visit()
    page.click("#worst h2 a")
    assert (opened(page), page.ask(FOCUSED)) == (["confusion"], "test_confusion")
    assert page.each(".log mark") == [OOM.message]
    (log,), (mark,) = (page.each(s, "e.getBoundingClientRect().toJSON()") for s in (".log", "mark"))
    assert log["top"] < mark["top"] < mark["bottom"] < log["bottom"]
    assert page.in_sight("mark") == [True]


def test_sorting_by_change_puts_the_worst_first_whatever_the_metric(visit):
    page = visit()
    page.click("[data-sort=change]")
    assert names(page)[:6] == ["confusion", "throughput", "attention", "step", "cache", "collate"]
    page.click("[data-sort=change]")
    assert names(page)[0] == "tokenize"
    assert page.each("[aria-sort]", "e.textContent + ' ' + e.ariaSort") == ["Change ascending"]


def test_the_filter_matches_names_as_people_write_them(visit):
    page = visit()
    for typed, expected in [
        ("FORW 9", ["forward[9]"]),
        ("meters", []),  # in a cause
        ("metrics", []),  # in a failure
        ("model", []),  # in the file of them all
        ("日本", ["tokens[café-日本語]"]),
        ("CAFE\N{COMBINING ACUTE ACCENT}", ["tokens[café-日本語]"]),
        (r"caf\xe9", ["tokens[café-日本語]"]),
        ("model.py::test_tokens[café", ["tokens[café-日本語]"]),
    ]:
        page.ask("document.activeElement.blur()")
        page.press("/")
        page.call("Input.insertText", text=typed)
        assert (typed, names(page)) == (typed, expected)
        assert page.each("#empty", "e.hidden") == [bool(expected)]
    assert page.each("#count") == ["1 of 2,000 benchmarks"]


def test_the_address_keeps_the_view(visit):
    page = visit()
    page.press("/", *"op 1")
    page.click("#groups .plain:last-child")
    page.click("[data-sort=change]")
    page.click("#next")
    page.press("Enter", "ArrowDown", "ArrowDown", "Enter")
    view = names(page), opened(page), page.each("#count"), page.each("#filter", "e.value")
    assert (len(view[1]), view[2]) == (2, ["1,259 of 2,000 benchmarks, page 2 of 7"])
    page = visit(page.ask("location.hash"))
    assert (names(page), opened(page), page.each("#count"), page.each("#filter", "e.value")) == view
    assert page.each("[aria-pressed=true]") == ["1,992 unchanged"]


def test_each_row_has_a_link_that_leads_to_it_from_any_view(visit):
    page = visit("#q=op&sort=-change")
    page.click(".link")
    assert (opened(page), page.ask("location.hash")[:22]) == (
        ["op[1987]"],
        "#q=op&sort=-change&row",
    )
    page = visit("#page=10")
    link, name = page.each(".link", "e.hash")[-1], names(page)[-1]
    page = visit(f"{link}&q=nothing&show=regressed&sort=-name")
    assert (opened(page), page.in_sight(".opener[aria-expanded=true]")) == ([name], [True])
    assert "only its first 1,000 rows have plots" in page.each(".details")[0]
    page = visit(link_to("gone") + "&page=99&sort=x&show=__proto__&metric=y")
    assert "has no benchmark" in page.each("#count")[0]


def test_every_row_can_be_reached(visit):
    page = visit()
    seen = names(page)
    while page.each("#next", "e.disabled") == [False]:
        page.click("#next")
        seen += names(page)
    assert len(seen) == len(set(seen)) == 2000
    page.press("ArrowUp")
    assert page.ask(FOCUSED) == f"test_{seen[1799]}"
    page.press("End")
    assert page.ask(FOCUSED) == f"test_{seen[-1]}"


def test_the_flame_graph_marks_the_culprit_and_finds_a_function(visit):
    page = visit(link_to("step"))
    assert page.each(".flame .slower") == page.each(".culprit") == ["Meter.update (lib/meters.py)"]
    assert page.each(".flame .faster") == ["collate (lib/data.py)"]
    greys = page.each(".flame button:not(.slower, .faster)", "getComputedStyle(e).backgroundColor")
    assert (len(greys), len(set(greys))) == (5, 1)
    page.click(".search")
    page.press(*"LIB/O")
    assert page.each(".flame .match") == ["mix (lib/ops.py)"]
    page.press("Enter")
    assert page.each(".flame button:not([hidden])", "e.style.width") == ["100%"] * 5
    assert page.each(".readout")[0].startswith("mix (lib/ops.py) base 4.00 ms, head 4.00 ms")


def test_a_row_has_its_evidence(show):
    page = show(varied(), link_to("step"))
    text = page.ask("document.body.innerText")
    for expected in ("lib/meters.py:12 in Meter.update", "scalar reads 0 → 80", "AMD EPYC 7763"):
        assert expected in text
    assert page.each(".lanes svg", "e.querySelectorAll('circle').length") == [96, 96, 3, 3]

    def drawn(position):
        boxes = page.each(f"tbody:nth-of-type({position}) .line .track i", "e.className")
        edges = "[e.getBoundingClientRect().left, e.getBoundingClientRect().right]"
        found = page.each(f"tbody:nth-of-type({position}) .line .track i", edges)
        return dict(zip(boxes, found, strict=True))

    slower, unchanged = drawn(2), drawn(8)
    assert slower["band"][1] < slower["interval"][0] < slower["interval"][1]
    assert unchanged["band"][0] < unchanged["interval"][0] < unchanged["interval"][1]
    assert unchanged["interval"][1] < unchanged["band"][1]


def test_sorting_by_name_and_figure_and_choosing_groups_and_a_metric(show):
    page = show(varied())
    page.click("[data-sort=name]")
    assert names(page)[3:6] == ["cuda", "forward[9]", "forward[10]"]
    page.click("[data-sort=base]")
    assert names(page)[:2] == ["tokenize", "forward[10]"]
    page.click("#groups .better")
    page.click("#groups .inconclusive")
    assert names(page) == ["tokenize", "collate"]
    page.press("/", "Tab", "ArrowDown", "ArrowDown")
    assert page.each(".line .label") == ["peak memory"] * 2
    assert "metric=memory" in page.ask("location.hash")


def test_everything_works_by_keyboard(visit):
    page = visit()
    page.press("Tab", "Tab", "Enter")
    assert (page.ask(FOCUSED), opened(page)) == ("test_confusion", ["confusion"])
    page.press("Enter", *["ArrowDown"] * 3, "Enter")
    assert opened(page) == ["step"]
    page.press("Tab", "Tab", "Tab")
    assert page.ask(FOCUSED) == "Meter.update (lib/meters.py)"
    page.press("ArrowLeft", "ArrowDown", "Enter")
    assert page.each(".flame button:not([hidden])", "e.style.width") == ["100%"] * 5
    page.press("Escape", "Tab")
    assert (page.each(".flame [hidden]"), page.ask(FOCUSED)) == ([], "test_cache")
    page.press("/", *["Tab"] * 9, "Enter")
    assert (page.ask(FOCUSED), names(page)[0]) == ("Benchmark", "attention")


CONTRAST = """(() => {
  const paint = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const linear = [...paint.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  };
  const behind = [];
  for (let node = e; node; node = node.parentElement) behind.unshift(getComputedStyle(node).backgroundColor);
  const [ground, ink] = [light(behind), light([getComputedStyle(e).color])];
  return Math.max(ground / ink, ink / ground);
})()"""  # noqa: E501


def test_text_stands_out_in_light_and_in_dark(visit):
    for view in (link_to("step"), link_to("confusion")):
        page = visit(view)
        texts = "header *, #worst *, #groups b, .details *, tbody:nth-of-type(-n+9) .line *"
        ratios = page.each(f":is({texts}):not(svg, svg *, i, option)", CONTRAST)
        assert min(ratios) >= 4.5


def test_the_theme_follows_the_system_until_one_is_chosen(show):
    page = show(varied())

    def is_dark():
        colour = page.ask("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page.prefer("light")
    assert not is_dark()
    page.prefer("dark")
    assert is_dark()
    page.press("Tab", "ArrowDown")
    assert not is_dark()


def test_users_text_stays_text(show):
    place = WHY.places[0].model_copy(update=dict.fromkeys(["file", "function", "remark"], HOSTILE))
    count = Count(name=HOSTILE, base=0, head=1, location=HOSTILE)
    why = WHY.model_copy(update={"places": (place,), "counts": (count,), "note": HOSTILE})
    stacks = [Stack(frames=[HOSTILE, "__proto__"], base=1, head=2)]
    values = {n: ValueSamples(unit=HOSTILE, base=[1], head=[1]) for n in (HOSTILE, "__proto__")}
    texts = dict.fromkeys(["message", "location", "source"], HOSTILE)
    failure = Failure(kind="error", log="logs/oom.log", **texts)
    run = run_of(
        measured(HOSTILE, 2, explanation=why, stacks=stacks, values=values, note=HOSTILE),
        Measurement(id=f"{HOSTILE}\u202e", status="new_failure", failure=failure),
        head_name=HOSTILE,
        problems=[HOSTILE],
        notes=[HOSTILE],
        machine=MACHINE.model_copy(update={"cpu": HOSTILE, "packages": {HOSTILE: HOSTILE}}),
    )
    page = show(run, log=HOSTILE)
    page.click("#worst h2 a")
    page.click("tbody:nth-of-type(2) .opener")
    assert page.ask("typeof pwned") == "undefined"
    assert page.each("img, script", "e.localName") == ["script", "script"]
    for selector in (
        ".opener",
        ".log",
        ".flame button",
        "header b",
        "dt",
        "dd",
        "td code",
        "#worst p code",
    ):
        assert HOSTILE in page.each(selector), selector


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):
    write_report(report("incomplete"), tmp_path)
    file = tmp_path / "report.html"
    file.write_text(file.read_text().replace("<main>", "<script>pwned=1</script><main>"))
    browser.open(file)
    assert browser.ask("typeof pwned") == "undefined"
    assert browser.each("#count") == ["0 benchmarks"]
