"""Publishing, on `workflow_run`, the result of a run whose own token could only read.

That run's workflow was the fork's, so only samples are taken from it. The pull request, the merge
base and the settings are found here again.
"""

import time

from drperf.github.api.client import Client
from drperf.github.api.payloads import PullRequest
from drperf.github.api.transport import ApiError
from drperf.github.display.display import Display
from drperf.github.plan import Plan
from drperf.github.planning.decision import is_overtaken
from drperf.github.planning.pull_handle import PullHandle
from drperf.github.planning.step import fetch_if_wanted, reporting_failure
from drperf.github.publishing.artifacts import download_results
from drperf.github.publishing.results import find_parts
from drperf.github.publishing.step import publish, publish_ending
from drperf.github.runner.events import WorkflowRunEvent
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, log
from drperf.github.runner.tasks import RunRequest
from drperf.github.state.record import later_than
from drperf.github.state.transitions import RunFailed, RunStarted
from drperf.storage.scratch import scratch_folder


def relay(job: WorkflowJob, client: Client, run: WorkflowRunEvent, folders: Folders) -> int:
    if (pull := _find_pull(client, run)) is None:
        log("nothing to do: no open pull request comes from that run's branch")
    elif (plan := _plan(job, client, pull, run)) is not None:
        # The links in the report should lead to the run that has the logs.
        measuring = WorkflowJob({**job.environ, "GITHUB_RUN_ID": str(run.id)})
        try:
            download_results(client, run.id, job.inputs, folders.results)
        except ApiError as error:
            if not find_parts(folders.results):  # where an earlier step may have put them
                publish_ending(
                    measuring, client, plan, folders, RunFailed(plan.started, str(error))
                )
                raise
        if find_parts(folders.results) or _is_awaited(job, client, pull, plan):
            return publish(measuring, client, plan, folders, run.conclusion)
        log("nothing to do: that run measured nothing")
    job.set_output("conclusion", "skipped")
    return 0


def _find_pull(client: Client, run: WorkflowRunEvent) -> PullRequest | None:
    # The event's own list of pull requests is empty for a fork.
    if not (run.head_repository and run.head_name):
        return None
    pulls = [
        pull
        for pull in client.open_pulls(run.head_repository.partition("/")[0], run.head_name)
        if pull.head_name == run.head_name and not pull.is_fork_of(run.head_repository)
    ]
    return max(pulls, key=lambda pull: (pull.head == run.head, pull.number), default=None)


def _plan(
    job: WorkflowJob, client: Client, pull: PullRequest, run: WorkflowRunEvent
) -> Plan | None:
    """The plan that a finished run should have had. One that is under way is shown as running."""
    with scratch_folder() as scratch:
        handle = PullHandle(job, client, pull, scratch / "code.git")
        with reporting_failure(handle, run.head):
            code = fetch_if_wanted(handle, RunRequest(pull.number, run.head), isolated=True)
    if code is None:
        return None
    display = handle.display(run.head)
    if is_overtaken(display.state.head, pull.head, code):
        return None
    started = run.started or later_than(display.state.started, time.time())
    if run.action != "completed":
        # Events come late. Nothing would end the "running" of a run that is over, or was skipped.
        if not client.has_ended(run.id):
            display.apply(RunStarted(started, handle.base.policy.config.check))
        return None
    return handle.plan(code, started)


def _is_awaited(job: WorkflowJob, client: Client, pull: PullRequest, plan: Plan) -> bool:
    """Whether the check would hang unless we say that the run left nothing."""
    state = Display(job, client, pull, plan.policy, plan.head).state
    return state.showing == "running" or state.report_on(plan.head) is None
