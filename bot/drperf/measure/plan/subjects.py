"""What a run has to measure: the benchmarks that its trees hold, and the parity rules on them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from drperf.errors import DrPerfError
from drperf.limits import MAX_BENCHMARKS
from drperf.measure.plan.history import Collected
from drperf.measure.plan.outcomes import Absent, Failed, Skipped, Trouble
from drperf.model import PARITY_SUITE, ParityRule, Schedule, Side, matches
from drperf.spelling import suggest
from drperf.worker.naming import STEP


@dataclass(frozen=True)
class Listing:
    """What one tree's suite holds. Errors and skips are by path; "" is the whole suite."""

    side: Side
    benchmarks: dict[str, None] = field(default_factory=dict)  # an ordered set
    errors: dict[str, Failed] = field(default_factory=dict)
    skips: dict[str, Skipped] = field(default_factory=dict)
    # Those of the paths that matter only if the other side found benchmarks in them.
    bystanders: frozenset[str] = frozenset()
    left_out: tuple[str, ...] = ()  # deselected benchmarks, and files that pytest ignores
    tests: frozenset[str] = frozenset()  # those of the benchmarks that are ordinary tests

    def obstacle(self, benchmark: str) -> Trouble | None:
        """Why `benchmark` cannot be opened, if it cannot."""
        if benchmark in self.benchmarks:
            return None
        troubles: list[tuple[str, Trouble]] = [*self.errors.items(), *self.skips.items()]
        found = (trouble for path, trouble in troubles if _covers(path, benchmark))
        return next(found, Absent(self.side))


@dataclass(frozen=True)
class Suite:
    """The listings of the trees that a benchmark starts out in."""

    head: Listing
    base: Listing
    base_with_heads_files: Listing
    files_changed: bool
    title: str  # stands for the path ""

    def names(self) -> list[str]:
        """Each side's benchmarks, and then the paths that may hide more of them on head."""
        head, known = self.head, self.base.benchmarks
        names = list(head.benchmarks | known)
        if len(names) - len(self.tests) > MAX_BENCHMARKS:
            raise DrPerfError(
                f"the suite has {len(names):,} benchmarks, over the limit of {MAX_BENCHMARKS:,}; "
                "choose some with -k or --suite"
            )
        stopped = [*head.errors, *head.skips]
        paths = [path for path in stopped if path not in head.bystanders]
        if not (names or paths or head.left_out):  # then any file may be the one that has them
            paths = stopped
        # A path needs no row if its benchmarks have theirs. Those of another kind do not count.
        lost = [name for name in known if name not in head.benchmarks]
        return names + [
            path
            for path in paths
            if not any(_covers(path, each) for each in (known if path.endswith(".py") else lost))
        ]

    @property
    def tests(self) -> frozenset[str]:
        return self.head.tests | self.base.tests

    @property
    def one_sided_files(self) -> tuple[str, ...]:
        """Head's files that stop loading on one side only, as at an import of a new function."""
        on_head, on_base = (
            {*each.errors, *each.skips} for each in (self.head, self.base_with_heads_files)
        )
        return tuple(sorted(path for path in on_head ^ on_base if path.endswith(".py")))

    @cached_property
    def left_out(self) -> Collection[str]:
        """What head's selection drops. For a file, that is its benchmarks if base knows them."""
        ids: dict[str, None] = {}
        for path in self.head.left_out:
            known = () if "::" in path else [b for b in self.base.benchmarks if _covers(path, b)]
            ids |= dict.fromkeys(known or [path])
        return dict.fromkeys(name for name in ids if name not in self.head.benchmarks)

    @property
    def never_starts(self) -> bool:
        """Whether pytest stops before collecting in every tree, although each was built."""
        errors = (
            each.errors.get("") for each in (self.head, self.base, self.base_with_heads_files)
        )
        return all(error and not error.failure.in_build for error in errors)

    def collected(self, name: str, schedule: Schedule) -> Collected:
        if name in self.head.benchmarks or name in self.base.benchmarks:
            listings = (self.head, self.base, self.base_with_heads_files)
            on_head, on_base, shared = (listing.obstacle(name) for listing in listings)
            if isinstance(on_head, Skipped) and on_base is None and name in self.left_out:
                # Base's own files run it, even if head's conftest drops it on both sides.
                on_head = replace(on_head, runs_on_base=True)
            return Collected(name, schedule, on_head, on_base, shared, self.files_changed)
        errors = self.base.errors.items()
        overlapping = (e for path, e in errors if _covers(path, name) or _covers(name, path))
        return Collected(
            name or self.title,
            schedule,
            on_head=self.head.errors.get(name) or self.head.skips[name],
            on_base=next(overlapping, Absent("base")),
            on_base_with_heads_files=Absent("base"),
            whole_file=True,
        )


def rules_for(
    written: Sequence[ParityRule], suite: Collection[str], ours: Sequence[Collected], filtered: bool
) -> Iterator[tuple[str, ParityRule | None]]:
    """The id and the full form of each rule whose benchmark is among `ours`, the shard's share.

    A rule whose benchmark is missing has no full form. Under `-k` it is left out.
    """
    unloaded = any(each.on_head and "::" not in each.name for each in ours)
    names = {each.name for each in ours}
    for each in written:
        rule = resolve(each, suite, partial_suite=filtered or unloaded)
        if rule.benchmark in names if rule else not filtered:
            yield _rule_id(rule or each), rule


def resolve(rule: ParityRule, ids: Collection[str], *, partial_suite: bool) -> ParityRule | None:
    """The rule with full ids. `None` if it names a benchmark that this run has left out."""
    first, second = (_find(name, ids, partial_suite) for name in (rule.benchmark, rule.baseline))
    if first is None or second is None:
        return None
    if first == second:
        raise DrPerfError(f"a parity rule compares {first} with itself")
    return rule.model_copy(update={"benchmark": first, "baseline": second})


def _find(name: str, ids: Collection[str], partial_suite: bool) -> str | None:
    exact = [full for full in ids if full == name or full.endswith((f"::{name}", f".{name}"))]
    of_script = [full for full in ids if full.startswith(f"{name}::")]
    found = exact or of_script or [full for full in ids if matches(name, full)]
    if len(found) > 1:
        raise DrPerfError(
            f"a parity rule's {name!r} matches {len(found)} benchmarks, such as {found[0]} and "
            f"{found[1]}; name one"
        )
    if found or partial_suite:
        return next(iter(found), None)
    hint = suggest(name, (full.partition("::")[2] or full for full in ids), "give a part of its id")
    raise DrPerfError(f"a parity rule names {name!r}, which is no benchmark; {hint}")


def _rule_id(rule: ParityRule) -> str:
    first, second = (name.partition("::")[2] or name for name in (rule.benchmark, rule.baseline))
    if first == second == STEP:
        first, second = (name.partition("::")[0] for name in (rule.benchmark, rule.baseline))
    return f"{PARITY_SUITE}::{first} against {second}"


def _covers(path: str, benchmark: str) -> bool:
    return not path or benchmark == path or benchmark.startswith((f"{path}::", f"{path}/"))
