"""action.yml itself, in real containers. `make test-action` runs this file; `make test` does not.

It needs act, and docker or podman. torch is left out of the image, because it is several gigabytes.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import tiny_library
import yaml
from fake_github import FOR_HISTORY, FORK, READ_ONLY, TOKEN, git
from fake_runner import machine_environ

from drperf.cli import main
from drperf.scaffold import PLACEHOLDER

ROOT = Path(__file__).parents[2]
PACKAGES = "pytest pytest-benchmark"
ENGINE = "docker" if os.system("docker version >/dev/null 2>&1") == 0 else "podman"

pytestmark = [pytest.mark.timeout(1800), pytest.mark.usefixtures("real_git")]

# Fails every benchmark unless the container is as action.yml promises.
CONFTEST = """\
import os
import shutil
from pathlib import Path

handover = Path(os.environ["DRPERF_DIR"])
assert sorted(path.name for path in handover.parent.iterdir()) == [handover.name]
assert sorted(path.name for path in handover.iterdir()) == ["plan", "results"]
assert not os.access(handover / "plan", os.W_OK)
assert all(path.stat().st_mode & 4 for path in Path("/opt/drperf").rglob("*"))
assert all(map(shutil.which, ("g++", "ninja", "make")))
assert not Path("/var/run/docker.sock").exists()
assert not any(b"ghs_" in path.read_bytes() for path in Path("/proc").glob("[0-9]*/environ"))
assert shutil.disk_usage("/dev/shm").total == 8 * 2**30
assert (Path.home() / "dependency").read_text() == "of base"
"""
PROJECT = tiny_library.BASE | {"benchmarks/conftest.py": CONFTEST, "dependency": "of base"}
SETUP = {"setup": 'cp dependency "$HOME"', "setup-files": "dependency"}


@pytest.fixture(scope="module")
def action(tmp_path_factory):
    """The action as a runner downloads it, without this checkout's environment and caches."""
    folder = tmp_path_factory.mktemp("action")
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
            (folder / name).chmod(0o700)  # as under the strictest umask
    before = image_tags()
    yield folder
    for tag in image_tags() - before:
        engine("rmi", "--no-prune", tag)  # the layers make the next run quick


@pytest.fixture
def engine_socket(tmp_path_factory):
    """Variables that lead to the engine from a process with no network."""
    if ENGINE == "docker":
        yield {}
        return
    socket = tmp_path_factory.mktemp("podman") / "socket"
    with subprocess.Popen(
        ["podman", "system", "service", "--time=0", f"unix://{socket}"]
    ) as server:
        while server.poll() is None and not socket.exists():
            time.sleep(0.1)
        yield {"CONTAINER_HOST": f"unix://{socket}"}
        server.terminate()


def engine(*args):
    return subprocess.check_output([ENGINE, *args], text=True)


def image_tags():
    tags = engine("images", "--format={{.Repository}}:{{.Tag}}").split()
    return {tag for tag in tags if tag.startswith("localhost/drperf-")}


def containers():
    return engine("ps", "--all", "--filter=name=drperf-", "--format={{.Names}}").split()


# What stands in for GitHub's own actions: each one's inputs, and a script.
STAND_INS = {
    "actions/checkout": (
        ["repository", "ref", "path", "persist-credentials"],
        'cp -r "$ACTION" "$IN_path"',
    ),
    "actions/upload-artifact": (
        ["name", "path", "overwrite", "retention-days"],
        'mkdir "$STORE/$IN_name"; [ ! -d "$IN_path" ] || IN_path+=/.; '
        'cp -rL "$IN_path" "$STORE/$IN_name"',
    ),
    "actions/download-artifact": (
        ["name", "pattern", "path"],
        'mkdir -p "$IN_path"; cd "$STORE"; cp -r ${IN_pattern:-$IN_name/.} "$IN_path"',
    ),
}


