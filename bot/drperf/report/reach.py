"""Which benchmarks a change touches, and what the others got."""

from drperf.model import Report, Result
from drperf.text import plural


def is_spot_checked(row: Result) -> bool:
    """Whether it got one short pair, whose figures are too rough to show a small change."""
    time = row.metrics.get("time")
    steady = time is not None and time.samples == 1 and time.verdict == "unchanged"
    return row.touched is False and row.status == "compared" and steady and not row.regressed


def benchmark_noun(report: Report) -> str:
    """A part of the suite says nothing of what the rest of it runs."""
    partial = report.settings.keyword or (report.shard and report.shard.count > 1)
    return "selected benchmark" if partial else "benchmark"


def touches_none(report: Report) -> str:
    """A clause that says so, or "" if the change may touch some benchmark."""
    rows, noun = _counted(report), benchmark_noun(report)
    if not rows or any(row.touched is not False for row in rows):
        return ""
    if (total := len(rows) + _missing_rows(report)) == 1:
        return f"this change does not touch the {noun}"
    return f"this change touches none of the {plural(total, noun)}"


def reach_sentence(report: Report) -> str:
    """Such as "This change touches 3 of 20 benchmarks; the other 17 got a short check."."""
    rows, noun = _counted(report), benchmark_noun(report)
    if all(row.touched is None for row in rows) or _missing_rows(report):
        return ""
    others = [row for row in rows if row.touched is False]
    fates = _fates(others)
    alike = next((fate for fate, count in fates.items() if count == len(others)), "")
    each = " and ".join(f"{count:,} {fate}" for fate, count in fates.items())
    if none := touches_none(report):
        return none.capitalize() + (f", which {alike}." if alike else f"; {each}." if each else ".")
    verb = "may touch" if any(row.touched is None for row in rows) else "touches"
    every = plural(len(rows), noun)
    if not others:
        return f"This change {verb} {f'all {every}' if rows[1:] else f'the {noun}'}."
    start = f"This change {verb} {len(rows) - len(others):,} of {every}"
    if alike:
        return f"{start}; the other {each if others[1:] else alike}."
    return f"{start}; of the others, {each}." if each else f"{start}."


def _counted(report: Report) -> list[Result]:
    """Nothing is known of a row that never ran, and it has a mention of its own."""
    idle = ("skipped", "removed")
    return [row for row in report.benchmarks if row.touched is not None or row.status not in idle]


def _missing_rows(report: Report) -> int:
    """Those of a lost shard, or that a pull request's state had no room for."""
    return 0 if report.shard else max(0, (report.suite_size or 0) - len(report.benchmarks))


def _fates(untouched: list[Result]) -> dict[str, int]:
    """How many got each treatment, apart from being measured in full."""
    untimed = sum(row.is_untimed for row in untouched)
    counts = {
        "got a short check": sum(map(is_spot_checked, untouched)),
        f"{'was' if untimed == 1 else 'were'} not timed": untimed,
    }
    return {fate: count for fate, count in counts.items() if count}
