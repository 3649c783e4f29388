"""From a task to plan.json and a comment that says "running", or to nothing."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import assert_never

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.transport import ApiError
from drperf.github.display.check import Check
from drperf.github.display.texts import CheckMessage
from drperf.github.plan import Plan, Policy
from drperf.github.planning.decision import (
    NO_LISTED_PATH,
    Measure,
    Refuse,
    decide,
    is_overtaken,
    is_superseded,
)
from drperf.github.planning.fetch import Code, complete_code, export_files
from drperf.github.planning.obeying import catch_up, obey
from drperf.github.planning.pull_handle import PullHandle, fetch_base_branch
from drperf.github.runner.events import QueueEvent
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, annotate, cancellation_deferred, log
from drperf.github.runner.tasks import CommandRequest, Ignore, RunRequest, TrackRequest
from drperf.github.state.record import State, later_than
from drperf.github.state.transitions import OptedOut, RunFailed, RunStarted, Skipped
from drperf.history import past_or_nothing
from drperf.model import Past
from drperf.storage import write_record
from drperf.storage.scratch import scratch_folder
from drperf.units import parse_shard


def make_plan(
    job: WorkflowJob,
    client: Client,
    task: RunRequest | CommandRequest | QueueEvent | TrackRequest,
    folders: Folders,
    *,
    isolated: bool,
) -> None:
    """Act on `task`. Where it calls for measuring, fetch the code and write plan.json.

    `isolated` says that the code will run out of the token's reach.
    """
    # A typo should not wait for the benchmarks to finish.
    job.inputs.switch("fail-on-regression")
    job.inputs.parsed("shard", parse_shard)
    Policy.of_inputs(job.inputs)
    if isinstance(task, QueueEvent):
        _pass_queue(job, client, task, folders)
    elif isinstance(task, TrackRequest):
        _start_tracking(job, client, task, folders)
    else:
        handle = PullHandle(job, client, client.pull(task.number), folders.code)
        if request := task if isinstance(task, RunRequest) else obey(handle, task):
            with reporting_failure(handle, request.head):
                _start(handle, request, folders, isolated=isolated)
    if not folders.has_plan():
        job.set_output("conclusion", "skipped")


def _pass_queue(job: WorkflowJob, client: Client, group: QueueEvent, folders: Folders) -> None:
    reason = "each pull request was checked before it joined the merge queue"
    log(f"not measuring: {reason}")
    base = fetch_base_branch(job, group.base_ref.removeprefix("refs/heads/"), folders.code)
    try:
        Check(client, base.policy, group.head).show(CheckMessage.of_skip(reason), job.run_url)
    except ApiError as error:
        if not error.refused:
            raise
        annotate("warning", str(error))


def _start_tracking(job: WorkflowJob, client: Client, task: TrackRequest, folders: Folders) -> None:
    from drperf.github.planning.tracking import plan_tracking  # numpy and scipy are slow to import

    if plan := plan_tracking(job, task.branch or client.default_branch(), task.head, folders):
        write_record(folders.plan_file, plan)
        _describe_jobs(job, plan, latest=False)


def _past(handle: PullHandle, base: str) -> Past:
    origin, policy = handle.base.require_origin(), handle.base.policy
    with scratch_folder() as scratch:
        history = partial(origin.history, scratch / "history", policy.name)
        commits = partial(origin.commits, scratch / "commits")
        return past_or_nothing(history, commits, base, policy.config, partial(annotate, "warning"))


def _start(handle: PullHandle, request: RunRequest, folders: Folders, *, isolated: bool) -> None:
    job, pull = handle.job, handle.pull
    code = fetch_if_wanted(handle, request, isolated=isolated)
    if code is None or is_superseded(request, pull.head, code):
        return
    complete_code(code)
    if job.inputs.text("setup"):
        pathspecs = job.inputs.paths("setup-files", handle.base.require_origin().has)
        export_files(code.repository.path, code.base, pathspecs, folders.setup)
    display, latest, past = None, pull.head, _past(handle, code.base)
    try:
        # Fetching can be slow, and the job that joins a group last cancels the others in it.
        latest = handle.client.pull(pull.number).head
        display = handle.display(code.head)
    except ApiError as error:
        annotate("warning", str(error))  # a result can still reach the job's summary
    state = display.state if display else State()
    if is_superseded(request, latest, code) or is_overtaken(state.head, pull.head, code):
        return
    plan = handle.plan(code, later_than(state.started, time.time()), request.keyword)
    plan = plan.model_copy(update={"past": past})
    # In this order, so that whenever the comment says "running" there is a plan to publish.
    write_record(folders.plan_file, plan)
    _describe_jobs(job, plan, latest=code.head == latest)
    log(f"measuring #{plan.number}: {plan.head[:7]} against {plan.base[:7]} of {plan.base_name}")
    if display:
        had_comment = display.comments.sticky is not None
        started = RunStarted(plan.started, plan.policy.config.check)
        # A write that we gave up waiting for could land after the one that ends the "running".
        with cancellation_deferred():
            display.apply(started, tolerate=lambda _: True)
        write_record(folders.plan_file, plan.model_copy(update={"check": display.check.opened}))
        if request.explicit and had_comment:
            with suppress(ApiError):  # the run matters more
                catch_up(handle)


def _describe_jobs(job: WorkflowJob, plan: Plan, *, latest: bool) -> None:
    """Output the matrix and the concurrency group of the jobs that will measure."""
    count = plan.policy.config.shards or 1
    job.set_output("shards", json.dumps([f"{i}/{count}" for i in range(1, count + 1)]))
    # Only a full run of the latest commit makes the one before it pointless.
    own = "" if latest and not plan.keyword else f"-{plan.started}"
    job.set_output("group", f"drperf-{plan.policy.name}-{plan.number}{own}")


def fetch_if_wanted(handle: PullHandle, request: RunRequest, *, isolated: bool) -> Code | None:
    """Fetch the commits to compare, or say why they will not be measured."""
    config = handle.base.policy.config
    decision = decide(request, handle.pull, config, exposed=handle.fork and not isolated)
    match decision:
        case Measure(paths):
            code = handle.base.require_origin().fetch(request.head)
            if not paths or code.touches(paths):
                return code
            _skip(handle, request, NO_LISTED_PATH)
        case Skipped() | OptedOut():
            _skip(handle, request, decision)
        case Refuse(reason):
            annotate("warning", f"Not measuring: {reason}.")
        case Ignore(reason):
            log(f"nothing to do: {reason}")
        case _:
            assert_never(decision)
    return None


def _skip(handle: PullHandle, request: RunRequest, skip: Skipped | OptedOut) -> None:
    log(f"not measuring: {skip.reason}")
    # A newer commit has an event of its own.
    if isinstance(skip, OptedOut) or request.head == handle.pull.head:
        handle.display().apply(skip, tolerate=lambda error: error.refused)


@contextmanager
def reporting_failure(handle: PullHandle, head: str) -> Iterator[None]:
    """Say on the pull request why no run could start, as far as GitHub lets us."""
    try:
        yield
    except DrPerfError as error:
        if not isinstance(error, ApiError):
            _show_failure(handle, head, error)
        raise


def _show_failure(handle: PullHandle, head: str, error: DrPerfError) -> None:
    handle.job.set_output("conclusion", "incomplete")
    try:
        display = handle.display(head)
    except ApiError as second:
        annotate("warning", str(second))
        return
    if head == handle.pull.head or display.state.head in (None, head):
        failed = RunFailed(later_than(display.state.started, time.time()), str(error))
        display.apply(failed, tolerate=lambda _: True)
