"""Carrying out attempts. All that measuring does to the machine starts here."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from drperf.impact.footprint import Footprint
from drperf.impact.verdict import Impact
from drperf.measure import failures
from drperf.measure.execute.gpu_guard import GpuGuard
from drperf.measure.execute.logs import Logs
from drperf.measure.execute.pairs import PairRunner, Slot
from drperf.measure.execute.profiling import Profiler
from drperf.measure.execute.scrutinising import scrutinise
from drperf.measure.execute.sides import replay
from drperf.measure.machine import describe_machine
from drperf.measure.plan.attempts import Attempt, Check, Pair, Part, Profile, Recompile, Scrutiny
from drperf.measure.plan.history import Collected
from drperf.measure.plan.odds import FAILS_EVERY_TIME, patience_within
from drperf.measure.plan.outcomes import BadStart, Failed, Measured, NoRoom, Outcome
from drperf.measure.plan.subjects import Listing, Suite
from drperf.measure.progress import Progress
from drperf.measure.stops import Departed, NotMeasured, WrongCode
from drperf.measure.workers.launcher import Launcher
from drperf.measure.workers.orders import OrderWriter
from drperf.measure.workers.pool import Pool
from drperf.measure.workers.reads import Reads
from drperf.measure.workers.worker import Limits
from drperf.model import Machine, Settings, Side
from drperf.storage import scratch
from drperf.workspace.trees import Workspace


class Executor:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        deadline: float,
        out: Path,
        progress: Progress,
        impact: Impact,
    ) -> None:
        self._workspace = workspace
        self._limits = Limits(settings.timeout, deadline, settings.memory_limit)
        self.orders = orders = OrderWriter(workspace, settings)
        self._reads = Reads(workspace.scratch, [*impact.change.data, *impact.change.modules])
        self.pool = Pool(workspace, orders, Launcher(workspace, settings.threads), self._reads)
        self.gpu = GpuGuard(self.pool, self._limits, progress, settings.gpu, settings.gpu_wait)
        self._pairs = PairRunner(self.pool, self.gpu, settings, impact)
        self._logs = Logs(out)
        self._profiler = Profiler(self.pool, workspace.changed_files, self._logs)
        self._patience = patience_within(settings.budget)
        self._shared_checks: dict[object, Outcome] = {}
        self._errors: dict[str, Failed] = {}  # head's first of each kind, by benchmark
        self.imports: dict[Side, Footprint] = {}  # if collecting took them

    @property
    def overhead(self) -> float:
        """The seconds that going on in new workers would cost."""
        return self.pool.start_seconds + self._pairs.set_up_seconds

    def keep_footprints(self) -> list[list[tuple[str, Footprint]]]:
        """A list that will get those of each of head's processes."""
        self._pairs.walks = []
        return self._pairs.walks

    def run(self, attempt: Attempt, slot: Slot) -> Outcome:
        """Raises `OutOfTime` at the slot's deadline, and leaves no worker half way."""
        limits = replace(self._limits, deadline=slot.deadline)
        try:
            match attempt:
                case Pair():
                    return self._pair(attempt, limits, slot)
                case Check():
                    return self._check(attempt, limits)
                case Scrutiny():
                    return scrutinise(self.pool, attempt, limits)
                case Profile():
                    return self._profiler.profile(attempt, limits)
                case Recompile():
                    self.pool.launcher.forget_compiled_code()
                    return None
        except Departed as departed:
            self.pool.stop()
            barred = not self._base_bears(departed, limits)
            self.orders.decide(departed.benchmark, departed.departure, barred=barred)
            return self.run(attempt, slot)
        except BaseException:
            self.pool.stop()
            raise

    def collect(self, *, together: bool, record: bool = False) -> Suite:
        """List the trees' suites. Workers that do so `together` stay, for the first pass."""
        workspace = self._workspace
        if together:
            trees = workspace.tree("head", "head"), workspace.tree("base", "head")
            workers = self.pool.shared(trees, None, self._limits, record=record)
            self.imports = {w.side: w.trail.imports for w in workers if w.trail.imports}
        head = self._listing("head", "head")
        if full := [failed for failed in head.errors.values() if failed.needs_gpu_room]:
            self.gpu.wait_for_room(full[0].failure)
            self.pool.forget_listing(workspace.tree("head", "head"))
            head = self._listing("head", "head")
        base = self._listing("base", "base")
        head, base = self._reloaded(head, base), self._reloaded(base, head)
        if head.errors or base.errors:
            scratch.require_room()
        suite = Suite(
            head,
            base,
            self._listing("base", "head"),
            files_changed=bool(workspace.changed_benchmark_files),
            title=", ".join(workspace.contents.names),
        )
        self._pairs.one_sided_files = suite.one_sided_files
        return suite

    def with_causes(self, subjects: Iterable[Collected]) -> Iterator[Collected]:
        """Each error that stops one from loading gets its log, and a check for a stranger."""
        known: dict[tuple[str, int], Failed] = {}
        for subject in subjects:
            file, errors = subject.name.partition("::")[0], dict[str, Any]()
            # Base's two trees share one log, which its own files write last.
            for tree in ("on_head", "on_base_with_heads_files", "on_base"):
                if isinstance(failed := getattr(subject, tree), Failed):
                    key = file, id(failed)
                    errors[tree] = known[key] = known.get(key) or self._with_cause(file, failed)
            yield replace(subject, **errors)

    def end_pass(self) -> bool:
        """Returns whether a stranger had begun to work on the GPU unseen."""
        self.pool.stop()
        self.pool.launcher.end_pass()
        self._pairs.set_up_seconds = 0
        return self.gpu.look_for_strangers()

    def close(self) -> None:
        self.pool.close()
        self.gpu.release()

    def machine(self) -> Machine:
        facts = self.pool.facts
        machine = describe_machine(facts.python if facts else None, facts.packages if facts else {})
        return machine.model_copy(update={"gpus": self.gpu.describe()})

    def shortcomings(self) -> Iterator[str]:
        """Notes on what this system cannot measure."""
        facts = self.pool.facts
        if facts and not facts.sees_queue:
            yield (
                "This system does not say how long a process waits for a core, so times are plain "
                "wall time, which other load disturbs more."
            )
        if self._reads.is_guessing:
            yield (
                "The temporary folder's file system does not note when a file is read, so every "
                "changed file is taken to be read by every benchmark."
            )
        if facts and not facts.resets_peak:
            yield (
                "This system cannot reset a process's peak memory, so a benchmark's figure can be "
                "that of one that ran before it."
            )

    def _pair(self, pair: Pair, limits: Limits, slot: Slot) -> Outcome:
        began, after_error = time.monotonic(), self.pool.has_seen_error
        try:
            found = self._pairs.measure(pair, limits, slot)
            if isinstance(found, Measured):
                return self._profiler.with_compile_changes(pair.lineup, found)
            return found
        except NotMeasured as stopped:
            outcome = _with_seconds(stopped.outcome, began)
        except WrongCode:
            if not pair.quick:
                raise
            outcome = BadStart()
        if pair.survey and isinstance(outcome, Failed) and failures.wants_profiler(outcome):
            outcome = BadStart()
        if isinstance(outcome, Failed) and self._is_familiar(pair.name, outcome):
            self.pool.has_seen_error = True
        # A failure may leave a process's memory, or its GPU context, unusable.
        elif pair.quick or pair.own_processes or isinstance(outcome, Failed | NoRoom | BadStart):
            self.pool.stop()
            if after_error and isinstance(outcome, Failed):  # which may have been its cause
                return self._pair(pair, limits, slot)
        if pair.quick or isinstance(outcome, NoRoom):
            return outcome
        self.gpu.require_present()
        scratch.require_room()
        return self._logs.keep(pair.name, outcome) if isinstance(outcome, Failed) else outcome

    def _is_familiar(self, name: str, failed: Failed) -> bool:
        """Whether base or another benchmark has the same plain error, so that workers may go on."""
        if failed.is_alike_on_base or not isinstance(failed.on_base, Measured):
            return failed.is_alike_on_base
        first = next(
            (each for each, error in self._errors.items() if failed.resembles(error)), None
        )
        if first is None:
            self._errors[name] = replace(failed, log="")
        return first not in (None, name)

    def _check(self, check: Check, limits: Limits) -> Outcome:
        if check.shared_as in self._shared_checks:
            return self._shared_checks[check.shared_as]
        if check.failed.needs_gpu_room:  # as after running out of GPU memory
            self.gpu.wait_for_room(check.failed.failure)  # the check then runs in any case
        began = time.monotonic()
        outcome = _with_seconds(self._run_by_itself(check, limits), began)
        if isinstance(outcome, Failed):
            return self._with_cause(check.name, outcome, check.failed.needs_gpu_room)
        if check.shared_as is not None:
            self._shared_checks[check.shared_as] = outcome
        return outcome

    def _base_bears(self, departed: Departed, limits: Limits) -> bool:
        """Whether base passes what head failed. Then the change is to blame, and not we."""
        name, failed = departed.benchmark, departed.failed
        check = Check(name, "try_base", Part(name, "base", "head"), failed)
        with contextlib.suppress(Departed):
            return failed.side == "head" and isinstance(
                self._run_by_itself(check, limits), Measured
            )
        return False

    def _run_by_itself(self, check: Check, limits: Limits) -> Outcome:
        benchmark, code, files = check.part
        tree = self._workspace.tree(code, files)
        if obstacle := self.pool.listing(tree, limits).obstacle(benchmark):
            return obstacle
        try:
            self.pool.close()  # the fork server too, which holds memory
            (worker,) = self.pool.start((tree,), None, limits, blocking=check.blocking)
            worker.open(benchmark)
            replay(worker, check.failed.blocks)
            return Measured({code: worker.close()})
        except NotMeasured as stopped:
            return stopped.outcome
        finally:
            self.pool.stop()

    def _listing(self, code: Side, files: Side) -> Listing:
        return self.pool.listing(self._workspace.tree(code, files), self._limits)

    def _reloaded(self, listing: Listing, other: Listing) -> Listing:
        """Load a suite again while it fails where the other side's does not, as chance may do."""
        tree, began, loads = self._workspace.tree(listing.side, listing.side), time.monotonic(), 1
        while listing.errors and not tree.build_failure and loads < FAILS_EVERY_TIME:
            stopped = any(isinstance(listing.obstacle(each), Failed) for each in other.benchmarks)
            if not stopped or time.monotonic() - began >= self._patience:
                break
            self.pool.forget_listing(tree)
            listing, loads = self.pool.listing(tree, self._limits), loads + 1
        errors = {path: replace(each, streak=loads) for path, each in listing.errors.items()}
        return replace(listing, errors=errors)

    def _with_cause(self, name: str, failed: Failed, needs_gpu_room: bool = False) -> Failed:
        """`failed` with its log, and with whether another program on the GPU may be to blame."""
        wanted_room = needs_gpu_room or failed.needs_gpu_room
        taken = wanted_room and not self.gpu.wait_for_room(failed.failure)
        return self._logs.keep(name, replace(failed, beside_stranger=taken))


def _with_seconds(outcome: Outcome, began: float) -> Outcome:
    if isinstance(outcome, Failed | Measured):
        return replace(outcome, seconds=time.monotonic() - began)
    return outcome