def stand_ins(folder):
    """act's options that replace each of those actions, at the commit that we pin."""
    pins = (ROOT / "action.yml").read_text() + (ROOT / ".github/workflows/measure.yml").read_text()
    for name, (inputs, script) in STAND_INS.items():
        env = {f"IN_{key}": f"${{{{ inputs.{key} }}}}" for key in inputs if "-" not in key}
        runs = {"using": "composite", "steps": [{"shell": "bash", "run": script, "env": env}]}
        declared = {key: {"description": key, "default": ""} for key in inputs}
        (folder / name).mkdir(parents=True, exist_ok=True)
        description = {"name": name, "description": name, "inputs": declared, "runs": runs}
        (folder / name / "action.yml").write_text(yaml.safe_dump(description))
        yield f"--local-repository={re.search(f'{name}@[0-9a-f]+', pins)[0]}={folder / name}"


def initial_workflow(github, *options, **inputs):
    """What `drperf init` writes, with our small image."""
    assert main(["init", "--repo", str(github.origin), "--cpu", *options]) == 0
    workflow = yaml.safe_load((github.origin / ".github/workflows/drperf.yml").read_text())
    workflow["on"] = workflow.pop(True)  # to PyYAML, `on` is a boolean
    jobs = workflow["jobs"]
    (jobs.get("measure") or jobs["benchmark"])["steps"][0]["with"] |= {
        "packages": PACKAGES,
        **inputs,
    }
    return workflow


def runner_environ():
    """With what tells the action about this machine's network."""
    ours = ("DRPERF_PYTHON_IMAGE", "DRPERF_APT_MIRROR")
    return machine_environ() | {name: os.environ[name] for name in ours if name in os.environ}


@pytest.fixture
def act(job, action, engine_socket, tmp_path):
    def run(workflow, event):
        """The folder of the run's artifacts."""
        given = job(event, http=True)  # act reads the repository from it; the job's own is empty
        git(given.workspace, "commit", "--quiet", "--allow-empty", "--message=Start")
        (given.folder / "workflow.yml").write_text(json.dumps(workflow))
        (store := given.folder / "artifacts").mkdir()
        passed = ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY")
        # act contacts the internet at every start, so it gets a network of its own with no way out.
        isolate = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
        command = [
            *(*isolate, "act", event.name, f"--eventpath={given.folder}/event.json"),
            f"--workflows={given.folder}/workflow.yml",
            *(f"--local-repository={PLACEHOLDER}={action}", *stand_ins(tmp_path)),
            f"--action-cache-path={tmp_path}/act",
            *("--platform=self-hosted=-self-hosted", "--platform=ubuntu-latest=-self-hosted"),
            *("--container-daemon-socket=-", "--no-cache-server", f"--secret=GITHUB_TOKEN={TOKEN}"),
            *(f"--env=STORE={store}", f"--env=ACTION={action}"),
            *(f"--env={name}={given.environ[name]}" for name in passed),
        ]
        environ = runner_environ() | engine_socket | {"ACT_DISABLE_VERSION_CHECK": "1"}
        subprocess.run(command, cwd=given.workspace, env=environ, check=True)
        return store

    return run


def statuses(store):
    report = json.loads((store / "drperf.default.report/report.json").read_text())
    return [row["status"] for row in report["benchmarks"]]


def test_the_single_job_under_act(server, github, act):
    github.commit(PROJECT)
    workflow = initial_workflow(github, "--single-job", **SETUP)

    store = act(workflow, github.open_pull(tiny_library.SLOWER | {"dependency": "of head"}))
    assert (statuses(store), github.check()) == (["compared"], "failure")
    assert "test_total" in github.reports()[0]

    server.requests.clear()
    act(workflow, github.label("bug"))
    assert server.requests == []

    assert list(act(workflow, github.say("maintainer", "/perf accept known")).iterdir()) == []
    assert (len(github.reports()), github.check()) == (1, "success")
    assert containers() == []


