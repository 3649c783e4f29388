"""From a push to the default branch, or a schedule, to the comparisons that its history needs."""

import time

from drperf.github.plan import Plan
from drperf.github.planning.fetch import export_files
from drperf.github.planning.pull_handle import fetch_base_branch
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, log
from drperf.history import agenda
from drperf.history.entries import selection_of
from drperf.history.line import read_line
from drperf.history.timeline import read_timeline
from drperf.model.entry import Wanted
from drperf.report.history.words import title_of
from drperf.storage.scratch import scratch_folder


def plan_tracking(job: WorkflowJob, branch: str, head: str | None, folders: Folders) -> Plan | None:
    """With no `head`, it is for the branch's tip, and takes on the upkeep that can wait."""
    main = fetch_base_branch(job, branch, folders.code)
    origin, config = main.require_origin(), main.policy.config
    with scratch_folder() as scratch:
        line = read_line(origin.commits(scratch / "commits"), origin.tip, config.release_tags)
        if (place := line.places.get(commit := head or origin.tip)) is None:
            log(f"nothing to do: {commit[:7]} is no longer on {branch}")
            return None
        store = origin.history(scratch / "history", main.policy.name)
        timeline = read_timeline(store, line, config, recent_at=place)
    selection = selection_of(config)
    link = agenda.next_link(timeline, place, selection)
    wanted: dict[tuple[str, str], Wanted] = {}
    for each in filter(
        None, [link, *agenda.upkeep(timeline, place, selection, thorough=head is None)]
    ):
        wanted.setdefault((each.base, each.commit), each)
    if not wanted:
        log(f"nothing to do: {commit[:7]} is tracked already")
        return None
    origin.fetch_own({commit, *(each for pair in wanted for each in pair)}, commit)
    if job.inputs.text("setup"):
        pathspecs = job.inputs.paths("setup-files", origin.has)
        export_files(folders.code, commit, pathspecs, folders.setup)
    log(f"measuring {'; '.join(title_of(each, line) for each in wanted.values())}")
    return Plan(
        repository=job.repository,
        number=0,
        base_name=branch,
        base=commit,
        head=commit,
        policy=main.policy,
        started=time.time(),
        wanted=tuple(wanted.values()),
    )
