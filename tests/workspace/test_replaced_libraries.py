"""Libraries that a side replaces: its own dependencies, or a project that the tools import."""

import subprocess
import sys
from pathlib import Path

import iniconfig
import pytest
from native_library import make_wheel, offline
from small_library import FAST, NO_PLUGINS, SLOW, findings, make_environment, snapshot, suite

from drperf.workspace.project.dependencies import changed_dependency_files, pip_arguments
from projects import compare, make_repo, write

REQUIRES = "[project]\nname = 'mylib'\nversion = '1'\ndependencies = ['{}']"


def bump(tmp_path, requirement):
    """The library is one that a fork server would load ahead of time."""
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
    repo = make_repo(tmp_path / "repo", files, head)
    outcome = compare(repo, "--python", python, env=offline(tmp_path))
    assert snapshot(tmp_path / "venv") == before
    return outcome


def test_a_slower_dependency_is_measured(tmp_path):
    outcome = bump(tmp_path, "mpmath>=99")
    assert findings(outcome) == {"test_mpmath": "worse"}, outcome.stdout
    assert "mpmath 1 on base and 99 on head" in outcome.report["notes"][0]
    assert outcome.report["changed_dependency_files"] == ["environment.yml"]


def test_a_dependency_that_does_not_exist_is_the_pull_requests_failure(tmp_path):
    outcome = bump(tmp_path, "mpmath>=100")
    assert findings(outcome) == {"test_mpmath": "new_failure"}
    assert "mpmath>=100" in outcome.rows["test_mpmath"]["failure"]["message"].splitlines()[0]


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


def test_a_project_that_pytest_and_a_pth_file_import_is_each_sides_own(tmp_path):
    package = Path(iniconfig.__file__).parent
    files = {f"src/iniconfig/{file.name}": file.read_text() for file in package.glob("*.py")}
    start = files["src/iniconfig/__init__.py"]
    base = {"src/iniconfig/__init__.py": start + FAST, "bench/test_it.py": suite("iniconfig")}
    repo = make_repo(tmp_path / "repo", files | base, {"src/iniconfig/__init__.py": start + SLOW})
    python = make_environment(tmp_path / "venv", {"z_early.pth": "import iniconfig"})
    outcome = compare(repo, "--python", python, env=NO_PLUGINS)
    assert findings(outcome) == {"test_iniconfig": "worse"}, outcome.stdout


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
