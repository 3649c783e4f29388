"""From the results folder to the job's outputs, the comment and the check."""

from contextlib import suppress
from dataclasses import replace

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.transport import ApiError
from drperf.github.display.check import Check
from drperf.github.display.display import Display
from drperf.github.display.texts import pull_context, with_fallback
from drperf.github.plan import Plan
from drperf.github.publishing.results import collect_run, copy_logs
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, annotate, log
from drperf.github.runner.tasks import DEPENDABOT
from drperf.github.state.record import State
from drperf.github.state.transitions import ResultsArrived, RunFailed
from drperf.model import EXIT_STATUS, Conclusion, Run
from drperf.report.groups import group_results
from drperf.report.markdown import render_notice
from drperf.report.summary import headline
from drperf.storage import COMMENT_FILE, REPORT_FILE, RUN_FILE, write_record, write_text


def publish(
    job: WorkflowJob, client: Client, plan: Plan, folders: Folders, job_result: str | None
) -> int:
    """Judge and publish what measuring left, and return the exit status.

    `job_result` is how GitHub says that the measuring job ended.
    """
    try:
        run = collect_run(folders.results, plan, job_result)
    except DrPerfError as error:
        return publish_ending(
            job, client, plan, folders, RunFailed(plan.started, str(error), plan.keyword)
        )
    from drperf.judge import judge  # slow to import, and a cancelled job has only seconds left

    config, report = plan.policy.config, judge(run, run.settings.thresholds)
    notify = config.notify and config.comment != "never"
    ending = ResultsArrived(plan.started, report, plan.keyword, notify)
    return publish_ending(job, client, plan, folders, ending, run)


def publish_ending(
    job: WorkflowJob,
    client: Client,
    plan: Plan,
    folders: Folders,
    ending: ResultsArrived | RunFailed,
    run: Run | None = None,
) -> int:
    if plan.repository != job.repository:
        raise DrPerfError(f"{folders.plan_file} is for {plan.repository}, not {job.repository}")
    try:
        # Read again, because much can happen while benchmarks run.
        display = Display(job, client, client.pull(plan.number), plan.policy, plan.head, plan.check)
    except DrPerfError as error:
        _write_outputs(job, plan, folders, ending, run, State())
        with suppress(ApiError):  # or the check would stay in progress for ever
            Check(client, plan.policy, plan.head, plan.check).abandon(str(error), job.run_url)
        raise
    # The job's own record comes first, so that it survives whatever GitHub answers.
    conclusion = _write_outputs(job, plan, folders, ending, run, display.state)
    read_only = job.get("GITHUB_EVENT_NAME") == "pull_request" and (
        display.situation.fork or display.pull.author == DEPENDABOT
    )
    display.apply(ending, tolerate=lambda error: read_only and error.refused)
    if display.failed_writes:
        log("this job's token may only read; workflow_run can post the result in its summary")
    if (sticky := display.comments.sticky) and sticky.html_url:
        log(f"the comment is {sticky.html_url}")
    if job.inputs.switch("fail-on-regression"):
        return EXIT_STATUS[conclusion]
    # A later `/perf rerun` is another job, and could not clear a red one.
    if conclusion != "pass":
        log("this job passes all the same; the gate is the check, or the input fail-on-regression")
    return 0


def _write_outputs(
    job: WorkflowJob,
    plan: Plan,
    folders: Folders,
    ending: ResultsArrived | RunFailed,
    run: Run | None,
    state: State,
) -> Conclusion:
    """Write the report folder, the job's outputs and its summary."""
    context, out = pull_context(job, plan.number, plan.base_name, plan.policy), folders.report
    out.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may lie in a shared /tmp
    copy_logs(folders.results, out)
    if run:
        write_record(out / RUN_FILE, run, indent=None)
    conclusion: Conclusion = "incomplete"
    if isinstance(ending, RunFailed):
        annotate("error", ending.reason)
        context = replace(context, templates=())
        summary = render_notice("error", context, plan.head, detail=ending.reason)
        write_text(out / COMMENT_FILE, summary)
    else:
        from drperf.report.files import write_report

        report = ending.report(state)
        summary = with_fallback(context, lambda pull: write_report(report, out, pull, run=run))
        job.set_output("report", out / REPORT_FILE)
        conclusion = report.conclusion
        said = headline(report, group_results(report), conclusion)
        log(f"conclusion: {conclusion}; {said}. The results are in {out}")
    job.set_output("conclusion", conclusion)
    job.set_output("folder", out)
    job.add_summary(summary)
    return conclusion
