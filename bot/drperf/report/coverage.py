"""How many of the changed functions a benchmark runs, and which are the others."""

from dataclasses import dataclass

from drperf.model import Report
from drperf.report.reach import benchmark_noun
from drperf.text import plural

MOST_IN_COMMENT, MOST_IN_PAGE = 50, 1000


@dataclass(frozen=True)
class Function:
    name: str
    location: str  # `path:line` at head


@dataclass(frozen=True)
class DiffCoverage:
    changed: int
    covered: int
    title: str  # of the list, such as "2 changed functions that no benchmark runs"
    uncovered: tuple[Function, ...]  # as many as fit


def diff_coverage(report: Report) -> DiffCoverage | None:
    """`None` where there is nothing to say of functions."""
    if not ((found := report.coverage) and found.changed):
        return None
    covered = min(found.covered, found.changed)  # the code under test could write any numbers
    rest = found.changed - covered
    return DiffCoverage(
        changed=found.changed,
        covered=covered,
        title=f"{plural(rest, 'changed function')} that no {benchmark_noun(report)} runs",
        uncovered=tuple(
            Function(each.function, f"{each.file}:{each.line}")
            for each in found.uncovered[: min(rest, MOST_IN_PAGE)]
        ),
    )


def runs_none(report: Report) -> str:
    """A clause that says so, or "" unless functions changed and no benchmark runs any."""
    if not ((found := report.coverage) and found.changed) or found.covered:
        return ""
    which = plural(found.changed, "changed function") if found.changed > 1 else "changed function"
    return f"no {benchmark_noun(report)} runs the {which}"


def coverage_sentence(report: Report) -> str:
    if not ((found := report.coverage) and found.changed):
        return ""
    if none := runs_none(report):
        return f"{none.capitalize()}."
    noun, every = benchmark_noun(report), plural(found.changed, "changed function")
    if found.changed == 1:
        return f"A {noun} runs the changed function."
    share = f"{found.covered:,} of" if found.covered < found.changed else "all"
    return f"{noun.capitalize()}s run {share} {every}."
