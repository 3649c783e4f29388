"""The action, given another tool's result files in place of a suite."""

import json

import pytest

FILES = {"INPUT_BASE_FILE": "base.json", "INPUT_HEAD_FILE": "head.json"}


def write(job, name, **values):
    rows = [{"name": key, "unit": "points", "value": value} for key, value in values.items()]
    (job.workspace / name).write_text(json.dumps(rows))


def test_the_result_is_posted_under_the_thresholds_of_base(github, job):
    github.commit({"drperf.toml": 'threshold = "20%"\n'})
    choices = {"INPUT_HIGHER_IS_BETTER": "fit\n", "INPUT_ALLOW_REMOVED": "old\n"}
    opened = job(github.open_pull(), **FILES, **choices)
    write(opened, "base.json", fit=80, cost=100, old=1)
    write(opened, "head.json", fit=40, cost=110)
    assert opened.step(None) == 0

    comment, _mention = github.comments_by()
    assert "Merging #7" in comment
    assert "will make `fit` **50% worse in value (80 points → 40 points)**" in comment
    assert "did not take turns" in comment
    assert "Evidence is missing" not in comment
    assert opened.outputs["conclusion"] == "fail"
    assert github.check() == "failure"


def test_the_config_of_base_gives_a_direction(github, job):
    github.commit({"drperf.toml": '[[overrides]]\npattern = "fit"\nbetter = "higher"\n'})
    opened = job(github.open_pull(), **FILES)
    write(opened, "base.json", fit=80)
    write(opened, "head.json", fit=40)
    opened.step(None)
    assert opened.outputs["conclusion"] == "fail"


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [(FILES, "cannot read head.json"), ({"INPUT_BASE_FILE": "base.json"}, "given together")],
)
def test_a_missing_file_is_no_pass(github, job, inputs, reason):
    opened = job(github.open_pull(), **inputs)
    write(opened, "base.json", fit=80)
    for step in ("plan", "measure", "publish"):
        opened.step(step)

    (comment,) = github.comments_by()
    assert reason in comment
    assert opened.outputs["conclusion"] == "incomplete"
