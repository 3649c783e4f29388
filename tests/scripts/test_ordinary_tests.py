"""A project with no benchmarks: what `init` proposes, what `list` shows, and a run of its tests."""

import contextlib
from unittest import mock

import pytest

from drperf.cli import main
from drperf.config import nearest_config
from drperf.impact.change import Change
from drperf.impact.sampling import Nearness
from drperf.measure import scheduler
from drperf.measure.execute import Executor
from drperf.measure.plan.attempts import Check
from drperf.measure.stops import OutOfTime
from in_process import compare, environment
from projects import make_repo, write

LIB = "import time\ndef slow(): {}\ndef same(): pass\ndef wrapper(): slow()\n"
TESTS = """
    import unittest, pytest, lib
    once = []
    @pytest.fixture
    def items(): return []
    def test_fresh(items, tmp_path, caplog):
        (tmp_path / "new").mkdir()
        items.append(lib.slow())
        assert len(items) == 1
    def test_only_once():
        once.append(lib.same())
        assert len(once) == 1
    class TestOld(unittest.TestCase):
        def setUp(self): self.items = []
        def test_same(self):
            self.items.append(lib.same())
            self.assertEqual(len(self.items), 1)
"""


def project(tmp_path, tests=TESTS, **more):
    files = {"lib.py": LIB.format("pass"), "tests/unit/test_lib.py": tests, **more}
    return make_repo(tmp_path / "repo", files, {"lib.py": LIB.format("time.sleep(0.02)")})


def run(repo, *args):
    with contextlib.chdir(repo), environment(), mock.patch("signal.signal"):
        return main(args)


def test_init_and_compare_find_a_slowdown_from_the_tests(tmp_path):
    more = {"tests/unit/test_audio.py": "import absent", "tests/e2e/test_x.py": "def test_x(): ..."}
    repo = project(tmp_path, **more)
    assert run(repo, "init") == 0
    assert (nearest_config(repo).tests, nearest_config(repo).budget) == (("tests/unit",), 300)
    outcome = compare(repo, "--threshold", "300%", "--untouched", "check")
    rows = {name: (row["status"], row["touched"]) for name, row in outcome.rows.items()}
    assert rows == {
        "test_fresh": ("compared", True),
        "test_only_once": ("compared", False),
        "TestOld::test_same": ("compared", False),
    }
    assert (outcome.status, outcome.verdict("test_fresh")) == (1, "worse")
    assert "--tests tests/unit/test_lib.py -k test_fresh" in outcome.stdout
    assert any("1 test file could not be imported" in each for each in outcome.report["warnings"])


def test_very_many_are_sampled_nearest_first_and_the_comment_says_so(tmp_path):
    many = "import lib, pytest\n@pytest.mark.parametrize('n', range(300))\n"
    many += "def test_far(n): lib.same()\ndef test_near(): lib.wrapper()\n"
    with mock.patch.object(scheduler, "_KEPT_TO_FINISH", 1):  # as if the time had gone at once
        outcome = compare(project(tmp_path, many), "--tests", "tests", "--budget", "200s")
    assert list(outcome.rows) == ["test_near"] and outcome.status == 1
    assert not outcome.report["problems"]
    assert "1 of 301 were taken" in (outcome.out / "comment.md").read_text()


@pytest.mark.parametrize(("on_base", "status"), [("pass", 2), ("time.sleep(999)", 0)])
def test_a_test_that_is_too_slow_is_dropped_only_if_it_is_on_base_too(tmp_path, on_base, status):
    tests = "import lib\ndef test_slow(): lib.slow()\ndef test_same(): lib.same()"
    files = {"lib.py": LIB.format(on_base), "test_lib.py": tests}
    head = LIB.format("time.sleep(999)").replace("same(): pass", "same(): return")
    repo = make_repo(tmp_path / "repo", files, {"lib.py": head})
    ran, deadlines = Executor.run, []

    def run_with_no_wait(executor, attempt, slot):
        """As if the slow side had used up its slot, and then the budget."""
        on_head = not isinstance(attempt, Check)
        if attempt.name.endswith("test_slow") and (on_head or on_base != "pass"):
            deadlines.append(slot.deadline)
            raise OutOfTime
        return ran(executor, attempt, slot)

    left = property(lambda _: -1 if len(deadlines) > 2 else 1000)
    with (
        mock.patch.object(Executor, "run", run_with_no_wait),
        mock.patch.object(scheduler.Scheduler, "_left", left),
    ):
        outcome = compare(repo, "--tests", ".", "--threshold", "300%")
    assert (outcome.status, "test_slow" in outcome.rows) == (status, bool(status))