def test_two_shards_in_separate_jobs_under_act(github, act):
    second = tiny_library.SUITE.replace("test_total", "test_second")
    github.commit(PROJECT | {"benchmarks/test_second.py": second})
    workflow = initial_workflow(github, "--shards", "2", **SETUP)

    store = act(workflow, github.open_pull(tiny_library.SLOWER))
    kinds = sorted(path.name.removeprefix("drperf.default.") for path in store.iterdir())
    assert kinds == ["plan", "report", "results1", "results2"]
    assert (statuses(store), github.check()) == (["compared"] * 2, "failure")
    (comment,) = github.reports()
    assert "2 slowdowns" in comment

    assert list(act(workflow, github.label("skip-perf")).iterdir()) == []
    assert (github.check(), containers()) == ("skipped", [])


def test_the_history_under_act(github, act):
    github.commit(PROJECT)
    initial_workflow(github, "--history")
    workflow = yaml.safe_load((github.origin / ".github/workflows/drperf-history.yml").read_text())
    workflow["on"] = workflow.pop(True)
    workflow["jobs"]["measure"]["steps"][0]["with"] |= {"packages": PACKAGES, **SETUP}
    workflow["jobs"]["publish"]["steps"][0]["with"]["token"] = FOR_HISTORY  # act has no permissions

    act(workflow, github.push_event())
    github.open_pull()
    store = act(workflow, github.merge(tiny_library.SLOWER))
    (row,) = json.loads((store / "drperf.default.report/history.json").read_text())["benchmarks"]
    assert [step["pull"] for step in row["metrics"]["time"]["steps"]] == [7]
    assert (store / "drperf.default.page/artifact.tar").exists()
    (notice,) = github.remarks()
    assert "Likely cause: `library.py:2`" in notice
    assert (len(github.issues), containers()) == (1, [])


def start_step(action, job, name, inputs):
    """Start one of action.yml's steps as the runner does, straight on the engine."""
    description = yaml.safe_load((action / "action.yml").read_text())
    values = {f"inputs.{key}": spec["default"] for key, spec in description["inputs"].items()}
    values |= {
        f"inputs.{k}": v for k, v in {"token": TOKEN, "packages": PACKAGES, **inputs}.items()
    }
    values |= {f"steps.start.outputs.{key}": value for key, value in job.outputs.items()}
    (step,) = (step for step in description["runs"]["steps"] if step["name"] == name)
    environ = runner_environ() | job.environ | {"GITHUB_ACTION_PATH": str(action)}
    del environ["GITHUB_TOKEN"]
    environ |= {key: values.get(value.strip("${ }"), "") for key, value in step["env"].items()}
    return subprocess.Popen(["bash", "-ec", step["run"]], env=environ, cwd=job.workspace)


BEFORE_MEASURING = ("Start", "Plan", "Watch the pull request")


def run_steps(action, job, inputs, names=(*BEFORE_MEASURING, "Measure", "Publish", "Clean up")):
    return [start_step(action, job, name, inputs).wait() for name in names]


def test_a_regression_fails_the_job_and_leaves_the_runners_own_files(github, job, action):
    github.commit(PROJECT)
    opened = job(github.open_pull(tiny_library.SLOWER), http=True)
    inputs = SETUP | {"fail-on-regression": "true", "container-options": "--network none"}

    assert run_steps(action, opened, inputs) == [0, 0, 0, 0, 1, 0]
    (row,) = json.loads(Path(opened.outputs["report"]).read_text())["benchmarks"]
    assert row["metrics"]["time"]["verdict"] == "worse"
    assert "test_total" in opened.summary
    assert [path.name for path in opened.handover.iterdir()] == ["report"]
    assert {path.stat().st_uid for path in opened.temp.rglob("*")} == {os.getuid()}


