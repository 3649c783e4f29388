"""Whose fault it is when a side gives no sample, and how to go on.

A failure, such as head running out of memory, is first repeated with no other process alive.
After a quick start it does not count, and the pair is run again with a full one.

- The repeat does not fail. If the sides may have crowded each other, they go on one at a time.
  Otherwise the row is `flaky` and sampling goes on, until a second such failure ends it.
- A side fails through the runner's fault, such as a full disk, or while another program holds the
  GPU. The row is `unmeasured`.
- It fails on head, so base is tried. The row is `broken_on_base` if base fails too, and a
  `new_failure` if it does not.
- It fails on base, so head runs by itself. The row is `fixed` if head passes, unless base can run
  it with its own benchmark files; then the sides are compared with those.

Each function returns a `Check` to run, the finished row, or the lineup to go on sampling with.
"""

from dataclasses import replace

from drperf.judge.metrics import PEAKS
from drperf.measure.plan.attempts import BaseCannotRun, Check, Lineup, Part
from drperf.measure.plan.history import Collected, History, disproves_failure
from drperf.measure.plan.outcomes import Absent, Failed, Measured, NoRoom, Skipped, Trouble
from drperf.measure.plan.rows import empty_row, said_of_base, sampled_row, with_readouts
from drperf.model import Measurement, Side

Decision = Check | Measurement | Lineup

# Exceptions are quick to repeat, and are what flaky tests mostly raise. Others are repeated once.
_REPEATS = {"error": 2, "crash": 2}
_MOST_FLAKES = 2


def triage(history: History[Collected]) -> Decision:
    if not history.pairs:
        return _after_collecting(history)
    pair, outcome = history.pairs[-1]
    lineup = pair.lineup
    match outcome:
        case NoRoom():
            return one_at_a_time(lineup, outcome.because)
        case Measured() if isinstance(lineup.base, BaseCannotRun):
            return lineup if lineup.base.with_own_files else _with_files(lineup, "base", "base")
        case Failed() if not pair.quick:
            return _after_failure(history, outcome)
        case Skipped() | Absent() if not pair.quick:
            return _after_trouble(history, outcome)
    return lineup  # it passed, or went wrong after a quick start and now gets a full one


def one_at_a_time(lineup: Lineup, because: str | None) -> Lineup:
    return replace(lineup, schedule="one_at_a_time", because=because)


def _after_failure(history: History[Collected], failed: Failed) -> Decision:
    """Repeat it until it has passed once or failed often enough."""
    repeats, latest = history.checks("repeat"), failed
    if any(disproves_failure(*repeat) for repeat in repeats):
        return _after_flake(history, failed)
    failures = [outcome for _, outcome in repeats if isinstance(outcome, Failed)]
    for again in failures:
        latest = replace(again, blocks=max(again.blocks, latest.blocks, key=len))
    if len(failures) >= _REPEATS.get(failed.failure.kind, 1):
        return _excused(history, latest) or _after_trouble(history, latest)
    # Blocking launches place a kernel's error at its line. If they hid it, go without them.
    in_kernel = (latest.failure.kind, latest.failure.device) == ("error", "gpu")
    just_passed = bool(repeats) and not isinstance(repeats[-1][1], Failed)
    part = history.lineup.parts[failed.side]
    return Check(history.name, "repeat", part, latest, blocking=in_kernel and not just_passed)


def _after_flake(history: History[Collected], failed: Failed) -> Decision:
    """It passes by itself, so it is flaky or it cannot share the machine with the other side."""
    lineup = history.lineup
    again = sum(where.schedule == lineup.schedule for where, _ in history.flakes) >= _MOST_FLAKES
    crowded = failed.failure.kind in ("oom", "shm") or failed.needs_gpu_room
    if lineup.schedule == "together" and (crowded or (again and not history.passed(lineup))):
        return one_at_a_time(lineup, "it fails only beside the other side")
    return sampled_row(history, lineup) if again else lineup


