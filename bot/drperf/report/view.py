"""A report as plain, formatted values. Templates receive these, so their fields are public."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from drperf.model import (
    COMMAND_SUITE,
    PARITY_SUITE,
    Acceptance,
    Conclusion,
    Imported,
    Report,
    Result,
    script_titles,
)
from drperf.report import facts, mentions, reproduce, summary
from drperf.report.causes import Cause, Unexplained, causes, unexplained
from drperf.report.coverage import MOST_IN_COMMENT, DiffCoverage, diff_coverage
from drperf.report.effects import Effect, effects, tolerated
from drperf.report.failures import Fault, fault
from drperf.report.figures import Figure, figure, label
from drperf.report.groups import group_results
from drperf.report.mentions import Mention
from drperf.report.names import shortener
from drperf.report.notable import shown_metrics
from drperf.report.totals import totals
from drperf.report.trends import on_main

OPEN_ROWS = {"new_failure": 5, "regressed": 10, "unmeasured": 5}  # a comment folds the rest

_MAX_COLUMNS = 4
_MAX_COMMANDS = 3
_WORKLOADS = {
    "base": "The new version of this benchmark cannot run on base, so both sides ran the old one.",
    "own": "Each side ran its own version of this benchmark, so the workloads may differ.",
}
_NO_CHANGED_CODE = "No changed code was seen to run in it."
_ONE_AT_A_TIME = "Base and head ran one at a time, which is less precise."


@dataclass(frozen=True)
class Row:
    """One benchmark's `Result`, as it is shown."""

    id: str
    name: str  # the id, less the path that every row shares
    file: str
    status: str
    figures: tuple[Figure, ...]
    failure: Fault | None
    notes: tuple[str, ...]
    newly_skipped: bool
    touched: bool | None
    touched_by: str


@dataclass(frozen=True)
class Group:
    rows: "tuple[Row, ...] | _LazyRows"  # as many as fit
    total: int


@dataclass(frozen=True)
class _LazyRows:
    """Rows that are formatted only when asked for, since a comment shows few of a large suite."""

    results: list[Result]
    format: Callable[[Result], Row]

    def __iter__(self) -> Iterator[Row]:
        return map(self.format, self.results)

    def __getitem__(self, part: slice) -> tuple[Row, ...]:
        return tuple(map(self.format, self.results[part]))


@dataclass(frozen=True)
class Accepted:
    """The benchmarks that one person accepted for one reason."""

    by: str
    reason: str
    name: str  # of the worst benchmark
    count: int


@dataclass(frozen=True)
class View:
    conclusion: Conclusion
    headline: str
    effects: tuple[Effect, ...]
    tolerated: tuple[Effect, ...]  # measured, but within a raised threshold
    all_clear: bool
    reach: str  # sentences on the benchmarks that the change touches and the functions they run
    coverage: DiffCoverage | None
    touched_by: tuple[Mention, ...]
    doubts: tuple[Mention, ...]
    cautions: tuple[Mention, ...]
    suite_changes: tuple[Mention, ...]
    omissions: tuple[Mention, ...]
    acceptances: tuple[Accepted, ...]
    causes: tuple[Cause, ...]
    unexplained: tuple[Unexplained, ...]
    base: str
    head: str
    base_name: str | None
    head_name: str | None
    uncommitted: bool
    imported: Imported | None
    groups: dict[str, Group]
    columns: tuple[str, ...]  # labels of the commonest metrics
    totals: tuple[str, ...]
    reproduce: tuple[str, ...]  # commands
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    schedule: str  # completes "base and head …"
    notes: tuple[str, ...]
    changed_benchmark_files: tuple[str, ...]
    changed_dependency_files: tuple[str, ...]
    threshold: str
    calls: str
    facts: tuple[str, ...]  # the machine and the run

    def cut_to(self, rows: int) -> "View":
        """The view with only its most important rows. Other folded lines count as rows too."""
        kept = dict.fromkeys(self.groups, 0)
        coverage, touched_by = self.coverage, self.touched_by
        # A thousand failures must not crowd out the worst slowdown.
        for name, wanted in [*OPEN_ROWS.items(), *((n, g.total) for n, g in self.groups.items())]:
            if name == "unchanged":  # only the dullest rows matter less than these
                named = coverage.uncovered[: min(rows, MOST_IN_COMMENT)] if coverage else ()
                coverage = coverage and replace(coverage, uncovered=named)
                touched_by = touched_by[: rows - len(named)]
                rows -= len(named) + len(touched_by)
            more = min(rows, min(wanted, self.groups[name].total) - kept[name])
            kept[name] += more
            rows -= more
        groups = {name: Group(g.rows[: kept[name]], g.total) for name, g in self.groups.items()}
        return replace(self, groups=groups, coverage=coverage, touched_by=touched_by)


