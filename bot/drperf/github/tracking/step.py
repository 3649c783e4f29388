"""From the results folder to the ref, the job's outputs, the steps' notices and the issue."""

import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.api.transport import ApiError
from drperf.github.plan import Plan
from drperf.github.planning.fetch import Origin
from drperf.github.publishing.results import collect_run, copy_logs, find_parts
from drperf.github.runner.folders import Folders, comparison_folder
from drperf.github.runner.job import WorkflowJob, annotate, log
from drperf.github.tracking.issue import keep_issue
from drperf.github.tracking.merged import Merged, find_merged
from drperf.history import entries
from drperf.history.findings import Findings, Subject
from drperf.history.line import Line, read_line
from drperf.history.store import Store
from drperf.history.timeline import read_timeline
from drperf.judge import judge
from drperf.model import EXIT_STATUS, Conclusion, Report, Run
from drperf.model.entry import Entry, Wanted
from drperf.report.escape import prose
from drperf.report.files import write_report
from drperf.report.history import PAGE_FILE, write_history
from drperf.report.history.words import outcome_of, release_notes, title_of
from drperf.storage import REPORT_FILE, RUN_FILE, write_record
from drperf.storage.scratch import scratch_folder
from drperf.workspace.git import Repository

_ISSUES_DISABLED = 410


@dataclass(frozen=True)
class _Compared:
    wanted: Wanted
    entry: Entry | None  # `None` if it is to be tried again
    said: str
    run: Run | None = None
    report: Report | None = None
    merged: Merged | None = None
    is_untold: bool = False  # GitHub would not say which pull request to tell

    @property
    def fails_the_job(self) -> bool:
        return self.is_untold or (self.wanted.is_next and not self.entry)


def publish_history(
    job: WorkflowJob, client: Client, plan: Plan, folders: Folders, job_result: str | None
) -> int:
    """Returns the exit status. No comment could say that a commit was not tracked, so that does."""
    if plan.repository != job.repository:
        raise DrPerfError(f"{folders.plan_file} is for {plan.repository}, not {job.repository}")
    config = plan.policy.config
    with scratch_folder() as scratch:
        origin = Origin(job, plan.base_name, scratch / "tip")
        line = read_line(origin.commits(scratch / "commits"), origin.tip, config.release_tags)
        if plan.head not in line.places:
            log(f"nothing to store: {plan.head[:7]} is no longer on {plan.base_name}")
            job.set_output("conclusion", "skipped")
            return 0
        compared = list(_collect(job, client, plan, folders, job_result, line))
        conclusion = _write_comparisons(job, folders, line, compared)
        store = origin.history(scratch / "history", plan.policy.name)
        _store(store, line, plan, [each.entry for each in compared if each.entry])
        findings = Findings(read_timeline(store, line, config))
    subjects = findings.subjects()
    _write_history(job, folders, findings, subjects)
    writes: list[Callable[[], None]] = [
        partial(each.merged.tell, each.report) for each in compared if each.merged and each.report
    ]
    writes += [partial(keep_issue, job, client, plan, findings, subjects)] if subjects else []
    has_failed = [_fails(write) for write in writes]  # one that fails does not stop the others
    if any(has_failed) or any(each.fails_the_job for each in compared):
        return 2
    return EXIT_STATUS[conclusion] if job.inputs.switch("fail-on-regression") else 0