def _after_trouble(history: History[Collected], trouble: Trouble) -> Decision:
    """A side skips it, lacks it, or has failed every repeat."""
    if trouble.side == "base":
        return _without_base(history, trouble)
    if history.lineup.workload == "base":  # head has run its own files, but cannot run base's
        return _with_files(history.lineup, "head", "base")
    if isinstance(trouble, Failed):
        return _blame_head(history, trouble)
    if isinstance(trouble, Skipped):
        return _skipped(history, trouble, runs_on_base=trouble.runs_on_base)
    return empty_row(history, "unmeasured", note="Its id differs from one process to the next.")


def _blame_head(history: History[Collected], failed: Failed) -> Decision:
    """Head fails every time. That is new, unless base fails with its own files too."""
    if not (tries := history.checks("try_base")):
        return Check(history.name, "try_base", Part(history.name, "base", "base"), failed)
    row = empty_row(history, "new_failure", failed.failure)
    match on_base := tries[0][1]:
        case Failed():
            note = None if on_base.signature == failed.signature else said_of_base(on_base)
            row = _both_fail(history, failed, on_base, note)
        case Absent():
            row = empty_row(history, "new_failure", failed.failure, "This pull request adds it.")
        case Measured():  # base's peaks show how much more head must have wanted
            found = with_readouts({}, on_base.readouts, peaks="alone")
            row = row.with_samples({name: found[name] for name in PEAKS if name in found})
    return row.model_copy(update={"workload": "head"})


def _without_base(history: History[Collected], trouble: Trouble) -> Decision:
    """Head must pass by itself before the row can be called added or fixed."""
    subject, lineup = history.subject, history.lineup
    had_own_files = lineup.workload != "head" or not subject.files_changed
    own = trouble if had_own_files else subject.on_base
    if isinstance(own, Failed) and (excused := _excused(history, own)):
        return excused
    return replace(
        lineup, head=Part(subject.name, "head", "head"), base=BaseCannotRun(trouble, own)
    )


def _after_collecting(history: History[Collected]) -> Decision:
    subject = history.subject
    on_base = subject.on_base_with_heads_files
    match subject.on_head:
        case Failed() as failed:
            return _excused(history, failed) or _head_cannot_load(history, failed)
        case Skipped() as skipped:
            return _skipped(history, skipped, runs_on_base=skipped.runs_on_base or on_base is None)
        case Absent():
            return empty_row(history, "removed")
    return _without_base(history, on_base) if on_base else history.lineup


def _head_cannot_load(history: History[Collected], failed: Failed) -> Decision:
    """Head's import error is new if base runs any of the benchmarks that it stops."""
    subject = history.subject
    if subject.whole_file:
        if isinstance(subject.on_base, Failed):
            return _both_fail(history, failed, subject.on_base, None)
    elif not (tries := history.checks("try_base")):
        part = Part(subject.name, "base", "base")
        return Check(subject.name, "try_base", part, failed, shared_as=failed.signature)
    elif isinstance(on_base := tries[0][1], Failed):
        return _both_fail(history, failed, on_base, said_of_base(on_base))
    return empty_row(history, "new_failure", failed.failure)


def _both_fail(
    history: History[Collected], failed: Failed, on_base: Failed, note: str | None
) -> Measurement:
    """Base's failure excuses head's, unless base might have passed on a sound runner."""
    return _excused(history, on_base) or empty_row(history, "broken_on_base", failed.failure, note)


def _excused(history: History[Collected], failed: Failed) -> Measurement | None:
    """The row, if the failure is the runner's and so says nothing of either side."""
    if failed.is_runners_fault:
        return empty_row(history, "unmeasured", failed.failure)
    if failed.beside_stranger:
        return empty_row(history, "unmeasured", failed.failure, "Something else was using the GPU.")
    return None


def _skipped(history: History[Collected], skipped: Skipped, *, runs_on_base: bool) -> Measurement:
    row = empty_row(history, "skipped", note=skipped.reason)
    return row.model_copy(update={"newly_skipped": runs_on_base})


def _with_files(lineup: Lineup, on_head: Side, on_base: Side) -> Lineup:
    name = lineup.head.benchmark
    return replace(lineup, head=Part(name, "head", on_head), base=Part(name, "base", on_base))
