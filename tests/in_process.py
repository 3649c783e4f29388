"""The runners of `projects`, in the test's own process, which has already imported `drperf`."""

import contextlib
import io
import os
from unittest import mock

from drperf.cli import main
from projects import GROSS, Outcome


def drperf(*args, out, cwd=".", env=None):
    environ = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"}
    environ |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})}
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, environ, clear=True),
        mock.patch("tempfile.tempdir", None),  # so that TMPDIR is read again
        mock.patch("signal.signal"),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        status = main([*map(str, args), "--out", str(out)])
    errors = stderr.getvalue()
    assert "Traceback" not in errors and "internal error" not in errors, errors
    return Outcome(status, stdout.getvalue(), errors, out)


def compare(repo, *args, env=None):
    out = repo.parent / f"{repo.name}-out"
    return drperf("compare", "--threshold", GROSS, *args, out=out, cwd=repo, env=env)
