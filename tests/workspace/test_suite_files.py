"""Which files are the suite, and so run on both sides, and which are the code under test."""

import pytest
from small_library import FAST, SLOW, finder, findings, make_environment, suite

from drperf.workspace.project.suite import find_suites
from in_process import compare, prepare
from projects import git, make_repo, write

TEST = suite("mylib")
OWN_NAME = "def simple_encode(benchmark): ..."
WRAPPER = "@pytest.fixture\ndef timed(request, benchmark): ..."


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"benchmarks/ops/test_a.py": TEST, "tests/test_b.py": "def test_b(): ..."},
            ["benchmarks"],
        ),
        ({"bench/bench_a.py": TEST, "tests/perf/test_b.py": TEST}, ["bench", "tests/perf"]),
        ({"Benchmarks/test_a.py": TEST, "Benchmarks/perf/test_b.py": TEST}, ["Benchmarks"]),
        ({"tests/test_a.py": TEST, "tests/test_b.py": "cudnn.benchmark = 1"}, ["tests/test_a.py"]),
        ({"bench/test_a.py": TEST, "tests/test_b.py": TEST}, ["bench", "tests/test_b.py"]),
        ({"test_a.py": TEST, "examples/test_b.py": TEST, ".tox/test_c.py": TEST}, ["test_a.py"]),
        ({"test_a.py": "def test_a(\n  x=f(),  # (why)\n  benchmark=1\n): ..."}, None),
        ({"test_a.py": "def test_a(\n  x,  # (why)\n  benchmark  # it\n): ..."}, ["test_a.py"]),
        ({"conftest.py": WRAPPER, "test_a.py": "def test_a(timed): ..."}, ["test_a.py"]),
        ({"benchmarks/matmul.py": "def time_it(benchmark): ..."}, ["benchmarks"]),
        ({"my_bench.py": OWN_NAME}, None),
        ({"my_bench.py": OWN_NAME, "tox.ini": "python_functions =\n  a\n  s*_*"}, ["my_bench.py"]),
        ({"my_bench.py": OWN_NAME, "pytest.toml": 'python_functions = ["sim"]'}, ["my_bench.py"]),
        ({"mylib/benchmark.py": "def run(model, benchmark: bool): ..."}, None),
    ],
)
def test_the_suite_is_found(tmp_path, files, expected):
    write(tmp_path, files)
    if expected is None:
        with pytest.raises(Exception, match="found no benchmark suite"):
            find_suites([tmp_path], [])
    else:
        assert list(find_suites([tmp_path], [])) == expected


@pytest.mark.parametrize(
    ("named", "of_suite", "under_test"),
    [
        (
            [],
            "benchmarks/test_a.py benchmarks/util.py benchmarks/data/x.csv conftest.py",
            "mylib/__init__.py tests/conftest.py setup.py",
        ),
        ([], "bench/perf/test_a.py bench/util.py", "src/mylib/__init__.py"),
        (["bench/ops/test_a.py"], "bench/ops/test_a.py bench/util.py", "mylib.py"),
        (["."], "bench/test_a.py bench/util.py", "mylib/__init__.py mylib/perf/count.py"),
        (["speed"], "speed/test_a.py speed/util.py", "mylib/__init__.py"),
        ([], "test_a.py conftest.py", "mylib.py"),
        ([], "mylib/test_a.py", "mylib/__init__.py mylib/core.py"),
        ([], "mylib/benchmarks/test_a.py mylib/benchmarks/util.py", "mylib/__init__.py"),
        ([], "mylib/perf/test_a.py", "mylib/__init__.py mylib/perf/counters.py"),
        ([], "gpu_perf/tests/test_a.py gpu_perf/tests/util.py", "gpu_perf/__init__.py"),
        ([], "src/perf/test_a.py", "src/perf/__init__.py"),
        ([], "space/mylib/test_a.py", "space/mylib/__init__.py other.py"),
        ([], "scripts/test_a.py", "scripts/model.py setup.py"),
        (["libs/a"], "libs/a/test_a.py", "libs/a/setup.py libs/a/core.py other.py"),
    ],
)
def test_code_under_test_is_never_taken_for_the_suite(tmp_path, named, of_suite, under_test):
    base = {p: TEST if "test_a" in p else "" for p in f"{of_suite} {under_test}".split()}
    head = {path: f"{text}# changed" for path, text in base.items()}
    workspace = prepare(make_repo(tmp_path / "repo", base, head), suites=named)
    assert sorted(workspace.changed_benchmark_files) == sorted(of_suite.split())
    mixed = workspace.tree("base", "head").checkout
    assert [p for p in base if "# changed" in (mixed / p).read_text()] == of_suite.split()


def test_heads_suite_runs_on_both_sides_with_import_path_from_the_config(tmp_path):
    tests = """
        from sizes import REPEATS
        from mylib import same

        def test_same(benchmark):
            benchmark(lambda: [same.work() for _ in range(REPEATS)])
    """
    base = {
        "drperf.toml": "import-path = 'libs/a'",
        "libs/a/mylib/__init__.py": FAST,
        "libs/a/mylib/same.py": FAST,
        "benchmarks/sizes.py": "REPEATS = 1",
        "benchmarks/test_it.py": tests,
    }
    head = {
        "libs/a/mylib/__init__.py": SLOW,
        "benchmarks/sizes.py": "REPEATS = 10",
        "libs/a/mylib/new.py": FAST,
        "benchmarks/test_new.py": suite("mylib", "mylib.new"),
    }
    repo = make_repo(tmp_path / "repo", base, head)
    # An editable install, which would give base the module that only head has.
    files = {"a.pth": "import editable", "editable.py": finder("mylib", repo / "libs/a", 99)}
    outcome = compare(repo, "main", "pr", "--python", make_environment(tmp_path / "venv", files))
    assert [outcome.report[side] for side in ("base", "head")] == git(
        repo, "rev-parse", "main", "pr"
    ).split()
    assert (outcome.report["base_name"], outcome.report["uncommitted"]) == ("main", False)
    assert findings(outcome)["test_new"] == "added"
    assert findings(outcome)["test_mylib"] == "worse"
    assert findings(outcome)["test_same"] in ("unchanged", "inconclusive")
    changed = ["benchmarks/sizes.py", "benchmarks/test_new.py"]
    assert outcome.report["changed_benchmark_files"] == changed