def build_view(report: Report, base_name: str | None = None, head_name: str | None = None) -> View:
    """`base_name` and `head_name`, where given, replace the report's names for its branches."""
    groups = group_results(report)
    name = _shortener(report)
    row = partial(_row, report, name)
    conclusion = report.conclusion
    doubts = mentions.doubts(report, name)
    if conclusion == "pass" and (report.problems or groups["unmeasured"] or doubts):
        conclusion = "incomplete"
    base_name, head_name = base_name or report.base_name, head_name or report.head_name
    metrics = Counter(metric for result in report.benchmarks for metric in _with_figures(result))
    # One of each kind of trouble first, so that many failures do not crowd out the slowdown.
    failed, regressed = groups["new_failure"], groups["regressed"]
    examples = failed[:1] + regressed[:1] + failed[1:] + regressed[1:] or groups["inconclusive"]
    commands = reproduce.commands(report, [result.id for result in examples[:_MAX_COMMANDS]])
    headline = summary.headline(report, groups, conclusion)
    return View(
        conclusion=conclusion,
        headline=headline,
        effects=effects(groups, name),
        tolerated=tolerated(report, name),
        all_clear=conclusion == "pass" and summary.is_all_clear(report, groups),
        reach=summary.reach(report, headline),
        coverage=diff_coverage(report),
        touched_by=mentions.touched_by(report, name),
        doubts=doubts,
        cautions=mentions.cautions(report, name),
        suite_changes=mentions.suite_changes(report, name),
        omissions=mentions.omissions(report, name),
        acceptances=_acceptances(groups["accepted"], name),
        causes=causes([*failed, *regressed], name),
        unexplained=unexplained(regressed, name),
        base=report.base,
        head=report.head,
        base_name=base_name,
        head_name=head_name,
        uncommitted=report.uncommitted,
        imported=report.imported,
        groups={key: Group(_LazyRows(each, row), len(each)) for key, each in groups.items()},
        columns=tuple(label(metric) for metric, _ in metrics.most_common(_MAX_COLUMNS)),
        totals=totals(report, groups, base_name or "base", head_name or "head"),
        reproduce=tuple(commands.values()),
        problems=report.problems,
        warnings=report.warnings,
        schedule=facts.schedule(report),
        notes=report.notes,
        changed_benchmark_files=report.changed_benchmark_files,
        changed_dependency_files=report.changed_dependency_files,
        threshold=facts.threshold(report),
        calls=facts.calls(report),
        facts=facts.brief_facts(report),
    )


def _row(report: Report, name: Callable[[str], str], result: Result) -> Row:
    notes = [result.note, _WORKLOADS.get(result.workload)]
    if result.touched is False and (result.regressed or result.status == "new_failure"):
        notes.append(_NO_CHANGED_CODE)
    if result.newly_skipped:
        notes.append("It runs on base, so this change is why it is skipped.")
    if result.schedule == "one_at_a_time":
        notes.append(_ONE_AT_A_TIME)
    if result.accepted:  # or else it is among the report's doubts
        notes.append(result.doubt)
    metrics = shown_metrics(result)
    notes += [_about(label(key), metric.note) for key, metric in metrics.items() if metric.note]
    notes.append(on_main(result))
    figures = (figure(key, metric) for key, metric in metrics.items())
    file = result.id.partition("::")[0]
    if script := script_titles(report.settings.scripts).get(file):
        file = script.file or ""
    return Row(
        id=result.id,
        name=name(result.id),
        file="" if report.imported or file in (COMMAND_SUITE, PARITY_SUITE) else file,
        status=result.status,
        figures=tuple(f for f in figures if f.base or f.head),
        failure=fault(result, report.settings.memory_limit),
        notes=tuple(filter(None, notes)),
        newly_skipped=result.newly_skipped,
        touched=result.touched,
        touched_by=result.touched_by or "",
    )


def _with_figures(result: Result) -> list[str]:
    metrics = shown_metrics(result).items()
    return [name for name, each in metrics if each.base is not None or each.head is not None]


def _acceptances(results: list[Result], name: Callable[[str], str]) -> tuple[Accepted, ...]:
    names: dict[Acceptance, list[str]] = {}
    for result in results:
        if result.accepted:
            names.setdefault(result.accepted, []).append(name(result.id))
    return tuple(Accepted(a.by, a.reason, each[0], len(each)) for a, each in names.items())


def _about(metric: str, note: str) -> str:
    return note if metric.lower() in note.lower() else f"{metric}: {note}"


def _shortener(report: Report) -> Callable[[str], str]:
    if report.imported and not all("::" in result.id for result in report.benchmarks):
        return lambda benchmark: benchmark  # a slash in another tool's name is no folder
    return shortener(result.id for result in report.benchmarks)
