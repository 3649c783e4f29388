"""Inputs and the runner's files: any usual spelling works, and a bad one gets one message."""

import json
import os

import pytest

from drperf.github.plan import Policy
from drperf.github.runner.events import MAX_EVENT_SIZE
from drperf.github.runner.inputs import Inputs

WRAPPINGS = ["{}", "  {} ", "{}\n", "{}\r\n", "\ufeff{}\r\n"]


def inputs(name, value):
    return Inputs({f"INPUT_{name.upper()}": value})


def refusal(job, monkeypatch, capsys, *step):
    capsys.readouterr()
    assert job.main(monkeypatch, *step) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("comment", "On-Change", "on-change"),
        ("comment", "ON_CHANGE", "on-change"),
        ("comment", "No", "never"),
        ("check", "Informational", "informational"),
        ("check", "OFF", "off"),
        ("notify", "False", False),
        ("opt-in", "YES", True),
        ("skip-drafts", "on", True),
        ("shards", "4", 4),
        ("paths", "src/\r\n  my docs/*.md", ("src/", "my docs/*.md")),
        ("paths", "src/, setup.py", ("src/", "setup.py")),
        ("suite", '"my suite" a.py::test[1, 2]', ("my suite", "a.py::test[1, 2]")),
    ],
)
def test_a_setting_is_read_however_it_is_written(name, written, meant):
    for wrapping in WRAPPINGS:
        config = Policy.of_inputs(inputs(name, wrapping.format(written))).config
        assert getattr(config, name.replace("-", "_")) == meant


@pytest.mark.parametrize(("written", "meant"), [("True", True), ("YES", True), ("Off", False)])
def test_a_switch_is_read_however_it_is_written(written, meant):
    for wrapping in WRAPPINGS:
        assert inputs("switch", wrapping.format(written)).switch("switch") is meant


def test_a_blank_input_is_not_given():
    for wrapping in WRAPPINGS:
        assert Policy.of_inputs(inputs("comment", wrapping.format(""))) == Policy()


@pytest.mark.usefixtures("real_git")
def test_a_path_that_exists_keeps_its_spaces(github, job):
    github.commit({"my bänch/a.py": "", "my needs.txt": ""})
    given = {"INPUT_SUITE": "my bänch/\n", "INPUT_SETUP": ":", "INPUT_SETUP_FILES": "my needs.txt"}
    opened = job(github.open_pull(), **given)
    opened.step("plan")
    assert opened.plan["policy"]["inputs"] == {"suite": ["my bänch/"]}
    assert [path.name for path in opened.handover.glob("setup/project/*")] == ["my needs.txt"]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("comment", "on-chnage", "did you mean on-change?"),
        ("check", "blokcing", "did you mean blocking?"),
        ("comment", "42", "on-change"),
        ("name", "a --> b", "like cuda-12"),
        ("shards", "0", "1"),
        ("notify", "maybe", "true"),
        ("fail-on-regression", "ture", "true"),
    ],
)
def test_a_bad_input_is_named_before_anything_is_written(
    server, github, job, monkeypatch, capsys, name, value, words
):
    opened = job(github.open_pull(), **{f"INPUT_{name.upper()}": value})
    assert words in refusal(opened, monkeypatch, capsys).partition(f"the input {name}: ")[2]
    assert server.writes == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_an_event_file_is_read_in_any_encoding(github, job, encoding):
    github.open_pull()
    event = github.say("maintainer", "/perf hélp")
    asked = job(event)
    text = json.dumps(event.payload, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (asked.folder / "event.json").write_bytes(text.encode(encoding))
    assert asked.step(None) == 0
    assert "`/perf hélp` is not a command. Did you mean `/perf help`?" in github.remarks()[0]


def test_a_bad_event_file_is_named(server, github, job, monkeypatch, capsys):
    opened = job(github.open_pull())
    file, head = opened.folder / "event.json", github.pulls[7].head.encode()
    for data, words in [
        (file.read_bytes()[:200], "cut off"),
        (file.read_bytes().replace(head, b"--upload-pack"), "pull_request.head.sha is not valid"),
        (b"", "is empty"),
        (b"[]", "holds no pull_request event"),
        (b'{"action": "opened"}', "holds no pull_request event: pull_request.number"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0", "binary"),
        (b"[" * 100_000, "nested too deeply"),
    ]:
        file.write_bytes(data)
        assert words in refusal(opened, monkeypatch, capsys).partition("the event file: ")[2]
    os.truncate(file, MAX_EVENT_SIZE + 1)
    assert "too large" in refusal(opened, monkeypatch, capsys)
    assert server.requests == []


def test_a_bad_plan_is_named(github, job, monkeypatch, capsys):
    opened = job(github.open_pull())
    opened.step("plan")
    plan = opened.plan
    for text, words in [
        (json.dumps(plan | {"format": 2}), "has format 2"),
        (json.dumps(plan)[:50], "cut off"),
        ("", "is empty"),
        ('{"format": 1}', "is not a Dr. Perf plan file"),
    ]:
        (opened.handover / "plan/plan.json").write_text(text)
        for step in ("measure", "publish"):
            assert words in refusal(opened, monkeypatch, capsys, step)
