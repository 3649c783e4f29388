"""Whose fault it is when a side gives no sample, and how to go on.

A failure, such as head running out of memory, is first repeated with no other process alive.
After a quick start it does not count, and the pair is run again with a full one. A plain error
that base shares, or that another row has confirmed, is repeated by the next passes instead.

- The repeat does not fail. If the sides may have crowded each other, they go on one at a time.
  Otherwise the row is `flaky`, and sampling goes on past such failures while that is affordable.
- A side fails through the runner's fault, such as a full disk, or while another program holds the
  GPU. The row is `unmeasured`.
- It fails on head, so both sides are tried for as long as `odds` asks. The row is
  `broken_on_base` if base never passes, `flaky` if chance could explain it, or a `new_failure`.
- It fails on base, so head runs by itself. The row is `fixed` if head passes, unless base can run
  it with its own benchmark files; then the sides are compared with those.

Each function returns a `Check` to run, the finished row, or the lineup to go on sampling with.
"""

from collections.abc import Sequence
from dataclasses import replace

from drperf.judge.metrics import PEAKS
from drperf.measure.plan.attempts import BaseCannotRun, Check, Lineup, Pair, Part
from drperf.measure.plan.history import (
    Collected,
    History,
    Policy,
    disproves_failure,
    is_known_flake,
)
from drperf.measure.plan.odds import FAILS_EVERY_TIME, Tries, rare_enough, seconds_of
from drperf.measure.plan.outcomes import Absent, Failed, Measured, NoRoom, Skipped, Trouble
from drperf.measure.plan.rows import empty_row, said_of_base, sampled_row, with_readouts
from drperf.model import Measurement, Side, Status

Decision = Check | Measurement | Lineup

# The fewest. Exceptions are quick to repeat, and are what flaky tests mostly raise.
_REPEATS = {"error": 2, "crash": 2}
_FLAKES_ONLY_TOGETHER = 6  # with no pair passing, which chance seldom brings about
_ONLY_TOGETHER = "it fails only beside the other side"
_MOST_FLAKES = 40


def triage(history: History[Collected], policy: Policy) -> Decision:
    if not history.pairs:
        return _after_collecting(history, policy)
    pair, outcome = history.pairs[-1]
    lineup = pair.lineup
    match outcome:
        case NoRoom():
            return one_at_a_time(lineup, outcome.because)
        case Measured() if isinstance(lineup.base, BaseCannotRun):
            return lineup if lineup.base.with_own_files else _with_files(lineup, "base", "base")
        case Failed() if not pair.quick:
            in_pairs = _settled_by_pairs(history, outcome, policy)
            return in_pairs or _after_failure(history, pair, outcome, policy)
        case Skipped() | Absent() if not pair.quick:
            return _after_trouble(history, outcome)
    return lineup  # it passed, or went wrong after a quick start and now gets a full one


def one_at_a_time(lineup: Lineup, because: str | None) -> Lineup:
    return replace(lineup, schedule="one_at_a_time", because=because)


def _settled_by_pairs(
    history: History[Collected], failed: Failed, policy: Policy
) -> Decision | None:
    """Repeat a plain error in shared workers, if base has it too or another row confirmed it."""
    tries = [
        each for _, each in history.steps if isinstance(each, Failed) and failed.resembles(each)
    ]
    on_base = [each.on_base for each in tries if each.on_base]
    if len(on_base) < len(history.steps) or history.subject.files_changed:
        return None
    if all(each.is_alike_on_base for each in tries) and isinstance(failed.on_base, Failed):
        enough = len(tries) > _REPEATS["error"]
        return _broken_on_both(history, failed, failed.on_base) if enough else history.lineup
    if all(isinstance(each, Measured) for each in on_base) and _is_confirmed(
        history, failed, policy
    ):
        return _after_tries(history, Tries(tries, on_base), 1) if tries[1:] else history.lineup
    return None


def _is_confirmed(history: History[Collected], failed: Failed, policy: Policy) -> bool:
    """Another row's failure vouches for this one, unless this is known to be flaky on main."""
    return policy.has_confirmed(failed) and not (history.on_main and history.on_main.flaky_runs)


def _after_failure(
    history: History[Collected], pair: Pair, failed: Failed, policy: Policy
) -> Decision:
    """Repeat it until it has passed once or failed often enough."""
    repeats, lineup, latest = history.checks("repeat"), history.lineup, failed
    disproved = any(disproves_failure(*repeat) for repeat in repeats)
    if disproved or is_known_flake(pair, failed, history.flakes):
        return _after_flake(history, failed, policy.patience)
    failures = [failed, *(outcome for _, outcome in repeats if isinstance(outcome, Failed))]
    for again in failures[1:]:
        latest = replace(again, blocks=max(again.blocks, latest.blocks, key=len))
    # Blocking launches place a kernel's error at its line. If they hid it, go without them.
    in_kernel = (latest.failure.kind, latest.failure.device) == ("error", "gpu")
    just_passed = bool(repeats) and not isinstance(repeats[-1][1], Failed)
    part = lineup.parts[failed.side]
    repeat = Check(history.name, "repeat", part, latest, blocking=in_kernel and not just_passed)
    fewest = 1 if _is_confirmed(history, latest, policy) else _REPEATS.get(failed.failure.kind, 1)
    if len(failures) <= fewest:
        return repeat
    if excused := _excused(history, latest):
        return excused
    if failed.side == "head" and lineup.workload != "base":
        return _blame_head(history, [*failures[:-1], latest], repeat, policy)
    # Calling it fixed would end the comparison, and so hide whatever else the change did.
    would_be_fixed = failed.side == "base" and _base_has_own_files(history)
    if (
        would_be_fixed
        and len(failures) < FAILS_EVERY_TIME
        and seconds_of(failures) < policy.patience
    ):
        return repeat
    return _after_trouble(history, latest)


