"""What is said outside every fold of benchmarks that are not flagged.

Each mention names a few benchmarks and counts the rest, so it fits however many there are.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from drperf.model import Report, Result
from drperf.report.failures import kind_of
from drperf.report.figures import figure
from drperf.report.notable import is_unjudged
from drperf.text import one_line

Namer = Callable[[str], str]

_MOST_TEXTS = 4
_MOST_NAMES, _FEW_NAMES = 8, 3
_AMOUNT = re.compile(r"\d[\d.,]*(?: ?(?:[nµm]?s|min|[kKMG]?i?B)\b)?")
_PARAMETERS = re.compile(r"[\[(].*")
_SEE_THE_FILE = "The details are in `report.json`."
_SUITE_CHANGES = {
    "Removed": "",
    "Newly skipped": "",
    "Edited and skipped": "",
    "Edited": "Check that the work being measured is still the same.",
}


@dataclass(frozen=True)
class Mention:
    """Some benchmarks, and one thing to know of them."""

    title: str
    names: tuple[str, ...]  # of the first few
    count: int
    text: str  # may be empty


def doubts(report: Report, name: Namer) -> tuple[Mention, ...]:
    """The rows that stand in the way of a pass, each with its remedy."""
    rows = (row for row in report.benchmarks if not row.accepted)
    said = [(row.id, _unjudged_doubt(row) or row.doubt) for row in rows if row.doubt]
    return _by_text("In doubt", said, name)


def cautions(report: Report, name: Namer) -> tuple[Mention, ...]:
    """Figures and failures that may not mean what they seem to."""
    rows = report.benchmarks
    warned = [(row.id, text) for row in rows for text in row.cautions]
    unjudged = [
        (row.id, text) for row in rows if not _unjudged_doubt(row) for text in _unjudged(row)
    ]
    unalike = [(row.id, _both_failures(row)) for row in rows if _fails_differently(row)]
    return (
        *_by_text("Caution", warned, name),
        *_by_text("Not judged", unjudged, name, figures_matter=True),
        *_by_text("Fails differently on head", unalike, name),
    )


def suite_changes(report: Report, name: Namer) -> tuple[Mention, ...]:
    """What the change does to the benchmarks themselves, any of which could hide a regression."""
    found: dict[str, list[str]] = {title: [] for title in _SUITE_CHANGES}
    for row in report.benchmarks:
        if title := _change_to(row):
            found[title].append(row.id)
    return tuple(
        _mention(title, ids, name, _MOST_NAMES, _SUITE_CHANGES[title])
        for title, ids in found.items()
        if ids
    )


def omissions(report: Report, name: Namer) -> tuple[Mention, ...]:
    """What the verdict does not cover, through no fault of the change."""
    unselected = set(report.left_out)
    skipped = (r.id for r in report.benchmarks if _skips_itself(r) and not _change_to(r))
    found = {
        "Left out by selection": left_out(report),
        "Skipped": [benchmark for benchmark in skipped if benchmark not in unselected],
    }
    # Beside this change's own failures, these would only distract.
    if report.conclusion != "fail":
        rows = [row for row in report.benchmarks if not (row.doubt or _fails_differently(row))]
        found["Broken on base"] = [row.id for row in rows if row.status == "broken_on_base"]
        found["Flaky"] = [row.id for row in rows if row.status == "flaky"]
    return tuple(_mention(title, ids, name, _FEW_NAMES) for title, ids in found.items() if ids)


def touched_by(report: Report, name: Namer) -> tuple[Mention, ...]:
    """How the change reaches the benchmarks that it touches. Unlike the others, it is folded."""
    said = [(row.id, row.touched_by) for row in report.benchmarks if row.touched_by]
    return _by_text("Touched", said, name, figures_matter=True)


def left_out(report: Report) -> list[str]:
    """The ids that selection left out, unless this change is why. Some are also skipped rows."""
    changed = {row.id for row in report.benchmarks if _change_to(row)}
    return [benchmark for benchmark in report.left_out if benchmark not in changed]


def describe(mention: Mention) -> str:
    """As plain text."""
    rest = mention.count - len(mention.names)
    names = ", ".join(mention.names) + (f" and {rest:,} more" if rest else "")
    return f"{mention.title}: {names}. {mention.text}".strip()


def is_mentioned(row: Result) -> bool:
    omitted = _skips_itself(row) or row.status in ("broken_on_base", "flaky")
    return omitted or bool(row.doubt or row.cautions) or is_news(row)


def is_news(row: Result) -> bool:
    """Whether the change, and not the suite or the runner, is why `row` is mentioned."""
    return bool(_change_to(row) or _fails_differently(row) or _unjudged(row))


def _skips_itself(row: Result) -> bool:
    return row.status == "skipped" and not row.is_untimed


def _change_to(row: Result) -> str | None:
    if row.status == "removed":
        return "Removed"
    if row.newly_skipped:
        return "Newly skipped"
    if row.edited:
        return "Edited and skipped" if row.status == "skipped" else "Edited"
    return None


def _fails_differently(row: Result) -> bool:
    return row.status == "broken_on_base" and bool(row.failure and row.base_failure)


def _both_failures(row: Result) -> str:
    assert row.failure and row.base_failure
    on_head, on_base = (one_line(each.message, 140) for each in (row.failure, row.base_failure))
    return f"{kind_of(row.failure).title}: {on_head.rstrip('.')}. On base: {on_base}"


def _unjudged(row: Result) -> list[str]:
    texts = []
    for key, metric in row.metrics.items():
        if is_unjudged(metric):
            shown = figure(key, metric)
            change = f" ({shown.change})" if shown.change else ""
            moved = f"Its {shown.label} went from {shown.base} to {shown.head}{change}."
            texts.append(f"{moved} {metric.note or ''}".strip())
    return texts


def _unjudged_doubt(row: Result) -> str:
    """Where only a missing direction puts the row in doubt, its figures and note say it best."""
    undecided = (m for m in row.metrics.values() if m.verdict == "inconclusive" and m.has_verdict)
    is_reason = row.doubt and not row.accepted and all(map(is_unjudged, undecided))
    return " ".join(_unjudged(row)) if is_reason else ""


def _by_text(
    title: str, said: Iterable[tuple[str, str]], name: Namer, *, figures_matter: bool = False
) -> tuple[Mention, ...]:
    """One mention for each text in `said`, which pairs ids with texts, and one for any excess."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for benchmark, text in said:
        key = text if figures_matter else _AMOUNT.sub("", text)
        alike.setdefault(key, []).append((benchmark, text))
    groups = [([benchmark for benchmark, _ in each], _one_for(each)) for each in alike.values()]
    if len(groups) > _MOST_TEXTS + 1:
        rest = [benchmark for ids, _ in groups[_MOST_TEXTS:] for benchmark in ids]
        groups[_MOST_TEXTS:] = [(rest, _SEE_THE_FILE)]
    return tuple(_mention(title, ids, name, _FEW_NAMES, text) for ids, text in groups)


def _one_for(alike: Sequence[tuple[str, str]]) -> str:
    texts = list(dict.fromkeys(text for _, text in alike))
    return f"For the first: {texts[0]}" if texts[1:] else texts[0]


def _mention(title: str, ids: Sequence[str], name: Namer, most: int, text: str = "") -> Mention:
    # One of each function first, so that a hundred parameters of one do not hide another.
    firsts: dict[str, str] = {}
    for benchmark in ids:
        firsts.setdefault(_PARAMETERS.sub("", benchmark), benchmark)
    ordered = list(dict.fromkeys([*firsts.values(), *ids]))
    return Mention(title, tuple(map(name, ordered[:most])), len(ordered), text)
