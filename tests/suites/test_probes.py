"""A new metric's probe is one file, shown with a real worker from a copy of the package."""

import shutil
from contextlib import closing

import pytest

from live_worker import PACKAGE, LiveWorker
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
def worker(tmp_path_factory):
    home = tmp_path_factory.mktemp("probes")
    package = shutil.copytree(PACKAGE, home / "worker")
    write(package / "probes", PROBES)
    write(home, {"code/bench/work.py": SUITE})
    with closing(LiveWorker(home / "code", package)) as worker:
        yield worker


@pytest.mark.parametrize(
    ("name", "keep", "expected"), [("time_three", True, 3), ("time_one", False, 1)]
)
def test_a_trial_probe_is_found_and_gives_each_benchmark_its_figure(worker, name, keep, expected):
    worker.open(f"bench/work.py::{name}")
    worker.run(25)
    worker.run(4, keep=keep)  # with no result kept, the worker makes one more call
    done = worker.ask("close")
    assert (done["error"], done["figures"]) == (None, {"items_made": expected})
    assert done["peak"] > 0


def test_a_benchmark_that_is_not_timed_has_no_figure(worker):
    worker.open("bench/work.py::peakmem_untimed")
    done = worker.ask("close")
    assert (done["error"], done["figures"]) == (None, {})
