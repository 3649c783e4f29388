"""A diff and footprints in; touched benchmarks and coverage out. docs/impact.md has the rules.

`outline` cuts a Python file into pieces, and `change` finds those that differ. `spread` follows
them to the functions that use them, and `verdict` holds those against a benchmark's `footprint`.
"""

import posixpath
from collections.abc import Iterator

from drperf.impact.change import Change
from drperf.impact.verdict import Impact
from drperf.model import COMMAND_SUITE
from drperf.workspace.project.layout import NOT_INSTALLED
from drperf.workspace.trees import Workspace


def impact_on(workspace: Workspace) -> Impact:
    base, head = (workspace.tree(side, side).checkout for side in ("base", "head"))
    changed, of_suite = workspace.changed_files, workspace.changed_benchmark_files
    change = Change(
        base, head, changed, of_suite, list(_packages(workspace)), list(_suites(workspace))
    )
    if files := workspace.changed_dependency_files:
        return Impact(change, f"The dependencies in {files[0]} changed.")
    if workspace.rebuilt:
        return Impact(change, "The change alters what is built or installed.")
    return Impact(change)


def _packages(workspace: Workspace) -> Iterator[str]:
    head = workspace.tree("head", "head")
    contents = workspace.contents
    if contents.scripts or COMMAND_SUITE in contents.suites:  # either may read anything
        yield "."
    for name in filter(lambda name: not NOT_INSTALLED.fullmatch(name), head.modules):
        for root in head.roots:
            path = posixpath.normpath(f"{root}/{name.replace('.', '/')}")
            yield from (path, f"{path}.py")


def _suites(workspace: Workspace) -> Iterator[str]:
    checkout, contents = workspace.tree("head", "head").checkout, workspace.contents
    for path in (suite.partition("::")[0] for suite in (*contents.shared, *contents.tests)):
        yield path if (checkout / path).is_dir() else posixpath.dirname(path) or path
