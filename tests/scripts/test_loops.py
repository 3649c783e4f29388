"""Training loops, a step at a time. Most name their `step`, and so start with no torch."""

import itertools
import random
from types import SimpleNamespace

import pytest

from drperf.judge.timing import judge_time
from drperf.measure.execute.turns import is_worth_more_steps
from drperf.model import TimeSample
from drperf.worker.scripts.step_ends import Cycle
from in_process import NO_DEADLINE, compare, executor, first_pair
from live_worker import bare_python
from projects import git, make_repo

ENGINE = """
    import time
    kept = []
    class Engine:
        def step(self):
            {}
"""
TRAIN = """
    import os, sys, time
    from engine import Engine
    time.sleep(0.05)
    if os.path.exists("out/checkpoint"):
        sys.exit()
    os.mkdir("out")
    engine = Engine()
    for step in range(int(sys.argv[1])):
        engine.step()
        open("out/checkpoint", "w").close()
"""
WAIT = "time.sleep(0.001)"


def loop(tmp_path, head, steps=10**6, **more):
    config = f'[[scripts]]\nrun = "train.py {steps}"\nstep = "engine:Engine.step"\n'
    files = {"train.py": TRAIN, "engine.py": ENGINE.format(WAIT), "drperf.toml": config, **more}
    return make_repo(tmp_path / "repo", files, {"engine.py": ENGINE.format(head)})


@pytest.fixture(scope="module")
def quickly(tmp_path_factory):
    return "--python", bare_python(tmp_path_factory.mktemp("python"))


@pytest.mark.parametrize("steps", [10**6, 6])
def test_a_slower_step_is_flagged_without_the_start_up(tmp_path, quickly, steps):
    repo = loop(tmp_path, "time.sleep(0.01)", steps)
    outcome = compare(repo, *quickly, explain=True)
    row = outcome.rows["step"]
    assert (outcome.status, row["id"], outcome.verdict("step")) == (1, "train.py::step", "worse")
    assert row["metrics"]["time"]["base"] < 0.02 and "first_call" not in row["metrics"]
    assert [row["explanation"]["places"][0][key] for key in ("file", "line")] == ["engine.py", 6]
    assert f"--script 'train.py {steps}'" in outcome.stdout
    assert "`train.py::step`" in (outcome.out / "comment.md").read_text()
    assert not git(repo, "status", "--porcelain", "--ignored")


def test_a_leak_shows_in_a_script_that_ends(tmp_path, quickly):
    repo = loop(tmp_path, f"{WAIT}; kept.append(b'x' * 50_000 + bytes(1))", 60)
    outcome = compare(repo, *quickly)
    assert outcome.verdict("step", "leak") == "worse"


def test_a_step_that_runs_out_of_memory_is_a_new_failure(tmp_path, quickly):
    outcome = compare(loop(tmp_path, "bytearray(2**50)"), *quickly)
    failure = outcome.rows["step"]["failure"]
    assert (outcome.status, failure["kind"], failure["location"]) == (1, "oom", "engine.py:6")


def test_a_change_that_stops_the_steps_does_not_pass(tmp_path, quickly):
    outcome = compare(loop(tmp_path, "raise SystemExit"), *quickly)
    assert (outcome.status, outcome.rows["step"]["status"]) == (1, "new_failure")


def test_the_script_itself_is_under_test_and_a_rule_can_name_it(tmp_path, quickly):
    script = "import time\ndef main():\n def work(): time.sleep({})\n while True: work()\nmain()\n"
    config = """
        parity = [{ benchmark = "trainer", baseline = "train", time = "2x" }]
        [[scripts]]
        name = "train"
        run = "-m app.plain"
        step = "app.plain:main.work"
        [[scripts]]
        name = "trainer"
        run = "python fancy.py"
        step = "fancy.py:main.work"
    """
    files = dict.fromkeys(["app/plain.py", "fancy.py"], script.format(0.002))
    files |= {"app/__init__.py": "", "drperf.toml": config}
    repo = make_repo(tmp_path / "repo", files, {"fancy.py": script.format(0.02)})
    rows = {row["id"]: row for row in compare(repo, *quickly).report["benchmarks"]}
    assert {name: next(iter(row["metrics"].values()))["verdict"] for name, row in rows.items()} == {
        "train::step": "unchanged",
        "trainer::step": "worse",
        "parity::trainer against train": "worse",
    }


BAD = {
    "silent": ("", "ends with no timing call and no step of an optimizer"),
    "gives_up": ("print('no data'); exit(3)", "exited with status 3. Its last output: no data"),
    "strict": ("import argparse; argparse.ArgumentParser().parse_args()", "arguments: --fast"),
    "asks": ("input('Go on?')", "waits for input"),
    "brief": ("def step(): ...\nstep(); step()", "no step left to time"),
    "idle": ("def step(): ...", "idle:step has never returned"),
    "other": ("def leap(): ...", "`step` names step, which other does not define"),
}


