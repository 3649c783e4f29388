"""Reading the results folder, in which the code under test could write anything."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.github.plan import Plan
from drperf.github.runner.folders import CANCELLED, ENDING, ERROR_FILE
from drperf.limits import MAX_FILE_SIZE
from drperf.model import Run
from drperf.storage import RUN_FILE, read_record, shards
from drperf.units import MOST_SHARDS, format_bytes

MAX_ERROR_LENGTH = 2000
MAX_LOGS = 200 * 2**20
_DEPTH = 2  # a folder for each artifact, and in it one for the shard
# Uploading prints some names, which could hold a command, and fails whole on one with a colon.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9._/-]+")
# By GitHub's result for a measuring job that could leave no reason of its own.
_JOB_ENDINGS = {
    "cancelled": CANCELLED,
    "timed_out": "Measuring timed out. Raise the job's timeout-minutes, or lower the budget.",
    "failure": "The measuring job crashed, lost its runner or could not upload. See the job's log.",
    "skipped": "Measuring did not start, because the plan job failed or was cancelled.",
}


def collect_run(results: Path, plan: Plan, job_result: str | None, prefix: str = "") -> Run:
    """The run that `plan` asked for, or an error that says why there is none.

    `job_result` is how GitHub says that the measuring job ended.
    The names of the run's folders begin with `prefix`.
    """
    runs, failures, endings, room = [], {}, [], MAX_FILE_SIZE
    for folder in find_parts(results):
        if not folder.name.startswith((prefix, ENDING)):
            continue
        try:
            if _is_plain_file(folder / RUN_FILE):
                room -= (folder / RUN_FILE).stat().st_size
            if room < 0:
                raise DrPerfError(f"{RUN_FILE} is over the limit of {format_bytes(MAX_FILE_SIZE)}")
            runs.append(_read_part(folder))
        except DrPerfError as error:
            why = str(error).replace(f"{results}/", "")
            if folder.name != ENDING:
                failures[folder.name] = why
            elif why not in endings:
                endings.append(why)
    by_github = [_JOB_ENDINGS[job_result]] if job_result in _JOB_ENDINGS else []
    if not runs:
        nothing = f"Measuring ended without a {RUN_FILE}. See the job's log."
        raise DrPerfError([*failures.values(), *endings, *by_github, nothing][0])
    if endings and all(row.status == "unmeasured" for run in runs for row in run.benchmarks):
        raise DrPerfError(endings[0])  # so that the last result stays in the comment
    commits, config = (plan.base, plan.head), plan.policy.config
    if all((run.base, run.head) != commits for run in runs):
        raise DrPerfError(
            f"{RUN_FILE} is not a comparison of {plan.head[:7]} with {plan.base[:7]}, "
            "the commits that this job was to measure."
        )
    run = shards.merge(runs, commits=commits, count=config.shards)
    endings = endings or (by_github if run.problems else [])
    problems = (*endings, *run.problems, *(f"{name}: {why}" for name, why in failures.items()))
    # Names and limits are ours to state, whatever the file says.
    return run.model_copy(
        update={
            "base_name": plan.base_name,
            "head_name": None,
            "settings": run.settings.model_copy(update={"thresholds": config.thresholds}),
            "problems": problems,
        }
    )


def find_parts(results: Path) -> list[Path]:
    """The folders in which a run, or one shard of it, left its outcome."""
    return list(_walk(results, _DEPTH))[: 2 * MOST_SHARDS]


def copy_logs(results: Path, report: Path) -> None:
    """Copy plain files only: uploading a link as an artifact would publish the runner's files."""
    room = MAX_LOGS
    for part in dict.fromkeys([results, *find_parts(results)]):
        if (part / "logs").is_symlink():
            continue
        for folder, _, names in os.walk(part / "logs"):
            for source in (Path(folder, name) for name in sorted(names)):
                path = source.relative_to(part)
                plain = _PLAIN_PATH.fullmatch(path.as_posix()) and _is_plain_file(source)
                if plain and source.stat().st_size <= room:
                    room -= source.stat().st_size
                    target = report / path
                    # Two shards may have made a file and a folder of one name.
                    with contextlib.suppress(OSError):
                        target.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(source, target)


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    if folder.is_symlink() or not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return
    if any(_is_plain_file(folder / name) for name in (RUN_FILE, ERROR_FILE)):
        yield folder
    if depth:
        for child in sorted(folder.iterdir()):
            yield from _walk(child, depth - 1)


def _read_part(folder: Path) -> Run:
    if _is_plain_file(error_file := folder / ERROR_FILE):
        with error_file.open(encoding="utf-8", errors="replace") as file:
            raise DrPerfError(file.read(MAX_ERROR_LENGTH).strip() or "Measuring failed.")
    run = read_record(folder / RUN_FILE, Run)
    if run.uncommitted:
        raise DrPerfError(f"{RUN_FILE} is about a working tree, not about a commit.")
    return run


def _is_plain_file(path: Path) -> bool:
    """Whether `path` is safe to read. A link could point at the token, and a pipe would hang."""
    try:
        return stat.S_ISREG(path.lstat().st_mode) and os.access(path, os.R_OK)
    except OSError:
        return False
