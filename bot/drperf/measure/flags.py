"""Saying what is flagged as soon as it is confirmed, and profiling it while there is time."""

import time
from collections.abc import Iterable

from drperf.judge import judge_row
from drperf.judge.metrics import METRICS
from drperf.measure.execute import Executor
from drperf.measure.execute.pairs import Slot
from drperf.measure.ledger import Ledger
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.outcomes import Outcome, Profiled
from drperf.measure.plan.profiles import profiles_for
from drperf.measure.progress import Progress
from drperf.measure.stops import OutOfTime
from drperf.model import Explanation, Failure, Result
from drperf.text import plural

_PROFILING_SHARE = 0.25  # of the time that measuring took
_LEAST_PATIENCE = 30.0  # seconds for the worst of each kind, even after a short run
_NO_TIME = "There was no time left to profile it; `explain-budget` allows more."
_NO_BUDGET = "There was no time left to profile it; `budget` allows more."


class Flags:
    def __init__(
        self,
        executor: Executor,
        ledger: Ledger,
        progress: Progress,
        started: float,
        deadline: float,
    ) -> None:
        self.allowed: float | None = None  # the seconds for profiles, if the user has said
        self.explains = True
        self._executor, self._ledger, self._progress = executor, ledger, progress
        self._started, self._deadline = started, deadline
        self._announced: set[str] = set()
        self._waiting: dict[str, None] = {}  # an ordered set
        self._done: set[tuple[str, str]] = set()
        self._kinds: set[object] = set()
        self._spent = 0.0

    @property
    def need_time(self) -> bool:
        """Whether a profile waits that has not been put off to the end."""
        return bool(self._waiting)

    def note(self, name: str) -> None:
        """For a benchmark that has just got its row."""
        result = self._judged(name)
        if result.flagged and name not in self._announced:
            self._announced.add(name)
            self._progress.event(f"Confirmed: {name} {_what_happened(result)}")
        if self.explains and profiles_for([(self._ledger.histories[name], result)]):
            self._waiting[name] = None

    def explain_so_far(self) -> None:
        """Those that do not fit their share of the time yet are left for `explain_the_rest`."""
        finished = self._waiting.keys() - self._ledger.unfinished()
        self._waiting = {}
        self._explain(sorted(finished), last=False)

    def explain_the_rest(self) -> None:
        self._explain(self._ledger.histories if self.explains else (), last=True)

    def _explain(self, names: Iterable[str], *, last: bool) -> None:
        verdicts = [(self._ledger.histories[name], self._judged(name)) for name in names]
        profiles = [p for p in profiles_for(verdicts) if (p.name, p.metric) not in self._done]
        if profiles and time.monotonic() < self._deadline:
            self._progress.stage(f"Explaining {plural(len(profiles), 'change')}", len(profiles))
        measuring = time.monotonic() - self._started - self._spent
        for profile in profiles:
            began = time.monotonic()
            try:
                outcome = self._profile(profile, measuring)
            except OutOfTime:
                note = _NO_BUDGET if time.monotonic() > self._deadline else _NO_TIME
                outcome = Profiled(Explanation(note=note)) if last else None
            except Exception as error:  # whatever went wrong, the verdict stands
                self._progress.event(f"Explaining failed: {type(error).__name__}: {error}")
                self.explains = False
                return
            self._spent += time.monotonic() - began
            if outcome:
                self._done.add((profile.name, profile.metric))
                self._ledger.record(profile, outcome)

    def _profile(self, profile: Profile, measuring: float) -> Outcome:
        kind = profile.metric, isinstance(profile.symptom, Failure)
        usual = max(_PROFILING_SHARE * measuring, 0 if kind in self._kinds else _LEAST_PATIENCE)
        self._kinds.add(kind)
        allowed = usual if self.allowed is None else self.allowed
        deadline = min(self._deadline, time.monotonic() + allowed - self._spent)
        if time.monotonic() > deadline:
            raise OutOfTime
        self._progress.step(profile.name)
        return self._executor.run(profile, Slot(deadline))

    def _judged(self, name: str) -> Result:
        policy, row = self._ledger.policy, self._ledger.row(name)
        suite_size = max(policy.suite_size, len(self._ledger.histories))
        return judge_row(row, policy.thresholds, suite_size, policy.untouched)


def _what_happened(result: Result) -> str:
    if result.status == "new_failure" and result.failure:
        return f"newly fails: {result.failure.message}"
    changes = [
        (METRICS[name].label if name in METRICS else name)
        + (f" {metric.ratio:.2f}×" if metric.ratio else "")
        for name, metric in result.metrics.items()
        if metric.verdict == "worse"
    ]
    return f"is worse: {', '.join(changes)}"
