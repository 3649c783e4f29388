"""The verdicts on a benchmark that the change does not touch. Its footprints are the evidence."""

from drperf.judge.finding import Finding


def as_checked(found: Finding) -> Finding:
    """A metric with no sign of a change is settled. Any other keeps the usual rules."""
    metric = found.metric
    if metric is None or not metric.has_verdict or metric.verdict == "unchanged":
        return Finding(metric)
    if found.quiet and metric.verdict == "inconclusive":
        return Finding(metric.model_copy(update={"verdict": "unchanged"}))
    return found
