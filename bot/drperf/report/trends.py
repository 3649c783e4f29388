"""What a row says of its benchmark's recent past on main."""

import math
import re
from collections.abc import Sequence

from drperf.model import Drift, Result, Trend
from drperf.model.history import Step
from drperf.report.figures import format_change, format_value, label
from drperf.text import one_line, plural

_BARS = "▁▂▃▄▅▆▇█"
_NARROWEST = math.log(1.2)  # that the bars span, so that noise looks flat
_MOST_METRICS = 2


def on_main(row: Result) -> str | None:
    """For a row that is flagged, or that the change may touch."""
    past = row.history
    if past is None or (row.touched is False and not (row.regressed or row.failure)):
        return None
    worse = [name for name, metric in row.metrics.items() if metric.verdict == "worse"]
    trends = {
        name: trend for name, trend in past.metrics.items() if trend.levels[1:] or trend.drift
    }
    drifted = [name for name, t in trends.items() if t.drift and t.drift.verdict == "worse"]
    names = [name for name in dict.fromkeys(worse + drifted) if name in trends] or list(trends)[:1]
    units = {name: metric.unit for name, metric in row.metrics.items()}
    parts = [_trend(name, trends[name], units.get(name, "")) for name in names[:_MOST_METRICS]]
    if past.flaky_runs:
        parts.append(f"flaky in {past.flaky_runs} of the last {plural(past.runs, 'run')}")
    if past.noise:
        parts.append(f"noisy, with a spread of {past.noise:.0%} between pairs")
    return f"On main: {'; '.join(parts)}." if parts else None


def revision_name(since: str) -> str:
    """A tag as it is, and a commit shortened."""
    return since[:7] if re.fullmatch(r"[0-9a-f]{40,64}", since) else one_line(since, 60)


def change_of(change: Drift | Step, unit: str) -> str:
    """A ratio or, where it has none, the figures."""
    if change.values:
        return " → ".join(format_value(each, unit) for each in change.values)
    return format_change(change.ratio)


def bars(levels: Sequence[float]) -> str:
    logs = [math.log(level) for level in levels]
    span = max(max(logs) - min(logs), _NARROWEST)
    return "".join(_BARS[round((each - min(logs)) / span * (len(_BARS) - 1))] for each in logs)


def _trend(metric: str, trend: Trend, unit: str) -> str:
    parts = []
    if trend.levels[1:]:
        parts.append(f"{bars(trend.levels)} over {len(trend.levels)} tracked commits")
    if drift := trend.drift:
        change, since = change_of(drift, unit), revision_name(drift.since).replace("`", "'")
        words = {"unchanged": f"no drift ({change})", "inconclusive": f"perhaps {change}"}
        parts.append(f"{words.get(drift.verdict, f'drifted {change}')} since `{since}`")
        parts += ["with a gap"] * (drift.has_gap and not drift.values)
    return f"{label(metric)} {', '.join(parts)}"
