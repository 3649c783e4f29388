"""From another workflow's run to the comment and the check.

That run's workflow was the fork's, so only samples are taken from it. The pull request, the merge
base and the settings are found here again.
"""

from drperf.github.api.client import Client
from drperf.github.api.payloads import PullRequest
from drperf.github.api.transport import ApiError
from drperf.github.display.display import Display
from drperf.github.events.parsing import WorkflowRunEvent
from drperf.github.events.tasks import RunRequest
from drperf.github.handover.folders import Folders
from drperf.github.handover.plan import Plan
from drperf.github.planning.enacting import fetch_if_wanted, is_overtaken, reporting_failure
from drperf.github.planning.pull_handle import PullHandle
from drperf.github.publishing.outcome import NoResult
from drperf.github.publishing.results import find_parts
from drperf.github.publishing.step import publish, publish_outcome
from drperf.github.relaying.artifacts import download_results
from drperf.github.runner.job import Job
from drperf.github.runner.log import log
from drperf.github.state.record import after
from drperf.storage.scratch import scratch_folder


def relay(job: Job, client: Client, run: WorkflowRunEvent, folders: Folders) -> int:
    if (pull := _find_pull(client, run)) is None:
        log("nothing to do: no open pull request comes from that run's branch")
    elif (plan := _plan(job, client, pull, run)) is not None:
        # The links in the report should lead to the run that has the logs.
        measuring = Job({**job.environ, "GITHUB_RUN_ID": str(run.id)})
        try:
            download_results(client, run.id, job.inputs, folders.results)
        except ApiError as error:
            if not find_parts(folders.results):  # where an earlier step may have put them
                publish_outcome(measuring, client, plan, folders, NoResult(str(error)))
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


def _plan(job: Job, client: Client, pull: PullRequest, run: WorkflowRunEvent) -> Plan | None:
    """The plan that the run should have had, once it is over."""
    with scratch_folder() as scratch:
        handle = PullHandle(job, client, pull, scratch / "code.git")
        with reporting_failure(handle, run.head):
            code = fetch_if_wanted(handle, RunRequest(pull.number, run.head), isolated=True)
    if code is None:
        return None
    display = handle.display(run.head)
    if is_overtaken(display, code):
        return None
    started = run.started or after(display.state.started)
    if run.action != "completed":
        is_new = display.state.head != run.head or display.state.started < started
        # Events come late. Nothing would end the "running" of a run that is over, or was skipped.
        if is_new and not client.has_ended(run.id):
            display.show_running(started)
            display.failed_writes.raise_first()
        return None
    return handle.plan(code, started)


def _is_awaited(job: Job, client: Client, pull: PullRequest, plan: Plan) -> bool:
    """Whether the check would hang unless we say that the run left nothing."""
    state = Display(job, client, pull, plan.policy, plan.head).state
    return state.showing == "running" or state.report_on(plan.head) is None
