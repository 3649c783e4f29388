"""A new metric's probe is one file, shown with a real worker from a copy of the package."""

import contextlib
import json
import os
import shutil
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path

import pytest

import drperf.worker
from drperf.measure.workers.process import Process, execute
from drperf.worker.channel import Orders
from projects import write

PROBES = {
    "items_made.py": """
        import sys
        from . import Probe

        class ItemsMade(Probe):
            def warmed_up(self):
                self._before = len(sys.modules["bench.work"].items)

            def figure(self, calls_made):
                return (len(sys.modules["bench.work"].items) - self._before) / calls_made

        PROBE = ItemsMade
    """,
    "not_finite.py": """
        from . import Probe

        class PROBE(Probe):
            def figure(self, calls_made): return float("inf")
    """,
    "no_probe.py": "",
}
SUITE = """
    items = []
    def time_three(): items.extend("abc")
    def time_one(): items.append("a")
    def peakmem_untimed(): items.append("a")
"""

pytestmark = pytest.mark.xdist_group("probes")


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Sends a request to the worker, and returns its reply."""
    home = tmp_path_factory.mktemp("probes")
    package = shutil.copytree(Path(drperf.worker.__file__).parent, home / "worker")
    write(package / "probes", PROBES)
    write(home, {"code/bench/work.py": SUITE})
    orders = {field.name: [] for field in fields(Orders)} | {
        "home": str(home),
        "checkout": str(home / "code"),
        "origin": str(home / "origin"),
        "sources": {"asv": [("bench", "bench")]},
        "keyword": None,
    }
    spawn = partial(execute, [sys.executable, package / "startup/drperf_launch.py", home / "pyc"])

    def receive():
        while (line := process.read_line(1)) is None:
            assert not process.ending, process.output()
        return json.loads(line)

    def ask(do, **request):
        process.send({"do": do, **request})
        return receive()

    with contextlib.closing(Process(spawn, orders, os.environ, home / "code", None)) as process:
        while receive()["event"] != "ready":
            pass
        yield ask


def test_a_trial_probe_is_found_and_gives_each_benchmark_its_figure(ask):
    for name, expected, keep in (("time_three", 3, True), ("time_one", 1, False)):
        ask("open", id=f"bench/work.py::{name}", following=None, weigh=False)
        ask("run", count=25, depth=0, keep=False)
        ask("run", count=4, depth=0, keep=keep)
        done = ask("close")
        assert (done["error"], done["figures"]) == (None, {"items_made": expected})
        assert done["peak"] > 0


def test_a_benchmark_that_is_not_timed_has_no_figure(ask):
    ask("open", id="bench/work.py::peakmem_untimed", following=None, weigh=False)
    done = ask("close")
    assert (done["error"], done["figures"]) == (None, {})
