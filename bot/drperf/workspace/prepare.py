"""From two revisions to a workspace: check out, find the suite, build, and install."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from drperf.model import Side
from drperf.workspace.build.cache_key import digest_files
from drperf.workspace.build.install import Installer, Options, Target
from drperf.workspace.git import Repository
from drperf.workspace.git.both_sides import check_out_sides
from drperf.workspace.git.revisions import Revisions
from drperf.workspace.project.changed_modules import changed_modules
from drperf.workspace.project.dependencies import changed_dependency_files
from drperf.workspace.project.layout import find_layout, top_level_names
from drperf.workspace.project.monorepo import find_projects
from drperf.workspace.project.suite import find_suites, is_benchmark_file
from drperf.workspace.trees import Tree, Workspace


def prepare_workspace(
    repo: Repository,
    revisions: Revisions,
    scratch: Path,
    *,
    python: str,
    suites: Sequence[str],
    import_path: Sequence[str],
    logs: Path,
    on_suite_found: Callable[[], None] = lambda: None,
    options: Options | None = None,
) -> Workspace:
    homes: dict[Side, Path] = {"base": scratch / "base-base", "head": scratch / "head-head"}
    base, head = homes["base"] / "code", homes["head"] / "code"
    # In a project with no settings of its own, pytest would take those of a folder above.
    (scratch / "pytest.ini").write_text("[pytest]\n")
    notes = check_out_sides(repo, revisions, base, head, scratch)

    found = find_suites([head, base], suites)
    on_suite_found()
    projects = find_projects([base, head], found, import_path)
    layouts = {s: find_layout(home / "code", import_path, projects) for s, home in homes.items()}
    changed = revisions.changed
    benchmark_files = tuple(
        path for path in changed if is_benchmark_file(path, found, layouts["head"], [head, base])
    )
    modules = changed_modules(base, head, set(changed) - set(benchmark_files))
    dependency_files = changed_dependency_files(base, head, changed, layouts["head"].projects)

    commits: dict[Side, str] = {"base": revisions.base, "head": revisions.head}
    if revisions.uncommitted:
        commits["head"] += digest_files(head, revisions.uncommitted)
    # With the notes: a build that lacked tags or LFS files must not stand for a whole one.
    targets = {s: Target(s, homes[s], layouts[s], f"{commits[s]}{notes}") for s in homes}
    installer = Installer(targets, python, repo.path, logs, options or Options())
    installer.install(changed, dependency_files)

    trees, replaced = _plant(targets, swapped=bool(dependency_files))
    return Workspace(
        origin=repo.path,
        scratch=scratch,
        python=python,
        suites=found,
        trees={(tree.side, tree.side): tree for tree in trees},
        replaced_modules=replaced,
        changed_files=changed,
        changed_modules=modules,
        changed_benchmark_files=benchmark_files,
        changed_dependency_files=tuple(
            file for file in dependency_files if file not in installer.measured_files
        ),
        notes=(*notes, *installer.notes),
        warnings=tuple(installer.warnings),
    )


def _plant(targets: Mapping[Side, Target], *, swapped: bool) -> tuple[list[Tree], frozenset[str]]:
    """Each side's own tree, and the modules that either replaces."""
    own = {s: t.layout.modules | top_level_names(t.site) for s, t in targets.items()}
    trees, replaced = [], frozenset[str]()
    for side, target in targets.items():
        # A package that only one side has must not come from an installed copy on the other,
        # unless the change swaps a bundled package for a dependency.
        modules = own[side] if swapped and side == "head" else own["base"] | own["head"]
        overlay = target.overlay
        provided = overlay.names if overlay else frozenset()
        replaced |= modules | provided
        trees.append(
            Tree(
                side,
                target.home,
                target.layout.roots,
                modules - (provided - own[side]),
                target.failure,
                overlay.folder if overlay else None,
            )
        )
    return trees, replaced
