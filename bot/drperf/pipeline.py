"""From two revisions to a measured run. Judging and reporting follow from the run alone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from drperf import storage
from drperf.config import Config
from drperf.history import past_or_nothing
from drperf.history.store import Store
from drperf.judge.rule import SERIES_LENGTH
from drperf.measure.briefing import Briefing
from drperf.measure.execute.listing import list_head
from drperf.measure.plan.subjects import Listing
from drperf.measure.progress import Progress
from drperf.measure.run import Measuring
from drperf.model import Run, Shard
from drperf.model.entry import Wanted
from drperf.storage.logs import LOGS
from drperf.storage.scratch import scratch_folder
from drperf.workspace.build.cache import open_cache
from drperf.workspace.build.install import InstallOptions
from drperf.workspace.checkouts import check_out_sides, check_out_suite
from drperf.workspace.git import Repository, open_repository
from drperf.workspace.git.revisions import Revisions, resolve_revisions
from drperf.workspace.interpreter import find_python
from drperf.workspace.prepare import prepare_workspace
from drperf.workspace.project.contents import Contents, find_contents
from drperf.workspace.project.edited_settings import settings_warnings
from drperf.workspace.trees import Workspace

SAME_CODE = "Head is its own merge base, so both sides ran the same code."


@dataclass(frozen=True)
class Request:
    """What to measure. With only the first three given, it is `drperf compare`."""

    repo: Path
    base: str | None
    head: str | None
    exact_base: bool = False  # `base` itself, and not its merge base with `head`
    untrusted: bool = False  # so no run of other code may use its builds
    suite_from: str | None = None  # a commit whose benchmark files both sides get
    exact_pairs: int | None = None  # take this many, whatever they show
    explain: bool = True
    only_head: bool = False  # the working tree is only to be listed
    briefing: Briefing | None = None  # by default, what the repository's own history says


def measure(asked: Request, config: Config, out: Path, progress: Progress) -> Run:
    """Leaves run.json and the logs in `out`."""
    started = time.monotonic()
    with _prepared(asked, config, out, progress) as (workspace, blank):
        briefing = asked.briefing or _from_own_history(workspace.origin, blank, config, progress)
        settings = blank.settings.model_copy(update={"series_length": briefing.series_length})
        blank = blank.model_copy(update={"settings": settings})
        measuring = Measuring(workspace, blank, out, progress, started, briefing)
        return measuring.run(
            asked.exact_pairs, explain=asked.explain, explain_budget=config.explain_budget
        )


def measure_wanted(
    asked: Request, wanted: Wanted, config: Config, out: Path, progress: Progress
) -> Run:
    """A comparison for the history of main. `asked` says all but which one."""
    if wanted.base == wanted.commit:  # a series starts with a value, for which one pair will do
        config = config.with_flags({"untouched": "check"})
    elif wanted.anchor:  # which is also there for what the footprints have missed
        config = config.with_flags({"untouched": "measure"})
    only = None if wanted.only is None else frozenset(wanted.only)
    asked = replace(
        asked,
        base=wanted.base,
        head=wanted.commit,
        exact_base=True,
        explain=not wanted.anchor,
        briefing=Briefing(only=only, keeps_footprints=wanted.is_next, series_length=SERIES_LENGTH),
    )
    return measure(asked, config, out, progress)


def take_stock(repo: Path, config: Config, progress: Progress) -> tuple[Contents, Listing]:
    """What the working tree's suite holds. Nothing is measured."""
    deadline = time.monotonic() + config.budget
    asked = Request(repo, None, None, only_head=True)
    with scratch_folder() as out, _prepared(asked, config, out, progress) as (workspace, blank):
        progress.stage(f"Collecting benchmarks with {workspace.python}")
        return workspace.contents, list_head(workspace, blank.settings, deadline)


@contextmanager
def _prepared(
    asked: Request, config: Config, out: Path, progress: Progress
) -> Iterator[tuple[Workspace, Run]]:
    """Both sides, ready to run, and a run with no rows yet."""
    deadline = time.monotonic() + config.budget
    repo = open_repository(asked.repo)
    base = "HEAD" if asked.only_head else asked.base
    revisions = resolve_revisions(repo, base, asked.head, exact_base=asked.exact_base, out=out)
    if revisions.are_same and asked.base != asked.head:
        progress.event("Both sides are the same code. To measure another branch, give it as HEAD.")
    python = find_python(config.python)
    cache = open_cache(config.build_cache, repo.path, revisions.head, untrusted=asked.untrusted)
    storage.require_writable(out)
    with scratch_folder() as scratch:
        both = f"{revisions.base[:7]} and {revisions.head[:7]}"
        progress.stage(f"Checking out {'the working tree' if asked.only_head else both}")
        shared = None
        if asked.suite_from:
            shared = check_out_suite(repo, revisions, asked.suite_from, scratch, config)
        checkouts = check_out_sides(repo, revisions, scratch, shared)
        sides = [checkouts.head] if asked.only_head else [checkouts.head, checkouts.base]
        contents = find_contents(sides, config)
        storage.remove_results(out)  # not earlier, or a mistyped suite would cost the last results
        options = InstallOptions(
            python=python,
            logs=out / LOGS,
            build=config.build,
            dependencies=config.install_dependencies,
            timeout=config.timeout,
            deadline=deadline,
            cache=cache,
            announce=progress.stage,
        )
        warnings = settings_warnings(checkouts.base, checkouts.head, config, contents.suites)
        workspace = prepare_workspace(checkouts, contents, config.import_path, options)
        yield workspace, _blank_run(revisions, workspace, config, warnings)


def _from_own_history(top: Path, blank: Run, config: Config, progress: Progress) -> Briefing:
    repo = Repository(top)
    past = past_or_nothing(lambda: Store(repo), lambda: repo, blank.base, config, progress.event)
    return Briefing(past)


def _blank_run(
    revisions: Revisions, workspace: Workspace, config: Config, warnings: list[str]
) -> Run:
    return Run(
        base=revisions.base,
        head=revisions.head,
        base_name=revisions.base_name,
        head_name=revisions.head_name,
        uncommitted=bool(revisions.uncommitted),
        settings=config.settings(workspace.contents.suites),
        shard=Shard(index=config.shard[0], count=config.shard[1]) if config.shard else None,
        changed_benchmark_files=workspace.changed_benchmark_files,
        changed_dependency_files=workspace.changed_dependency_files,
        warnings=(*warnings, *workspace.warnings),
        notes=(*([SAME_CODE] if revisions.are_same else []), *workspace.notes),
        benchmarks=(),
    )
