"""What pytest or a mock records of each call is the test's doing, and no leak of the project's."""

from contextlib import closing

import pytest

from live_worker import LiveWorker
from projects import write

SUITE = """
    import logging, warnings
    from unittest import mock

    kept = []
    def text(): return "x" * len(range(5000))

    def test_logs(benchmark): benchmark(lambda: logging.getLogger("lib").warning(text()))
    def test_warns(benchmark): benchmark(lambda: warnings.warn(text(), DeprecationWarning))
    def test_prints(benchmark, capsys): benchmark(lambda: print(text()))
    def test_mock(benchmark): benchmark(lambda callback: callback(text()), mock.Mock())
    def test_leaks(benchmark): benchmark(lambda: kept.append(text()))
"""


@pytest.mark.parametrize("name", ["logs", "warns", "prints", "mock", "leaks"])
def test_a_watch_counts_only_what_the_project_keeps(tmp_path, name):
    write(tmp_path, {"code/bench/test_it.py": SUITE})
    with closing(LiveWorker(tmp_path / "code", kind="pytest_kind")) as worker:
        worker.open(f"bench/test_it.py::test_{name}")
        stretches = [worker.ask("count_kept", count=50)["costs"]["leak"] for _ in range(2)]
    assert (stretches[-1]["amount"] > 1024) == (name == "leaks")
