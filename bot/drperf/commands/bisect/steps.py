"""The steps of a bisection. Each compares two commits; all share a budget and a folder."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from drperf import pipeline, storage
from drperf.commands.bisect.answer import FILE, Mark, Step
from drperf.config import Config
from drperf.judge import judge
from drperf.measure.briefing import Briefing
from drperf.measure.progress import OneStage, Progress
from drperf.model import Report, Run
from drperf.report.files import write_report
from drperf.storage.logs import LOGS

_STEPS = "steps"
_STEP_FOLDER = re.compile(r"\d{2,}-[0-9a-f]{7}")


class BudgetSpent(Exception):
    pass


@dataclass(frozen=True)
class StepResult:
    run: Run
    report: Report
    folder: Path


class Steps:
    def __init__(self, repo: Path, out: Path, budget: float, progress: Progress) -> None:
        self._repo = repo
        self._out = out
        self._budget = budget
        self._deadline = time.monotonic() + budget
        self._progress = progress
        self._count = 0
        self._folder = out
        self.taken: list[Step] = []

    def clear(self) -> None:
        """Remove an earlier search's results, which must not pass for this one's."""
        storage.remove_results(self._out)
        (self._out / FILE).unlink(missing_ok=True)
        for folder in (self._out / _STEPS).glob("*"):
            if _STEP_FOLDER.fullmatch(folder.name):
                shutil.rmtree(folder)

    def require_time(self) -> float:
        """The seconds that are left of the budget."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise BudgetSpent
        return left

    def compare(
        self, base: str, head: str, config: Config, suite_from: str, *, explain: bool = False
    ) -> StepResult:
        left = self.require_time()
        self._count += 1
        self._folder = folder = self._out / _STEPS / f"{self._count:02}-{head[:7]}"
        run = pipeline.measure(
            pipeline.Request(
                self._repo,
                base,
                head,
                exact_base=True,
                suite_from=suite_from,
                explain=explain,
                briefing=Briefing(),
            ),
            config.model_copy(update={"budget": left}),
            folder,
            OneStage(self._progress, f"Step {self._count}: {head[:7]} against {base[:7]}"),
        )
        # The report's command to repeat the run needs the user's budget, not what was left of it.
        settings = run.settings.model_copy(update={"budget": self._budget})
        run = run.model_copy(update={"settings": settings})
        return StepResult(run, judge(run, config.thresholds), folder)

    def note(self, base: str, head: str, mark: Mark, detail: str) -> None:
        """Record what the last comparison showed."""
        folder = str(self._folder.relative_to(self._out))
        self.taken.append(Step(base=base, head=head, mark=mark, detail=detail, folder=folder))
        self._progress.event(f"{head[:7]} {mark.replace('_', ' ')}: {detail}")

    def present(self, result: StepResult) -> None:
        """Put one step's report at the top of the output folder, as `compare` would."""
        if (result.folder / LOGS).is_dir():
            shutil.copytree(result.folder / LOGS, self._out / LOGS, dirs_exist_ok=True)
        storage.write_record(self._out / storage.RUN_FILE, result.run, indent=None)
        write_report(result.report, self._out, run=result.run)
