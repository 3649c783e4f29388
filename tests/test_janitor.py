"""What is cleared away after a controller that could not do it itself."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

NOBODY = 65534


def run(script, folder):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    env = os.environ | {"TMPDIR": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def wait_for(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def test_a_death_in_mid_write_leaves_the_old_file_and_no_other(tmp_path):
    script = """
        import pathlib, resource, signal
        from drperf import storage

        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
        storage.write_text(pathlib.Path("out/run.json"), "new" * 2**20)
    """
    saved = tmp_path / "out/run.json"
    saved.parent.mkdir()
    saved.write_text("old")
    assert run(script, tmp_path).returncode == -signal.SIGXFSZ
    assert saved.read_text()[:10] == "old"
    wait_for(lambda: list(saved.parent.iterdir()) == [saved])


def test_a_worker_that_has_lost_its_environment_is_still_ended(tmp_path):
    """Setting a process's title overwrites it."""
    script = """
        import dataclasses, os, pathlib
        from drperf.measure.workers.process import Process, execute

        def spawn(launch):
            return execute(["sh", "-c", "exec sleep 200"], dataclasses.replace(launch, env={}))

        worker = Process(spawn, {}, {}, pathlib.Path("/"), None)
        print(worker.pid, flush=True)
        os._exit(0)
    """
    pid = int(run(script, tmp_path).stdout)
    wait_for(lambda: not any(tmp_path.iterdir()))  # folders go after processes
    try:
        status = psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        status = psutil.STATUS_DEAD
    assert status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE)


def test_a_locked_folder_is_removed_without_roots_powers(tmp_path):
    script = f"""
        import os, pathlib
        from drperf.storage import janitor

        if os.getuid() == 0:
            os.setuid({NOBODY})
        pathlib.Path("made/locked/inside").mkdir(parents=True)
        os.chmod("made/locked", 0)
        janitor.remove(pathlib.Path("made"))
    """
    if os.getuid() == 0:
        try:
            os.chown(tmp_path, NOBODY, -1)
        except OSError:
            pytest.skip("this container has no user but root")
    done = run(script, tmp_path)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
