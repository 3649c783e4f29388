"""Which benchmarks a change edits, and what it does to Dr. Perf's own settings."""

import textwrap

import pytest

from drperf.config import folder_reader, load_config
from drperf.model import Command
from drperf.workspace.project.edited_settings import settings_warnings
from drperf.workspace.project.edits import Edits
from drperf.workspace.project.suite import find_suites
from in_process import compare
from projects import make_repo, write

TESTS, CONFTEST, HELPERS = "bench/test_it.py", "bench/conftest.py", "bench/helpers.py"
SIZES, ASV, SCRIPT, DATA = "bench/sizes.py", "bench/asv.py", "timers/ops.py", "bench/data/in.txt"
STAR, BY_NAME = "bench/test_star.py", "bench/test_by_name.py"
FILES = {
    TESTS: '''
        """Benchmarks."""
        import lib, pytest
        from pathlib import Path
        from helpers import build as make

        SIZE = 100  # items
        HERE = Path(__file__).parent

        @pytest.mark.parametrize("n", [1, 2])
        def test_own(benchmark, n):
            local = lib.work
            benchmark(local, n * SIZE)

        def test_fixture(benchmark, batch): benchmark(lib.work, batch)

        @pytest.mark.usefixtures("warm")
        def test_helper(benchmark): benchmark(lib.work, make())

        def test_data(benchmark): benchmark(lib.work, (HERE / "data" / "in.txt").read_text())

        class TestGroup:
            rounds = 3
            def test_one(self, benchmark): benchmark(lib.work, self.rounds)
            def test_two(self, benchmark): benchmark(lib.work, 22, lib.eval())
        # End
    ''',
    CONFTEST: """
        import pytest

        @pytest.fixture
        def width(): return 8

        @pytest.fixture(name="batch")
        def make_batch(width): return [0] * width

        @pytest.fixture
        def warm(): return True
        # End
    """,
    HELPERS: "import sizes\ndef build(): return sizes.LARGE\ndef unused(): return 1",
    STAR: "from .sizes import *\ndef test_star(benchmark): benchmark(int, LARGE)",
    BY_NAME: "import sizes\ndef test_by_name(benchmark, n): benchmark(int, getattr(sizes, n))",
    SIZES: "LARGE = 1000\nOTHER = 5",
    ASV: """
        import lib
        class Sort:
            def setup(self): self.items = [3] * 50
            def time_sort(self): lib.work(self.items)
            # Methods
        def time_sum(n): lib.work(n)
        time_sum.params = [10]
        # End
    """,
    SCRIPT: "def matmul(): return 1\nif __name__ == '__main__':\n    Timer('matmul()', n=64)",
    DATA: "many words",
    "bench/README.md": "How to run",
    "lib.py": "def work(n): return n",
}
IDS = {
    "own": f"{TESTS}::test_own[1]",
    **{name: f"{TESTS}::test_{name}" for name in ("fixture", "helper", "data")},
    **{name: f"{TESTS}::TestGroup::test_{name}" for name in ("one", "two")},
    "sort": f"{ASV}::Sort.time_sort",
    "sum": f"{ASV}::time_sum(10)",
    "star": f"{STAR}::test_star",
    "by_name": f"{BY_NAME}::test_by_name[LARGE]",
    "timer": f"{SCRIPT}::matmul[n=64]",
    "command": "command::train",
}
IN_FILE = "own fixture helper data one two"
IN_FOLDER = f"{IN_FILE} sort sum star by_name"
NEW = """
import json, lib.extra
from helpers import unused
from lib import work
local = list(range(9))
@pytest.fixture
def fresh(): return json.dumps(local)
def test_new(benchmark, fresh): benchmark(lib.extra.work, unused())
"""
AUTOUSE = "@pytest.fixture(autouse=True)\ndef fast(): lib.CACHE = True"


