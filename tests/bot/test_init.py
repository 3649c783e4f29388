"""`drperf init`. `make lint-action` lints the examples, which must equal its output."""

from pathlib import Path

import pytest
import tiny_library
import yaml

from drperf.cli import main
from drperf.config import folder_reader, load_config

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("released_workflows")
WORKFLOW = ".github/workflows/drperf.yml"


@pytest.fixture
def project(real_git, github):
    github.commit(tiny_library.BASE)
    return github.origin


def init(project, *options):
    return main(["init", "--repo", str(project), *options])


@pytest.mark.parametrize(
    ("options", "examples"),
    [
        ([], {"drperf.yml": "drperf.yml"}),
        (["--single-job"], {"drperf.yml": "single-job.yml"}),
        (["--shards", "4"], {"drperf.yml": "shards.yml"}),
        (["--history"], {"drperf.yml": "drperf.yml", "drperf-history.yml": "history.yml"}),
        (["--forks"], {"drperf.yml": "forks.yml", "drperf-forks.yml": "forks-publisher.yml"}),
    ],
)
def test_each_layout_is_its_example(project, capsys, options, examples):
    assert init(project, *options) == 0
    written = {path.name: path.read_text() for path in (project / ".github/workflows").iterdir()}
    folder = ROOT / "examples/workflows"
    assert written == {name: (folder / example).read_text() for name, example in examples.items()}
    assert load_config(folder_reader(project)).suite == ("benchmarks",)
    assert "require approval for all external contributors" in capsys.readouterr().out


def test_the_options_reach_the_workflow(project):
    (project / "requirements.txt").touch()
    pinned = f"org/drperf@{'a' * 40}"
    assert init(project, "--single-job", "--cpu", "--runner", "on, big", "--action", pinned) == 0
    text = (project / ".github/workflows/drperf.yml").read_text()
    (job,) = yaml.safe_load(text)["jobs"].values()
    inputs = {"setup": "pip install -r requirements.txt", "setup-files": "requirements.txt"}
    inputs |= {"packages": "pytest pytest-benchmark", "timeout-minutes": 120}
    assert (job["runs-on"], job["steps"]) == (["on", "big"], [{"uses": pinned, "with": inputs}])
    assert "unpinned" not in text


def test_a_hosted_runner_needs_no_registering_and_a_torch_project_keeps_torch(project, capsys):
    (project / "model.py").write_text("import torch")
    assert init(project, "--cpu", "--runner", "ubuntu-latest") == 0
    assert "packages" not in (project / ".github/workflows/drperf.yml").read_text()
    assert "Register" not in capsys.readouterr().out
    assert init(project, "--forks") == 0
    assert "Forks are not measured yet" in capsys.readouterr().out


def test_the_history_is_measured_as_the_pull_requests_are(project, capsys):
    assert init(project, "--runner", "big", "--action", "org/drperf@v2") == 0
    own = "setup: |\n            one\n            two\n          name: cuda\n          notify: off"
    text = (project / WORKFLOW).read_text().replace("# setup: pip install -r requirements.txt", own)
    (project / WORKFLOW).write_text(text)
    assert init(project, "--history") == 0
    jobs = jobs_of(history := project / ".github/workflows/drperf-history.yml")
    plan, measure, publish = (job["steps"][0] for job in jobs.values())
    assert (jobs["measure"]["runs-on"], measure["uses"]) == (["big"], "org/drperf@v2")
    assert measure["with"].items() >= {"setup": "one\ntwo\n", "name": "cuda", "gpus": "all"}.items()
    assert plan["with"] == {"step": "plan", "history": True, "name": "cuda", "notify": "off"}
    assert (publish["with"]["name"], "drperf.cuda.page" in history.read_text()) == ("cuda", True)
    assert [name for name, job in jobs.items() if "write" in job["permissions"].values()] == [
        "publish"
    ]

    history.unlink()
    (project / WORKFLOW).write_text(text.replace("gpus: all", "gpus: ${{ matrix.gpu }}"))
    assert init(project, "--history") == 0
    assert "matrix.gpu" not in history.read_text()
    assert "Give drperf-history.yml the runner" in capsys.readouterr().out


def test_nothing_is_overwritten(project, capsys):
    workflow = project / ".github/workflows/drperf.yml"
    workflow.parent.mkdir(parents=True)
    workflow.write_text("mine")
    (project / "pyproject.toml").write_text('[tool.drperf]\nthreshold = "9%"\n')
    assert init(project) == 0
    assert workflow.read_text() == "mine"
    assert not (project / "drperf.toml").exists()  # it would hide the table
    assert "Kept .github/workflows/drperf.yml" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "found no benchmark suite"),
        (["--suite", "missing"], "the suite missing"),
        (["--suite", "README.md", "--shards", "0"], "--shards"),
        (["--suite", "README.md", "--single-job", "--forks"], "need separate jobs"),
        (["--suite", "README.md", "--single-job", "--history"], "must run no project code"),
        (["--suite", "README.md", "--action", "drperf"], "--action must be like"),
        (["--suite", "README.md", "--runner", "a'b"], "--runner must be"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(real_git, github, capsys, options, message):
    assert init(github.origin, *options) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in github.origin.iterdir()) == [".git", "README.md"]


