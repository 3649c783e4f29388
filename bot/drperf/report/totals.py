"""The `diff` block of totals, in which GitHub colours `-` lines red and `+` lines green."""

from drperf.judge.metrics import COSTS
from drperf.model import Metric, Report, Result
from drperf.report.figures import format_change, format_value, label
from drperf.report.groups import Groups, compared
from drperf.report.reach import is_spot_checked
from drperf.text import one_line, plural

_MAX_METRICS = 6
_ABSURD = 1e100  # a suite's own values have no bound, and could overflow a total
# The marker, label and group of each count.
_COUNTS = (
    ("-", "New failures", "new_failure"),
    ("-", "Regressed", "regressed"),
    ("!", "Not measured", "unmeasured"),
    ("!", "Accepted", "accepted"),
    ("+", "Improved", "improved"),
    ("+", "Fixed", "fixed"),
    ("!", "Suspect", "suspect"),
    (" ", "Unchanged", "unchanged"),
    (" ", "Inconclusive", "inconclusive"),
    (" ", "Broken on base", "broken_on_base"),
    (" ", "Flaky", "flaky"),
    (" ", "Added", "added"),
    (" ", "Removed", "removed"),
    (" ", "Skipped", "skipped"),
    (" ", "Untouched", "untouched"),
)

_Line = tuple[str, str, str, str, str]  # marker, label, base, head, change


def totals(report: Report, groups: Groups, base: str, head: str) -> tuple[str, ...]:
    both_ran = compared(report)
    covered = [result for result in both_ran if not is_spot_checked(result)]
    if not (sums := _sums(covered)):
        return ()
    header = ("#", "", one_line(base, 20), one_line(head, 20), "+/-")
    counts = [(mark, name, "", f"{len(groups[g]):,}", "") for mark, name, g in _COUNTS if groups[g]]
    widths = [max(len(line[i]) for line in [header, *sums, *counts]) for i in range(5)]

    def write(line: _Line) -> str:
        numbers = "".join(f"{line[i]:>{widths[i] + 4}}" for i in (2, 3, 4))
        return f"{line[0]} {line[1]:<{widths[1]}}{numbers}   "

    width = len(write(header))
    # Without this line, a steady peak would seem to include a benchmark that ran out of memory.
    which = "that ran on both sides" if len(covered) == len(both_ran) else "measured in full"
    scope = f"# Totals: the {plural(len(covered), 'benchmark')} {which}"
    return (
        f"@@{'Performance Diff':^{width - 4}}@@",
        f"##{write(header)[2:-2]}##",
        "=" * width,
        *map(write, sums),
        "=" * width,
        *map(write, counts),
        *([scope] if len(covered) < len(report.benchmarks) else []),
    )


def _sums(results: list[Result]) -> list[_Line]:
    """Times add up and peaks do not; other units have no total that is sure to mean anything."""
    by_name: dict[tuple[str, str], list[Metric]] = {}
    suspect = set()
    for result in results:
        for name, metric in result.metrics.items():
            adds_up = metric.unit in ("s", "B") and name not in COSTS
            if adds_up and _is_sane(metric.base) and _is_sane(metric.head):
                by_name.setdefault((name, metric.unit), []).append(metric)
                if result.cautions and metric.verdict == "better":
                    suspect.add(name)
    return [
        _sum(name, unit, metrics, suspect=name in suspect)
        for (name, unit), metrics in list(by_name.items())[:_MAX_METRICS]
    ]


def _is_sane(value: float | None) -> bool:
    return value is not None and abs(value) < _ABSURD


def _sum(name: str, unit: str, metrics: list[Metric], *, suspect: bool) -> _Line:
    bases, heads = [m.base or 0 for m in metrics], [m.head or 0 for m in metrics]
    base, head = (sum(bases), sum(heads)) if unit == "s" else (max(bases), max(heads))
    verdicts = {metric.verdict for metric in metrics}
    # A total is never green over a regression or a caution, and never coloured by noise alone.
    marker = " "
    if "worse" in verdicts:
        marker = "-" if head > base else "!"
    elif "better" in verdicts and head < base:
        marker = "!" if suspect else "+"
    title = f"{'Total' if unit == 's' else 'Highest'} {label(name)}"
    change = format_change(head / base) if base > 0 and abs(head / base) < _ABSURD else ""
    return marker, title, format_value(base, unit), format_value(head, unit), change
