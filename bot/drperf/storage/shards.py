"""Splitting a suite over several runners, and putting their runs back together."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from drperf.model import Coverage, Run, Shard


def split(benchmarks: Collection[str], index: int, count: int) -> tuple[set[str], Shard]:
    """One shard's benchmarks. Dealing them out in turn spreads a test's large cases evenly."""
    ordered = sorted(benchmarks)
    digest = hashlib.sha256("\n".join(ordered).encode()).hexdigest()[:16]
    shard = Shard(index=index, count=count, suite=digest)
    return set(ordered[index - 1 :: count]), shard


def merge(
    runs: Sequence[Run], *, commits: tuple[str, str] | None = None, count: int | None = None
) -> Run:
    """One run, whose `problems` name each shard that is missing, repeated or of something else.

    `commits` (base, head) and `count` say what was planned; otherwise most of the runs decide.
    """
    uses = Counter(map(_index, runs))
    # Copies of one shard are sorted by their JSON, so that the order of `runs` does not matter.
    runs = sorted(runs, key=lambda r: (_index(r), uses[_index(r)] > 1 and r.model_dump_json()))
    commits = commits or Counter((run.base, run.head) for run in runs).most_common(1)[0][0]
    right = [run for run in runs if (run.base, run.head) == commits]
    count = count or Counter(map(_count, right or runs)).most_common(1)[0][0]
    if len(runs) == len(right) == count == 1 and _count(runs[0]) == 1:
        return runs[0]
    problems = []
    by_index = defaultdict(list)
    for run in runs:
        if (run.base, run.head) != commits:
            problems.append(
                f"{_name(run)} compared {run.head[:7]} with {run.base[:7]}, so it was left out."
            )
        elif _count(run) != count:
            problems.append(f"{_name(run)} is not one of {count} shards, so it was left out.")
        else:
            by_index[_index(run)].append(run)
    if missing := [f"{i}/{count}" for i in range(1, count + 1) if i not in by_index]:
        several = len(missing) > 1
        problems.append(
            f"Shards {', '.join(missing)} are missing."
            if several
            else f"Shard {missing[0]} is missing."
        )
    problems += [
        f"{_name(copies[0])} was given {len(copies)} times, and only one was used."
        for copies in by_index.values()
        if len(copies) > 1
    ]
    parts = [copies[0] for copies in by_index.values()]
    coverage = None if missing else joint_coverage([part.coverage for part in parts])
    return _join(parts, runs[0], commits, problems).model_copy(update={"coverage": coverage})


def joint_coverage(parts: Sequence[Coverage | None]) -> Coverage | None:
    """A function is covered if any part covers it. Only the first may have had its list cut."""
    known = [part for part in parts if part]
    if len(known) < len(parts) or len({part.changed for part in known}) != 1:
        return None
    first, *others = known
    if any(part.covered + len(part.uncovered) != part.changed for part in others):
        return None
    common = set(first.uncovered).intersection(*(part.uncovered for part in others))
    uncovered = tuple(function for function in first.uncovered if function in common)
    gained = len(first.uncovered) - len(uncovered)
    covered = max([first.covered + gained, *(part.covered for part in others)])
    return Coverage(changed=first.changed, covered=min(covered, first.changed), uncovered=uncovered)


def _join(parts: Sequence[Run], any_run: Run, commits: tuple[str, str], problems: list[str]) -> Run:
    if len({part.shard.suite for part in parts if part.shard and part.shard.suite}) > 1:
        problems.append("The shards found different benchmarks, so some may not have run.")
    if len({part.uncommitted for part in parts}) > 1:
        problems.append("Only some of the shards measured uncommitted changes.")
    problems += [f"{_name(part)}: {problem}" for part in parts for problem in part.problems]
    notes = [note for part in parts for note in part.notes]
    if len({part.settings.thresholds for part in parts}) > 1:
        notes.append(f"The shards had different thresholds. {_name(parts[0])}'s count for all.")
    if len({part.machine.model_dump_json() for part in parts if part.machine}) > 1:
        notes += [f"{_name(p)} ran on {p.machine.hardware}." for p in parts if p.machine]
    # Where two shards have one row, a failure in either must not be lost.
    every = (row for part in parts for row in part.benchmarks)
    rows = {row.id: row for row in sorted(every, key=lambda row: row.status == "new_failure")}
    return (parts[0] if parts else any_run).model_copy(
        update={
            "base": commits[0],
            "head": commits[1],
            "shard": None,
            "suite_size": max((part.suite_size or 0 for part in parts), default=0) or None,
            "duration": max((part.duration for part in parts), default=0),
            "left_out": tuple(dict.fromkeys(name for part in parts for name in part.left_out)),
            "problems": tuple(problems),
            "warnings": tuple(dict.fromkeys(text for part in parts for text in part.warnings)),
            "notes": tuple(dict.fromkeys(notes)),
            "footprints": tuple(walk for part in parts for walk in part.footprints),
            "benchmarks": tuple(rows[name] for name in sorted(rows)),
        }
    )


def _index(run: Run) -> int:
    return run.shard.index if run.shard else 1


def _count(run: Run) -> int:
    return run.shard.count if run.shard else 1


def _name(run: Run) -> str:
    return f"Shard {_index(run)}/{_count(run)}" if run.shard else "A run of the whole suite"
