"""The worker runs in the user's interpreter, and the controller stays clear of torch."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from small_library import BASE, HEAD, findings

import drperf
from in_process import compare
from projects import make_repo, write

PACKAGE = Path(drperf.__file__).parent
WORKER = PACKAGE / "worker"


def imports(file):
    """Each import in `file`, as the number of leading dots and the top-level name."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, (node.module or "").partition(".")[0]


def test_the_worker_imports_only_itself_the_standard_library_and_the_users_tools():
    for file in WORKER.rglob("*.py"):
        ast.parse(file.read_text(), feature_version=(3, 9))
        for dots, name in imports(file):
            if dots:
                assert dots <= len(file.relative_to(WORKER).parts), file
            else:
                assert name in {*sys.stdlib_module_names, "pytest", "torch"}, file


def test_the_controller_never_imports_torch(tmp_path):
    for file in set(PACKAGE.rglob("*.py")) - set(WORKER.rglob("*.py")):
        assert (0, "torch") not in set(imports(file)), file
    repo = make_repo(tmp_path / "repo", BASE, HEAD)
    write(tmp_path, {"run.py": RUN_AND_LOOK})
    command = [sys.executable, tmp_path / "run.py", "compare", "--out", tmp_path / "out"]
    env = os.environ | {"VIRTUAL_ENV": sys.prefix, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=repo, env=env, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "1 []", done.stderr


RUN_AND_LOOK = """
    import sys
    from drperf.cli import main

    print(main(), [name for name in ("torch", "pytest") if name in sys.modules])
"""


def python(version, *, needs="sys"):
    """An interpreter of that version that can import `needs`, from PATH or pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for path in (shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")):
        command = [path, "-c", f"import {needs}"]
        if path and subprocess.run(command, capture_output=True).returncode == 0:
            return path
    return pytest.skip(f"no Python {version} that has {needs}")


def test_the_workers_modules_load_under_python_39():
    names = [f.stem for f in WORKER.glob("[!_]*.py") if (0, "pytest") not in set(imports(f))]
    code = "; ".join(f"import drperf.worker.{name}" for name in names)
    done = subprocess.run(
        [python("3.9"), "-B", "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_suite_is_measured_under_python_39(tmp_path):
    interpreter = python("3.9", needs="pytest")
    outcome = compare(make_repo(tmp_path / "repo", BASE, HEAD), "--python", interpreter)
    assert findings(outcome) == {"test_core": "worse"}
    assert outcome.report["machine"]["python"].startswith("3.9.")


@pytest.mark.parametrize("version", ["3.6", "3.8"])
def test_an_older_python_is_refused(tmp_path, version):
    outcome = compare(make_repo(tmp_path / "repo", BASE, HEAD), "--python", python(version))
    assert outcome.status == 2
    assert "3.9 or later" in outcome.stderr


THREAD_UNWINDS = """
import sys, threading
sys.path.insert(0, sys.argv[1])
from drperf.worker.footprints import Recorder
deep, go = threading.Event(), threading.Event()
def wait(depth): wait(depth - 1) if depth else (deep.set(), go.wait())
def run(): go.set(); thread.join()
thread = threading.Thread(target=wait, args=[20])
thread.start(); deep.wait()
recorder = Recorder(sys.argv[2])
recorder.start(); run()
print([name for _, name in recorder.stop()["functions"]["it.py"]])
"""


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_a_call_is_recorded_while_another_thread_returns_from_older_ones(tmp_path, version):
    write(tmp_path, {"it.py": THREAD_UNWINDS})
    command = [python(version), "-B", tmp_path / "it.py", PACKAGE.parent, tmp_path]
    assert "'run'" in subprocess.check_output(command, text=True)
