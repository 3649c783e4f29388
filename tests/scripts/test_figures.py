"""Figures that a command prints, or leaves in a file."""

import json

import pytest

from drperf.config import parse_config
from drperf.errors import DrPerfError
from in_process import compare
from live_worker import bare_python
from projects import make_repo

CONFIG = r"""
    [[commands]]
    name = "infer"
    run = "cat log; cp figures out.json"
    results = "out.json"
    figures = [
        { name = "throughput", pattern = '([0-9,.]+) samples/s', unit = "samples/s" },
        { name = "loss", pattern = 'loss (\S+)', better = "lower" },
        { name = "latency", pattern = '^latency: ([\d.]+)', unit = "ms" },
    ]
"""
LOG = "9 samples/s\r\x1b[1m{}\x1b[0m samples/s, loss {}.\nlatency: 2.5\n"


def figures(**values):
    return json.dumps([{"name": name, "unit": "ms", "value": v} for name, v in values.items()])


def measured(tmp_path, head):
    base = {"drperf.toml": CONFIG, "log": LOG.format("1,500", 0.5), "figures": figures(a=1, b=1)}
    repo = make_repo(tmp_path / "repo", {**base, "out.json": figures(a=1, b=1)}, head)
    return compare(repo, "--python", bare_python(tmp_path / "python"))


def test_each_figure_is_a_metric_that_is_judged_in_its_own_direction(tmp_path):
    outcome = measured(tmp_path, {"log": LOG.format(700, 0.1), "figures": figures(a=1, b=3)})
    metrics = outcome.rows["infer"]["metrics"]
    del metrics["memory"]
    assert {name: (m["base"], m["head"], m["verdict"]) for name, m in metrics.items()} == {
        "throughput": (1500, 700, "worse"),
        "loss": (0.5, 0.1, "better"),
        "latency": (2.5, 2.5, "unchanged"),
        "a": (0.001, 0.001, "unchanged"),
        "b": (0.001, 0.003, "worse"),
    }
    assert outcome.status == 1


@pytest.mark.parametrize(
    ("head", "said"),
    [
        (
            {"log": "started\nno such model"},
            "the command prints. Its output ends: started ⏎ no such model",
        ),
        ({"log": LOG.format(1, "nan")}, "loss matches 'nan', which is no number"),
        ({"figures": "oops"}, "out.json is text of no format"),
    ],
)
def test_a_figure_that_head_no_longer_gives_is_a_new_failure(tmp_path, head, said):
    row = measured(tmp_path, head).rows["infer"]
    assert row["status"] == "new_failure" and said in row["failure"]["message"]


def test_a_benchmark_that_drops_out_of_the_file_is_no_pass(tmp_path):
    outcome = measured(tmp_path, {"figures": figures(a=1)})
    assert outcome.status == 2 and "no longer reports b" in outcome.rows["infer"]["doubt"]


def test_a_file_that_was_there_already_does_not_count(tmp_path):
    outcome = measured(tmp_path, {"drperf.toml": CONFIG.replace("; cp figures out.json", "")})
    assert outcome.status == 2 and "did not write out.json" in outcome.report["problems"][0]


COMMAND = '[[commands]]\nname = "a"\nrun = "b"\n'


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (COMMAND + "figures = [{name = 'x', pattern = '('}]", "no regular expression"),
        (COMMAND + "figures = [{name = 'x', pattern = '[0-9]+'}]", "needs brackets"),
        (COMMAND + "figures = [{name = 'time', pattern = '(1)'}]", "is taken"),
        (COMMAND + "results = '../r.json'", "in the repository"),
        ("scripts = ['torchrun train.py']", "give its ranks as `processes`"),
        ("scripts = ['train.py | tee log']", "under `commands`"),
        ("scripts = ['N=1 train.py']", "must begin with a file"),
        ("scripts = ['']", "give a file"),
        ("scripts = ['train.py \"']", "No closing quotation"),
        ("scripts = ['/train.py']", "outside the repository"),
        ("scripts = ['a.py', 'a.py']", "give each a `name`"),
        ("scripts = [{run = 'a.py', step = 'step'}]", "engine.loop:Engine.step"),
        ("scripts = [{run = 'a.py', processes = 0}]", "scripts.processes"),
        ("scripts = [{run = 'a.py', budget = '5m'}]", "move it above"),
    ],
)
def test_a_mistake_in_an_entry_is_named(config, said):
    with pytest.raises(DrPerfError, match=said):
        parse_config(config.encode(), "drperf.toml")
