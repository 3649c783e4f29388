"""A row's explanation as plain data for the page."""

from typing import Any

from drperf.model import Explanation, Place, Result
from drperf.report.causes import describe_count, effect_of
from drperf.report.figures import format_value
from drperf.report.html.logs import LogReader
from drperf.text import one_line

_CHANGED = {"function": "changed", "file": "not changed itself", "nothing": "not changed"}
_LONGEST_TEXT = 1000
_MOST_CAUSES = 20


def causes_of(explanation: Explanation, result: Result, logs: LogReader) -> dict[str, Any]:
    places = [_place(place) for place in explanation.places[:_MOST_CAUSES]]
    counts = [
        {"text": _text(describe_count(count)), "where": _text(count.location or "")}
        for count in explanation.counts[:_MOST_CAUSES]
    ]
    kernels = [
        {
            "name": _text(kernel.name),
            "base": _launched(kernel.base, kernel.base_launches),
            "head": _launched(kernel.head, kernel.head_launches),
            "where": _text(kernel.location or ""),
        }
        for kernel in explanation.kernels[:_MOST_CAUSES]
    ]
    notes = [_text(explanation.note)] if explanation.note else []
    if explanation.ran_changed_code is False and not any(p.kind for p in explanation.places):
        notes.append("It ran no Python line that this change touched.")
    if not (places or notes) and result.status != "new_failure":
        notes.append("The profile shows no clear cause.")
    log = logs.include(explanation.log)
    return {"places": places, "counts": counts, "kernels": kernels, "notes": notes, "log": log}


def _place(place: Place) -> dict[str, str]:
    return {
        "where": _text(f"{place.file}:{place.line}"),
        "function": _text(place.function),
        "effect": _text(effect_of(place)),
        "changed": _CHANGED[place.changed],
        "remark": _text(place.remark or ""),
    }


def _launched(seconds: float, launches: float) -> str:
    return f"{format_value(seconds, 's')}, launched {launches:,.4g}×" if launches else "–"


def _text(text: str) -> str:
    return one_line(text, _LONGEST_TEXT)
