"""Giving both sides the benchmark files of a third commit, so that comparisons are alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drperf.worker.suites import is_config
from drperf.workspace.git import Repository
from drperf.workspace.git.checkout import check_out
from drperf.workspace.git.revisions import PinnedFiles, Revisions
from drperf.workspace.project.layout import find_layout
from drperf.workspace.project.monorepo import find_projects
from drperf.workspace.project.suite import find_suites, is_benchmark_file


def pin_suite(
    repo: Repository,
    revisions: Revisions,
    commit: str,
    scratch: Path,
    named_suites: Sequence[str],
    import_path: Sequence[str],
) -> Revisions:
    """`revisions`, as if both sides had `commit`'s benchmark files."""
    source = scratch / "suite"
    check_out(repo, commit, source, scratch)
    suites = find_suites([source], named_suites)
    layout = find_layout(source, import_path, find_projects([source], suites, import_path))
    differing = {
        path
        for side in (revisions.base, revisions.head)
        for path in repo.entries(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", side, commit
        )
    }
    pinned = {
        path
        for path in differing
        if is_config(path) or is_benchmark_file(path, suites, layout, [source])
    }
    if not pinned:
        return revisions
    return replace(
        revisions,
        changed=tuple(path for path in revisions.changed if path not in pinned),
        pinned=PinnedFiles(commit, source, tuple(sorted(pinned))),
    )
