"""The table's rows as plain data, which the page's script sorts, filters and draws."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from drperf.judge.metrics import threshold_of
from drperf.model import Measurement, Metric, Report, Result, Run, frame_name
from drperf.report import reproduce
from drperf.report.failures import Fault
from drperf.report.figures import Figure, figure, label
from drperf.report.groups import GROUPS, title_of
from drperf.report.html.causes import causes_of
from drperf.report.html.flame import flame_graph
from drperf.report.html.logs import LogReader
from drperf.report.html.names import readable
from drperf.report.html.samples import plot_samples
from drperf.report.notable import went_wrong_way
from drperf.report.reach import is_spot_checked
from drperf.report.view import Row, View
from drperf.text import one_line, plural

Data = dict[str, Any]

_SPOT_CHECKED = "This change cannot reach it, so it got a short check, whose figures are rough."
_LONGEST_TEXT = 1000
_UNCHARTED = (
    "To keep this page small, only its first {:,} rows have plots. The samples are in `run.json`."
)
_UNBOUNDED = 1000  # stands for the logarithm of a change from nothing
_MOST_HIGHLIGHTS = 4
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
                if row.id in measurements and not measured and data["metrics"]:
                    data["uncharted"] = True
                if result.explanation:
                    data["causes"] = causes_of(result.explanation, result, logs)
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
        "uncharted": _UNCHARTED.format(MOST_CHARTED),
    }


def highlights(table: Data) -> list[Data]:
    """The flagged rows for the first screen. Many failures must not crowd out the slowdown."""
    failed, slower = (
        [row for row in table["rows"] if row["flagged"] and row["groups"][0] == group]
        for group in ("new_failure", "regressed")
    )
    in_turns = (row for pair in zip_longest(failed, slower) for row in pair if row)
    return list(islice(in_turns, _MOST_HIGHLIGHTS))


def plain_rows(table: Data) -> Iterator[tuple[str, str, list[str]]]:
    """The id, the result and the figures of each row, for a browser that runs no script."""
    for row in table["rows"]:
        lines = ["{title}: {message}".format_map(row["failure"])] if "failure" in row else []
        for metric in row["metrics"]:
            text = metric["text"]
            sides = f"{text['base'] or '–'} → {text['head'] or '–'}"
            lines.append(f"{metric['label']} {sides} {text['change']}")
        places = row.get("causes", {}).get("places", [])
        lines += ["{where} in {function}: {effect}. {remark}".format_map(each) for each in places]
        yield readable(row["id"]), title_of(row["groups"][0]), lines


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
    if (shown_as := readable(data["name"])) != data["name"]:
        data |= {"name": shown_as, "escaped": data["name"]}
    places = result.explanation.places if result.explanation else ()
    culprits = {frame_name(p.file, p.function) for p in places if p.metric == "time"}
    if measured and (boxes := flame_graph(measured.stacks, culprits)):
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
        "badness": _badness(metric),
        # A parity rule is judged against its own limit, which its note states.
        "threshold": None if result.parity else threshold_of(thresholds, result.id, figure.metric),
        "samples": plot_samples(measured, figure.metric, metric, dots) if measured else None,
    }


def _badness(metric: Metric) -> float | None:
    """How far it went the wrong way, as the logarithm of a factor. It is negative for a gain."""
    if not metric.has_verdict:
        return None
    size = min(math.log(metric.magnitude), _UNBOUNDED)
    if metric.verdict in ("worse", "better"):
        return size if metric.verdict == "worse" else -size
    return 0 if metric.better is None else size if went_wrong_way(metric) else -size


def _failure(fault: Fault, result: Result, logs: LogReader) -> Data:
    on_base = result.base_failure
    return {
        "title": fault.title,
        "message": fault.message,
        "location": _text(fault.location),
        "source": fault.source,
        "amounts": fault.amounts,
        "advice": fault.advice if result.status == "new_failure" else "",
        "log": logs.include(fault.log, result.failure),
        "baseLog": logs.include(on_base.log, on_base) if on_base else None,
    }


def _text(text: str) -> str:
    return one_line(text, _LONGEST_TEXT)
