"""A run is never silent for long, and says how much of it is left."""

import io
import math
import threading
from types import SimpleNamespace

import pytest
from rich.console import Console
from rich.live import Live

from drperf.measure.progress import OneStage
from drperf.report import progress_display
from drperf.report.progress_display import LiveProgress, LogProgress, open_progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress_display, "time", clock)
    return clock


@pytest.fixture
def log(clock):
    """A log, and a function that gives its reminder at a time."""
    progress = LogProgress(stream := io.StringIO())

    def reminder(now):
        clock.now = now
        progress.remind()
        return stream.getvalue().splitlines()[-1]

    return progress, reminder


def test_a_reminder_says_where_the_run_is_and_counts_down(log):
    progress, reminder = log
    progress.stage("Building head")
    assert reminder(20) == "[0:20]   Building head (no estimate)"
    progress.stage("Sample 1", 30)
    progress.step("b.py::test_a")
    progress.outlook(30, None)
    assert reminder(40) == "[0:40]   Sample 1, at b.py::test_a (30 benchmarks left, no estimate)"
    progress.outlook(1, 90)
    assert reminder(60).endswith("(1 benchmark left, about 1:10 to go)")
    progress.stage("Sample 2")
    assert reminder(120) == "[2:00]   Sample 2 (1 benchmark left, about 0:10 to go)"
    assert reminder(140).endswith("(1 benchmark left, past the estimate)")
    progress.outlook(0, math.inf)
    assert reminder(160).endswith("Sample 2 (no estimate)")


def test_a_name_in_a_reminder_is_short_and_commands_nothing(log):
    progress, reminder = log
    progress.step("a\n::error::boom ##[error]" + "x" * 5000)
    line = reminder(20)
    assert len(line) < 300 and "::error" not in line and "##[" not in line


def test_a_step_of_a_bisection_has_its_own_outlook(log):
    progress, reminder = log
    step = OneStage(progress, "Step 1")
    step.step("test_a")
    step.outlook(2, 60)
    assert reminder(20) == "[0:20]   Step 1, at test_a (2 benchmarks left, about 0:40 to go)"
    OneStage(progress, "Step 2").stage("Building head")
    assert reminder(40) == "[0:40]   Step 2, at Building head (no estimate)"


def test_a_long_name_leaves_room_for_the_outlook_in_a_terminal(clock):
    live = Live(console=Console(file=io.StringIO(), width=80), auto_refresh=False)
    progress = LiveProgress(live)
    progress.stage("Sample 1", 9)
    progress.outlook(9, 75)
    progress.step("b.py::test_" + "x" * 200)
    line = live.get_renderable().plain
    assert len(line) == 80 and line.endswith("… (9 left, about 1:15 to go)")


def test_reminders_come_while_the_run_waits_and_end_with_it(monkeypatch):
    assert progress_display.REMINDER_SECONDS <= 20
    reminded = threading.Semaphore(0)

    class Stream(io.StringIO):
        def write(self, text):
            if "no estimate" in text:
                reminded.release()

    monkeypatch.setattr("sys.stderr", Stream())
    monkeypatch.setattr(progress_display, "REMINDER_SECONDS", 0.05)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), open_progress():
        (thread,) = set(threading.enumerate()) - before
        assert reminded.acquire(timeout=10) and reminded.acquire(timeout=10)
        raise KeyboardInterrupt
    thread.join(10)
    assert not thread.is_alive()
