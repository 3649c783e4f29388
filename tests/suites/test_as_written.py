"""A test that passes under pytest-benchmark is measured, even if it can take no further calls."""

import pytest

from in_process import compare
from projects import make_repo

LIBRARY = "def work(): return sum(range({}))\nanswers = [{}]\ndef answer(): return {}"
SUITE = """
    import asyncio, lib, os, pytest
    from pytest_benchmark.fixture import BenchmarkFixture

    def test_one_round(benchmark):
        calls = []
        def call(): os._exit(1) if calls else calls.append(lib.work())
        benchmark.pedantic(call, setup=lambda: None, rounds=1)

    def test_counted(benchmark):
        calls = []
        options = {"rounds": 2, "iterations": 2, "warmup_rounds": 1}
        benchmark.pedantic(lambda: calls.append(lib.work()), **options)
        assert len(calls) == 7

    @pytest.fixture
    def items(): return [1]

    @pytest.mark.benchmark
    def test_marked(items): items.pop(), lib.work()

    async def handle(): return lib.work()

    def test_awaits(benchmark): assert asyncio.run(benchmark(lambda: handle())) == lib.work()

    def test_zips(benchmark):
        assert isinstance(benchmark(lambda: zip(map(lambda _: lib.work(), "a"), "b")), zip)

    class Logged(BenchmarkFixture):
        def pedantic(self, *args, **kwargs): return "logged", super().pedantic(*args, **kwargs)

    def test_subclass(benchmark):
        benchmark.__class__ = Logged
        codspeed_style = {"args": (1,), "setup": lambda n: None, "rounds": 3}
        assert benchmark.pedantic(lambda n: lib.work(), **codspeed_style) == ("logged", lib.work())

    @pytest.mark.benchmark
    def test_wrong(): lib.answer()
"""

pytestmark = pytest.mark.xdist_group("as written")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    base = {"lib.py": LIBRARY.format(50_000, 42, "answers[0]"), "bench/test_it.py": SUITE}
    head = {"lib.py": LIBRARY.format(500_000, 42, "answers.pop()")}
    repo = make_repo(tmp_path_factory.mktemp("written") / "repo", base, head)
    return compare(repo, "--threshold", "100%", env={"PYTEST_ADDOPTS": "-p benchmark"})


@pytest.mark.parametrize("name", ["one_round", "counted", "marked", "awaits", "zips", "subclass"])
def test_its_slowdown_is_flagged(outcome, name):
    assert (outcome.rows[f"test_{name}"]["status"], outcome.verdict(f"test_{name}")) == (
        "compared",
        "worse",
    )


def test_a_second_call_that_fails_only_on_head_is_a_new_failure(outcome):
    assert outcome.rows["test_wrong"]["status"] == "new_failure"


def test_the_report_names_those_that_were_started_again(outcome):
    (note,) = (note for note in outcome.report["notes"] if "as written" in note)
    named = {name for name in outcome.rows if f"::{name}" in note}
    assert named == {"test_counted", "test_marked", "test_awaits"}


def test_being_profiled_is_no_failure_of_a_test(tmp_path):
    suite = """
        import lib, pytest

        @pytest.mark.benchmark
        def test_marked(): lib.work()
    """
    base = {"lib.py": LIBRARY.format(50_000, 42, 42), "bench/test_it.py": suite}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": LIBRARY.format(500_000, 42, 42)})
    outcome = compare(repo, explain=True)
    assert outcome.rows["test_marked"]["explanation"]["places"]
    assert not [note for note in outcome.report["notes"] if "as written" in note]