@pytest.mark.parametrize(
    ("file", "old", "new", "edited"),
    [
        (TESTS, "n * SIZE", "n", "own"),
        (TESTS, "SIZE = 100", "SIZE = 1", "own"),
        (TESTS, "# End", "SIZE = 1", "own"),
        (TESTS, "[1, 2]", "[1]", "own"),
        (TESTS, "def test_own(benchmark, n):", "def test_own(benchmark, n: int) -> None:", ""),
        (TESTS, "def test_fixture", "@pytest.mark.skip\ndef test_fixture", "fixture"),
        (TESTS, "build as make", "unused as make", "helper"),
        (TESTS, "work, 22", "work, 2", "two"),
        (TESTS, "rounds = 3", "rounds = 1", "one two"),
        (TESTS, "# End", "@pytest.fixture\ndef width(): return 1", "fixture"),
        (TESTS, "# End", "pytestmark = pytest.mark.skip", IN_FILE),
        (TESTS, "# End", "lib.CACHE = True", IN_FILE),
        (TESTS, "# End", "_ = lib.use_cache()", IN_FILE),
        (TESTS, "# End", "import lib.patches", IN_FILE),
        (TESTS, "# End", "def setup_function(): lib.warm()", IN_FILE),
        (TESTS, "# End", "def (", IN_FILE),
        (TESTS, "import lib, pytest", "import stub as lib, pytest", IN_FILE),
        (CONFTEST, "return 8", "return 1", "fixture"),
        (CONFTEST, "return True", "return False", "helper"),
        (CONFTEST, "# End", AUTOUSE, IN_FOLDER),
        (CONFTEST, "# End", "def pytest_runtest_setup(item): pytest.skip()", IN_FOLDER),
        ("conftest.py", "", "import os\nos.environ['FAST'] = '1'", f"{IN_FOLDER} timer"),
        (HELPERS, "sizes.LARGE", "1", "helper"),
        (SIZES, "1000", "10", "helper star by_name"),
        (SIZES, "OTHER = 5", "OTHER = 6", "by_name"),
        (DATA, "many", "few", "data"),
        (ASV, "* 50", "* 5", "sort"),
        (ASV, "[10]", "[10, 1]", "sum"),
        (ASV, "# End", "def setup(*_): lib.warm()", "sort sum"),
        (SCRIPT, "n=64", "n=8", "timer"),
        # Harmless:
        (TESTS, "# items", "# how many", ""),
        (TESTS, "Benchmarks.", "Our benchmarks.", ""),
        (TESTS, "    local =", '    """Why."""\n\n    local  =', ""),
        (TESTS, "# End", NEW, ""),
        (TESTS, "# End", "    def test_three(self, benchmark): benchmark(int)", ""),
        (TESTS, "# End", "class TestMore:\n    def test_one(self, benchmark): benchmark(id)", ""),
        (TESTS, "# End", "if __name__ == '__main__':\n    pytest.main()", ""),
        (CONFTEST, "# End", "import lib\n@pytest.fixture\ndef spare(): lib.work(2)", ""),
        (HELPERS, "return 1", "return 2", ""),
        (ASV, "# Methods", "def time_reverse(self): lib.work(1)", ""),
        (ASV, "# End", "def time_new(n): lib.work(n)\ntime_new.params = [1]", ""),
        (SCRIPT, "def matmul", "# Why\ndef matmul", ""),
        ("bench/README.md", "run", "read", ""),
        ("bench/data/new.txt", "", "for a new benchmark", ""),
        ("bench/test_more.py", "", "import lib\nlib.x = 1\ndef test_own(benchmark): ...", ""),
        ("lib.py", "return n", "return n + 0", ""),
    ],
)
def test_a_change_edits_the_benchmarks_that_may_use_it(tmp_path, file, old, new, edited):
    before = textwrap.dedent(FILES.get(file, ""))
    assert old in before
    write(tmp_path / "base", FILES)
    write(tmp_path / "head", FILES | {file: before.replace(old, new)})

    def of_suite(paths):
        return [path for path in paths if path != "lib.py"]

    edits = Edits(tmp_path / "base", tmp_path / "head", of_suite([file]), of_suite)
    assert [name for name, full in IDS.items() if full in edits] == edited.split()


@pytest.mark.parametrize(
    ("run", "file", "after", "edited"),
    [
        ("python bench/train.py --fast", "bench/train.py", "STEPS = 1", True),
        ("python -m bench.train", "bench/train.py", "STEPS = 1", True),
        ("sh ./bench_train.sh", "bench_train.sh", "STEPS = 1", True),
        ("python bench/train.py", "bench/train.py", "STEPS = 100  # enough", False),
        ("python bench/infer.py", "bench/train.py", "STEPS = 1", False),
        ("python train.py", "train.py", "STEPS = 1", False),
    ],
)
def test_a_command_is_edited_with_its_benchmark_script(tmp_path, run, file, after, edited):
    write(tmp_path, {f"base/{file}": "STEPS = 100", f"head/{file}": after})
    edits = Edits(tmp_path / "base", tmp_path / "head", [], list)
    assert bool(edits.of_commands([Command(name="train", run=run)], [file])) == edited


SUITE = "def test_it(benchmark): ..."
TRAIN = 'commands = { train = "python train.py" }'


@pytest.mark.parametrize(
    ("before", "after", "flags", "said"),
    [
        ("", 'threshold = "300%"', {}, ["used the new `threshold`."]),
        ("", 'k = "not it"', {}, ["used the new `k`."]),
        ("", 'suite = "bench/test_a.py"', {}, ["`suite`.", "no longer measure bench/test_b.py."]),
        (TRAIN, "", {}, ["`commands`.", "no longer measure command::train."]),
        (TRAIN, TRAIN.replace(".py", ".py --small"), {}, ["`commands`.", "edit command::train."]),
        ("threshold = [", 'threshold = "5%"', {}, ["`threshold`."]),
        ("", 'threshold = "300%"', {"threshold": "3%"}, []),
        ('threshold = "5%"', '# Why\nthreshold = "5 %"\nnotify = false', {}, []),
    ],
)
def test_a_change_to_the_settings_in_use_is_warned_of(tmp_path, before, after, flags, said):
    base, head = tmp_path / "base", tmp_path / "head"
    for top, config in ((base, before), (head, after)):
        write(top, {"drperf.toml": config, "bench/test_a.py": SUITE, "bench/test_b.py": SUITE})
    used = load_config(folder_reader(head)).with_flags(flags)
    warnings = settings_warnings(base, head, used, find_suites([head, base], used.suites))
    assert len(warnings) == len(said)
    assert all(map(str.endswith, warnings, said))


def test_a_real_run_names_what_the_change_does_to_the_suite(tmp_path):
    suite = """
        def time_kept(): sum(range(100))
        def time_shrunk(n): sum(range({size}))
        time_shrunk.params = [1, {other}]
        def time_{name}(): sum(range(100))
    """
    base = {"benchmarks/sums.py": suite.format(size=1000, other=2, name="old")}
    head = {"benchmarks/sums.py": suite.format(size=100, other=3, name="new")}
    outcome = compare(make_repo(tmp_path / "repo", base, head | {"drperf.toml": "threads = 1"}))
    assert [name for name, row in outcome.rows.items() if row["edited"]] == ["time_shrunk(1)"]
    visible = (outcome.out / "comment.md").read_text(encoding="utf-8").partition("<details>")[0]
    assert "**Removed:** `time_shrunk(2)`, `time_old`." in visible
    assert "**Edited:** `time_shrunk(1)`." in visible
    assert "used the new `threads`" in visible
