"""Keeping run.json up to date, so that whatever was measured can be reported."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from drperf.measure.execute import Executor
from drperf.measure.ledger import Ledger
from drperf.model import Measurement, Run
from drperf.storage import write_record
from drperf.text import plural

_SAVE_EVERY = 1.0


class Recorder:
    def __init__(
        self, blank: Run, path: Path, started: float, ledger: Ledger, executor: Executor
    ) -> None:
        self.blank = blank
        self.problems = ["The run was stopped before it finished."]
        self.edited: set[str] = set()
        self._path = path
        self._started = started
        self._ledger = ledger
        self._executor = executor
        self._saved_changes, self._next_save = 0, 0.0

    def save_if_due(self) -> None:
        now = time.monotonic()
        if self._ledger.changes != self._saved_changes and now >= self._next_save:
            self.save(self._ledger.rows())
            # A large suite's file takes a while to write; keep that to a small share.
            self._next_save = now + max(_SAVE_EVERY, 50 * (time.monotonic() - now))

    def save(self, rows: Sequence[Measurement]) -> Run:
        self._saved_changes = self._ledger.changes
        run = self.blank.model_copy(
            update={
                "benchmarks": tuple(map(self._marked, rows)),
                "machine": self._executor.machine(),
                "duration": time.monotonic() - self._started,
                "problems": tuple(self.problems),
                "notes": (*self.blank.notes, *self._notes(rows)),
            }
        )
        write_record(self._path, run, indent=None)
        return run

    def _marked(self, row: Measurement) -> Measurement:
        return row.model_copy(update={"edited": True}) if row.id in self.edited else row

    def _notes(self, rows: Sequence[Measurement]) -> Iterator[str]:
        yield from self._executor.shortcomings()
        sampled = (self._ledger.histories[row.id] for row in rows if row.samples)
        reasons = Counter(each.lineup.because for each in sampled if each.passed(each.lineup))
        for reason, count in reasons.items():
            if reason:
                yield f"The sides ran {plural(count, 'benchmark')} one at a time, because {reason}."
        some_ran = any(not row.is_untimed for row in rows)
        used_gpu = self._executor.pool.used_gpu or self._executor.gpu.commands_used_it
        if self.blank.settings.gpu and some_ran and not used_gpu:
            yield "A GPU was asked for, but no benchmark was seen to use it."
        yield from self._executor.gpu.notes