def test_bases_build_is_kept_where_a_pull_request_cannot_write(
    github, job, action, tmp_path, capfd
):
    conftest = "import os\nassert not os.access(os.environ['DRPERF_BASE_BUILDS'], os.W_OK)"
    files = {"drperf.toml": 'build = "sh make.sh"', "make.sh": "echo > made"}
    github.commit(tiny_library.BASE | files | {"benchmarks/conftest.py": conftest})
    kept = []
    for _ in range(2):
        opened = job(github.open_pull(tiny_library.SLOWER), http=True)
        opened.environ["RUNNER_TOOL_CACHE"] = str(tmp_path)
        assert run_steps(action, opened, {}) == [0] * 6
        assert opened.outputs["conclusion"] == "fail"
        assert "Using an earlier build of base" in "".join(capfd.readouterr())
        kept.append({path: path.read_bytes() for path in tmp_path.glob("drperf/*/builds/*.zip")})
    assert len(kept[0]) == 1 and kept[1] == kept[0]


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"setup": "false"}, "The set-up command failed"),
        ({"packages": "--no-such-option"}, "check the inputs image and packages"),
        ({"container-options": "--no-such-option"}, "check the inputs gpus and container-options"),
    ],
    ids=["setup", "packages", "container-options"],
)
def test_a_bad_input_is_named_in_the_comment(github, job, action, inputs, reason):
    opened = job(github.open_pull(), http=True)
    assert run_steps(action, opened, inputs) == [0, 0, 0, 2, 0, 0]
    assert reason in github.reports()[0]
    assert opened.outputs["conclusion"] == "incomplete"


@pytest.fixture
def before_measuring():
    return ("Start", "Plan")


@pytest.fixture
def hanging(github, job, action, before_measuring):
    """A job whose benchmark has started and will not end, and its Measure step."""
    github.commit(tiny_library.BASE)
    hang = (
        "import os, time\nos.symlink('/etc/hostname', os.environ['DRPERF_DIR'] + '/results/link')\n"
        "time.sleep(900)"
    )
    opened = job(github.open_pull({"library.py": hang}), http=True)
    assert run_steps(action, opened, {}, before_measuring) == [0] * len(before_measuring)
    measuring = start_step(action, opened, "Measure", {})
    while measuring.poll() is None and not (opened.results / "link").is_symlink():
        time.sleep(0.1)
    return opened, measuring


def test_a_cancelled_job_leaves_no_container_and_no_link(github, action, hanging):
    opened, measuring = hanging
    measuring.send_signal(signal.SIGINT)
    assert measuring.wait() == 130
    assert containers() == []

    assert run_steps(action, opened, {}, ["Pack the results", "Publish"]) == [0, 0]
    assert not (opened.results / "link").is_symlink()
    assert opened.outputs["conclusion"] == "incomplete"
    assert "is measuring" not in github.reports()[0]


@pytest.mark.parametrize("before_measuring", [BEFORE_MEASURING], ids=["watched"])
def test_closing_the_pull_request_stops_its_benchmarks(github, action, hanging):
    opened, measuring = hanging
    github.close()
    assert measuring.wait(timeout=120) == 0

    assert run_steps(action, opened, {}, ["Publish", "Clean up"]) == [0, 0]
    assert "closed" in github.reports()[0]
    assert (github.check(), containers()) == ("cancelled", [])


def test_a_job_removes_a_killed_ones_container_and_spares_a_live_one(github, job, action, hanging):
    _, measuring = hanging
    assert run_steps(action, job(github.label("bug")), {}, ["Start"]) == [0]
    assert len(containers()) == 1

    measuring.kill()
    measuring.wait()
    assert len(containers()) == 1
    assert run_steps(action, job(github.label("docs")), {}, ["Start"]) == [0]
    assert containers() == []


def test_a_forks_result_is_relayed(github, job, action):
    theirs = job(github.open_pull(repository=FORK), GITHUB_TOKEN=READ_ONLY)
    theirs.step("plan")
    completed = github.run_event()
    github.upload(completed, "drperf.default.results1", {"run.json": theirs.run_json(2)})
    assert run_steps(action, job(completed, http=True), {}, ["Start", "Publish"]) == [0, 0]
    assert github.check() == "failure"
