"""A suite that freezes time does not freeze the worker's."""

import re
from contextlib import closing

from live_worker import PACKAGE, LiveWorker
from projects import write

# As freezegun does: in `time`, and wherever a module holds one of its functions.
FREEZE = """
import sys, time
clocks = [getattr(time, name) for name in ("perf_counter", "process_time", "thread_time")]
for module in list(sys.modules.values()):
    for name, value in list(getattr(module, "__dict__", {}).items()):
        if any(value is clock for clock in clocks):
            setattr(module, name, lambda: 1.0)
"""
SUITE = f"""
{FREEZE}
def time_nap(): time.sleep(0.01)
def timeraw_nap(): return "time.sleep(0.01)", {FREEZE!r}
"""


def test_a_frozen_clock_does_not_reach_the_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("DRPERF_ROOTS", str(tmp_path / "code"))
    write(tmp_path, {"code/bench/work.py": SUITE})
    with closing(LiveWorker(tmp_path / "code")) as worker:
        for name in ("time_nap", "timeraw_nap"):
            worker.open(f"bench/work.py::{name}")
            block = worker.run(1)
            assert min(block["wall"], block["elapsed"]) >= 0.01
            assert worker.ask("close")["error"] is None


def test_no_other_module_of_the_worker_imports_a_clock():
    imports = re.compile(r"(?m)^\s*(from|import) (time|timeit|datetime)\b")
    assert [file.name for file in PACKAGE.rglob("*.py") if imports.search(file.read_text())] == []
