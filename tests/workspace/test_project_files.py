"""What is read from packaging files, without running them."""

import subprocess
import sys
from importlib.metadata import distributions

import pytest

from drperf.workspace.build.from_source import install_from_source
from drperf.workspace.build.need import find_need
from drperf.workspace.project.monorepo import find_projects
from drperf.workspace.project.packaging_files import read_metadata
from projects import write

NAMED = "[project]\nname = 'my-lib'\nversion = '1.2'\n"
DYNAMIC = "[project]\nname = 'my-lib'\ndynamic = ['version']\n"
PLAIN_SETUP = "from setuptools import setup\nsetup(name='a', version='1')"


@pytest.mark.parametrize(
    ("files", "need"),
    [
        ({"pyproject.toml": NAMED + "dependencies = ['maturin']"}, None),
        ({"pyproject.toml": "[tool.bumpversion]\nversion_file = 'a'"}, None),
        ({"setup.py": PLAIN_SETUP + "\n# ext_modules=[]"}, None),
        ({"setup.py": "setup(ext_modules=[CUDAExtension('a', ['a.cu'])])"}, "compiles"),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'mesonpy'"}, "compiles"),
        ({"pyproject.toml": NAMED + "[[tool.setuptools.ext-modules]]\nname = 'a'"}, "compiles"),
        ({"pyproject.toml": NAMED + "[tool.hatch.build.hooks.custom]"}, "generates"),
        ({"pyproject.toml": NAMED + "[tool.poetry.build]\nscript = 'b.py'"}, "generates"),
        ({"pyproject.toml": NAMED, "setup.py": "setup(**helper.arguments())"}, "generates"),
        ({"setup.py": "open('a/version.py', 'w').write('')\n" + PLAIN_SETUP}, "generates"),
    ],
)
def test_only_projects_that_need_it_are_built(tmp_path, files, need):
    write(tmp_path, files)
    assert find_need(tmp_path, ["a.py"]) == need
    assert find_need(tmp_path, ["kernel.cu"]) == (need and "compiles")


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": NAMED},
        {"pyproject.toml": DYNAMIC, "src/my_lib/__init__.py": "__version__: str = '1.2'"},
        {"pyproject.toml": DYNAMIC + "[tool.hatch.version]\npath='v.py'", "v.py": "VERSION='1.2'"},
        {"setup.cfg": "[metadata]\nname = my-lib\nversion = file: v", "v": "1.2\n"},
        {"setup.py": "NAME = 'my-lib'\nsetup(name=NAME, version=read())", "version.txt": "1.2"},
        {"pyproject.toml": "[tool.poetry]\nname = 'my-lib'\nversion = '1.2'"},
    ],
)
def test_a_plain_project_gets_its_name_and_version(tmp_path, files):
    write(tmp_path, files | {"site/keep": ""})
    install_from_source(tmp_path, tmp_path / "site", sys.executable)
    (found,) = distributions(name="my_lib", path=[str(tmp_path / "site")])
    assert (found.name, found.version) == ("my-lib", "1.2")


def test_a_plain_project_gets_its_entry_points_requirements_and_scripts(tmp_path):
    setup = """
        setup(name="a", version="1", install_requires=["b>=2"], extras_require={"x": ["c"]},
              entry_points={"a.plugins": ["one = a:One"], "console_scripts": ["hi = this:s.strip"]})
    """
    write(tmp_path, {"setup.py": setup, "site/keep": ""})
    install_from_source(tmp_path, tmp_path / "site", sys.executable)
    (found,) = distributions(path=[str(tmp_path / "site")])
    assert found.requires == ["b>=2", 'c ; extra == "x"']
    assert found.entry_points.select(group="a.plugins")["one"].value == "a:One"
    assert b"Zen" in subprocess.run([tmp_path / "site/bin/hi"], capture_output=True).stdout


def test_poetrys_bounds_become_requirements(tmp_path):
    table = "python = '^3.9'\na = '^1.2'\nb = '^0.3.1'\nc = '~1.2.3'\nd = '*'\ne = {version = '2'}"
    write(tmp_path, {"pyproject.toml": f"[tool.poetry.dependencies]\n{table}"})
    expected = ("a>=1.2,==1.*", "b>=0.3.1,==0.3.*", "c>=1.2.3,==1.2.*", "d", "e==2")
    assert read_metadata(tmp_path).dependencies == expected


def test_a_monorepos_projects_are_those_that_the_suite_reaches_without_doubt(tmp_path):
    packages = {
        "libs/app/src/app": "from acme import (\n    core,\n)",
        "libs/core/acme/core": "",
        "libs/unused/acme/unused": "",
        "libs/one/twice": "",
        "libs/two/twice": "",
        "examples/demo/demo": "",
    }
    for package, text in packages.items():
        project = "/".join(package.split("/")[:2])
        write(tmp_path, {f"{package}/__init__.py": text, f"{project}/pyproject.toml": NAMED})
    write(tmp_path, {"bench/test_it.py": "import os, app.models as m, twice\nimport demo"})
    assert find_projects([tmp_path], ["bench"], []) == ["libs/app", "libs/core"]
    assert "libs/two" in find_projects([tmp_path], ["bench"], ["libs/two"])
