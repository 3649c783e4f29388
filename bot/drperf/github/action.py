"""`drperf action`. Each step imports its own modules, so that ignoring an event is quick."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from drperf.errors import DrPerfError
from drperf.github.runner.events import FOR_HISTORY, WorkflowRunEvent, read_event
from drperf.github.runner.folders import CANCELLED, Folders
from drperf.github.runner.job import WorkflowJob, annotate, cancellation_deferred, log
from drperf.github.runner.tasks import Ignore, Task, task_for

if TYPE_CHECKING:
    from drperf.github.api.client import Client
    from drperf.github.plan import Plan


def run_action(step: str | None, environ: Mapping[str, str]) -> int:
    """Run one step, or all three for `None`, and return the exit status."""
    steps = {
        None: _all_steps,
        "plan": _plan_step,
        "measure": _measure_step,
        "publish": _publish_step,
    }
    try:
        return steps[step](WorkflowJob(environ))
    except OSError as error:
        raise DrPerfError(str(error)) from None


def _plan_step(job: WorkflowJob) -> int:
    if _is_relay(job):
        log("nothing to plan: on workflow_run, publish does it all")
        return 0
    task = _read_task(job)
    folders = Folders.between_steps(job)
    folders.reset()
    if task and not isinstance(task, WorkflowRunEvent):
        from drperf.github.planning.step import make_plan

        make_plan(job, _connect(job), task, folders, isolated=True)
        if plan := _read_plan(folders):
            _ask_to_keep_builds(plan, folders)
    return 0


def _ask_to_keep_builds(plan: "Plan", folders: Folders) -> None:
    config = plan.policy.config
    if config.build_cache and config.build is not False:
        # With the branch, whose tip gave the config.
        line = f"{config.build_cache} {plan.base} {plan.base_name}\n"
        folders.builds_file.write_text(line, encoding="utf-8")


def _measure_step(job: WorkflowJob) -> int:
    folders = Folders.between_steps(job)
    if _is_relay(job) or (plan := _read_plan(folders)) is None:
        log("nothing to measure")
    else:
        _measure(job, plan, folders)
    return 0


def _publish_step(job: WorkflowJob) -> int:
    folders = Folders.between_steps(job)
    if _is_relay(job):  # a fork may have made any plan that it finds, so it makes its own
        run = _read_task(job)
        return _relay(job, run, folders) if isinstance(run, WorkflowRunEvent) else 0
    with cancellation_deferred():
        if (plan := _read_plan(folders)) is None:
            log("nothing to publish")
            return 0
        return _publish(job, _connect(job), plan, folders)


def _all_steps(job: WorkflowJob) -> int:
    if (task := _read_task(job)) is None:
        return 0
    for warning in job.inputs.unused_without_containers():
        annotate("warning", warning)
    with Folders.temporary(job) as folders:
        folders.reset()
        if isinstance(task, WorkflowRunEvent):
            return _relay(job, task, folders)
        from drperf.github.planning.step import make_plan

        client, plan, status = _connect(job), None, 0
        try:
            make_plan(job, client, task, folders, isolated=False)
            # Read before the code under test runs, since nothing here keeps it from the file.
            if plan := _read_plan(folders):
                from drperf.github.watching import stopping_if_unwanted

                with stopping_if_unwanted(_connect(job), plan, folders):
                    _measure(job, plan, folders)
        except KeyboardInterrupt:
            folders.leave_ending(CANCELLED)
            raise
        finally:
            # Also after a crash or a cancellation, or the comment would say "running" for ever.
            with cancellation_deferred():
                if plan := plan or _read_plan(folders):
                    status = _publish(job, client, plan, folders)
        return status


def _is_relay(job: WorkflowJob) -> bool:
    return job.get("GITHUB_EVENT_NAME") == "workflow_run"


def _read_task(job: WorkflowJob) -> Task | None:
    name, repository = job.require("GITHUB_EVENT_NAME"), job.get("GITHUB_REPOSITORY") or ""
    task: Task | Ignore = Ignore(f"Dr. Perf does not act on {name}")
    if name in FOR_HISTORY and not job.inputs.switch("history"):
        task = Ignore(f"Dr. Perf does not act on {name} without the input history")
    elif event := read_event(name, Path(job.require("GITHUB_EVENT_PATH"))):
        task = task_for(event, repository)
    if isinstance(task, Ignore):
        log(f"nothing to do: {task.reason}")
        job.set_output("conclusion", "skipped")
        return None
    return task


def _read_plan(folders: Folders) -> "Plan | None":
    if not folders.has_plan():
        return None
    from drperf.github.plan import Plan
    from drperf.storage import read_record

    return read_record(folders.plan_file, Plan)


def _connect(job: WorkflowJob) -> "Client":
    from drperf.github.api.client import Client

    return Client(job)


def _measure(job: WorkflowJob, plan: "Plan", folders: Folders) -> None:
    from drperf.github.measuring.step import measure_plan

    measure_plan(job, plan, folders)


def _publish(job: WorkflowJob, client: "Client", plan: "Plan", folders: Folders) -> int:
    result = job.inputs.parsed("measure-result", str.lower)
    if plan.wanted:
        from drperf.github.tracking.step import publish_history

        return publish_history(job, client, plan, folders, result)
    from drperf.github.publishing.step import publish

    return publish(job, client, plan, folders, result)


def _relay(job: WorkflowJob, run: WorkflowRunEvent, folders: Folders) -> int:
    with cancellation_deferred():
        from drperf.github.publishing.relay import relay

        return relay(job, _connect(job), run, folders)
