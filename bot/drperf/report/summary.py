"""The verdict in words: the headline, and what merging will do."""

from collections.abc import Callable
from dataclasses import dataclass

from drperf.model import Conclusion, Metric, Report, Result, Verdict
from drperf.report.failures import kind_of
from drperf.report.figures import format_change
from drperf.report.groups import Groups, compared, title_of
from drperf.text import plural

# The groups that a passing headline counts in brackets.
_ASIDES = (
    "improved",
    "fixed",
    "inconclusive",
    "flaky",
    "broken_on_base",
    "skipped",
    "added",
    "removed",
)
# What a regression is called, by its unit.
_REGRESSIONS = {
    "s": "slowdown",
    "B": "memory increase",
    "×": "broken parity rule",
    "": "other regression",
}


@dataclass(frozen=True)
class Effect:
    """One clause of "Merging will make `name` (or `count` benchmarks) `outcome`"."""

    name: str  # of the worst benchmark
    count: int
    outcome: str


def headline(report: Report, groups: Groups, conclusion: Conclusion) -> str:
    total, missing = len(report.benchmarks), len(groups["unmeasured"])
    if conclusion == "pass":
        counts = {title_of(group): len(groups[group]) for group in _ASIDES}
        counts["skipped only on head"] = sum(result.newly_skipped for result in groups["skipped"])
        counts["skipped"] -= counts["skipped only on head"]
        asides = [f"{count:,} {word}" for word, count in counts.items() if count]
        clear = f"no regressions in {plural(len(compared(report)), 'benchmark')}"
        if groups["accepted"]:
            clear = plural(len(groups["accepted"]), "accepted regression")
        return f"{clear} ({', '.join(asides)})" if asides else clear
    if conclusion == "incomplete":
        gap = "some evidence is missing"
        if not compared(report):
            gap = "nothing was compared"
        elif missing:
            gap = f"{missing:,} of {plural(total, 'benchmark')} not measured"
        accepted = f", {len(groups['accepted']):,} accepted" if groups["accepted"] else ""
        return f"incomplete, {gap}{accepted}"
    parts = [_count_failures(groups["new_failure"])] if groups["new_failure"] else []
    for unit, changes in _by_unit(groups["regressed"], "worse").items():
        parts.append(plural(len(changes), _REGRESSIONS[unit]))
    counts = {"not measured": missing, "accepted": len(groups["accepted"])}
    return ", ".join((parts or ["failed"]) + [f"{n:,} {word}" for word, n in counts.items() if n])


def effects(groups: Groups, name: Callable[[str], str]) -> tuple[Effect, ...]:
    """The harm that merging will do or, where there is none, the good."""
    failed, regressed = groups["new_failure"], groups["regressed"]
    if not (failed or regressed):
        failed = [result for result in groups["accepted"] if result.status == "new_failure"]
        regressed = [result for result in groups["accepted"] if result.regressed]
    failing: dict[str, list[Result]] = {}
    for result in failed:
        outcome = kind_of(result.failure).outcome if result.failure else "fail"
        failing.setdefault(outcome, []).append(result)
    found = [Effect(name(each[0].id), len(each), outcome) for outcome, each in failing.items()]
    harmful = bool(found or regressed)
    changed = regressed if harmful else groups["improved"]
    for changes in _by_unit(changed, "worse" if harmful else "better").values():
        result, metric = max(changes, key=lambda change: change[1].magnitude)
        outcome = _outcome(metric, several=len(changes) > 1)
        found.append(Effect(name(result.id), len(changes), outcome))
    return tuple(found)


def _count_failures(results: list[Result]) -> str:
    ooms = sum(bool(result.failure and result.failure.kind == "oom") for result in results)
    if ooms == len(results):
        return plural(ooms, "new out-of-memory failure")
    return plural(len(results), "new failure") + (f" ({ooms:,} out of memory)" if ooms else "")


def _by_unit(results: list[Result], verdict: Verdict) -> dict[str, list[tuple[Result, Metric]]]:
    """Each benchmark's largest change in time, in memory, and in anything else."""
    found: dict[str, list[tuple[Result, Metric]]] = {unit: [] for unit in _REGRESSIONS}
    for result in results:
        changed = sorted(
            (m for m in result.metrics.values() if m.verdict == verdict), key=lambda m: m.magnitude
        )
        largest = {metric.unit if metric.unit in found else "": metric for metric in changed}
        for unit, metric in largest.items():
            found[unit].append((result, metric))
    return {unit: changes for unit, changes in found.items() if changes}


def _outcome(metric: Metric, *, several: bool) -> str:
    worse = metric.verdict == "worse"
    if metric.unit == "×":
        return "exceed its limit" if worse else "meet its limit again"
    amount = ""
    if metric.ratio is not None and metric.ratio > 0:
        # A time that fell by a third is "50% faster" to some readers and "33%" to others.
        speedup = metric.unit == "s" and not worse
        size = f"{1 / metric.ratio:.2f}×" if speedup else format_change(metric.ratio).lstrip("+−")
        amount = f"{'up to ' if several else ''}{size} "
    if metric.unit == "s":
        return f"{amount}{'slower' if worse else 'faster'}"
    if metric.unit == "B":
        return f"use {amount}{'more' if worse else 'less'} memory"
    return f"{amount}{metric.verdict}"
