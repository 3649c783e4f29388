"""From two checkouts to a workspace: read what the change touches, and install both sides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from drperf.model import Side
from drperf.workspace.build.cache_key import digest_files
from drperf.workspace.build.install import Installation, Installer, InstallOptions
from drperf.workspace.checkouts import Checkouts
from drperf.workspace.project.changed_modules import changed_modules
from drperf.workspace.project.contents import Contents
from drperf.workspace.project.dependencies import changed_dependency_files
from drperf.workspace.project.edits import Edits
from drperf.workspace.project.layout import find_layout, installed_names
from drperf.workspace.project.monorepo import find_projects
from drperf.workspace.project.suite import benchmark_files
from drperf.workspace.trees import Tree, Workspace


def prepare_workspace(
    checkouts: Checkouts,
    contents: Contents,
    import_path: Sequence[str],
    options: InstallOptions,
) -> Workspace:
    changed = checkouts.changed
    base, head = _installations(checkouts, contents.places, import_path)
    # Read before the builds, which write among the source.
    sides = [checkouts.head, checkouts.base]
    in_suite = partial(
        benchmark_files,
        suites=contents.shared,
        layout=head.layout,
        checkouts=sides,
        tests=contents.tests,
    )
    of_suite = in_suite(changed)
    modules = changed_modules(checkouts.base, checkouts.head, set(changed) - set(of_suite))
    dependency_files = changed_dependency_files(
        checkouts.base, checkouts.head, changed, head.layout.projects
    )

    installer = Installer(base, head, checkouts.origin, changed, options)
    unmeasured = installer.install(dependency_files)
    trees, replaced = _assign_modules([base.tree, head.tree], swapped=bool(dependency_files))
    return Workspace(
        origin=checkouts.origin,
        scratch=checkouts.scratch,
        python=options.python,
        contents=contents,
        trees={(tree.side, tree.side): tree for tree in trees},
        replaced_modules=replaced,
        changed_files=changed,
        changed_modules=modules,
        changed_benchmark_files=tuple(of_suite),
        edits=Edits(checkouts.base, checkouts.head, of_suite, in_suite),
        changed_dependency_files=tuple(unmeasured),
        notes=(*checkouts.notes, *installer.notes),
        warnings=tuple(installer.warnings),
        rebuilt=installer.rebuilt,
    )


def cache_base_builds(
    checkouts: Checkouts, contents: Contents, import_path: Sequence[str], options: InstallOptions
) -> None:
    """Leave in the cache what `prepare_workspace` would build for base."""
    base, head = _installations(checkouts, contents.places, import_path)
    Installer(base, head, checkouts.origin, (), options).install_base()


def _installations(
    checkouts: Checkouts, suites: Sequence[str], import_path: Sequence[str]
) -> tuple[Installation, Installation]:
    revisions = checkouts.revisions
    projects = find_projects([checkouts.base, checkouts.head], suites, import_path)

    def installation(side: Side, checkout: Path, code: str) -> Installation:
        layout = find_layout(checkout, import_path, projects)
        tree = Tree(side, checkout.parent, layout.roots, layout.modules)
        # With the notes: a build that lacked tags or LFS files must not stand for a whole one.
        return Installation(tree, layout, f"{code}{checkouts.notes}")

    edits = digest_files(checkouts.head, revisions.uncommitted)
    base = installation("base", checkouts.base, revisions.base)
    return base, installation("head", checkouts.head, revisions.head + edits)


def _assign_modules(trees: Sequence[Tree], *, swapped: bool) -> tuple[list[Tree], frozenset[str]]:
    """Give each tree the names that it alone may provide. Also returns all that either replaces.

    A package that only one side has must not come from an installed copy on the other, unless
    the change may have `swapped` a bundled package for a dependency.
    """
    own = {tree.side: tree.modules | installed_names(tree.site) for tree in trees}
    either = own["base"] | own["head"]
    assigned, replaced = [], either
    for tree in trees:
        modules = own["head"] if swapped and tree.side == "head" else either
        dependencies = installed_names(tree.dependencies) if tree.dependencies else set()
        replaced |= dependencies
        assigned.append(replace(tree, modules=modules - (dependencies - own[tree.side])))
    return assigned, replaced
