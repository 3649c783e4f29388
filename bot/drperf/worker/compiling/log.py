"""What `torch.compile` has done, read afterwards from the records that torch keeps in any case."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ..channel import Message
from ..tracing.tracer import project_lines
from .dynamo import kept_by_dynamo

Lines = list[tuple[str, int]]

_MOST_EVENTS, _LONGEST_REASON = 1000, 200
_TRACEBACK_LINE = re.compile(r'File "(?P<file>.+)", line (?P<line>\d+)')
_CALLER = re.compile(r"Line: (?P<line>\d+), Name: .*?, Filename: (?P<file>.+)")
# What follows a guard. torch may have cut the start off the path.
_GUARDS_LINE = re.compile(r"# (?P<file>\S+\.py):(?P<line>\d+) in ")
_AROUND_A_GUARD = re.compile(r"^[\d!/_]+: |\s+# .*")
_BRANCH, _BRANCH_IN_WORDS = "generic_jump", "Data-dependent"
_NO_CUDA_GRAPH = "skipping cudagraph"
_WARN_OF_CUDA_GRAPHS = [
    f"torch._inductor.cudagraph_utils.__{artifact}" for artifact in ("cudagraphs", "perf_hints")
]


class CompileLog:
    def __init__(self, checkout: str) -> None:
        self._prefix = f"{checkout}/"
        self._seen: dict[int, object] = {}
        self._totals: dict[str, int] = {}
        self._warned: list[Message] = []
        for name in _WARN_OF_CUDA_GRAPHS:  # of which torch keeps only a count
            logging.getLogger(name).addFilter(self._note_warning)

    def make_room(self) -> None:
        """torch forgets all but the latest few dozen frames."""
        frames = kept_by_dynamo("_compilation_metrics", None)
        if (getattr(frames, "maxlen", None) or _MOST_EVENTS) < _MOST_EVENTS:
            kept_by_dynamo("set_compilation_metrics_limit", int)(_MOST_EVENTS)

    def take(self) -> list[Message]:
        """The keys of a `CompileEvent`, for each since the last time."""
        try:
            return self._take()
        except (AttributeError, LookupError, TypeError):
            return []  # the records are torch's private ones, and a benchmark must not fail by them

    def _take(self) -> list[Message]:
        records = [list(kept_by_dynamo(n)) for n in ("_compilation_metrics", "graph_break_reasons")]
        frames, breaks = ([r for r in each if id(r) not in self._seen] for each in records)
        self._seen = {id(record): record for each in records for record in each}
        events = [*self._counted(), *self._warned, *self._breaks(breaks, frames)]
        events += map(self._of_frame, frames)
        self._warned = []
        self.make_room()
        return events[:_MOST_EVENTS]

    def _of_frame(self, frame: Any) -> Message:
        def field(name: str) -> Any:  # they vary with the version
            return getattr(frame, name, None)

        guard, failure = field("recompile_reason") or "", field("fail_reason") or ""
        entry = self._own([(field("co_filename") or "", field("co_firstlineno") or 1)])
        seconds = (field("duration_us") or 0) / 1e6 or field("entire_frame_compile_time_s") or 0
        event = {"kind": "other", "entry": next(iter(entry), None), "seconds": seconds}
        event["callers"] = self._callers(frame)
        if field("recompile_reason") and not field("co_name"):  # it was never begun
            return {**event, "kind": "limit", **self._guard(guard), "entry": self._twin(frame)}
        if failure:
            where = field("fail_user_frame_filename") or "", field("fail_user_frame_lineno") or 1
            kind = "skip" if field("fail_type") in ("Unsupported", "UserError") else "error"
            return {**event, "kind": kind, "lines": self._own([where]), "reason": _brief(failure)}
        if field("cache_size") and field("graph_op_count"):
            return {**event, "kind": "recompilation", **self._guard(guard)}
        operations = field("graph_op_count")
        return {**event, "kind": "graph", "operations": operations} if operations else event

    def _twin(self, frame: Any) -> tuple[str, int] | None:
        """The start of the function, from an earlier compilation of it."""
        number = str(frame.compile_id).partition("/")[0]
        for other in reversed(kept_by_dynamo("_compilation_metrics")):
            if other.co_name and str(other.compile_id).partition("/")[0] == number:
                return next(iter(self._own([(other.co_filename, other.co_firstlineno)])), None)
        return None

    def _guard(self, text: str) -> Message:
        lines = self._own(_places(_TRACEBACK_LINE, text)) or [
            (file[file.index(end) + len(end) :], line)
            for file, line in _places(_GUARDS_LINE, text)
            if (end := "/".join(self._prefix.split("/")[-2:])) in file
        ]
        return {"lines": lines, "reason": _brief(_AROUND_A_GUARD.sub("", text.partition("\n")[0]))}

    def _callers(self, frame: Any) -> Lines:
        stack = getattr(frame, "stack_trace", None) or []
        return self._own(_places(_CALLER, "\n".join(stack[:-1])))

    def _breaks(self, breaks: Iterable[Any], frames: list[Any]) -> Iterator[Message]:
        """torch meets one again in each function on the way to it, with less of the stack."""
        met: list[tuple[Lines, int]] = []
        for each in (each for each in breaks if each.user_stack):
            stack = [(frame.filename, frame.lineno or 1) for frame in each.user_stack]
            lines, column = self._own(stack), getattr(each.user_stack[-1], "colno", None) or 0
            if any((other[-len(stack) :], at) == (stack, column) for other, at in met):
                continue
            met.append((stack, column))
            around = (f for f in frames if getattr(f, "co_filename", None) == stack[0][0])
            frame = min(around, key=lambda f: _lines_before(f, stack[0][1]), default=None)
            yield {
                "kind": "break",
                "entry": next(iter(self._own(stack[:1])), None),
                "lines": lines,
                "column": column,
                "callers": self._callers(frame),
                "reason": _brief(_in_words(each.reason)),
            }

    def _counted(self) -> Iterator[Message]:
        inductor = sys.modules.get("torch._inductor.metrics")
        recordings = kept_by_dynamo("compilation_time_metrics", {}).get("CUDAGraphNode.record", ())
        before, self._totals = (
            self._totals,
            {
                "kernels": getattr(inductor, "generated_kernel_count", 0),
                "cuda_graphs": len(recordings),
            },
        )
        for kind, total in self._totals.items():
            earlier = before.get(kind, 0)
            if count := total - earlier if total >= earlier else total:  # a suite may reset it
                yield {"kind": kind, "count": count}

    def _note_warning(self, record: logging.LogRecord) -> bool:
        if _NO_CUDA_GRAPH in (text := record.getMessage()) and len(self._warned) < _MOST_EVENTS:
            reason, _, found_from = text.partition(". Found from")
            self._warned.append(
                {
                    "kind": "no_cuda_graph",
                    "lines": self._own(_places(_TRACEBACK_LINE, found_from)),
                    "callers": project_lines(sys._getframe(), self._prefix),
                    "reason": _brief(reason.rpartition(" due to ")[2]),
                }
            )
        return True

    def _own(self, places: Iterable[tuple[str, int]]) -> Lines:
        start = len(self._prefix)
        return [(file[start:], max(n, 1)) for file, n in places if file.startswith(self._prefix)]


def _places(pattern: re.Pattern[str], text: str) -> Lines:
    return [(found["file"], int(found["line"])) for found in pattern.finditer(text)]


def _lines_before(frame: Any, line: int) -> float:
    return line - frame.co_firstlineno if frame.co_firstlineno <= line else float("inf")


def _in_words(reason: str) -> str:
    """For a branch on a tensor, the record has the instruction and the counters have the words."""
    counters = kept_by_dynamo("counters", {})
    said = (text for kind in ("graph_break", "unimplemented") for text in counters.get(kind, ()))
    in_words = (text for text in said if text.startswith(_BRANCH_IN_WORDS))
    return next(in_words, reason) if reason.startswith(_BRANCH) else reason


def _brief(reason: object) -> str:
    return str(reason).strip().partition("\n")[0][:_LONGEST_REASON]
