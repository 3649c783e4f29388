"""The action keeps base's build where no pull request can write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny_library
from test_step_script import Runner

pytestmark = pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs a Linux runner")

INSIDE = "/run/drperf-base-builds"
# As the container that builds base: leaves an entry in the folder that it was given.
STORE = f"""#!/bin/bash
mount=$(tr '\\t' '\\n' <"$RUNNER_TEMP/calls" | grep ':{INSIDE}:z$' | tail -1)
head -c 100000 /dev/urandom >"${{mount%%:*}}/entry.zip"
"""


@pytest.fixture
def runner(tmp_path):
    runner = Runner(tmp_path / "my rünner")
    (tmp_path / "store").write_text(STORE)
    (tmp_path / "store").chmod(0o755)
    runner.environ |= {"RUNNER_TOOL_CACHE": str(tmp_path), "PYTHON": str(tmp_path / "store")}
    return runner


def mounts(runner, base="abc main", **variables):
    """What each container that runs a project's code gets of the kept builds."""
    (runner.temp / "calls").unlink(missing_ok=True)
    (runner.folder / "plan/builds").write_text(f"300000 {base}\n")
    assert runner.run("measure", **variables) == 0
    calls = runner.calls("--shm-size")
    return [[word for word in call if f":{INSIDE}" in word] for call in calls]


def test_only_bases_container_can_write_and_only_to_that_bases_folder(runner):
    (building,), (measuring,) = first = mounts(runner)
    folder = building.removesuffix(f":{INSIDE}:z")
    assert measuring == f"{folder}:{INSIDE}:ro,z"
    assert "results" not in str(runner.calls("build-base"))
    assert mounts(runner) == first
    assert mounts(runner, "abc stacked") != first
    assert Path(folder).exists()
    assert mounts(runner, "def main") != first
    assert not Path(folder).exists()  # to make room


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("--cpus 2 -v /data:/data:ro --mount type=bind,src=/a,dst=/a,readonly", True),
        ("--volume /data:/data:ro --volume /cache/7:/cache", False),
        ("-v/a:/a", False),
        ("--mount=type=volume,src=a,dst=/a,readonly=false", False),
        ("--privileged", False),
    ],
)
def test_nothing_is_kept_where_a_pull_request_could_reach_bases_container(runner, options, kept):
    assert (mounts(runner, INPUT_CONTAINER_OPTIONS=options) != [[]]) == kept


def test_a_build_that_leaves_nothing_is_tried_once_and_fails_no_job(runner):
    assert mounts(runner, PYTHON="false")[1:] == [[]]
    assert mounts(runner) == [[]]


BUILD = 'cat source >> "$BUILDS"; cp source made'
# Whatever a pull request's build can write to, it spoils.
SPOIL = 'for f in "$DRPERF_BASE_BUILDS"/* "$DRPERF_CACHE_DIR"/builds/*; do echo > "$f"; done'


@pytest.mark.usefixtures("real_git")
def test_a_pull_request_changes_nothing_for_the_next(github, job, tmp_path, monkeypatch):
    log, kept = tmp_path / "builds", tmp_path / "kept"
    monkeypatch.setenv("BUILDS", str(log))
    monkeypatch.setenv("DRPERF_CACHE_DIR", str(tmp_path / "cache"))
    config = 'k = "nothing"\nbuild = "sh make.sh"'
    github.commit(tiny_library.BASE | {"drperf.toml": config, "make.sh": BUILD, "source": "base "})

    def builds(event):
        """Who was built in each of the two containers."""
        started = job(event)
        started.step("plan")
        assert started.plan["base"] in (started.handover / "plan/builds").read_text()
        log.write_text("")
        chore = [sys.executable, "-m", "drperf.github.chores", "build-base"]
        given = {"DRPERF_DIR": str(started.handover), "DRPERF_BASE_BUILDS": str(kept)}
        subprocess.run(chore, env=os.environ | given, check=True)
        first, before = log.read_text(), {file: file.read_bytes() for file in kept.iterdir()}
        # A copy stands for the read-only mount.
        mount = shutil.copytree(kept, started.folder / "mount")
        monkeypatch.setenv("DRPERF_BASE_BUILDS", str(mount))
        started.step("measure")
        assert {file: file.read_bytes() for file in kept.iterdir()} == before
        return first.split(), log.read_text().removeprefix(first).split()

    hostile = {"make.sh": f"{BUILD}; {SPOIL}", "source": "head ", "drperf.toml": 'build = "false"'}
    assert builds(github.open_pull(hostile)) == (["base"], ["head"])
    assert builds(github.open_pull(tiny_library.SLOWER)) == ([], [])
