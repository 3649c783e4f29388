"""Which benchmark runs next: passes over the open ones, each in a new pair of processes."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from drperf.measure.looks import Looks, Start
from drperf.measure.needs import Needs
from drperf.measure.outcomes import OutOfTime
from drperf.measure.progress import Progress
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.text import plural
from drperf.workspace.trees import Tree


class Scheduler:
    def __init__(
        self,
        crew: Crew,
        looks: Looks,
        needs: Needs,
        progress: Progress,
        on_change: Callable[[], None],
    ) -> None:
        self._crew = crew
        self._looks = looks
        self._needs = needs
        self._progress = progress
        self._on_change = on_change
        self._deadline = crew.limits.deadline
        self._unseen: set[str] = set()  # those that have not had a first look

    def run(self, everything: Sequence[Row]) -> None:
        """Measure until every row is closed. Raises `OutOfTime` when the budget ends first."""
        self._unseen = {row.id for row in everything if not row.closed}
        self._on_change()
        passes = 0
        while rows := [row for row in everything if not row.closed]:
            passes += 1
            count = plural(len(rows), "benchmark")
            self._progress.stage(f"Sample {passes}: {count} still undecided", len(rows))
            # Each benchmark meets both its neighbours' leftovers, and shared fixtures stay shared.
            for start, group in self._groups(rows if passes % 2 else rows[::-1]).items():
                self._measure(start, group)
            self._looks.end_pass()

    def _groups(self, rows: Sequence[Row]) -> dict[Start, list[Row]]:
        groups = defaultdict(list)
        for row in rows:
            groups[row.trees(self._crew.workspace)].append(row)
        return {self._start_for(trees, group): group for trees, group in groups.items()}

    def _start_for(self, trees: tuple[Tree, ...], rows: Sequence[Row]) -> Start:
        together = [row for row in rows if not self._needs.to_be_alone(row)]
        if any(map(self._needs.a_full_start, together)):
            return Start(trees)
        return Start(trees, tuple(sorted({row.file for row in together})))

    def _measure(self, start: Start, rows: Sequence[Row]) -> None:
        queue = deque(sorted(rows, key=self._needs.to_be_alone))
        while queue:
            row = queue.popleft()
            self._progress.step(row.id)
            try:
                self._look_at(row, start, queue)
            except OutOfTime:
                if time.monotonic() > self._deadline:
                    raise
                self._crew.stop()
                self._progress.event(f"{row.id} is slow, so it waits for the others' first look.")
            finally:
                self._unseen.discard(row.id)
            self._on_change()
        self._crew.stop()

    def _look_at(self, row: Row, start: Start, queue: Sequence[Row]) -> None:
        left = self._deadline - time.monotonic()
        if left < 0:
            raise OutOfTime
        kept_for_others = left / 2 if len(self._unseen) > 1 else 0
        # Leaves time for the three passes that a verdict needs.
        allowance = left / (3 * (len(queue) + 1) + len(self._unseen))
        with self._crew.limits.changed(deadline=self._deadline - kept_for_others):
            self._looks.look_at(row, start, queue[0].id if queue else None, allowance)