def test_settings_that_a_drperf_toml_hides_are_named(project, capsys):
    (project / "pyproject.toml").write_text('[tool.drperf]\nthreshold = "9%"\n')
    (project / "drperf.toml").touch()
    assert init(project) == 0
    assert "ignoring pyproject.toml's settings" in capsys.readouterr().err


def test_the_time_limit_leaves_room_for_the_budget(project):
    (project / "drperf.toml").write_text('budget = "4h"')
    assert init(project) == 0
    measure = jobs_of(project / WORKFLOW)["measure"]
    assert measure["timeout-minutes"] == measure["steps"][0]["with"]["timeout-minutes"] == 330


def jobs_of(path):
    return yaml.safe_load(path.read_text())["jobs"]


def put(project, text):
    (project / WORKFLOW).parent.mkdir(parents=True, exist_ok=True)
    (project / WORKFLOW).write_bytes(text.encode())
    return project / WORKFLOW


@pytest.mark.parametrize("name", ["drperf.yml", "forks.yml", "shards.yml", "single-job.yml"])
def test_a_released_workflow_becomes_todays(project, capsys, name):
    workflow = put(project, old := (RELEASED / name).read_text())
    assert (init(project), workflow.read_text()) == (0, old)
    assert "drperf init --update" in capsys.readouterr().out

    assert init(project, "--update") == 0
    assert jobs_of(workflow) == jobs_of(ROOT / "examples/workflows" / name)
    assert workflow.with_name("drperf.yml.old").read_text() == old
    assert (init(project, "--update"), init(project)) == (0, 0)
    said = capsys.readouterr().out
    assert "Every workflow is up to date" in said
    assert "--update" not in said


@pytest.mark.parametrize(
    "group", ["mine", '"drperf-${{ github.event.pull_request.number || github.run_id }}"']
)
def test_after_an_update_a_rerun_cancels_nothing(project, group):
    before, _, after = (RELEASED / "single-job.yml").read_text().partition("concurrency:")
    edited = f"concurrency: {{ group: {group}, cancel-in-progress: true }}\n"
    workflow = put(project, before + edited + after.split("\n", 3)[3])
    assert init(project, "--update") == 0
    assert "github.run_attempt == 1" in str(jobs_of(workflow)["benchmark"]["concurrency"])


def test_the_released_publisher_for_forks_gets_a_limit_and_the_new_pin(project):
    workflow = put(project, (RELEASED / "forks-publisher.yml").read_text())
    assert init(project, "--update", "--action", "org/bot@v2") == 0
    (job,) = jobs_of(workflow).values()
    assert job["timeout-minutes"] == 30
    assert job["steps"] == [{"uses": "org/bot@v2", "with": {"step": "publish"}}]


EDITED = """\
on: pull_request
jobs:
    lint:
        runs-on: ubuntu-latest # as it was
    cuda:
        needs: lint
        if: ${{ vars.BENCHMARK }}
        uses: org/drperf/.github/workflows/measure.yml@v1
        secrets:
            token: ${{ secrets.BOT }}
        with:
            runs-on: ${{ vars.RUNNER }}
            control-runs-on: '["small"]'
            name: cuda-12
            check: off
            setup: |
                # für alle
                make deps

    # The last.
    docs:
        runs-on: ubuntu-latest
"""


@pytest.mark.parametrize(
    "saved", [EDITED, "\ufeff" + EDITED.replace("\n", "\r\n")], ids=["lf", "crlf"]
)
def test_an_update_keeps_what_was_added(project, saved):
    workflow = put(project, saved)
    assert init(project, "--update") == 0
    text = workflow.read_text()
    assert text.startswith(EDITED.partition("    cuda:")[0])
    assert text.endswith(EDITED.partition("make deps")[2])
    _, plan, measure, publish, _ = yaml.load(text, yaml.BaseLoader)["jobs"].values()
    assert (plan["needs"], plan["runs-on"]) == ("lint", ["small"])
    assert plan["if"].startswith("(vars.BENCHMARK) && (")
    assert measure["runs-on"] == "${{ fromJSON(vars.RUNNER) }}"
    assert publish["needs"] == ["cuda-plan", "cuda-measure"]
    planned, measured, published = (job["steps"][0]["with"] for job in (plan, measure, publish))
    assert (planned["check"], measured["setup"]) == ("off", "# für alle\nmake deps\n")
    assert planned["name"] == measured["name"] == published["name"] == "cuda-12"
    assert planned["token"] == published["token"] == "${{ secrets.BOT }}"
    assert "secrets" not in str(measure)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (EDITED.replace("needs: lint", "strategy: {}"), "has `strategy`"),
        (EDITED + "        needs: [cuda]\n", "another job needs"),
        (EDITED.replace("check: off", "forks: ${{ vars.X }}"), "neither true nor false"),
        (EDITED.replace("cuda-12", "&a x").replace("off", "*a"), "aliases"),
        ("jobs: [", "not plain YAML"),
    ],
    ids=["matrix", "needed", "forks", "alias", "broken"],
)
def test_what_cannot_be_updated_is_left_as_it_is(project, capsys, text, why):
    workflow = put(project, text)
    assert init(project, "--update") == 2
    assert why in capsys.readouterr().err
    assert (list(workflow.parent.iterdir()), workflow.read_text()) == ([workflow], text)
