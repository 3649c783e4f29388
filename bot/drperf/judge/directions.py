"""Which way is better for a figure that a suite or another tool gave, and what follows from it."""

import re
from collections.abc import Sequence

from drperf.model import Direction, DirectionRule, Metric, Verdict, matches
from drperf.units.quantities import MEMORY, TIME, quantity_of

_OPPOSITE: dict[Verdict, Verdict] = {"worse": "better", "better": "worse"}
_LONGEST_PATTERN = 100
_NEEDS_QUOTING = re.compile(r'["\\`]')


def directed(
    metric: Metric,
    known: Direction | None,
    benchmark: str,
    rules: Sequence[DirectionRule],
    *,
    only_figure: bool,
) -> Metric:
    """`metric` with the verdict that its direction gives. With none, a change is not judged.

    `known` is what the file or the unit says. A rule overrules that only for a benchmark's only
    figure, since with several it may be meant for another.
    """
    fitting = (rule for rule in reversed(rules) if matches(rule.pattern, benchmark))
    if known:
        fitting = (r for r in fitting if only_figure and _overrules(r, benchmark, metric.unit))
    better = next((rule.better for rule in fitting), known)
    if better == metric.better:
        return metric
    if better:
        verdict = _OPPOSITE.get(metric.verdict, metric.verdict)
        return metric.model_copy(update={"better": better, "verdict": verdict})
    if metric.verdict == "unchanged" or None in (metric.base, metric.head):
        return metric.model_copy(update={"better": None})
    unjudged = {"better": None, "verdict": "inconclusive", "note": _how_to_set(benchmark)}
    return metric.model_copy(update=unjudged)


def _overrules(rule: DirectionRule, benchmark: str, unit: str) -> bool:
    """Never for a time; for a size if the rule names the benchmark; else unless it fits all."""
    measures = quantity_of(unit)[0].metric
    if measures == MEMORY.metric:
        whole_name = rf"(?<![^.:]){re.escape(rule.pattern)}(?![^(\[])"
        return re.search(whole_name, benchmark) is not None
    return measures != TIME.metric and rule.pattern.strip("*") != ""


def _how_to_set(benchmark: str) -> str:
    name = benchmark.partition("::")[2] or benchmark
    pattern = _NEEDS_QUOTING.sub("?", name[:_LONGEST_PATTERN])
    return (
        "Nothing says which way is better, so it is not judged. In the config, add "
        f'`[[overrides]]` with `pattern = "{pattern}"` and `better = "higher"` or `"lower"`.'
    )
