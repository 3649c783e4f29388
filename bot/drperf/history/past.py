"""What the history tells a pull request's run."""

import statistics
from collections.abc import Callable

from drperf.config import Config
from drperf.history.entries import selection_of
from drperf.history.findings import Findings
from drperf.history.line import Line
from drperf.history.series import ratio_of
from drperf.history.store import Store
from drperf.history.timeline import Track, read_timeline
from drperf.model import OnMain, Past, Thresholds, Trend

_TREND = 12  # points
_NOISY, _LEAST_NOISE = 2, 0.06  # times the threshold, and a fraction
_FEWEST_RUNS = 3


def read_past(store: Store, line: Line, config: Config, say: Callable[[str], None]) -> Past:
    """As of the line's tip, which is the run's base."""
    timeline = read_timeline(store, line, config, recent_at=line.tip)
    for remark in timeline.remarks():
        say(remark)
    findings, thresholds = Findings(timeline), config.thresholds
    tracks = (track for track in timeline.tracks.values() if not track.removed)
    of_base = timeline.entry_that_tracked(store, line.tip, selection_of(config))
    return Past(
        rows=tuple((track.id, _on_main(track, findings, thresholds)) for track in tracks),
        footprints=of_base.footprints if of_base and config.untouched == "skip" else (),
    )


def _on_main(track: Track, findings: Findings, thresholds: Thresholds) -> OnMain:
    trends = {}
    for name, series in track.series.items():
        levels, drift = series.levels[-_TREND:], series.drift(findings.start)
        trends[name] = Trend(
            levels=tuple(float(f"{ratio_of(level):.3g}") for level in levels - levels[-1]),
            drift=drift and findings.drift_of(drift),
        )
    spreads = [spread for _, spread in track.runs if spread]
    noise = statistics.median(spreads) if len(spreads) >= _FEWEST_RUNS else 0
    is_noisy = noise > max(_NOISY * thresholds.of(track.id, "time"), _LEAST_NOISE)
    return OnMain(
        metrics=trends,
        runs=len(track.runs),
        flaky_runs=sum(flaky for flaky, _ in track.runs),
        noise=round(noise, 3) if is_noisy else None,
    )
