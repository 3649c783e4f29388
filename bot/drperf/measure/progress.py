"""How a run tells its caller what it is doing."""

from typing import Protocol


class Progress(Protocol):
    """Text given here may hold benchmark names, which the code under test chose."""

    def stage(self, title: str, steps: int | None = None) -> None:
        """A new part of the run began, such as checking out or one pass over the suite."""

    def step(self, subject: str) -> None:
        """The stage moved on to its next step. Called between timed blocks, so keep it cheap."""

    def outlook(self, left: int, seconds: float | None) -> None:
        """So many benchmarks are undecided, and the run should end in about so many seconds."""

    def event(self, message: str) -> None:
        """Something happened that deserves a line of its own, such as a failure."""


class OneStage:
    """A `Progress` that shows a whole comparison as one stage. Its outlook is that stage's."""

    def __init__(self, progress: Progress, title: str) -> None:
        self._progress = progress
        progress.outlook(0, None)  # the last step's no longer holds
        progress.stage(title)

    def stage(self, title: str, steps: int | None = None) -> None:
        self._progress.step(title)

    def step(self, subject: str) -> None:
        self._progress.step(subject)

    def outlook(self, left: int, seconds: float | None) -> None:
        self._progress.outlook(left, seconds)

    def event(self, message: str) -> None:
        self._progress.event(message)
