"""A job that is cancelled at an awkward moment. test_bot_live.py cancels a real benchmark."""

import signal
import tempfile
import threading

import pytest
from fake_runner import measurement

from drperf import pipeline
from drperf.github.runner.folders import Folders
from drperf.github.runner.job import WorkflowJob
from drperf.model import Run
from drperf.storage import RUN_FILE, write_record


@pytest.fixture
def opened(github, job, monkeypatch):
    opened = job(github.open_pull())
    monkeypatch.setattr(tempfile, "tempdir", str(opened.temp))
    before = {
        s: signal.signal(s, signal.default_int_handler) for s in (signal.SIGINT, signal.SIGTERM)
    }
    yield opened
    for number, handler in before.items():
        signal.signal(number, handler)


def measure_as(monkeypatch, then=lambda: None, **fields):
    """Leave a slowdown in run.json, in place of measuring."""

    def measure(asked, config, out, progress):
        run = Run(base=asked.base, head=asked.head, benchmarks=[measurement(2)], **fields)
        write_record(out / RUN_FILE, run)
        then()

    monkeypatch.setattr(pipeline, "measure", measure)


def cancel(number=signal.SIGTERM):
    signal.pthread_kill(threading.main_thread().ident, number)


def test_while_the_comment_is_marked_as_running(server, github, opened):
    server.before["issues/create-comment"] = cancel
    with pytest.raises(KeyboardInterrupt):
        opened.step(None)
    (comment,) = github.reports()
    assert "could not measure" in comment
    assert (github.check(), opened.litter) == ("failure", [])


def test_while_measuring_what_was_measured_is_posted(github, opened, monkeypatch):
    measure_as(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM), problems=["Stopped."])
    with pytest.raises(KeyboardInterrupt):
        opened.step(None)
    (comment,) = github.reports()
    assert "1 slowdown" in comment
    assert "Stopped." in comment
    assert (opened.verdicts, opened.litter) == ({"test_total": "worse"}, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_while_publishing_the_result_is_still_posted(server, github, opened, monkeypatch, number):
    measure_as(monkeypatch, lambda: server.before.update({"pulls/get": lambda: cancel(number)}))
    with pytest.raises(KeyboardInterrupt):
        opened.step(None)
    (comment,) = github.reports()
    assert "1 slowdown" in comment
    assert "is measuring" not in comment
    assert (github.check(), opened.litter) == ("failure", [])


@pytest.mark.parametrize(
    ("result", "left", "words"),
    [
        ("cancelled", None, "was cancelled"),
        ("failure", None, "crashed, lost its runner"),
        ("skipped", None, "because the plan job failed"),
        ("cancelled", "Measuring timed out.", "timed out"),  # as GitHub reports a job's timeout
    ],
)
def test_the_comment_says_how_measuring_ended(github, opened, result, left, words):
    opened.step("plan")
    Folders.between_steps(WorkflowJob(opened.environ)).leave_ending(left)
    opened.environ["INPUT_MEASURE_RESULT"] = result
    opened.step("publish")
    said = [way for way in ("cancelled", "crashed", "timed out") if way in github.reports()[0]]
    assert len(said) == 1
    assert words in github.reports()[0]
    assert github.check() == "failure"


def test_good_results_of_a_run_that_was_cut_short_do_not_pass(github, opened):
    opened.step("plan")
    opened.write_run(ratio=1)
    Folders.between_steps(WorkflowJob(opened.environ)).leave_ending("Measuring timed out.")
    opened.step("publish")
    assert "Measuring timed out." in github.reports()[0].partition("<details")[0]
    assert opened.outputs["conclusion"] == "incomplete"
