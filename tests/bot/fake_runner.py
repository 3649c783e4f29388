"""A job as the Actions runner sets it up, and the files that a quick test puts into it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from fake_github import REPOSITORY, TOKEN, git

from drperf import cli
from drperf.github.action import run_action
from drperf.model import Measurement, Run, TimeSample

FILE = "benchmarks/test_sum.py"
BENCHMARK = f"{FILE}::test_total"


class Job:
    def __init__(self, github, folder, event, *, checkout=True, http=False, **variables):
        """`variables` add to the runner's own; `None` removes one. `http` makes git slower."""
        self.folder = folder
        self.workspace = folder / "workspace"
        self.temp = folder / "temp"
        self.workspace.mkdir(parents=True)
        self.temp.mkdir()
        if checkout and github.origin:  # no commit of it is used, so none is needed
            origin = f"{github.url}/{REPOSITORY}" if http else github.origin
            git(self.workspace, "init", "--quiet", "--template=")
            with (self.workspace / ".git/config").open("a") as config:
                config.write(f'[remote "origin"]\nurl = {origin}\n')
        (folder / "event.json").write_text(json.dumps(event.payload))
        (folder / "output").touch()
        (folder / "summary").touch()
        variables = {
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_API_URL": github.api_url,
            "GITHUB_SERVER_URL": github.url,
            "GITHUB_RUN_ID": "42",
            "GITHUB_WORKSPACE": self.workspace,
            "GITHUB_OUTPUT": folder / "output",
            "GITHUB_STEP_SUMMARY": folder / "summary",
            "GITHUB_TOKEN": TOKEN,
            "RUNNER_TEMP": self.temp,
            "TMPDIR": self.temp,
            **variables,
        }
        self.environ = {name: str(value) for name, value in variables.items() if value is not None}

    def step(self, name):
        return run_action(name, self.environ)

    def run(self, ratio=1.0):
        """Plan, and publish a written run.json in which head takes `ratio` times as long.

        For several benchmarks, `ratio` is a dict by their names.
        """
        assert self.step("plan") == 0
        if self.plan:
            self.write_run(ratio)
        return self.step("publish")

    def start(self, *step, without=()):
        """`drperf action` as a process of its own."""
        environ = machine_environ() | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | self.environ
        return subprocess.Popen(
            [Path(sys.executable).with_name("drperf"), "action", *step],
            env={name: value for name, value in environ.items() if name not in without},
            cwd=self.workspace,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def main(self, monkeypatch, *step):
        """`drperf action` in this process, with its exit status and messages."""
        for name in os.environ.keys() - machine_environ().keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in self.environ.items():
            monkeypatch.setenv(name, value)
        return cli.main(["action", *step])

    def write_run(self, ratio=1.0, folder="", **fields):
        (self.results / folder).mkdir(parents=True, exist_ok=True)
        (self.results / folder / "run.json").write_text(self.run_json(ratio, **fields))

    def run_json(self, ratio=1.0, **fields):
        ratios = ratio if isinstance(ratio, dict) else {"test_total": ratio}
        fields = {
            "base": self.plan["base"],
            "head": self.plan["head"],
            "benchmarks": [measurement(r, f"{FILE}::{name}") for name, r in ratios.items()],
            **fields,
        }
        return Run(**fields).model_dump_json()

    @property
    def handover(self):
        (folder,) = self.temp.glob("drperf-*")
        return folder

    @property
    def litter(self):
        """What the job left in its temporary folder, besides its report."""
        return [path for path in self.temp.iterdir() if str(path) != self.outputs.get("folder")]

    @property
    def results(self):
        return self.handover / "results"

    @property
    def plan(self):
        path = self.handover / "plan" / "plan.json"
        return json.loads(path.read_text()) if path.exists() else None

    @property
    def outputs(self):
        lines = (self.folder / "output").read_text(encoding="utf-8").splitlines()
        return dict(line.split("=", 1) for line in lines)

    @property
    def verdicts(self):
        """The time verdict of each benchmark in report.json, by its name."""
        rows = json.loads(Path(self.outputs["report"]).read_text())["benchmarks"]
        return {row["id"].partition("::")[2]: row["metrics"]["time"]["verdict"] for row in rows}

    @property
    def summary(self):
        return (self.folder / "summary").read_text()


def visible(comment):
    """A report without its marker and its hidden state."""
    return comment.split("\n", 2)[2]


def machine_environ():
    """This machine's variables, less those of a real job in which the tests may be running."""
    of_a_job = ("GITHUB_", "GH_", "RUNNER_", "ACTIONS_", "INPUT_", "DRPERF_", "PYTEST_")
    return {name: value for name, value in os.environ.items() if not name.startswith(of_a_job)}


def measurement(ratio, name=BENCHMARK):
    def blocks(seconds, pair):
        return [seconds * (1 + (3 * block + pair) % 5 / 1000) for block in range(10)]

    pairs = [TimeSample(base=blocks(0.01, i), head=blocks(0.01 * ratio, 2 * i)) for i in range(8)]
    return Measurement(id=name, status="compared", time=pairs)
