"""`drperf doctor`, on a PATH that holds only git and what a test puts there."""

import os
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
import tiny_library
from fake_github import REPOSITORY, Account, git

from drperf.cli import main

pytestmark = pytest.mark.usefixtures("real_git")


@pytest.fixture
def tools(tmp_path, monkeypatch, github):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("GITHUB_API_URL", github.api_url)
    monkeypatch.setattr("drperf.doctor.machine.read_gpus", list)
    monkeypatch.setattr("drperf.doctor.machine._CONTAINER_MARKS", [tmp_path / "dockerenv"])
    git(github.origin, "remote", "add", "origin", f"git@127.0.0.1:{REPOSITORY}.git")

    def install(name, script):
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def doctor(github, capsys):
    def run(python=sys.executable):
        """The exit status, and by subject each level with its observation and remedy."""
        capsys.readouterr()
        status = main(["doctor", "--repo", str(github.origin), "--python", python])
        lines = re.findall(r"^(\w+) +(.+?): (.*(?:\n +.*)?)", capsys.readouterr().out, re.M)
        assert all(level == "ok" or "\n" in text for level, _, text in lines), "no remedy"
        return status, {subject: f"{level} {text}" for level, subject, text in lines}

    return run


def test_a_good_set_up(server, github, tools, doctor, monkeypatch):
    github.commit(tiny_library.BASE)
    main(["init", "--repo", str(github.origin), "--action", "org/drperf@main"])
    tools("docker", "exit 1")
    tools("podman", "exit 0")
    tools("nvidia-ctk", "exit 0")
    tools("g++", "exit 0")
    tools("python", "echo Python 3.11")
    gpus = [SimpleNamespace(name="A card", driver="580.2")]
    monkeypatch.setattr("drperf.doctor.machine.read_gpus", lambda: gpus)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**36))
    github.accounts["personal"], github.roles["owner"] = Account("owner"), "admin"
    monkeypatch.setenv("GH_TOKEN", "personal")
    assert "require approval for all" in doctor("python")[1]["forks"]

    github.approval_policy = "all_external_contributors"
    status, found = doctor("python")
    assert (status, {text.split()[0] for text in found.values()}) == (0, {"ok"})
    assert (found["suite"], found["GPU"]) == ("ok benchmarks", "ok A card; driver 580.2")
    assert server.writes == []


def test_an_old_driver_gets_torchs_words_and_an_image(github, tools, doctor, monkeypatch):
    github.commit({"drperf.toml": "gpu = true"})
    gpus = [SimpleNamespace(name="A card", driver="550.54.15")]
    monkeypatch.setattr("drperf.doctor.machine.read_gpus", lambda: gpus)
    complain = "echo The NVIDIA driver is too old >&2; exit 1"
    tools("python", f'case "$3" in *cuda*) {complain}; esac; echo Python 3.11')

    _, found = doctor("python")
    assert re.match("warning .*needs 580 .*image: pytorch/.*cuda12", found["driver"], re.S)
    assert re.match("FAILED .*driver is too old.*image: pytorch/", found["torch"], re.S)


def test_every_fault_is_found_in_one_go(github, tools, doctor, monkeypatch, tmp_path):
    (tmp_path / "dockerenv").touch()
    github.commit({"drperf.toml": "gpu = true"})
    tools("docker", "echo permission denied >&2; exit 1")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**26))
    monkeypatch.setenv("GITHUB_TOKEN", "revoked")

    status, found = doctor()
    assert status == 2
    for subject, pattern in {
        "suite": "FAILED found no benchmark suite",
        "workflow": "warning .*drperf init",
        "container engine": "warning .*permission denied.*usermod",
        "GPU": "FAILED .*driver",
        "shared memory": "warning 64.0 MiB.*--shm-size",
        "compiler": r"warning .*g\+\+",
        "disk": "warning 64.0 MiB",
        "runner": "warning .*itself a container.*same path",
        "token": "FAILED .*wrong or has expired",
        "forks": "warning .*require approval",
    }.items():
        assert re.match(pattern, found[subject], re.S), found[subject]
    assert "revoked" not in str(found)


def test_a_bad_config_and_an_old_git(github, tools, doctor):
    github.commit({"drperf.toml": 'treshold = "5%"'})
    assert re.match("FAILED .*did you mean threshold", doctor()[1]["config"])

    tools("git", 'test "$1" = --version && echo git version 2.20.1')
    status, found = doctor()
    assert (status, found["git"].partition("\n")[0]) == (2, "FAILED git version 2.20.1 is too old")
    assert found["token"].startswith("warning GITHUB_TOKEN is not set")


@pytest.mark.parametrize(
    ("owner", "level"), [(REPOSITORY.split("/")[0], "ok"), ("other", "warning")]
)
def test_a_called_workflow_must_have_the_runners_owner(github, tools, doctor, owner, level):
    call = f"jobs:\n  perf:\n    uses: {owner}/drperf/.github/workflows/measure.yml@main\n"
    github.commit({".github/workflows/perf.yml": call})
    found = doctor()[1]["workflow"]
    assert (found.split()[0], "init --update" in found) == (level, level == "warning")
