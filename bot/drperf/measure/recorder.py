"""Keeping run.json up to date, so that whatever was measured can be reported."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.machine import describe_machine
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.model import Run
from drperf.storage import RUN_FILE, write_record
from drperf.text import plural

UNFINISHED = "The run was stopped before it finished."
_SAVE_EVERY = 1.0


class Recorder:
    def __init__(self, blank: Run, out: Path, started: float, crew: Crew, guard: GpuGuard) -> None:
        self._blank = blank
        self._path = out / RUN_FILE
        self._started = started
        self._crew = crew
        self._guard = guard
        self._next_save = 0.0
        self._unsaved: Sequence[Row] | None = None
        crew.on_long_wait = self._catch_up  # the benchmark may never end

    def amend(self, **fields: object) -> None:
        self._blank = self._blank.model_copy(update=fields)

    def checkpoint(self, rows: Sequence[Row]) -> None:
        self._unsaved = rows
        self._catch_up()

    def _catch_up(self) -> None:
        if self._unsaved is not None and (now := time.monotonic()) >= self._next_save:
            self.save(self._unsaved, [UNFINISHED])
            # A large suite's file takes a while to write; keep that to a small share.
            self._next_save = now + max(_SAVE_EVERY, 50 * (time.monotonic() - now))

    def save(self, rows: Sequence[Row], problems: Sequence[str]) -> Run:
        self._unsaved = None
        facts = self._crew.facts
        machine = describe_machine(facts.python if facts else None, facts.packages if facts else {})
        run = self._blank.model_copy(
            update={
                "benchmarks": tuple(row.freeze() for row in rows),
                "machine": machine.model_copy(update={"gpus": self._guard.describe()}),
                "duration": time.monotonic() - self._started,
                "problems": tuple(problems),
                "notes": (*self._blank.notes, *self._notes(rows)),
            }
        )
        write_record(self._path, run, indent=None)
        return run

    def _notes(self, rows: Sequence[Row]) -> Iterator[str]:
        facts = self._crew.facts
        if facts and not facts.sees_queue:
            yield (
                "This system does not say how long a process waits for a core, so times are plain "
                "wall time, which other load disturbs more."
            )
        if facts and not facts.resets_peak:
            yield (
                "This system cannot reset a process's peak memory, so a benchmark's figure can be "
                "that of one that ran before it."
            )
        reasons = Counter(row.why_apart for row in rows if row.why_apart and row.pairs)
        for reason, count in reasons.items():
            yield f"The sides ran {plural(count, 'benchmark')} one at a time, because {reason}."
        if self._blank.settings.gpu and rows and not self._crew.used_gpu:
            yield "A GPU was asked for, but no benchmark was seen to use it."
        yield from self._guard.notes
