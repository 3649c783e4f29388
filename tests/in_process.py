"""`drperf` and its stages in the test's own process, which has imported them already."""

import contextlib
import io
import math
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from drperf.cli import main
from drperf.config import nearest_config
from drperf.impact import impact_on
from drperf.measure.execute import Executor
from drperf.measure.execute.pairs import Slot
from drperf.measure.flags import Flags
from drperf.measure.plan import next_step
from drperf.measure.plan.history import Collected, History, Policy
from drperf.model import Settings, Thresholds
from drperf.report.progress_display import LogProgress
from drperf.workspace.build.install import InstallOptions
from drperf.workspace.checkouts import check_out_sides
from drperf.workspace.git import open_repository
from drperf.workspace.git.revisions import resolve_revisions
from drperf.workspace.prepare import prepare_workspace
from drperf.workspace.project.contents import find_contents
from projects import GROSS, Outcome

NO_DEADLINE = Slot(math.inf)


def environment(env=None):
    environ = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"}
    environ |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **dict(env or {})}
    return mock.patch.dict(os.environ, environ, clear=True)


def drperf(*args, out, cwd=".", env=None):
    with (
        contextlib.chdir(cwd),
        environment(env),
        mock.patch("tempfile.tempdir", None),  # so that TMPDIR is read again
        mock.patch("signal.signal"),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        status = main([*map(str, args), "--out", str(out)])
    errors = stderr.getvalue()
    assert "Traceback" not in errors and "internal error" not in errors, errors
    return Outcome(status, stdout.getvalue(), errors, out)


def compare(repo, *args, env=None, explain=False):
    """Profiling starts more workers and changes no verdict, so only tests of causes do it."""
    out, no_profiles = repo.parent / f"{repo.name}-out", mock.patch.object(Flags, "_explain")
    with contextlib.nullcontext() if explain else no_profiles:
        return drperf("compare", "--threshold", GROSS, *args, out=out, cwd=repo, env=env)


def check_out(path, base=None, head=None, *, exact_base=False, out=None):
    """Both sides, in a new folder beside the repository."""
    repo = open_repository(path)
    scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=path.parent))
    revisions = resolve_revisions(repo, base, head, exact_base=exact_base, out=out or scratch)
    return check_out_sides(repo, revisions, scratch)


def prepare(path, *revisions, python=sys.executable, suites=(), env=(), **options):
    """The workspace that `drperf compare` would measure in."""
    checkouts = check_out(path, *revisions)
    config = nearest_config(path).with_flags({"suite": suites or None})
    found = find_contents([checkouts.head, checkouts.base], config)
    options = InstallOptions(str(python), checkouts.scratch / "logs", **options)
    with mock.patch.dict(os.environ, env):
        return prepare_workspace(checkouts, found, (), options)


@contextlib.contextmanager
def executor(repo, env=None, **settings):
    """Runs attempts on `repo`'s pull request, with real workers. Its logs go beside `repo`."""
    with environment(env):
        progress = LogProgress(io.StringIO())
        workspace, chosen = prepare(repo), Settings(**settings)
        running = Executor(workspace, chosen, math.inf, repo.parent, progress, impact_on(workspace))
        with contextlib.closing(running):
            running.gpu.claim()
            yield running


def first_pair(name):
    return next_step(History(Collected(name)), Policy(Thresholds()))
