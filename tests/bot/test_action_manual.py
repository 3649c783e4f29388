"""The manual and the reusable workflow keep up with action.yml."""

import re
from pathlib import Path

import pytest
import yaml

from drperf.github.plan import Policy
from drperf.github.planning.commands import COMMANDS
from drperf.github.runner.engine_inputs import engine_inputs
from drperf.github.runner.inputs import FOR_ANY_JOB, FOR_CONTAINERS, Inputs
from drperf.github.runner.tasks import RUN_LABEL, SKIP_LABEL

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
MANUAL = (ROOT / "docs/action.md").read_text()
REUSABLE = yaml.safe_load((ROOT / ".github/workflows/measure.yml").read_text())


def test_the_manual_lists_every_input_and_output():
    for heading in ("Inputs", "Outputs"):
        section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
        assert re.findall(r"^\| `([\w-]+)` \|", section, re.M) == list(ACTION[heading.lower()])


def test_the_reusable_workflow_passes_on_each_of_its_inputs():
    declared = REUSABLE[True]["workflow_call"]["inputs"]  # to PyYAML, `on` is a boolean
    passed = {name for job in REUSABLE["jobs"].values() for name in job["steps"][-1]["with"]}
    # Its jobs have no workspace that could hold another tool's results.
    for_files = {"base-file", "head-file", "higher-is-better", "lower-is-better", "allow-removed"}
    assert passed == set(ACTION["inputs"]) - for_files - {"history"}
    for name in passed - {"token", "step", "shard", "measure-result", "timeout-minutes"}:
        assert declared[name]["default"] == ACTION["inputs"][name]["default"]


def test_only_measure_takes_the_runner_and_can_be_cancelled():
    for name, job in REUSABLE["jobs"].items():
        assert ("inputs.runs-on" in job["runs-on"]) == ("concurrency" in job) == (name == "measure")
    assert "concurrency" not in REUSABLE
    assert "secrets" not in str(REUSABLE["jobs"]["measure"])


def test_the_manual_gives_each_default():
    for name, declared in ACTION["inputs"].items():
        if declared["default"] and name != "token":
            assert f"| `{name}` | `{declared['default']}` |" in MANUAL


def test_the_manual_lists_every_command_with_who_may_use_it_and_every_label():
    manual = (ROOT / "docs/commands.md").read_text()
    rows = re.findall(r"^\| (`/perf .*?) \| .* \| (.*) \|$", manual, re.M)
    assert rows == [(command.usage, command.access.value) for command in COMMANDS.values()]
    assert re.findall(r"^\| `([\w-]+)` \|", manual, re.M) == [SKIP_LABEL, RUN_LABEL]


def test_every_input_reaches_a_step_that_reads_it():
    steps = ACTION["runs"]["steps"]
    assert {*FOR_ANY_JOB, *FOR_CONTAINERS} == set(ACTION["inputs"])
    assert set(re.findall(r"\binputs\.([\w-]+)", str(steps))) == set(ACTION["inputs"])
    for variable, value in (pair for step in steps for pair in step.get("env", {}).items()):
        if variable.startswith("INPUT_"):
            assert value.endswith(f".{variable[6:].lower().replace('_', '-')} }}}}")


def shown_workflows():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        blocks = re.findall(r"^```ya?ml\n(.*?)^```", page.read_text(), re.M | re.S)
        for number, block in enumerate(blocks, start=1):
            yield pytest.param(block, id=f"{page.name}-{number}")
    for file in sorted(ROOT.glob("examples/workflows/*.yml")):
        yield pytest.param(file.read_text(), id=file.name)


def mappings(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        yield from mappings(child)


@pytest.mark.parametrize("text", list(shown_workflows()))
def test_a_workflow_that_the_manual_shows_is_valid(text):
    document = yaml.safe_load(text)
    if isinstance(document, dict) and document.keys() & ACTION["inputs"].keys() - {"name"}:
        document = {"with": document}  # a few inputs, shown by themselves
    uses = [m for m in mappings(document) if "/drperf" in m.get("uses", "/drperf" * ("with" in m))]
    commands = [m for m in mappings(document) if "drperf action" in str(m.get("run"))]
    assert uses or commands
    for use in uses:
        known, given = ACTION["inputs"], use.get("with", {})
        if path := use.get("uses", "").partition("/drperf/")[2].partition("@")[0]:
            called = yaml.safe_load((ROOT / path).read_text())[True]["workflow_call"]
            known = called["inputs"]
            assert use.get("secrets", {}).keys() <= called["secrets"].keys()
            assert all(isinstance(given[k], bool) == (known[k]["type"] == "boolean") for k in given)
        assert given.keys() <= known.keys()
        inputs = Inputs(
            {f"INPUT_{k.upper()}": str(v) for k, v in given.items() if "${{" not in str(v)}
        )
        Policy.of_inputs(inputs)
        engine_inputs(inputs)
    for command in commands:
        names = {key[6:].lower().replace("_", "-") for key in command["env"] if "INPUT_" in key}
        assert names <= ACTION["inputs"].keys()


def test_the_readme_shows_the_example():
    assert (ROOT / "examples/workflows/drperf.yml").read_text() in (ROOT / "README.md").read_text()


def test_each_step_of_the_script_is_run_and_the_closing_ones_however_the_job_went():
    known = re.findall(r"^  ([\w-]+)\) .* ;;$", (ROOT / "action/step.sh").read_text(), re.M)
    steps = {step["run"].split()[-1]: step for step in ACTION["runs"]["steps"] if "run" in step}
    assert steps.keys() == set(known) - {"keep-watching"}
    for name in ("pack-plan", "pack-results", "publish", "last-resort", "clean"):
        assert steps[name]["if"].startswith("always()")


def test_the_default_image_has_what_torch_compiles_with():
    measuring = (ROOT / "Dockerfile").read_text().partition(" AS measure")[2]
    assert {"g++", "ninja-build"} <= set(re.search(r"apt-get install .*", measuring)[0].split())


def test_the_step_that_measures_is_not_given_the_token():
    given = [step["name"] for step in ACTION["runs"]["steps"] if "token" in str(step).lower()]
    assert given == ["Plan", "Watch the pull request", "Publish", "End the comment"]


@pytest.mark.parametrize(
    "file",
    [*ROOT.glob("examples/workflows/*"), *ROOT.glob(".github/*/*.yml")],
    ids=lambda f: f.name,
)
def test_a_workflow_keeps_githubs_rules(file):
    for job in yaml.safe_load(file.read_text())["jobs"].values():
        # A called workflow reaches a self-hosted runner only if both have one owner.
        assert "uses" not in job
        # The default is six hours.
        assert "timeout-minutes" in job
        # A job displaces the one that waits in its group, so a re-run of an older commit needs its
        # own. All of a repository's workflows share the groups' names.
        if "ci.yml" not in file.name and "concurrency" in job:
            group = job["concurrency"]["group"]
            assert re.search(r"github.run_attempt == 1 [^}]*\|\| github.run_id", group)
            assert re.search(r"github.workflow_ref|outputs.group", group)
        inputs = job["steps"][-1].get("with", {})
        if inputs.get("step") == "measure":
            assert inputs["timeout-minutes"] == job["timeout-minutes"]
            assert set(job["permissions"].values()) == {"read"}
        # Without `always()`, a job is skipped when one that it needs fails or is cancelled.
        if inputs.get("step") == "publish" and "needs" in job:
            assert job["if"].startswith("always()")
            assert inputs["measure-result"] == "${{ needs.measure.result }}"