def test_a_script_that_cannot_be_measured_says_why(tmp_path, quickly):
    entries = (
        f'[[scripts]]\nrun = "{name}.py --fast"\n' + f'step = "{name}:step"\n' * ("def" in code)
        for name, (code, _) in BAD.items()
    )
    files = {f"{name}.py": code for name, (code, _) in BAD.items()}
    repo = make_repo(tmp_path / "repo", {**files, "drperf.toml": "".join(entries)}, {})
    outcome = compare(repo, *quickly)
    said = {row["id"]: row["failure"]["message"] for row in outcome.report["benchmarks"]}
    assert outcome.status == 2
    assert [name for name, (_, why) in BAD.items() if why not in said[f"{name}.py::step"]] == []


def test_one_script_that_never_steps_is_no_pass_beside_others(tmp_path, quickly):
    repo = loop(tmp_path, WAIT, **{"other.py": ""})
    outcome = compare(repo, *quickly, "--script", "train.py", "--script", "other.py")
    assert outcome.status == 2
    assert "other.py::step cannot be measured on either side" in outcome.report["problems"][0]


GAN = """
    import time, torch, lib
    class Noisy(torch.optim.SGD):
        def step(self): super().step()
    class Data(torch.utils.data.Dataset):
        def __len__(self): return 10**5
        def __getitem__(self, index): return lib.load()
    weight = torch.nn.Parameter(torch.ones(1))
    critic, generator = torch.optim.SGD([weight]), Noisy([weight])
    for index, batch in enumerate(torch.utils.data.DataLoader(Data(), num_workers=1), start=1):
        (weight * batch).sum().backward()
        if index % 2 == 0:  # two batches to a step of the critic, and two of those to a whole step
            critic.step()
        if index % 4 == 0:
            generator.step()
"""


def test_a_step_takes_every_optimizer_and_a_waiting_loader_does_not_work_ahead(tmp_path):
    lib = "import time\ndef load():\n    end = time.thread_time() + {}\n"
    lib += "    while time.thread_time() < end: pass\n    return 1.0\n"
    files = {"train.py": GAN, "lib.py": lib.format(0.002), "drperf.toml": 'scripts = ["train.py"]'}
    repo = make_repo(tmp_path / "repo", files, {"lib.py": lib.format(0.008)})
    with executor(repo) as runs:
        found = runs.run(first_pair("train.py::step"), NO_DEADLINE)
    assert found.pace.parallel and found.time.calls_per_block > 1
    # The loader's own work is a lower bound, however busy the machine is.
    assert sorted(found.time.head)[len(found.time.head) // 2] > 0.75 * 4 * 0.008


class Optimizer: ...


@pytest.mark.parametrize(
    ("order", "lengths"),
    [("a", {1}), ("ab", {2}), ("aaaaab", {6}), ("abbbbb", {6}), ("abcdefgh", {8})],
)
def test_a_step_is_one_cycle_of_the_optimizers(order, lengths):
    cycle, optimizers = Cycle(), {name: Optimizer() for name in order}
    ends = [at for at, name in enumerate(order * 9) if cycle.is_completed_by(optimizers[name])]
    assert {after - before for before, after in itertools.pairwise(ends[-6:])} == lengths


def test_an_optimizer_that_is_done_with_is_not_waited_for():
    cycle, first, second = Cycle(), Optimizer(), Optimizer()
    ends = [cycle.is_completed_by(each) for each in [first] * 5 + [second] * 40]
    assert all(ends[-15:])
    assert all(cycle.is_completed_by(Optimizer()) for cycle in [Cycle()] * 3)


@pytest.mark.parametrize(("step", "validation"), [(1.1, 1), (1, 1.5)])
def test_validation_hides_no_slower_step_and_counts_if_it_is_slower(step, validation):
    base = (*[0.01] * 63, 5.0)
    head = (*[0.01 * step] * 63, 5.0 * validation)
    samples = [TimeSample(base=base, head=head, long=True, in_steps=True)] * 6
    assert judge_time(samples, 0.03, 1).metric.verdict == "worse"


@pytest.mark.parametrize(
    ("noise", "steps", "more"), [(0.05, 100, False), (0.3, 100, True), (0.3, 500, False)]
)
def test_noisy_steps_are_taken_for_longer_but_not_for_ever(noise, steps, more):
    draw = random.Random(0)
    seconds = [[0.01 * draw.lognormvariate(0, noise) for _ in "bh"] for _ in range(steps)]
    rounds = [[SimpleNamespace(wall=each) for each in both] for both in seconds]
    assert is_worth_more_steps(rounds) == more


@pytest.mark.parametrize(("suite_size", "goes_on"), [(1, True), (20, False)])
def test_a_runs_only_row_is_not_given_up_after_a_minute(suite_size, goes_on):
    ratios = (0.9, 1.05, 0.92, 1.03, 0.98, 0.97)
    samples = [TimeSample(base=(0.01,) * 9, head=(0.01 * r,) * 9, cost=12) for r in ratios]
    found = judge_time(samples, 0.03, suite_size)
    assert (found.metric.verdict, bool(found.needs)) == ("inconclusive", goes_on)
