"""Each side imports its own checkout, whatever is installed, or there is no verdict."""

import json
import py_compile
import shutil
from pathlib import Path

import iniconfig
import pytest
from small_library import (
    BASE,
    FAST,
    HEAD,
    SLOW,
    TOTALS,
    assert_slowed,
    finder,
    findings,
    make_environment,
    snapshot,
    suite,
)

from in_process import compare, prepare
from projects import commit, git, make_repo, write

# Each is installed in its own way, as of head.
PACKAGES = {
    "regular": "src/regular",
    "by_pth": "src/by_pth",
    "by_finder": "by_finder",
    "in_front": "in_front",
    "by_variable": "plugins/by_variable",
    "by_conftest": "by_conftest",
    "space.in_src": "src/space/in_src",
    "flat_space.flat": "flat_space/flat",
    "shared.guest": "src/shared/guest",
    "renamed": "sources",
}
# `iniconfig` is also imported by pytest, and by a `.pth` file before any of our code runs.
MODULES = [*PACKAGES, "single", "iniconfig"]
SUBPROCESS = """
def test_child(benchmark):
    import subprocess
    code = "import datasets.utils, regular; print(regular.work())"
    total = subprocess.check_output(["python", "-c", code], cwd="/")
    from regular import work
    assert int(total) == work()
    from importlib.metadata import version
    assert version("my-lib") == {49995000: "2.0", 1999000: "1.0"}[work()]
    benchmark(work)
"""
METADATA = """
    [project]
    name = "my-lib"
    version = "{}"
    [tool.setuptools.package-dir]
    renamed = "sources"
"""
# Only head has `added`. Were base to find one, it would be an installed copy's.
NO_LEAKS = """
import importlib.util, pytest, regular

@pytest.fixture(autouse=True)
def no_leaks():
    on_head = regular.work() == 49995000
    for name in {names!r}:
        try:
            found = importlib.util.find_spec(name) is not None
        except ModuleNotFoundError:
            found = False
        assert found == on_head, name
"""
RECORD = """
import json, os

@pytest.fixture(autouse=True)
def record_what_is_imported():
    totals = {{name: importlib.import_module(name).work() for name in {modules!r}}}
    side = "base" if os.getcwd().endswith("/base-base/code") else "head"
    with open({file!r}, "a") as file:
        file.write(json.dumps([side, totals]) + "\\n")
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    top = tmp_path_factory.mktemp("installed")
    repo, other = top / "repo", top / "other"
    added = [*(f"{name}.added" for name in PACKAGES), "added", "flat_space.added"]
    base = {f"{folder}/__init__.py": FAST for folder in PACKAGES.values()} | {
        ".gitignore": ".venv",
        "single.py": FAST,
        "sitecustomize.py": "",
        "pyproject.toml": METADATA.format("1.0"),
        # Not a package of the project's, though it has the name of an installed one.
        "datasets/utils.py": "raise ImportError('a script')",
        "benchmarks/test_it.py": SUBPROCESS,
        "benchmarks/conftest.py": f"import sys, datasets.utils\nsys.path.insert(0, {str(other)!r})"
        + NO_LEAKS.format(names=added)
        + RECORD.format(modules=MODULES, file=str(top / "imported")),
    }
    package = Path(iniconfig.__file__).parent
    base |= {f"src/iniconfig/{file.name}": file.read_text() for file in package.glob("*.py")}
    start = base["src/iniconfig/__init__.py"]
    base["src/iniconfig/__init__.py"] = start + FAST
    head = {f"{folder}/__init__.py": SLOW for folder in PACKAGES.values()}
    head |= {f"{folder}/added.py": "" for folder in PACKAGES.values()}
    head |= {"single.py": SLOW, "added.py": "", "flat_space/added/__init__.py": ""}
    head["src/iniconfig/__init__.py"] = start + SLOW
    make_repo(repo, base, head | {"pyproject.toml": METADATA.format("2.0")})
    shutil.copytree(repo / "by_conftest", other / "by_conftest")
    files = {
        "single.py": SLOW,
        "added.py": "",
        "flat_space/added/__init__.py": "",
        "shared/__init__.py": "",
        "datasets/__init__.py": "",
        "datasets/utils.py": "",
        "my_lib-3.0.dist-info/METADATA": "Name: my-lib\nVersion: 3.0\n",
        "editable.pth": f"{repo / 'src'}\nimport last_finder\nimport first_finder\n",
        "z_early.pth": "import iniconfig",
        "last_finder.py": finder("by_finder", repo, 99),
        "first_finder.py": finder("in_front", repo, 0),
    }
    for name in ("regular", "space/in_src", "flat_space/flat", "shared/guest", "renamed"):
        files |= {f"{name}/__init__.py": SLOW, f"{name}/added.py": ""}
    python = make_environment(repo / ".venv", files)
    py_compile.compile(repo / "sitecustomize.py")  # as any Python would, with that PYTHONPATH
    before = snapshot(repo)
    env = {"PYTHONPATH": f"{repo}:plugins", "VIRTUAL_ENV": str(python.parents[1])}
    return compare(repo, env=env), before, snapshot(repo)


@pytest.mark.xdist_group("installed")
@pytest.mark.parametrize("module", MODULES)
def test_every_worker_imports_its_own_side_and_no_installed_copy(installed, module):
    outcome, _, _ = installed
    records = map(json.loads, outcome.out.with_name("imported").read_text().splitlines())
    assert {(side, totals[module]) for side, totals in records} == set(TOTALS.items())


@pytest.mark.xdist_group("installed")
def test_installed_copies_do_not_hide_the_slowdown_even_from_a_child_process(installed):
    outcome, _, _ = installed
    assert findings(outcome) == {"test_child": "worse"}, outcome.stdout


@pytest.mark.xdist_group("installed")
def test_the_checkout_and_its_environment_are_left_as_they_were(installed):
    _, before, after = installed
    assert before == after


def assert_refused(outcome, module):
    assert (outcome.status, outcome.report["conclusion"]) == (2, "incomplete"), outcome.stdout
    assert f"imported `{module}" in outcome.report["problems"][0]
    assert all(not row["metrics"] for row in outcome.rows.values())


def test_a_conftest_that_forces_another_copy_gets_no_verdict(tmp_path):
    other = tmp_path / "other"
    repo = make_repo(
        tmp_path / "repo", BASE | {"benchmarks/conftest.py": finder("mylib", other, 0)}, HEAD
    )
    shutil.copytree(repo / "mylib", other / "mylib")
    assert_refused(compare(repo), "mylib")


def test_an_import_error_that_another_copy_caused_is_not_the_pull_requests(tmp_path):
    other = tmp_path / "other"
    write(other, {"mylib/__init__.py": "", "mylib/core.py": FAST})
    head = {
        "mylib/core.py": FAST + "new = work\n",
        "benchmarks/test_new.py": "from mylib.core import new\n" + suite("mylib.core"),
    }
    base = BASE | {"benchmarks/conftest.py": finder("mylib", other, 0)}
    repo = make_repo(tmp_path / "repo", base, head)
    assert_refused(compare(repo, "--suite", "benchmarks/test_new.py"), "mylib")


def test_a_link_into_the_users_checkout_gets_no_verdict(tmp_path):
    files = {"code/core.py": FAST, "benchmarks/test_it.py": suite("core")}
    repo = make_repo(tmp_path / "repo", files, {})
    (repo / "core.py").symlink_to(repo / "code/core.py")
    git(repo, "branch", "--force", "main", commit(repo, {}))
    commit(repo, {"code/core.py": SLOW})
    assert_refused(compare(repo), "core")


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({"libs/a/core/__init__.py": FAST}, "libs/a/core/__init__.py"),
        ({"libs/a/core/__init__.py": FAST}, "libs/a/core/kernel.cu"),
        ({"libs/a/setup.py": "", "libs/a/src/core.py": FAST}, "libs/a/src/core.py"),
    ],
    ids=["package", "other source", "single module"],
)
def test_changed_code_in_an_unknown_folder_may_not_come_from_elsewhere(tmp_path, files, changed):
    files = files | {"benchmarks/test_it.py": suite("core")}
    repo = make_repo(tmp_path / "repo", files, {changed: SLOW})
    assert prepare(repo).changed_modules == ["core"]


def test_an_installed_copy_of_a_changed_submodule_gets_no_verdict(tmp_path):
    inner = make_repo(tmp_path / "inner", {"core/__init__.py": FAST}, {"core/__init__.py": SLOW})
    repo = make_repo(tmp_path / "repo", {"benchmarks/test_it.py": suite("core")}, {})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-b", "main", inner, "a/b")
    git(repo, "branch", "--force", "main", commit(repo, {}))
    git(repo / "a/b", "checkout", "pr")
    python = make_environment(tmp_path / "venv", {"core/__init__.py": FAST})
    assert_refused(compare(repo, "--python", python), "core")


def test_a_project_that_generates_files_is_built_for_each_side(tmp_path):
    setup = """
        from setuptools import setup
        version_file = "src/mylib/_version.py"
        open(version_file, "w").write("VERSION = '1'")
        setup(name="mylib", version="1", packages=["mylib"], package_dir={"": "src"})
    """
    files = {
        "setup.py": setup,
        "src/mylib/__init__.py": "from ._version import VERSION",
        "src/mylib/core.py": FAST,
        "benchmarks/test_it.py": suite("mylib.core"),
    }
    repo = make_repo(tmp_path / "repo", files, {"src/mylib/core.py": SLOW})
    before = snapshot(repo)
    workspace = prepare(repo, env={"PIP_NO_INDEX": "1"})
    assert_slowed(workspace, "mylib.core")
    assert snapshot(repo) == before
