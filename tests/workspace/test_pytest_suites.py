"""Existing pytest-benchmark suites run unchanged, with the plugin and without it."""

import pytest
from small_library import BASE, HEAD, findings

from in_process import compare
from projects import make_repo

CONFTEST = """
    import pytest

    built = []

    def pytest_addoption(parser):
        parser.addoption("--device", default="unset")

    def pytest_generate_tests(metafunc):
        if "device" in metafunc.fixturenames:
            metafunc.parametrize("device", [metafunc.config.getoption("device")])

    @pytest.fixture(scope="session")
    def model():
        built.append(1)
        assert len(built) == 1, "the session fixture was built again"
        return "model"

    @pytest.fixture
    def timed(benchmark):
        return lambda function: benchmark(function)

    @pytest.fixture
    def no_gpu():
        pytest.skip("by a fixture")
"""

FORMS = """
    import time

    import pytest
    from mylib.core import work

    def test_call(benchmark, model):
        result = benchmark(lambda a, b: (work(), a, b), 1, b=model)
        assert result == (work(), 1, "model")
        assert 0 < benchmark.stats["min"] <= benchmark.stats.stats.max
        benchmark.extra_info["items"] = 1

    def test_decorator(benchmark, model):
        @benchmark
        def result():
            return work()

        assert result == work()

    def test_pedantic(benchmark, model):
        events = []

        def setup():
            events.append("setup")
            time.sleep(0.002)
            return ([1],), {}

        def target(items):
            events.append("call")
            work()
            return items.pop()

        def teardown(items):
            events.append("teardown")
            time.sleep(0.002)

        assert benchmark.pedantic(target, setup=setup, teardown=teardown, rounds=3) == 1
        assert events == ["setup", "call", "teardown"] * (len(events) // 3)

    @pytest.mark.benchmark(group="sizes")
    class TestGroup:
        @pytest.mark.parametrize("size", [3], ids=["a b::c"])
        def test_method(self, benchmark, model, size, device):
            assert benchmark.params == {"size": size, "device": "cpu"}
            assert benchmark.group == "sizes"
            assert benchmark.pedantic(lambda n: work() and n, (size,), iterations=4) == size

    def test_wrapped(timed, model):
        timed(work)

    def test_no_benchmark():
        raise AssertionError("ordinary tests do not run")
"""

SKIPS = """
    import pytest

    @pytest.mark.skip(reason="by a mark")
    def test_mark(benchmark, model): ...

    @pytest.mark.skipif(True, reason="by a condition")
    def test_condition(benchmark, model): ...

    def test_fixture(benchmark, model, no_gpu): ...

    def test_body(benchmark, model):
        pytest.skip("by the test")

    def test_import(benchmark, model):
        pytest.importorskip("not_installed_anywhere")

    @pytest.mark.xfail(reason="known")
    def test_xfail(benchmark, model):
        benchmark(lambda: 1 / 0)

    @pytest.mark.parametrize("size", [])
    def test_no_cases(benchmark, model, size): ...

    @pytest.mark.filterwarnings("ignore")
    def test_unused(benchmark, model): ...
"""

SKIPPED_MODULE = """
    import pytest

    pytest.skip("by the module", allow_module_level=True)

    def test_never(benchmark): ...
"""

ADDOPTS = "--device=cpu --strict-markers --strict-config -x -m 'not benchmark'"
PLUGIN_ADDOPTS = "--benchmark-skip --benchmark-disable -n 2 --cov=mylib --timeout=0.01"


@pytest.fixture(scope="module", params=["plugin", "no plugin"])
def outcome(request, tmp_path_factory):
    plugins = request.param == "plugin"
    files = BASE | {
        "pytest.ini": "[pytest]\nfilterwarnings = error\n"
        f"addopts = {ADDOPTS} {PLUGIN_ADDOPTS if plugins else ''}",
        "conftest.py": CONFTEST,
        "benchmarks/test_it.py": FORMS,
        "benchmarks/bench_skips.py": SKIPS,
        "benchmarks/test_module.py": SKIPPED_MODULE,
    }
    repo = make_repo(tmp_path_factory.mktemp("forms") / "repo", files, HEAD)
    return compare(repo, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "" if plugins else "1"})


@pytest.mark.xdist_group("forms")
def test_each_form_of_the_fixture_finds_the_slowdown(outcome):
    measured = {name: found for name, found in findings(outcome).items() if found != "skipped"}
    names = ["call", "decorator", "pedantic", "wrapped"]
    expected = [*(f"test_{name}" for name in names), "TestGroup::test_method[cpu-a b::c]"]
    assert measured == dict.fromkeys(expected, "worse")
    assert outcome.status == 1


@pytest.mark.xdist_group("forms")
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("test_mark", "by a mark"),
        ("test_condition", "by a condition"),
        ("test_fixture", "by a fixture"),
        ("test_body", "by the test"),
        ("test_import", "not_installed_anywhere"),
        ("test_xfail", "Expected to fail. known"),
        ("test_no_cases", "empty parameter set"),
        ("test_unused", "never calls"),
        ("benchmarks/test_module.py", "by the module"),
    ],
)
def test_a_skip_keeps_its_reason(outcome, name, reason):
    (row,) = (row for key, row in outcome.rows.items() if key.partition("[")[0] == name)
    assert row["status"] == "skipped"
    assert reason in row["note"]


@pytest.mark.parametrize(
    ("files", "status", "words"),
    [
        (
            {"benchmarks/conftest.py": "import pytest\npytest.importorskip('absent_gpu_library')"},
            "skipped",
            "absent_gpu_library",
        ),
        ({"pytest.ini": "[pytest]\naddopts = -m quick"}, "skipped", "-m 'quick'"),
        (
            {"pytest.ini": "[pytest]\naddopts = --benchmark-disable"},
            "broken_on_base",
            "unrecognized arguments: --benchmark-disable; install pytest-benchmark",
        ),
    ],
    ids=["conftest skips", "all deselected", "unknown option"],
)
def test_a_suite_that_cannot_run_says_why(tmp_path, files, status, words):
    outcome = compare(make_repo(tmp_path / "repo", BASE | files, HEAD))
    (row,) = outcome.rows.values()
    assert (outcome.status, row["status"]) == (2, status)
    assert words in (row["note"] or row["failure"]["message"])


def test_a_broken_module_that_uses_a_wrapper_fixture_is_a_failure(tmp_path):
    files = {
        "mylib.py": "def work(): ...",
        "tests/conftest.py": CONFTEST,
        "tests/test_speed.py": "from mylib import work\ndef test_wrapped(timed): timed(work)",
        "tests/test_unit.py": "from mylib import work\ndef test_unit(): work()",
    }
    repo = make_repo(tmp_path / "repo", files, {"mylib.py": ""})
    outcome = compare(repo)
    assert findings(outcome) == {"test_wrapped": "new_failure"}


def test_a_test_named_with_suite_may_be_missing_from_base(tmp_path):
    tests = BASE["benchmarks/test_it.py"] + "def test_new(benchmark): benchmark(int)\n"
    tests += "def test_core_again(benchmark): benchmark(int)\n"
    head = {"benchmarks/test_it.py": tests, "mylib/core.py": ""}
    repo = make_repo(tmp_path / "repo", BASE, head)
    flags = [f"--suite=benchmarks/test_it.py::test_{name}" for name in ("core", "new")]
    rows = compare(repo, *flags).rows
    statuses = {name: row["status"] for name, row in rows.items()}
    assert statuses == {"test_core": "new_failure", "test_new": "compared"}
