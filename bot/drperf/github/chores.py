"""What action/step.sh asks of the controller beside the three steps. None is a public command."""

import os
import sys
import time

from drperf.errors import DrPerfError
from drperf.github.api.client import Client
from drperf.github.plan import Plan
from drperf.github.planning.fetch import export_files
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob, annotate
from drperf.github.watching import watch, why_stop
from drperf.storage import read_record, write_text
from drperf.workspace.git import Repository


def _look(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    """Ask once whether to stop, before anything is built: the job may have waited for hours."""
    if plan.number:
        _stop(folders, why_stop(plan, Client(job).poll_pull(plan.number)))


def _watch(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    def is_over_within(seconds: float) -> bool:
        for _ in range(int(seconds)):
            if not folders.watch.exists():
                return True
            time.sleep(1)
        return False

    _stop(folders, watch(Client(job), plan, is_over_within))


def _export_setup_files(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    code = Repository(folders.code)
    pathspecs = job.inputs.paths(
        "setup-files", lambda path: code.ask("cat-file", "-e", f"{plan.base}:{path}") is not None
    )
    export_files(folders.code, plan.base, pathspecs, folders.setup)


def _build_base(job: WorkflowJob, plan: Plan, folders: Folders) -> None:
    from drperf.github.measuring.base_builds import build_base

    build_base(job, plan, folders)


def _stop(folders: Folders, reason: str | None) -> None:
    if reason and folders.watch.exists():
        write_text(folders.watch / "stop", reason)


def do(chore: str, job: WorkflowJob) -> int:
    chores = {
        "look": _look,
        "watch": _watch,
        "setup-files": _export_setup_files,
        "build-base": _build_base,
    }
    try:
        folders = Folders.between_steps(job)
        chores[chore](job, read_record(folders.plan_file, Plan), folders)
    except DrPerfError as error:
        annotate("warning", str(error))
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(do(sys.argv[1], WorkflowJob(os.environ)))
