"""A report on stdout: a table in a terminal, plain lines in a log. The verdict comes last."""

import sys
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from drperf.model import Report
from drperf.report.figures import Figure
from drperf.report.groups import GROUPS, title_of
from drperf.report.mentions import describe
from drperf.report.progress_display import is_terminal
from drperf.report.view import Row, View, build_view
from drperf.text import log_safe, plural

MOST_TABLE_ROWS, MOST_PLAIN_ROWS = 300, 1000
_MOST_FUNCTIONS = 10

# The mark and its colour, by a group's tone.
_MARKS = {"worse": ("✗", "red"), "inconclusive": ("!", "yellow"), "better": ("✓", "green")}
_VERDICTS = {"worse": "bold red", "better": "bold green", "inconclusive": "yellow"}
_CONCLUSIONS = {"pass": "bold green", "fail": "bold red", "incomplete": "bold yellow"}


def print_report(report: Report) -> None:
    view = build_view(report)
    if is_terminal(sys.stdout):
        _print_rich(view.cut_to(MOST_TABLE_ROWS), Console(highlight=False))
        return
    for line in _plain_lines(view.cut_to(MOST_PLAIN_ROWS)):
        print(line)


def _plain_lines(view: View) -> Iterator[str]:
    yield log_safe(_heading(view))
    for group, row in _rows(view):
        figures = "; ".join(map(_plain_figure, row.figures))
        yield log_safe(f"{title_of(group):<14} {row.id}  {figures}")
        yield from (f"{'':<14}   {log_safe(line)}" for line in _details(group, row))
    yield from (log_safe(text) for text, _ in _remarks(view))
    yield _verdict(view)


def _plain_figure(figure: Figure) -> str:
    change = " ".join(filter(None, [figure.change, figure.interval and f"({figure.interval})"]))
    values = f"{figure.label} {figure.base} -> {figure.head}"
    if not (figure.base and figure.head):
        values = f"{figure.label} {figure.base or figure.head} on {figure.side}"
    text = ", ".join(filter(None, [values, change, figure.verdict]))
    return text.replace("−", "-").replace("×", "x").replace("µ", "u")


def _print_rich(view: View, console: Console) -> None:
    console.print(Text(f"\n{log_safe(_heading(view))}", "bold"))
    if any(row.figures for _, row in _rows(view)):
        console.print(_table(view))
    for group, row in _rows(view):
        details = list(_details(group, row))
        if details or (group != "untouched" and (not row.figures or row.status != "compared")):
            mark, colour = _mark(group) or ("·", "dim")
            title = f"{mark} {title_of(group).capitalize()}: "
            console.print(Text.assemble((title, colour), (log_safe(row.name), "bold")))
            for line in details:
                console.print(Padding(Text(log_safe(line)), (0, 0, 0, 2), expand=False))
            console.print()
    for text, style in _remarks(view):
        # A command is left for the terminal to wrap, so that it can be copied.
        console.print(Text(log_safe(text), style), soft_wrap=True)
    console.print(Text(_verdict(view), _CONCLUSIONS[view.conclusion]))