def _after_flake(history: History[Collected], failed: Failed, patience: float) -> Decision:
    """It passes by itself, so it is flaky or it cannot share the machine with the other side."""
    lineup = history.lineup
    every = history.flakes
    flakes = [each for where, each in every if where.schedule == lineup.schedule]
    seconds = seconds_of(flakes[1:])
    if lineup.schedule == "together":
        often = len(flakes) >= _FLAKES_ONLY_TOGETHER or seconds >= patience
        only_together = often and len(flakes) == len(every) and not history.passed(lineup)
        if _is_crowding(failed) or only_together:
            return one_at_a_time(lineup, _ONLY_TOGETHER)
    elif lineup.because == _ONLY_TOGETHER and not any(_is_crowding(each) for _, each in every):
        return replace(lineup, schedule="together", because=None)  # that was chance
    given_up = len(flakes) >= _MOST_FLAKES or seconds >= 2 * patience
    return sampled_row(history, lineup) if given_up else lineup


def _is_crowding(failed: Failed) -> bool:
    return failed.failure.kind in ("oom", "shm") or failed.needs_gpu_room


def _after_trouble(history: History[Collected], trouble: Trouble) -> Decision:
    """A side skips it or lacks it, or has failed every repeat with no blame on head."""
    if trouble.side == "base":
        return _without_base(history, trouble)
    if history.lineup.workload == "base":  # head has run its own files, but cannot run base's
        return _with_files(history.lineup, "head", "base")
    if isinstance(trouble, Skipped):
        return _skipped(history, trouble, runs_on_base=trouble.runs_on_base)
    return empty_row(history, "unmeasured", note="Its id differs from one process to the next.")


def _blame_head(
    history: History[Collected], failures: Sequence[Failed], repeat: Check | None, policy: Policy
) -> Decision:
    """Head has failed every time. Without `repeat` it failed to load, which stops others too."""
    failed = failures[-1]
    on_base = [outcome for _, outcome in history.checks("try_base")]
    tries = Tries(failures, [each for each in on_base if isinstance(each, Failed | Measured)])
    if len(tries.base) < len(on_base):
        note = "This pull request adds it." if isinstance(on_base[-1], Absent) else None
        row = empty_row(history, "new_failure", failed.failure, note)
    elif tries.base_failures and (excused := _excused(history, tries.base_failures[-1])):
        row = excused
    else:
        rare = 1 if _is_confirmed(history, failed, policy) else rare_enough(policy.suite_size)
        side = tries.next_side(rare, policy.patience, may_repeat_head=repeat is not None)
        if side == "head" and repeat:
            return repeat
        if side == "base":
            shared = None if repeat else (failed.signature, len(on_base))
            part = Part(history.name, "base", "base")
            return Check(history.name, "try_base", part, failed, shared_as=shared)
        row = _after_tries(history, tries, rare)
    return row.model_copy(update={"workload": "head"})


def _after_tries(history: History[Collected], tries: Tries, rare: float) -> Measurement:
    failed, on_base = tries.head[-1], tries.base_failures
    if tries.base_never_passed:
        return _broken_on_both(history, failed, on_base[-1])
    same_kind = any(each.failure.kind == failed.failure.kind for each in on_base)
    status: Status = "flaky" if same_kind and tries.chance > rare else "new_failure"
    note = " ".join([tries.describe(), *(str(said_of_base(each)) for each in on_base[-1:])])
    # Base's peaks show how much more head must have wanted.
    passed = next(each for each in tries.base if isinstance(each, Measured))
    found = with_readouts({}, passed.readouts, peaks="alone") if history.pairs else {}
    row = empty_row(history, status, failed.failure, note)
    return row.with_samples({name: found[name] for name in PEAKS if name in found})


def _base_has_own_files(history: History[Collected]) -> bool:
    return history.lineup.workload != "head" or not history.subject.files_changed


def _without_base(history: History[Collected], trouble: Trouble) -> Decision:
    """Head must pass by itself before the row can be called added or fixed."""
    subject, lineup = history.subject, history.lineup
    own = trouble if _base_has_own_files(history) else subject.on_base
    if isinstance(own, Failed) and (excused := _excused(history, own)):
        return excused
    return replace(
        lineup, head=Part(subject.name, "head", "head"), base=BaseCannotRun(trouble, own)
    )


def _after_collecting(history: History[Collected], policy: Policy) -> Decision:
    subject = history.subject
    on_base = subject.on_base_with_heads_files
    match subject.on_head:
        case Failed() as failed:
            return _excused(history, failed) or _head_cannot_load(history, failed, policy)
        case Skipped() as skipped:
            return _skipped(history, skipped, runs_on_base=skipped.runs_on_base or on_base is None)
        case Absent():
            return empty_row(history, "removed")
    return _without_base(history, on_base) if on_base else history.lineup


def _head_cannot_load(history: History[Collected], failed: Failed, policy: Policy) -> Decision:
    """Head's import error is new if base runs any of the benchmarks that it stops."""
    subject = history.subject
    if not subject.whole_file:
        return _blame_head(history, [failed], None, policy)
    if isinstance(on_base := subject.on_base, Failed):
        return _excused(history, on_base) or _broken_on_both(history, failed, on_base)
    return empty_row(history, "new_failure", failed.failure)


def _broken_on_both(history: History[Collected], failed: Failed, on_base: Failed) -> Measurement:
    row = empty_row(history, "broken_on_base", failed.failure)
    if on_base.signature == failed.signature:
        return row
    return row.model_copy(update={"note": said_of_base(on_base), "base_failure": on_base.failure})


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
