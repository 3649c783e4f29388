"""No benchmark that pytest-benchmark would run is missed, and each that is dropped is named."""

import pytest

from drperf.measure.plan.outcomes import Failed
from drperf.measure.plan.subjects import Listing, Suite
from drperf.model import Failure
from drperf.workspace.project.suite import find_suites
from in_process import compare, executor
from projects import make_repo, write

TEST = "def test_it(benchmark): benchmark(int)"
GATES = """
    import pytest

    def pytest_addoption(parser):
        parser.addoption("--with-timing", action="store_true")

    def pytest_collection_modifyitems(config, items):
        only, timing = map(config.getoption, ["--benchmark-only", "--with-timing"])
        dropped = {{"test_only": not only, "test_flag": not timing, "test_hook": {drops}}}
        items[:] = [item for item in items if not dropped.get(item.name)]
        for item in items:
            if "marked/" in item.nodeid:
                item.add_marker(pytest.mark.benchmark)

    collect_ignore = ["test_ignored.py"] if {drops} else []

    @pytest.fixture
    def late(request): return request.getfixturevalue("benchmark")
"""
TESTS = """
    import pytest

    def test_only(benchmark): ...
    def test_flag(benchmark): ...
    def test_hook(benchmark): ...
    def test_unwanted(benchmark): ...

    @pytest.mark.slow
    def test_slow(benchmark): ...

    def fetch(request, name): return request.getfixturevalue(name)
    def test_helper(request): fetch(request, "late")
    def test_late(late): ...
    def test_unit(request): fetch(request, "tmp_path")
"""
BASE = {
    "pytest.ini": "[pytest]\nmarkers = slow\naddopts = -m 'not slow' --ignore=bench/old",
    "bench/conftest.py": GATES.format(drops=False),
    "bench/test_a.py": TESTS,
    "bench/test_ignored.py": TEST,
    "bench/old/test_old.py": TEST,
    "bench/matmul.py": TEST,
    "bench/suite.py": "def time_wanted(): ...\ndef time_unwanted(): ...",
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    head = {"bench/conftest.py": GATES.format(drops=True)}
    repo = make_repo(tmp_path_factory.mktemp("gates") / "repo", BASE, head)
    with executor(repo, pytest_args=("--with-timing",), keyword="not unwanted") as running:
        return running.collect(together=True)


@pytest.mark.xdist_group("gates")
def test_gated_benchmarks_and_those_that_ask_late_are_found(suite):
    tests = (f"bench/test_a.py::test_{name}" for name in ("only", "flag", "helper", "late"))
    others = ("bench/matmul.py::test_it", "bench/suite.py::time_wanted")
    assert set(suite.head.benchmarks) == {*tests, *others}


@pytest.mark.xdist_group("gates")
def test_what_is_dropped_is_left_out_and_newly_skipped_if_base_runs_it(suite):
    rows = {name: suite.collected(name, "together").on_head for name in suite.names()}
    skipped = {name: skip.runs_on_base for name, skip in rows.items() if skip}
    assert skipped == {
        "bench/test_a.py::test_slow": False,
        "bench/test_a.py::test_hook": True,
        "bench/test_ignored.py::test_it": True,
    }
    unwanted = {"bench/test_a.py::test_unwanted", "bench/suite.py::time_unwanted"}
    assert set(suite.left_out) == {*skipped, *unwanted, "bench/old/test_old.py"}


def test_an_import_error_is_shown_where_a_conftest_marks_the_tests(tmp_path):
    broken = "import not_installed_anywhere\ndef test_a(): ..."
    files = {
        "tests/conftest.py": GATES.format(drops=False),
        "tests/marked/test_a.py": broken,
        "tests/unit/test_b.py": broken,
        "tests/unit/test_c.py": "def test_c(): ...",
        "tests/unit/test_named.py": broken,
    }
    suites = ("--suite", "tests", "--suite", "tests/unit/test_named.py")
    outcome = compare(make_repo(tmp_path / "repo", files, {}), *suites)
    assert set(outcome.rows) == {"tests/marked/test_a.py", "tests/unit/test_named.py"}
    assert (outcome.status, "not_installed_anywhere" in outcome.stdout) == (2, True)


def test_a_bad_argument_is_named_and_no_other_kind_of_benchmark_hides_it(tmp_path):
    files = {name: BASE[name] for name in ("bench/matmul.py", "bench/suite.py")}
    repo = make_repo(tmp_path / "repo", files, {})
    outcome = compare(repo, "--pytest-args=--typo", "-k", "not unwanted")
    message = outcome.rows["bench"]["failure"]["message"]
    assert message.endswith("unrecognized arguments: --typo; `pytest-args` is --typo")
    assert (outcome.status, outcome.report["left_out"]) == (2, ["bench/suite.py::time_unwanted"])


@pytest.mark.parametrize(
    ("others", "shown"),
    [({}, True), ({"benchmarks": {"b.py::test": None}}, False), ({"left_out": ("b.py",)}, False)],
)
def test_any_import_error_is_shown_where_there_would_be_no_benchmarks(others, shown):
    errors = {"a.py": Failed("head", Failure(kind="error", message="ImportError"))}
    side = Listing("head", errors=errors, bystanders=frozenset(errors), **others)
    assert ("a.py" in Suite(side, side, side, False, "tests").names()) == shown


WRAPPER = "import pytest\n@pytest.fixture({})\ndef timed(request, benchmark): ..."


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("def test_a(benchmark_weave): ...", {}),
        ("def test_a(request): request.getfixturevalue('benchmark')", {}),
        ("@mark.usefixtures('timed')\ndef test_a(): ...", {"conftest.py": WRAPPER.format("")}),
        ("def test_a(clock): ...", {"conftest.py": WRAPPER.format("name='clock'")}),
        ("def test_a(self): self.benchmark(int)", {"conftest.py": WRAPPER.format("autouse=True")}),
        ("from helpers import *\ndef test_a(timed): ...", {"helpers.py": WRAPPER.format("")}),
        (
            "def test_a(timed): ...",
            {"conftest.py": "pytest_plugins = ['own.kit']", "own/kit.py": WRAPPER.format("")},
        ),
    ],
)
def test_a_file_is_found_however_it_gets_the_fixture(tmp_path, text, others):
    files = {"tests/test_a.py": text, "tests/test_unit.py": "def test_a(request): ...", **others}
    write(tmp_path, {".git": "", **files})
    assert find_suites([tmp_path], []) == ("tests/test_a.py",)


def test_a_file_is_found_by_python_files(tmp_path):
    write(tmp_path, {"pytest.ini": "[pytest]\npython_files = check_*.py", "qa/check_a.py": TEST})
    assert find_suites([tmp_path], []) == ("qa/check_a.py",)