def _table(view: View) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("", no_wrap=True)
    table.add_column("Benchmark", overflow="fold")
    table.add_column("", no_wrap=True, style="dim", max_width=14)
    for title in ("Base", "Head", "Change"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("95% interval", no_wrap=True, style="dim")
    for group, row in _rows(view):
        if not row.figures:
            continue
        lines = [
            [Text(log_safe(text)) for text in _values(f)]
            + [Text(f.change, _VERDICTS.get(f.verdict or "", "")), Text(f.interval)]
            for f in row.figures
        ]
        table.add_row(
            Text(*_mark(group) or ("", "")),
            Text(log_safe(row.name)),
            *(Text("\n").join(column) for column in zip(*lines, strict=True)),
        )
    return table


def _mark(group: str) -> tuple[str, str] | None:
    return ("?", "yellow") if group in ("inconclusive", "suspect") else _MARKS.get(GROUPS[group])


def _values(figure: Figure) -> tuple[str, str, str]:
    return figure.label.removeprefix("peak "), figure.base or "–", figure.head or "–"


def _rows(view: View) -> Iterator[tuple[str, Row]]:
    """Each row with its group, dullest first, so that what matters stays on the screen."""
    first: dict[str, tuple[str, Row]] = {}  # a row can be in two groups
    for name, group in view.groups.items():
        for row in reversed(tuple(group.rows)):
            first.setdefault(row.id, (name, row))
    return reversed(first.values())


def _details(group: str, row: Row) -> Iterator[str]:
    if failure := row.failure:
        place = f" at {failure.location}" if failure.location else ""
        yield f"{failure.title}{place}: {failure.message}"
        if failure.source:
            yield f"> {failure.source}"
        if failure.amounts:
            yield ", ".join(map(" ".join, failure.amounts))
        if failure.log:
            yield f"Full output: {failure.log} in the output folder"
        if group == "new_failure":
            yield f"What to try: {failure.advice}"
    if group != "untouched":  # one remark says it for them all
        yield from row.notes


def _remarks(view: View) -> Iterator[tuple[str, str]]:
    """The lines between the rows and the verdict, each with its style."""
    for name, group in reversed(view.groups.items()):
        if left_out := group.total - len(tuple(group.rows)):
            yield f"... and {left_out:,} more in report.json: {title_of(name)}", "dim"
    for cause in view.causes:
        where = f"{cause.location} in {cause.function}{'' if cause.changed else ' (not changed)'}"
        yield f"Cause: {where}: {cause.effect} in {', '.join(cause.names)}", "bold"
        yield from ((f"- {text}", "") for text in (*cause.remarks, *(c[0] for c in cause.counts)))
    for entry in view.unexplained:
        yield f"Cause: {', '.join(entry.names)} {entry.reason}. {entry.note}".strip(), ""
    yield from ((f"Note: {note}", "dim") for note in view.notes)
    if files := ", ".join(view.changed_benchmark_files):
        yield f"Note: benchmark files changed: {files}", "dim"
    if files := ", ".join(view.changed_dependency_files):
        yield f"Not measured, as both sides used one set of dependencies: {files}", "yellow"
    if (coverage := view.coverage) and (rest := coverage.changed - coverage.covered):
        yield f"{coverage.title}:", "dim"
        named = coverage.uncovered[:_MOST_FUNCTIONS]
        yield from ((f"- {each.name} at {each.location}", "dim") for each in named)
        if rest > len(named):
            yield f"... and {rest - len(named):,} more in report.json", "dim"
    if view.reach:
        yield view.reach, ""
    for effect in view.tolerated:
        subject = effect.name if effect.count == 1 else plural(effect.count, "benchmark")
        yield f"Within the threshold, this change makes {subject} {effect.outcome}", "yellow"
    for mention in (*view.omissions, *view.suite_changes, *view.cautions, *view.doubts):
        yield describe(mention), "yellow"
    yield from ((f"Warning: {warning}", "yellow") for warning in view.warnings)
    yield from ((f"Problem: {problem}", "yellow") for problem in view.problems)
    yield from ((f"Reproduce: {command}", "dim") for command in view.reproduce[:1])


def _heading(view: View) -> str:
    if files := view.imported:
        runs = f"runs of {files.tool} that did not take turns"
        return f"Dr. Perf: {files.head_file} against {files.base_file}, two {runs}"
    head = f"{view.head_name or 'head'} ({view.head[:7]}"
    head += " with uncommitted changes)" if view.uncommitted else ")"
    return f"Dr. Perf: {head} against {view.base_name or 'base'} ({view.base[:7]})"


def _verdict(view: View) -> str:
    return f"{view.conclusion.upper()}: {view.headline.removeprefix('incomplete, ')}"
