"""Whose failure it is. Nothing is blamed on a side until that side has failed by itself."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.limits import MAX_BENCHMARKS
from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.logs import Logs
from drperf.measure.failures.runner_faults import is_runners
from drperf.measure.outcomes import Absent, Failed, NotMeasured, Skipped, covers
from drperf.measure.progress import Progress
from drperf.measure.rows import Row
from drperf.measure.workers.pool import Crew
from drperf.measure.workers.worker import Peak
from drperf.model import Failure
from drperf.storage import scratch
from drperf.workspace.trees import Tree

# Exceptions are quick to repeat, and are what flaky tests mostly raise.
_CONFIRMATIONS = {"error": 2, "crash": 2}
_MOST_UNCONFIRMED = 2


class Triage:
    def __init__(self, crew: Crew, guard: GpuGuard, out: Path, progress: Progress) -> None:
        self._crew = crew
        self._guard = guard
        self._logs = Logs(out)
        self._progress = progress
        self._new_load_errors: set[str] = set()

    @property
    def _own_base(self) -> Tree:
        return self._crew.workspace.tree("base", "base")

    def enrol(self, choose: Callable[[Collection[str]], Collection[str]]) -> list[Row]:
        """A row for each benchmark of either side, and for each file that head cannot load.

        `choose` picks this run's share of them.
        """
        workspace = self._crew.workspace
        head = self._crew.listing(workspace.tree("head", "head"))
        if any(_needs_gpu_room(failed.failure) for failed in head.errors.values()):
            self._guard.wait_until_free()
            self._crew.forget_listings()
            head = self._crew.listing(workspace.tree("head", "head"))
        base = self._crew.listing(self._own_base)
        if head.errors or base.errors:
            scratch.require_room()
        shared = self._crew.listing(workspace.tree("base", "head"))
        paths = [
            path
            for path in (*head.errors, *head.skips)
            if path not in head.bystanders and not any(covers(path, b) for b in base.benchmarks)
        ]
        names = head.benchmarks | base.benchmarks
        if len(names) > MAX_BENCHMARKS:
            raise DrPerfError(
                f"the suite has {len(names):,} benchmarks, over the limit of {MAX_BENCHMARKS:,}; "
                "choose some with -k or --suite"
            )
        chosen = choose([*names, *paths])
        rows = [Row(name) for name in names if name in chosen]
        for row in rows:
            obstacle = head.obstacle(row.id)
            if isinstance(obstacle, Failed):
                self._head_cannot_load(row, obstacle)
            elif isinstance(obstacle, Skipped):
                self._reassign(row, replace(obstacle, runs_on_base=row.id in shared.benchmarks))
            elif obstacle := obstacle or shared.obstacle(row.id):
                self._reassign(row, obstacle)
        for path, failed in head.errors.items():
            if path in chosen:
                row = Row(path or ", ".join(workspace.suites))
                on_base = [e for p, e in base.errors.items() if covers(p, path) or covers(path, p)]
                if on_base:
                    self._both_fail(row, self._logged(path, failed), on_base[0], None)
                else:
                    row.close("new_failure", self._logged(path, failed))
                rows.append(row)
        for path, reason in head.skips.items():
            if path in chosen:
                rows.append(Row(path or ", ".join(workspace.suites), "skipped", None, reason))
                rows[-1].closed = True
        for row in rows:
            self._excuse(row)
        return rows

    def settle(self, row: Row, trouble: NotMeasured) -> None:
        """Close `row`, or change how it runs next."""
        self._guard.require_present()
        scratch.require_room()
        if isinstance(trouble, Failed):
            self._progress.event(f"{row.id} failed on {trouble.side}: {trouble.failure.message}")
            # Should the budget end now, this is all that is known.
            before = row.status, row.failure
            row.status, row.failure = "unmeasured", self._logged(row.id, trouble)
            if _needs_gpu_room(trouble.failure):
                self._guard.wait_until_free()
            confirmed = self._confirm(row, trouble)
            if confirmed is None:
                row.status, row.failure = before
                self._note_unconfirmed(row, trouble)
                return
            row.failure = self._logged(row.id, confirmed)
            if self._excuse(row):
                return
            trouble = confirmed
        self._reassign(row, trouble)
        self._excuse(row)  # a stranger may have come while base was tried

    def separate(self, row: Row, because: str) -> None:
        self._progress.event(f"The sides will run {row.id} one at a time, because {because}.")
        row.start_over()
        row.schedule, row.why_apart, row.unconfirmed_failures = "one_at_a_time", because, 0
        if not row.head_only:
            row.status, row.failure, row.note = "unmeasured", None, None

    def _excuse(self, row: Row) -> bool:
        """Close `row` as unmeasured if its failure is the runner's."""
        if is_runners(row.failure):
            row.close("unmeasured", row.failure)
        elif row.failure and _needs_gpu_room(row.failure) and self._guard.is_taken():
            row.close("unmeasured", row.failure, "Something else was using the GPU.")
        else:
            return False
        return True

    def _confirm(self, row: Row, failed: Failed) -> Failed | None:
        own = failed.side == "head" and row.head_only
        workspace = self._crew.workspace
        tree = workspace.tree("head", "head") if own else row.tree(workspace, failed.side)
        for _ in range(_CONFIRMATIONS.get(failed.failure.kind, 1)):
            debug = (failed.failure.kind, failed.failure.device) == ("error", "gpu")
            again = self._try_alone(tree, row.id, failed.blocks, debug=debug)
            if debug and not isinstance(again, Failed):  # blocking launches can hide a race
                again = self._try_alone(tree, row.id, failed.blocks)
            if not isinstance(again, Failed):
                return None
            again.blocks = max(again.blocks, failed.blocks, key=len)
            failed = again
        return failed

    def _note_unconfirmed(self, row: Row, failed: Failed) -> None:
        """It passes by itself, so it is flaky or it cannot share the machine with its twin."""
        row.unconfirmed_failures += 1
        repeated = row.unconfirmed_failures >= _MOST_UNCONFIRMED
        never_passed = repeated and not row.pairs
        crowded = failed.failure.kind in ("oom", "shm") or _is_refused(failed.failure)
        if row.schedule == "together" and (crowded or never_passed):
            self.separate(row, "it fails only beside the other side")
            return
        row.status, row.failure = "flaky", self._logged(row.id, failed)
        row.note = f"It failed on {failed.side}, then passed in a fresh process."
        row.closed = repeated

    def _reassign(self, row: Row, trouble: NotMeasured) -> None:
        if trouble.side == "base":
            self._base_cannot_run(row, trouble)
        elif row.workload == "base" and not row.head_only:
            row.start_over()
            row.workload, row.status, row.failure = "own", "unmeasured", None
        elif isinstance(trouble, Failed):
            self._head_fails(row, trouble)
        elif isinstance(trouble, Skipped):
            row.close("skipped", note=trouble.reason)
            row.newly_skipped = trouble.runs_on_base
        elif row.id in self._crew.listing(row.trees(self._crew.workspace)[0]).benchmarks:
            row.close("unmeasured", note="Its id differs from one process to the next.")
        else:
            row.close("removed")

    def _head_cannot_load(self, row: Row, failed: Failed) -> None:
        """Once one of the benchmarks that an error stops has run on base, the error is new."""
        failure = self._logged(row.file, failed)
        if failure.message not in self._new_load_errors:
            on_base = self._try_alone(self._own_base, row.id, ())
            if isinstance(on_base, Failed):
                self._both_fail(row, failure, on_base, _on_base(on_base))
                return
            self._new_load_errors.add(failure.message)
        row.close("new_failure", failure)

    def _head_fails(self, row: Row, failed: Failed) -> None:
        on_base = self._try_alone(self._own_base, row.id, failed.blocks)
        failure = self._logged(row.id, failed)
        row.workload = "head"
        if isinstance(on_base, Failed):
            same = on_base.failure.message == failure.message
            self._both_fail(row, failure, on_base, None if same else _on_base(on_base))
            return
        is_new = isinstance(on_base, Absent)
        row.close("new_failure", failure, "This pull request adds it." if is_new else None)
        if isinstance(on_base, Peak):
            row.add_peaks({"base": on_base}, alone=True)

    def _both_fail(self, row: Row, failure: Failure, on_base: Failed, note: str | None) -> None:
        """Base's failure excuses head's, unless a sound runner might have passed base."""
        if is_runners(on_base.failure) and not is_runners(failure):
            row.close("unmeasured", self._logged(row.id, on_base), f"On head: {failure.message}")
        else:
            row.close("broken_on_base", failure, note)

    def _base_cannot_run(self, row: Row, trouble: NotMeasured) -> None:
        """Head must pass with its own files before the row can be called anything but failed."""
        workspace = self._crew.workspace
        was_own = row.tree(workspace, "base") is self._own_base
        own = trouble if was_own else self._crew.listing(self._own_base).obstacle(row.id)
        row.start_over()
        row.status, row.failure, row.workload = "unmeasured", None, "head"
        if own is None:
            row.once_head_passes, row.workload = "compare_on_base_files", "base"
        elif isinstance(own, Failed):
            row.once_head_passes, row.failure = "close_as_fixed", self._logged(row.id, own)
        else:
            row.once_head_passes, row.note = "close_as_added", _on_base(trouble)

    def _try_alone(
        self, tree: Tree, benchmark: str, blocks: tuple[int, ...], *, debug: bool = False
    ) -> Peak | NotMeasured:
        """Run it in a fresh process with no other alive, for the calls that led to the failure."""
        if obstacle := self._crew.listing(tree).obstacle(benchmark):
            return obstacle
        try:
            self._crew.close()
            (worker,) = self._crew.start(tree, debug=debug)
            worker.open(benchmark)
            for count in blocks:
                worker.run(count)
            return worker.close()
        except NotMeasured as trouble:
            return trouble
        finally:
            self._crew.stop()

    def _logged(self, name: str, failed: Failed) -> Failure:
        return self._logs.keep(name, failed)


def _needs_gpu_room(failure: Failure) -> bool:
    return (failure.kind, failure.device) == ("oom", "gpu") or _is_refused(failure)


def _is_refused(failure: Failure) -> bool:
    """What a second process is told by a GPU in exclusive mode."""
    return "busy or unavailable" in failure.message


def _on_base(trouble: NotMeasured) -> str | None:
    if isinstance(trouble, Failed):
        return f"On base: {trouble.failure.message}"
    return f"Skipped on base: {trouble.reason}" if isinstance(trouble, Skipped) else None
