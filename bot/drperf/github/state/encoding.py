"""The state as one line, `<!-- drperf-state JSON -->`. Every format keeps that shape.

The JSON holds the short fields. Its `packed` holds the others, as more JSON that is compressed
with zlib and written in hex. The report in there leaves out what has its default value, so the
defaults of `Report` are part of this format."""

import contextlib
import json
import re
import zlib
from bisect import bisect_left
from typing import Any

from drperf.github.state.acceptance import needs_acceptance
from drperf.github.state.record import FORMAT, State
from drperf.model import Report, Result, conclude
from drperf.report.groups import group_results
from drperf.report.mentions import is_mentioned
from drperf.text import one_line, plural

_PLAIN = (
    *("format", "showing", "head", "result_count"),
    *("started", "full_run_started", "saved", "author", "muted", "notified"),
)
_MAX_UNPACKED = 16 * 2**20
_LINE = re.compile(r"<!-- drperf-state (\{.*\}) -->\s*")


def encode(state: State) -> str:
    fields = state.model_dump(mode="json", exclude={"raw_report"})
    if state.raw_report:
        fields["raw_report"] = _compact(state.raw_report)
    fields |= state.as_read | {"format": FORMAT}
    plain = {key: fields.pop(key) for key in _PLAIN}
    plain["packed"] = zlib.compress(_json(fields).encode(), 9).hex()
    # So that no value can end the HTML comment.
    text = _json(plain).replace(">", "\\u003e")
    return f"<!-- drperf-state {text} -->"


def decode(line: str) -> State | None:
    """The state in `line`. Maintainers can edit it, so a damaged field costs no other."""
    try:
        if not (match := _LINE.fullmatch(line)):
            return None
        fields = json.loads(match[1])
    except (ValueError, RecursionError):
        return None
    fields = _unpack(fields.pop("packed", "")) | fields
    understood = {}
    for key in fields.keys() & State.model_fields.keys():
        with contextlib.suppress(ValueError, RecursionError):
            understood[key] = getattr(State.model_validate_json(_json({key: fields[key]})), key)
    return State().model_copy(update=understood | {"as_read": fields})


def _compact(report: Report) -> dict[str, Any]:
    text = report.model_dump_json(exclude_defaults=True)
    # Digits past the fifth are noise, which does not compress.
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.5g}"))
    return {"format": report.format, **rounded}


def _unpack(packed: object) -> dict[str, Any]:
    try:
        data = zlib.decompressobj().decompress(bytes.fromhex(str(packed)), _MAX_UNPACKED)
        fields = json.loads(data)
    except (ValueError, RecursionError, zlib.error):
        return {}
    return fields if isinstance(fields, dict) else {}


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


MAX_LENGTH = 30_000  # half of the comment
_SPARE = 2000  # so that the next notice costs no rows
_MAX_ROWS = 5000
_MAX_REMARKS = 10
_MAX_LEFT_OUT = 50
_MAX_UNCOVERED = 20
_UNNAMED = "The run's `report.json` has {} that were edited, not compared or given a caution."


def fit(state: State) -> State:
    """The state, less as many of its report's dullest rows as keep it over `MAX_LENGTH`."""
    if len(encode(state)) <= MAX_LENGTH:
        return state
    room = MAX_LENGTH - _SPARE
    if len(encode(state.but(raw_report=None))) > room:  # no release wrote that much
        state = state.but(as_read={})
    raw, accepted = state.raw_report, state.report
    if not (raw and accepted):
        return state.but(raw_report=None)
    groups = group_results(accepted).values()
    by_rank = sorted((row for rows in groups for row in rows), key=_dullness)
    ranked = list(dict.fromkeys(row.id for row in by_rank))

    def keeping(count: int) -> State:
        return state.but(raw_report=_shorten(raw, accepted, set(ranked[:count])))

    counts = range(min(len(ranked), _MAX_ROWS) + 1)
    too_many = bisect_left(counts, True, key=lambda count: len(encode(keeping(count))) > room)
    return keeping(too_many - 1) if too_many else state.but(raw_report=None)


def _dullness(row: Result) -> int:
    return 0 if _bars_a_pass(row) or row.accepted else 1 if is_mentioned(row) else 2


def _bars_a_pass(row: Result) -> bool:
    return needs_acceptance(row) or (row.status == "unmeasured" and not row.accepted)


def _terse(row: Result) -> Result:
    history = row.history if row.regressed or row.failure else None
    return row.model_copy(update={"touched_by": None, "history": history})


def _shorten(report: Report, accepted: Report, kept: set[str]) -> Report:
    rows = tuple(_terse(row) for row in report.benchmarks if row.id in kept)
    dropped = [row for row in accepted.benchmarks if row.id not in kept]
    problems = [one_line(text, 400) for text in report.problems[:_MAX_REMARKS]]
    notes = [one_line(text, 400) for text in report.notes[:_MAX_REMARKS]]
    # What can no longer be shown must still stand in the way of a pass.
    if open_rows := sum(map(_bars_a_pass, dropped)):
        lost = plural(open_rows, "more flagged, doubtful or unmeasured benchmark")
        problems.insert(0, f"The comment had no room to remember {lost}; use `/perf rerun`.")
    warnings = list(report.warnings[:_MAX_REMARKS])
    unnamed = sum(is_mentioned(row) and not _bars_a_pass(row) for row in dropped)
    if unnamed := unnamed + len(report.left_out[_MAX_LEFT_OUT:]):
        warnings.insert(0, _UNNAMED.format(plural(unnamed, "more benchmark")))
    if dropped:
        notes.insert(0, f"The run's `report.json` has {plural(len(dropped), 'more benchmark')}.")
    if coverage := report.coverage:
        coverage = coverage.model_copy(update={"uncovered": coverage.uncovered[:_MAX_UNCOVERED]})
    return report.model_copy(
        update={
            "benchmarks": rows,
            "conclusion": conclude(rows, problems),
            "coverage": coverage,
            # So that the rows that are left do not pass for the whole suite.
            "suite_size": max(report.suite_size or 0, len(report.benchmarks)) or None,
            "problems": tuple(problems),
            "notes": tuple(notes),
            "warnings": tuple(warnings),
            "left_out": report.left_out[:_MAX_LEFT_OUT],
            "changed_benchmark_files": report.changed_benchmark_files[:_MAX_REMARKS],
        }
    )
