"""Libraries that a side replaces with its own, and the fork server that must not load them."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from native_library import make_wheel, offline
from small_library import BASE, FAST, SLOW, findings, make_environment, snapshot, suite

from drperf.errors import DrPerfError
from drperf.workspace.project.dependencies import changed_dependency_files, pip_arguments
from in_process import compare, prepare
from projects import make_repo, write

REQUIRES = "[project]\nname = 'mylib'\nversion = '1'\ndependencies = ['{}']"


@contextmanager
def bump(tmp_path, requirement):
    """A pull request that changes a library which a fork server would load, and its Python."""
    files = {
        "drperf.toml": "install-dependencies = true",
        "pyproject.toml": REQUIRES.format("mpmath"),
        "benchmarks/test_it.py": "import mpmath\n" + suite("mpmath"),
        "environment.yml": "",
    }
    head = {"pyproject.toml": REQUIRES.format(requirement), "environment.yml": "name: changed"}
    installed = {
        "mpmath/__init__.py": FAST,
        "mpmath-1.dist-info/METADATA": "Name: mpmath\nVersion: 1\n",
        "mpmath-1.dist-info/RECORD": "mpmath/__init__.py,,\n",
    }
    python = make_environment(tmp_path / "venv", installed)
    make_wheel(tmp_path, "mpmath", "99", {"mpmath/__init__.py": SLOW})
    before = snapshot(tmp_path / "venv")
    yield make_repo(tmp_path / "repo", files, head), python
    assert snapshot(tmp_path / "venv") == before


def test_a_slower_dependency_is_measured(tmp_path):
    with bump(tmp_path, "mpmath>=99") as (repo, python):
        outcome = compare(repo, "--python", python, env=offline(tmp_path))
    assert findings(outcome) == {"test_mpmath": "worse"}, outcome.stdout
    assert "mpmath 1 on base and 99 on head" in outcome.report["notes"][0]
    assert outcome.report["changed_dependency_files"] == ["environment.yml"]


def test_a_dependency_that_does_not_exist_is_the_pull_requests_failure(tmp_path):
    with bump(tmp_path, "mpmath>=100") as (repo, python):
        workspace = prepare(repo, python=python, dependencies=True, env=offline(tmp_path))
    base, head = (workspace.tree(side, side).build_failure for side in ("base", "head"))
    assert base is None
    assert "mpmath>=100" in head.message.splitlines()[0]


def test_no_network_is_a_note_on_base_and_ends_the_run_on_head(tmp_path):
    # pip quotes a line that it cannot parse, so this stands for an index that is out of reach.
    unreachable = {"requirements.txt": "Max retries exceeded"}
    options = {"dependencies": True, "env": offline(tmp_path)}
    repo = make_repo(tmp_path / "repo", BASE, unreachable)
    with pytest.raises(DrPerfError, match="cannot reach the package index for head"):
        prepare(repo, **options)
    write(repo, {"requirements.txt": ""})
    workspace = prepare(repo, "pr", **options)
    assert workspace.notes[0].startswith("On base: The dependencies could not be installed: ")
    assert workspace.changed_dependency_files == ("requirements.txt",)
    assert not any(tree.build_failure for tree in workspace.trees.values())


def test_optional_and_locked_packages_are_installed_only_where_they_are_in_use(tmp_path):
    for side, version in (("base", 1), ("head", 2)):
        extras = f"cuda = ['unused>={version}', 'used>={version}']\nbench = ['tool>={version}']"
        lock = [f"[[package]]\nname = '{n}'\nversion = '{version}'\n" for n in ("locked", "far")]
        files = {
            "libs/a/pyproject.toml": f"[project.optional-dependencies]\n{extras}",
            "uv.lock": "".join(lock),
            "requirements/base.txt": f"x=={version}",
        }
        write(tmp_path / side, files)
    base, head = tmp_path / "base", tmp_path / "head"
    changed = changed_dependency_files(base, head, [*files, "a.txt"], ["libs/a"])
    assert sorted(changed) == sorted(files)
    arguments = pip_arguments(head, base, changed, ["libs/a"], {"used", "locked"})
    assert arguments == ["-r", "./requirements/base.txt", "used>=2", "tool>=2", "locked==2"]


SERVE = """
from drperf.worker.fork_server import serve

class Channel:
    def send(self, kind, usable):
        print(usable)
        raise SystemExit

serve(Channel(), ["library"], ["the_project"])
"""


@pytest.mark.parametrize(
    ("library", "usable"),
    [
        ("import json", True),
        ("try: import the_project\nexcept ImportError: pass", False),
        ("import importlib.metadata as m\nm.version('the-project')", False),
    ],
)
def test_workers_are_not_forked_once_a_library_has_looked_for_the_project(
    tmp_path, library, usable
):
    write(tmp_path, {"library.py": library, "the_project.py": "print('loaded')"})
    done = subprocess.run([sys.executable, "-c", SERVE], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [str(usable).encode()], done.stderr
