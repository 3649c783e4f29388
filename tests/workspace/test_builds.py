"""Each side is built by itself, once, and a build that goes wrong is its side's failure."""

import shutil

import psutil
import pytest
from native_library import (
    NATIVE,
    SLOWER,
    count_builds,
    make_wheel,
    needs_compiler,
    offline,
)
from small_library import (
    BASE,
    FAST,
    HEAD,
    SLOW,
    assert_slowed,
    findings,
    make_environment,
    snapshot,
    suite,
)

from in_process import compare, prepare
from projects import commit, git, make_repo, write

LIBRARY = "libs/native"
BOTH_WORSE = {"test_inner": "worse", "test_outer": "worse"}


def in_folder(files):
    return {n if "benchmarks" in n else f"{LIBRARY}/{n}": text for n, text in files.items()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A monorepo whose pull request changes C alone. Its other project cannot be built."""
    top = tmp_path_factory.mktemp("built")
    unused = {"libs/other/setup.py": "raise SystemExit(1)\nsetup(ext_modules=[])"}
    repo = make_repo(top / "repo", in_folder(NATIVE) | unused, in_folder(SLOWER))
    # A stale copy, and what the user's own last build left.
    python = make_environment(top / "venv", {"outer.py": FAST})
    write(repo, {f"{LIBRARY}/build/lib.linux/outer.py": FAST})
    before = snapshot(repo), snapshot(top / "venv")
    outcome = compare(repo, "--python", python, env=offline(top))
    assert (snapshot(repo), snapshot(top / "venv")) == before
    return top, python, outcome


@needs_compiler
@pytest.mark.xdist_group("built")
def test_a_change_in_c_alone_is_measured(built):
    _, _, outcome = built
    assert findings(outcome) == BOTH_WORSE, outcome.stdout
    assert not outcome.report["uncommitted"]


@needs_compiler
@pytest.mark.xdist_group("built")
def test_a_compile_error_is_the_pull_requests_failure_and_base_comes_from_the_cache(built):
    top, python, _ = built
    repo = shutil.copytree(top / "repo", top / "broken")
    write(repo, {f"{LIBRARY}/csrc/inner.c": "\n\nint broken = undeclared_thing;\n"})
    before = count_builds(top)
    outcome = compare(repo, "--python", python, env=offline(top))
    assert outcome.status == 1, outcome.stdout
    assert set(findings(outcome).values()) == {"new_failure"}
    failure = outcome.rows["test_inner"]["failure"]
    headline, *tail = failure["message"].splitlines()
    assert headline.startswith("The build failed: csrc/inner.c:3:")
    assert "undeclared_thing" in headline
    assert "int broken" in "".join(tail)
    assert failure["location"] == f"{LIBRARY}/csrc/inner.c:3"
    assert "undeclared_thing" in (outcome.out / failure["log"]).read_text()
    assert "undeclared" in (outcome.out / "comment.md").read_text()
    assert count_builds(top) == before + 1


def with_command(base, head):
    files = BASE | {"drperf.toml": 'build = "sh make.sh"', "make.sh": base}
    return files, {"make.sh": head}


def test_a_hanging_build_is_stopped_with_its_children(tmp_path):
    hang = f"echo compiling kernels\nsleep 900 &\necho $! > {tmp_path}/pid\nwait"
    repo = make_repo(tmp_path / "repo", *with_command("true", hang))
    outcome = compare(repo, "--timeout", "2s", env=offline(tmp_path))
    assert findings(outcome) == {"test_core": "new_failure"}
    failure = outcome.rows["test_core"]["failure"]
    assert failure["kind"] == "timeout"
    assert failure["message"].endswith("\ncompiling kernels")
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_build_that_outlasts_the_budget_is_no_sides_failure(tmp_path):
    repo = make_repo(tmp_path / "repo", *with_command("sleep 900", "true"))
    outcome = compare(repo, "--budget", "1s", env=offline(tmp_path))
    assert outcome.status == 2
    assert "raise `budget`" in outcome.stderr


def test_a_build_that_fails_on_base_too_is_not_the_pull_requests_failure(tmp_path):
    repo = make_repo(tmp_path / "repo", *with_command("exit 1", "echo no nvcc; exit 1"))
    outcome = compare(repo, env=offline(tmp_path))
    assert outcome.status == 2
    assert set(findings(outcome).values()) == {"broken_on_base"}


BACKEND = """
import zipfile, pathlib

def build_wheel(folder, config_settings=None, metadata_directory=None):
    import only_the_user_has
    name = "mylib-7-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("mylib/core.py", pathlib.Path("core.in").read_text())
        metadata = "Metadata-Version: 2.1\\nName: mylib\\nVersion: 7"
        wheel.writestr("mylib-7.dist-info/METADATA", metadata)
        wheel.writestr("mylib-7.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("mylib-7.dist-info/RECORD", "")
    return name
"""


def test_a_build_gets_the_backend_that_the_user_lacks_and_sees_their_packages(tmp_path):
    make_wheel(tmp_path, "backend", "1", {"backend.py": BACKEND})
    files = {
        "pyproject.toml": "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'",
        "mylib/__init__.py": "",
        "core.in": FAST,
        "benchmarks/test_it.py": suite("mylib.core"),
    }
    repo = make_repo(tmp_path / "repo", files, {"core.in": SLOW, "optional.c": ""})
    python = make_environment(tmp_path / "venv", {"only_the_user_has.py": ""})
    before = snapshot(tmp_path / "venv")
    outcome = compare(repo, "--python", python, env=offline(tmp_path))
    assert findings(outcome) == {"test_core": "worse"}, outcome.stdout
    assert snapshot(tmp_path / "venv") == before
    assert "optional.c was not measured" in outcome.report["warnings"][0]


def test_a_version_file_is_written_where_its_backend_cannot_be_had(tmp_path):
    pyproject = """
        [build-system]
        requires = ["absent-backend", "hatch-vcs"]
        build-backend = "absent_backend"
        [project]
        name = "mylib"
        dynamic = ["version"]
        [tool.hatch.build.hooks.vcs]
        version-file = "mylib/_version.py"
    """
    check = "from ._version import __version__ as v\nassert v == '2.3' or v.startswith('2.4.dev1+')"
    repo = make_repo(
        tmp_path / "repo", BASE | {"pyproject.toml": pyproject, "mylib/__init__.py": check}, {}
    )
    git(repo, "tag", "v2.3")
    git(repo, "branch", "--force", "main", "HEAD")
    commit(repo, HEAD)
    workspace = prepare(repo, env=offline(tmp_path))
    assert_slowed(workspace, "mylib.core")
    assert "Both sides ran from source" in workspace.notes[0]