def _collect(
    job: WorkflowJob,
    client: Client,
    plan: Plan,
    folders: Folders,
    job_result: str | None,
    line: Line,
) -> Iterator[_Compared]:
    selection, code = entries.selection_of(plan.policy.config), Repository(folders.code)
    for number, wanted in enumerate(plan.wanted):
        prefix = comparison_folder(number)
        alone = plan.model_copy(update={"base": wanted.base, "head": wanted.commit})
        try:
            run = collect_run(folders.results, alone, job_result, prefix)
        except DrPerfError as error:
            was_tried = any(part.name.startswith(prefix) for part in find_parts(folders.results))
            is_final = was_tried and not wanted.is_next and job_result != "cancelled"
            failed = entries.failed_entry(wanted, selection, str(error)) if is_final else None
            if was_tried or wanted.is_next:
                yield _Compared(wanted, failed, str(error))
            continue
        report = judge(run, run.settings.thresholds)
        try:
            merged, is_untold = find_merged(job, client, plan, line, wanted, report), False
        except DrPerfError as error:  # the entry is stored all the same
            annotate("error", str(error))
            merged, is_untold = None, True
        report = merged.with_acceptances(report) if merged else report
        entry = entries.entry_for(wanted, run, report, selection, code)
        entry = entry.model_copy(update={"pull": merged.number}) if merged else entry
        if entries.says_anything(entry):
            yield _Compared(
                wanted, entry, outcome_of(wanted, report), run, report, merged, is_untold
            )
        else:
            why = next(iter(report.problems), "No benchmark ran.")
            yield _Compared(wanted, None if wanted.is_next else entry, why, run, report)


def _store(store: Store, line: Line, plan: Plan, new: list[Entry]) -> None:
    known = read_timeline(store, line, plan.policy.config, recent_at=line.places[plan.head])
    for entry in new:
        # A job that is run again has the same results, which must not count twice.
        span = line.places[entry.base], line.places[entry.commit]
        rivals = (store.whole(each.file) for each in known.made if (each.base, each.commit) == span)
        if not any(each and _figures(each) == _figures(entry) for each in rivals):
            known.record(store, entry)
    try:
        store.push()
    except DrPerfError as error:
        raise DrPerfError(f"{error}; the job needs `permissions: contents: write`") from None


def _figures(entry: Entry) -> object:
    return (
        entry.anchor,
        entry.partial,
        [(row.id, row.status, row.metrics) for row in entry.benchmarks],
    )


def _write_comparisons(
    job: WorkflowJob, folders: Folders, line: Line, compared: list[_Compared]
) -> Conclusion:
    """The job's own record, which comes first so that it survives whatever GitHub answers."""
    out, conclusion = folders.report, None
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    copy_logs(folders.results, out)
    for each in compared:
        said = f"{title_of(each.wanted, line)}: {each.said}"
        job.add_summary(f"- {prose(said)}")
        if each.entry and entries.says_anything(each.entry):
            log(said)
        else:
            annotate("error" if each.wanted.is_next else "warning", said)
    if compared and (first := compared[0]).run and first.report:
        write_record(out / RUN_FILE, first.run, indent=None)
        write_report(first.report, out, run=first.run)
        job.set_output("report", out / REPORT_FILE)
        conclusion = first.report.conclusion
    job.set_output("conclusion", conclusion or "incomplete")
    job.set_output("folder", out)
    return conclusion or "incomplete"


def _write_history(
    job: WorkflowJob, folders: Folders, findings: Findings, subjects: list[Subject]
) -> None:
    for remark in findings.timeline.remarks():
        annotate("warning", remark)
    if not subjects:
        return
    write_history(findings, subjects, folders.report, job.repository_url)
    job.add_summary("\n".join(["", *release_notes(findings, subjects, job.repository_url)]))
    folders.page_archive.parent.mkdir(exist_ok=True)
    with tarfile.open(folders.page_archive, "w") as archive:
        archive.add(folders.report / PAGE_FILE, "index.html", filter=_for_anyone)
    job.set_output("page", folders.page_archive)


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode, member.uid, member.gid, member.uname, member.gname = 0o644, 0, 0, "", ""
    return member


def _fails(write: Callable[[], None]) -> bool:
    try:
        write()
    except ApiError as error:
        is_fault = error.status != _ISSUES_DISABLED
        annotate("error" if is_fault else "warning", str(error))
        return is_fault
    return False
