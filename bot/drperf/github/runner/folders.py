"""The folders in which the steps leave files for each other."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from drperf.errors import DrPerfError
from drperf.github.runner.job import WorkflowJob
from drperf.storage import janitor
from drperf.storage.scratch import scratch_folder

ERROR_FILE = "error.txt"
ENDING = "ending"  # the part of the results that says why measuring was cut short
CANCELLED = "Measuring was cancelled before it finished."


def comparison_folder(number: int) -> str:
    """What the names of the results' folders begin with, for one of a plan's comparisons."""
    return f"comparison-{number:03}"


@dataclass(frozen=True)
class Folders:
    """One folder for each writer, so that a container can be given no more than it needs."""

    root: Path
    results: Path  # written by the code under test
    report: Path  # the job's output, which outlives the rest

    @classmethod
    def between_steps(cls, job: WorkflowJob) -> "Folders":
        """Folders that each step of a job finds at the same place."""
        if given := job.get("DRPERF_DIR"):
            root = Path(given)
        else:
            workspace = hashlib.sha256(os.fsencode(job.require("GITHUB_WORKSPACE"))).hexdigest()
            root = _temp(job) / f"drperf-{workspace[:12]}"
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if root.lstat().st_uid != os.getuid():
                raise DrPerfError(f"{root} belongs to another user; set DRPERF_DIR to another")
        return cls(root.resolve(), root.resolve() / "results", root.resolve() / "report")

    @classmethod
    @contextmanager
    def temporary(cls, job: WorkflowJob) -> Iterator["Folders"]:
        """Folders for one process that runs every step. Only the report outlasts a normal end."""
        given = job.get("DRPERF_DIR")
        report = Path(given, "report") if given else _temp(job) / f"drperf-{os.urandom(8).hex()}"
        results = report.resolve().with_name(f"{report.name}-unfinished")
        with scratch_folder() as root:
            try:
                yield cls(root, results, report.resolve())
            finally:
                janitor.remove(results)

    @property
    def plan_file(self) -> Path:
        return self.root / "plan" / "plan.json"

    @property
    def builds_file(self) -> Path:
        """Tells action/base_builds.sh how many bytes of builds to keep, and which base this is."""
        return self.root / "plan" / "builds"

    @property
    def code(self) -> Path:
        """A bare repository with base and head."""
        return self.root / "plan" / "code.git"

    @property
    def setup(self) -> Path:
        """Base's files, for the set-up command."""
        return self.root / "setup" / "project"

    @property
    def page_archive(self) -> Path:
        """history.html, packed as GitHub Pages takes it."""
        return self.report.with_name(f"{self.report.name}-page") / "artifact.tar"

    @property
    def watch(self) -> Path:
        """A folder that exists for as long as the pull request is to be watched."""
        return self.root / "watch"

    def leave_ending(self, reason: str | None) -> None:
        """Tell the publish step why measuring was cut short. `None` removes an earlier reason."""
        folder = self.results / ENDING
        with suppress(OSError):  # the disk may be full
            if folder.is_dir() and not folder.is_symlink():
                shutil.rmtree(folder)
            folder.unlink(missing_ok=True)
            if reason:
                folder.mkdir(parents=True)
                (folder / ERROR_FILE).write_text(reason, encoding="utf-8", errors="replace")

    def has_plan(self) -> bool:
        """Whether the plan step found something to measure."""
        if not self.plan_file.parent.is_dir():
            raise DrPerfError(f"{self.root} holds no plan; run `drperf action plan` first")
        return self.plan_file.exists()

    def reset(self) -> None:
        """Drop what an earlier job left, which could pass for this job's result."""
        for folder in (self.plan_file.parent, self.setup, self.results, self.report):
            if folder.exists():
                shutil.rmtree(folder)
        self.plan_file.parent.mkdir(parents=True)


def _temp(job: WorkflowJob) -> Path:
    return Path(job.get("RUNNER_TEMP") or tempfile.gettempdir())
