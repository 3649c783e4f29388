"""A library whose pull request makes it five times slower, and environments to install it in."""

import hashlib
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from drperf.workspace.build.install import InstallOptions
from drperf.workspace.checkouts import check_out_sides
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import resolve_revisions
from drperf.workspace.prepare import prepare_workspace
from drperf.workspace.project.suite import find_suites
from projects import write


def library(size):
    return f"def work():\n    return sum(range({size}))\n"


FAST, SLOW = library(2000), library(10000)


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


def make_environment(path, files):
    """A virtual environment that sees our pytest, with `files` in its site-packages."""
    venv.create(path, symlinks=True)
    (site,) = path.glob("lib/*/site-packages")
    write(site, {"parent.pth": sysconfig.get_path("purelib"), **files})
    return path / "bin" / "python"


def check_out(path, base=None, head=None, *, exact_base=False):
    """Both sides, in a new folder beside the repository."""
    repo = open_repository(path)
    scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=path.parent))
    revisions = resolve_revisions(repo, base, head, exact_base=exact_base, out=scratch)
    return check_out_sides(repo, revisions, scratch)


def prepare(path, *revisions, python=sys.executable, suites=(), **options):
    """The workspace that `drperf compare` would measure in."""
    checkouts = check_out(path, *revisions)
    found = find_suites([checkouts.head, checkouts.base], suites)
    options = InstallOptions(str(python), checkouts.scratch / "logs", **options)
    return prepare_workspace(checkouts, found, (), options)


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
