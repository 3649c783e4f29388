"""A library whose pull request makes it five times slower, and environments to install it in."""

import hashlib
import json
import subprocess
import sysconfig
import venv
from pathlib import Path

from drperf.measure.workers.environment import common_environment, worker_environment
from projects import write


def library(size):
    return f"def work():\n    return sum(range({size}))\n"


FAST, SLOW = library(2000), library(10000)
TOTALS = {"base": sum(range(2000)), "head": sum(range(10000))}  # what `work` returns


def suite(*modules):
    """One benchmark for each module, named after its last part."""
    return "".join(
        f"def test_{module.rpartition('.')[2]}(benchmark):\n"
        f"    from {module} import work\n"
        f"    benchmark(work)\n"
        for module in modules
    )


BASE = {
    "mylib/__init__.py": "",
    "mylib/core.py": FAST,
    "benchmarks/test_it.py": suite("mylib.core"),
}
HEAD = {"mylib/core.py": SLOW}

# Starting pytest's plugins is most of a small run's time.
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


FINDER = """
    import importlib.machinery, sys

    class Finder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            if name.partition(".")[0] == {name!r}:
                folder = "/".join([{root!r}, *name.split(".")[:-1]])
                return importlib.machinery.PathFinder.find_spec(name, [folder])

    sys.meta_path.insert({position}, Finder)
"""


def finder(name, root, position):
    return FINDER.format(name=name, root=str(root), position=position)


def make_environment(path, files):
    """A virtual environment that sees our pytest, with `files` in its site-packages."""
    venv.create(path, symlinks=True)
    (site,) = path.glob("lib/*/site-packages")
    write(site, {"parent.pth": sysconfig.get_path("purelib"), **files})
    return path / "bin" / "python"


def assert_slowed(workspace, *modules):
    """In a worker's environment, base imports the fast `modules` and head the slow ones."""
    code = f"import importlib; print([importlib.import_module(m).work() for m in {modules!r}])"
    common = common_environment(workspace.origin, None, 1)
    for side, total in TOTALS.items():
        tree = workspace.tree(side, "head")
        assert tree.build_failure is None
        env = worker_environment(common, tree, workspace.origin, 0)
        printed = subprocess.check_output([workspace.python, "-c", code], cwd="/", env=env)
        assert json.loads(printed) == [total] * len(modules), side


def snapshot(folder):
    """Every path under `folder`, with its mode and content."""
    return {
        path: (path.lstat().st_mode, hashlib.sha256(_content(path)).hexdigest())
        for path in Path(folder).rglob("*")
    }


def _content(path):
    if path.is_symlink():
        return bytes(path.readlink())
    return path.read_bytes() if path.is_file() else b""


def findings(outcome):
    """Each row's time verdict, or its status when it was not compared."""
    assert (outcome.out / "report.json").exists(), outcome.stderr
    return {
        name: outcome.verdict(name) if row["status"] == "compared" else row["status"]
        for name, row in outcome.rows.items()
    }
