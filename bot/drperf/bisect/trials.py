"""The comparisons of one search, which share a budget and an output folder."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from drperf import pipeline, storage
from drperf.bisect.record import FILE, STEPS, Mark, Step
from drperf.config import Config
from drperf.judge import judge
from drperf.measure.execute.logs import LOGS
from drperf.measure.progress import Progress
from drperf.model import Report, Run
from drperf.report.files import write_report

_STEP_FOLDER = re.compile(r"\d{2,}-[0-9a-f]{7}")


class BudgetSpent(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    run: Run
    report: Report
    folder: Path


class Trials:
    def __init__(self, repo: Path, out: Path, budget: float, progress: Progress) -> None:
        self._repo = repo
        self._out = out
        self._budget = budget
        self._deadline = time.monotonic() + budget
        self._progress = progress
        self._count = 0
        self._folder = out
        self.steps: list[Step] = []

    def clear(self) -> None:
        """An earlier search's answer must not pass for this one's."""
        storage.remove_results(self._out)
        (self._out / FILE).unlink(missing_ok=True)
        for folder in (self._out / STEPS).glob("*"):
            if _STEP_FOLDER.fullmatch(folder.name):
                shutil.rmtree(folder)

    def require_time(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise BudgetSpent
        return left

    def compare(
        self, base: str, head: str, config: Config, suite_from: str, *, explain: bool = False
    ) -> Trial:
        left = self.require_time()
        self._count += 1
        self._folder = folder = self._out / STEPS / f"{self._count:02}-{head[:7]}"
        run = pipeline.measure(
            pipeline.Comparison(
                self._repo, base, head, exact_base=True, suite_from=suite_from, explain=explain
            ),
            config.model_copy(update={"budget": left}),
            folder,
            _Quiet(self._progress, f"Step {self._count}: {head[:7]} against {base[:7]}"),
        )
        # What was left of the budget is no setting to reproduce.
        settings = run.settings.model_copy(update={"budget": self._budget})
        run = run.model_copy(update={"settings": settings})
        return Trial(run, judge(run, config.thresholds), folder)

    def note(self, base: str, head: str, mark: Mark, detail: str) -> None:
        """Record what the last comparison showed."""
        folder = str(self._folder.relative_to(self._out))
        self.steps.append(Step(base=base, head=head, mark=mark, detail=detail, folder=folder))
        self._progress.event(f"{head[:7]} {mark.replace('_', ' ')}: {detail}")

    def present(self, trial: Trial) -> None:
        """Put its report at the top of the output folder, as `compare` would."""
        if (trial.folder / LOGS).is_dir():
            shutil.copytree(trial.folder / LOGS, self._out / LOGS, dirs_exist_ok=True)
        storage.write_record(self._out / storage.RUN_FILE, trial.run, indent=None)
        write_report(trial.report, self._out, run=trial.run)


class _Quiet:
    """Shows a whole comparison as one stage."""

    def __init__(self, progress: Progress, title: str) -> None:
        self._progress = progress
        progress.stage(title)

    def stage(self, title: str, steps: int | None = None) -> None:
        self._progress.step(title)

    def step(self, subject: str) -> None:
        self._progress.step(subject)

    def event(self, message: str) -> None:
        self._progress.event(message)
