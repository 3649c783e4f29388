"""The verdict in words: the headline, and whether it amounts to an all-clear."""

from drperf.model import Conclusion, Report, Result
from drperf.report.coverage import coverage_sentence, runs_none
from drperf.report.effects import REGRESSIONS, by_kind, changes, tolerable
from drperf.report.groups import Groups, compared, title_of
from drperf.report.mentions import left_out
from drperf.report.notable import under_threshold
from drperf.report.reach import reach_sentence, touches_none
from drperf.text import plural

# The groups that a passing headline counts in brackets.
_ASIDES = (
    "improved",
    "fixed",
    "suspect",
    "inconclusive",
    "flaky",
    "broken_on_base",
    "skipped",
    "added",
    "removed",
)


def headline(report: Report, groups: Groups, conclusion: Conclusion) -> str:
    if conclusion == "pass":
        return _passing(report, groups)
    missing, accepted = len(groups["unmeasured"]), len(groups["accepted"])
    doubted = sum(bool(result.doubt and not result.accepted) for result in report.benchmarks)
    if conclusion == "incomplete":
        total = plural(len(report.benchmarks), "benchmark")
        gaps = [f"{missing:,} of {total} not measured"] if missing else []
        if doubted:
            gaps.append(f"a regression cannot be ruled out in {plural(doubted, 'benchmark')}")
        elif not compared(report):
            gaps = ["nothing was compared"]
        gaps = gaps or ["some evidence is missing"]
        return ", ".join(["incomplete", *gaps, *_counted({"accepted": accepted})])
    parts = [_count_failures(groups["new_failure"])] if groups["new_failure"] else []
    kinds = by_kind(changes(groups["regressed"], "worse"))
    names = REGRESSIONS | ({"": "regression"} if len(kinds) == 1 else {})
    parts += [plural(len(each), names[kind]) for kind, each in kinds.items()]
    counts = {"in doubt": doubted, "not measured": missing, "accepted": accepted}
    return ", ".join((parts or ["failed"]) + _counted(counts))


def is_all_clear(report: Report, groups: Groups) -> bool:
    """Whether every benchmark is unchanged or untouched, with nothing to qualify that."""
    if report.left_out or report.warnings or report.changed_dependency_files:
        return False
    if runs_none(report):
        return False
    thresholds = report.settings.thresholds
    steady = len(groups["unchanged"]) + len(groups["untouched"])
    return steady == len(report.benchmarks) and not any(
        result.edited or result.cautions or under_threshold(result, thresholds)
        for result in report.benchmarks
    )


def reach(report: Report, headline: str) -> str:
    """How far the change and the benchmarks meet, less what `headline` has said of that."""
    benchmarks, functions = reach_sentence(report), coverage_sentence(report)
    if (said := touches_none(report)) and headline.startswith(said):
        benchmarks = "Nothing was timed."
    if (said := runs_none(report)) and headline.startswith(said):
        functions = ""
    return f"{benchmarks} {functions}".strip()


def _passing(report: Report, groups: Groups) -> str:
    counts = {title_of(group): len(groups[group]) for group in _ASIDES}
    counts["skipped only on head"] = sum(result.newly_skipped for result in groups["skipped"])
    counts["skipped"] -= counts["skipped only on head"]
    counts["edited"] = sum(result.edited for result in report.benchmarks)
    unselected = set(left_out(report))
    counts["skipped"] -= sum(row.id in unselected for row in groups["skipped"])
    counts["left out"] = len(unselected)
    counts["worse within the threshold"] = len({each.benchmark for each in tolerable(report)})
    harms = sum(row.regressed or row.status == "new_failure" for row in groups["accepted"])
    accepted = {"accepted regression": harms, "accepted doubt": len(groups["accepted"]) - harms}
    clear = " and ".join(plural(count, noun) for noun, count in accepted.items() if count)
    clear = clear or runs_none(report) or _without_regressions(report)
    asides = _counted(counts)
    return f"{clear} ({', '.join(asides)})" if asides else clear


def _without_regressions(report: Report) -> str:
    if count := len(compared(report)):
        return f"no regressions in {plural(count, 'benchmark')}"
    return touches_none(report) or "nothing was compared"


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"{count:,} {word}" for word, count in counts.items() if count]


def _count_failures(results: list[Result]) -> str:
    ooms = sum(bool(result.failure and result.failure.kind == "oom") for result in results)
    if ooms == len(results):
        return plural(ooms, "new out-of-memory failure")
    return plural(len(results), "new failure") + (f" ({ooms:,} out of memory)" if ooms else "")
