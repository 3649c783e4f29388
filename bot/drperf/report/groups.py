"""Which group of a report each benchmark belongs in, and in what order."""

from drperf.model import Report, Result, Verdict
from drperf.report.failures import KINDS, kind_of
from drperf.report.notable import shown_metrics
from drperf.report.reach import is_spot_checked

# Each group and the tone that it is shown in, from the most important group to the dullest, which
# a long comment drops first.
GROUPS = {
    "new_failure": "worse",
    "regressed": "worse",
    "unmeasured": "inconclusive",
    "accepted": "plain",
    "broken_on_base": "inconclusive",
    "flaky": "inconclusive",
    "suspect": "inconclusive",
    "improved": "better",
    "fixed": "better",
    "inconclusive": "inconclusive",
    "removed": "plain",
    "added": "plain",
    "skipped": "plain",
    "unchanged": "plain",
    "untouched": "plain",
}

Groups = dict[str, list[Result]]


def group_results(report: Report) -> Groups:
    """Every benchmark once, except that a flaky one which also regressed is in both groups."""
    groups: Groups = {name: [] for name in GROUPS}
    for result in report.benchmarks:
        if result.accepted:
            groups["accepted"].append(result)
            continue
        if regressed := result.regressed:
            groups["regressed"].append(result)
        if result.is_untimed:
            groups["untouched"].append(result)
        elif result.status != "compared":
            groups[result.status].append(result)
        elif not regressed:
            groups[_unflagged_group(result)].append(result)
    kinds = list(KINDS.values())
    groups["new_failure"].sort(key=lambda r: kinds.index(kind_of(r.failure)) if r.failure else 0)
    groups["regressed"].sort(key=lambda result: -_largest(result, "worse"))
    groups["accepted"].sort(key=lambda result: -_largest(result, "worse"))
    groups["improved"].sort(key=lambda result: -_largest(result, "better"))
    groups["inconclusive"].sort(key=lambda r: (not r.doubt, -_largest(r, "inconclusive")))
    return groups


def title_of(group: str) -> str:
    return "not measured" if group == "unmeasured" else group.replace("_", " ")


def compared(report: Report) -> list[Result]:
    return [result for result in report.benchmarks if result.has_verdict]


def _unflagged_group(result: Result) -> str:
    if result.doubt:
        return "inconclusive"
    if any(metric.verdict == "better" for metric in result.metrics.values()):
        return "suspect" if result.cautions else "improved"
    verdicts = {metric.verdict for metric in shown_metrics(result).values() if metric.has_verdict}
    if verdicts != {"unchanged"}:
        return "inconclusive"
    return "untouched" if is_spot_checked(result) else "unchanged"


def _largest(result: Result, verdict: Verdict) -> float:
    return max((m.magnitude for m in result.metrics.values() if m.verdict == verdict), default=1)
