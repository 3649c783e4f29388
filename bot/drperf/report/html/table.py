"""The table's rows as plain data, which the page's script sorts, filters and draws."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from drperf.judge.metrics import threshold_of
from drperf.model import Explanation, Measurement, Report, Result, Run
from drperf.report import reproduce
from drperf.report.failures import Fault
from drperf.report.figures import Figure, figure, format_value, label, unit_of
from drperf.report.groups import GROUPS, title_of
from drperf.report.html.flame import flame_graph
from drperf.report.html.logs import LogReader
from drperf.report.html.samples import plot_samples
from drperf.report.reach import is_spot_checked
from drperf.report.view import Row, View
from drperf.text import one_line, plural

Data = dict[str, Any]

_CHANGED = {"function": "function changed", "file": "file changed", "nothing": "not changed"}
_SPOT_CHECKED = "This change cannot reach it, so it got a short check, whose figures are rough."
_LONGEST_TEXT = 1000
_MOST_CAUSES = 20
_MOST_COMMANDS = 100  # each takes a pass over its file's benchmarks
# Dots for one side of one plot. Unflagged rows share a total, which keeps a large report small.
_MOST_DOTS, _SHARED_DOTS = 300, 100_000
MOST_CHARTED = 1000  # rows with plots and flame graphs, which are most of a page's size and time


def build_table(report: Report, view: View, run: Run | None, logs: LogReader) -> Data:
    """The most important rows come first, so their logs get room in the page first."""
    results = {result.id: result for result in report.benchmarks}
    measurements = {each.id: each for each in run.benchmarks} if run else {}
    dots = min(_SHARED_DOTS // min(len(results) or 1, MOST_CHARTED), _MOST_DOTS)
    rows: dict[str, Data] = {}
    for group, members in view.groups.items():
        for row in members.rows:
            if row.id not in rows:
                result = results[row.id]
                measured = measurements.get(row.id) if len(rows) < MOST_CHARTED else None
                data = _row(report, row, result, measured, dots)
                if row.failure:
                    data["failure"] = _failure(row.failure, result, logs)
                rows[row.id] = data | {"groups": []}
            rows[row.id]["groups"].append(group)
    flagged = list(islice((key for key in rows if results[key].flagged), _MOST_COMMANDS))
    for key, command in reproduce.commands(report, flagged).items():
        rows[key]["command"] = command
    metrics = Counter(metric["key"] for row in rows.values() for metric in row["metrics"])
    return {
        "rows": list(rows.values()),
        "groups": {
            name: {"title": title_of(name), "tone": GROUPS[name], "count": group.total}
            for name, group in view.groups.items()
            if group.total
        },
        "metrics": [(name, label(name)) for name, _ in metrics.most_common()],
    }


def plain_rows(table: Data) -> Iterator[tuple[str, str, list[str]]]:
    """The id, the result and the figures of each row, for a browser that runs no script."""
    for row in table["rows"]:
        lines = ["{title}: {message}".format_map(row["failure"])] if "failure" in row else []
        for metric in row["metrics"]:
            text = metric["text"]
            sides = f"{text['base'] or '–'} → {text['head'] or '–'}"
            lines.append(f"{metric['label']} {sides} {text['change']}")
        yield row["id"], title_of(row["groups"][0]), lines


def _row(report: Report, row: Row, result: Result, measured: Measurement | None, dots: int) -> Data:
    notes = list(dict.fromkeys(filter(None, [result.doubt, *result.cautions, *row.notes])))
    if result.edited:
        notes.append("This change edits the benchmark.")
    if result.touched_by:
        notes.append(result.touched_by)
    if is_spot_checked(result):
        notes.append(_SPOT_CHECKED)
    if (time := result.metrics.get("time")) and time.calls:
        notes.append(f"Each side made {plural(time.calls, 'timed call')}.")
    if accepted := result.accepted:
        notes.insert(0, f"Accepted by {accepted.by}: {accepted.reason}")
    flagged = result.flagged
    dots = _MOST_DOTS if flagged else dots
    # The page has room for every metric, since it draws only those that changed or were chosen.
    shown = {each.metric for each in row.figures}
    rest = (figure(name, each) for name, each in result.metrics.items() if name not in shown)
    figures = [*row.figures, *(each for each in rest if each.base or each.head)]
    data: Data = {
        "id": _text(row.id),
        "name": _text(row.name),
        "flagged": flagged,
        "notes": [_text(note) for note in notes],
        "metrics": [_metric(report, result, each, measured, dots) for each in figures],
    }
    if result.explanation:
        data["causes"] = _causes(result.explanation, result)
    if measured and (boxes := flame_graph(measured.stacks)):
        data["flame"] = boxes
    return data


def _metric(
    report: Report, result: Result, figure: Figure, measured: Measurement | None, dots: int
) -> Data:
    metric, thresholds = result.metrics[figure.metric], report.settings.thresholds
    return {
        "key": _text(figure.metric),
        "label": figure.label,
        "verdict": figure.verdict,
        "text": {
            "base": figure.base,
            "head": figure.head,
            "change": figure.change,
            "interval": figure.interval,
        },
        "unit": _text(metric.unit),
        "base": metric.base,
        "head": metric.head,
        "ratio": metric.ratio,
        "interval": metric.interval,
        # A parity rule is judged against its own limit, which its note states.
        "threshold": None if result.parity else threshold_of(thresholds, result.id, figure.metric),
        "samples": plot_samples(measured, figure.metric, metric.unit, dots) if measured else None,
    }


def _failure(fault: Fault, result: Result, logs: LogReader) -> Data:
    return {
        "title": fault.title,
        "message": fault.message,
        "location": _text(fault.location),
        "source": fault.source,
        "amounts": fault.amounts,
        "advice": fault.advice if result.status == "new_failure" else "",
        "logName": _text(fault.log),
        "log": logs.include(fault.log),
    }


def _causes(explanation: Explanation, result: Result) -> Data:
    places = [
        {
            "where": _text(f"{place.file}:{place.line}"),
            "function": _text(place.function),
            "added": f"{'−' if place.added < 0 else '+'}"
            + format_value(abs(place.added), unit_of(place.metric)),
            "metric": label(place.metric),
            "share": min(max(place.share, 0), 1),
            "changed": _CHANGED[place.changed],
            "remark": _text(place.remark or ""),
        }
        for place in explanation.places[:_MOST_CAUSES]
    ]
    counts = [
        {
            "name": _text(count.name),
            "base": format_value(count.base, ""),
            "head": format_value(count.head, ""),
            "where": _text(count.location or ""),
        }
        for count in explanation.counts[:_MOST_CAUSES]
    ]
    kernels = [
        {
            "name": _text(kernel.name),
            "base": _launched(kernel.base, kernel.base_launches),
            "head": _launched(kernel.head, kernel.head_launches),
            "where": _text(kernel.location or ""),
        }
        for kernel in explanation.kernels[:_MOST_CAUSES]
    ]
    notes = [_text(explanation.note)] if explanation.note else []
    if not (places or notes) and result.status != "new_failure":
        notes.append("The profile shows no clear cause.")
    if explanation.ran_changed_code is False:
        notes.append("It ran no Python line that this change touched.")
    return {"places": places, "counts": counts, "kernels": kernels, "notes": notes}


def _launched(seconds: float, launches: float) -> str:
    return f"{format_value(seconds, 's')}, launched {launches:,.4g}×" if launches else "–"


def _text(text: str) -> str:
    return one_line(text, _LONGEST_TEXT)
