"""Real workers at little cost: one that a test talks to itself, and a Python that starts fast."""

import json
import sys
import venv
from dataclasses import fields
from functools import partial
from pathlib import Path

import drperf.worker
from drperf.measure.workers.process import Process, execute
from drperf.worker.channel import Orders
from drperf.workspace.interpreter import scrubbed_environment

PACKAGE = Path(drperf.worker.__file__).parent


def bare_python(folder):
    """An interpreter with no packages, and so no `.pth` files to run at each start."""
    venv.create(folder, symlinks=True)
    return folder / "bin/python"


class LiveWorker:
    """Loads the suite in `checkout`'s folder `bench`. Use it in `contextlib.closing`."""

    def __init__(self, checkout, package=PACKAGE, kind="asv"):
        home = checkout.parent
        orders = {field.name: [] for field in fields(Orders)} | {
            "home": str(home),
            "checkout": str(checkout),
            "origin": str(home / "origin"),
            "sources": {kind: [("bench", "bench")]},
            "keyword": None,
            "departures": {},
            "scripts": {},
        }
        command = [sys.executable, package / "startup/drperf_launch.py", home / "pyc"]
        env = scrubbed_environment() | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
        env["DRPERF_ROOTS"] = str(checkout)
        self.process = Process(partial(execute, command), orders, env, checkout, None)
        self.close = self.process.close

    def open(self, benchmark, *, weigh=False):
        return self.ask("open", id=benchmark, following=None, weigh=weigh)

    def run(self, count, *, keep=False):
        return self.ask("run", count=count, depth=0, keep=keep)

    def ask(self, do, **request):
        """The reply to a request. What the worker says as it loads the suite is passed over."""
        self.process.send({"do": do, **request})
        while True:
            if line := self.process.read_line(1):
                if (reply := json.loads(line))["event"] not in ("importing", "ready"):
                    return reply
            else:
                assert not self.process.ending, self.process.output()