def test_a_test_file_that_the_change_breaks_is_a_new_failure(tmp_path):
    files = {"lib.py": "def same(): ...", "test_a.py": "from lib import same\ndef test_a(): ..."}
    files["test_b.py"] = "def test_b(): ..."
    repo = make_repo(tmp_path / "repo", files, {"lib.py": ""})
    outcome = compare(repo, "--tests", ".", "--untouched", "skip")
    assert (outcome.status, outcome.rows["test_a"]["status"]) == (1, "new_failure")
    assert not any("could not be imported" in each for each in outcome.report["warnings"])


def test_the_nearest_files_and_a_spread_of_parameters_are_chosen(tmp_path):
    calls = {"far": "same", "near": "wrapper", "lib": "same"}
    tests = {f"test_{k}.py": f"import lib\ndef test_it(): lib.{v}()" for k, v in calls.items()}
    for side, body in (("base", "pass"), ("head", "time.sleep(1)")):
        write(tmp_path / side, {"lib.py": LIB.format(body), **tests})
    nearness = Nearness(Change(tmp_path / "base", tmp_path / "head", ["lib.py"]))
    sizes = dict.fromkeys(tests, 10)
    assert nearness.files_beyond(sizes, 30) == []
    assert nearness.files_beyond(sizes, 10) == ["test_lib.py", "test_far.py"]
    ids = [*(f"test_near.py::test_it[{n}]" for n in range(999)), "test_far.py::test_it"]
    order = list(nearness.of_tests(ids))
    assert 0 < order.index(ids[-1]) < 999 and order[:3] != ids[:3]


TRAIN = "import torch\nif __name__ == '__main__':\n    optimizer.step()\n"


def test_init_proposes_the_scripts_that_can_run_and_offers_the_rest(tmp_path):
    needy = TRAIN + "parser.add_argument('--data', required=True); init_process_group()"
    repo = project(
        tmp_path, **{"train.py": TRAIN, "tools/finetune.py": needy, "tools/__init__.py": ""}
    )
    assert run(repo, "init") == 0
    config, text = nearest_config(repo), (repo / "drperf.toml").read_text()
    assert ([each.run for each in config.scripts], config.tests) == (["train.py"], ())
    assert '# run = "-m tools.finetune --data ..."\n# processes = 2' in text
    assert '# tests = ["tests/unit"]' in text


def test_list_shows_what_is_taken_what_is_not_and_the_settings(tmp_path, capsys):
    files = {
        "benchmarks/test_a.py": "def test_one(benchmark): ...\ndef test_two(benchmark): ...",
        "benchmarks/test_b.py": "import absent\ndef test_b(benchmark): ...",
        "benchmarks/sweep.py": "import sys\nfor n in sys.argv[1]: do_bench(print)",
        "train.py": TRAIN,
        "drperf.toml": 'threshold = "7%"\n[[overrides]]\npattern = "one"\ntime = "20%"',
    }
    repo = project(tmp_path, **files)
    assert run(repo, "list", "-k", "not two") == 0
    taken, left_out, settings = capsys.readouterr().out.strip().split("\n\n")
    assert taken == "1 benchmark:\n  benchmarks/test_a.py::test_one"
    assert dict(line.strip().split(": ", 1) for line in left_out.splitlines()[1:]) == {
        "benchmarks/test_a.py::test_two": "-k does not select it.",
        "benchmarks/test_b.py": "It fails to load: ModuleNotFoundError: No module named 'absent'",
        "benchmarks/sweep.py": "It needs the argument sys.argv[1]. Give that in `scripts`.",
        "train.py": "It is not in `scripts`, which would measure its training loop.",
        "tests/unit": "Its ordinary tests are not in `tests`.",
    }
    assert {"  threshold = 7%", "  time for one = 20%", "  k = not two"} < {*settings.splitlines()}
    assert run(repo, "list", "-k", "nothing") == 2
