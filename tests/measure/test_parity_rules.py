import pytest
from outcomes import PASS, failed, passes, play

from drperf.config import Parity, load_config
from drperf.errors import DrPerfError
from drperf.judge import judge
from drperf.measure.plan.history import Rule
from drperf.measure.plan.subjects import resolve
from drperf.model import Measurement, MemorySample, Overhead, Run, Thresholds, TimeSample
from in_process import compare
from projects import make_repo

MIB = 2**20


def rule(**fields):
    return Parity(**{"benchmark": "trainer", "baseline": "loop", **fields}).rule


def overhead(ratio):
    time = TimeSample(base=(0.01,) * 20, head=(0.01 * ratio,) * 20)
    memory = MemorySample(base=100 * MIB, head=int(100 * MIB * ratio))
    return Overhead(time=(time,) * 10, memory=(memory,) * 3)


@pytest.mark.parametrize(
    "limit", [{"time": "20%"}, {"time": "1.2x"}, {"time": "2ms"}, {"memory": "20 MiB"}]
)
@pytest.mark.parametrize(
    ("base", "head", "status", "verdict"),
    [
        (1.1, 1.15, "compared", "unchanged"),
        (1.1, 1.5, "compared", "worse"),
        (1.2, 1.5, "compared", "worse"),
        (None, 1.5, "compared", "worse"),
        (1.4, 1.5, "broken_on_base", "inconclusive"),
        (1.5, 1.1, "compared", "better"),
    ],
)
def test_only_a_rule_that_the_change_breaks_fails_it(limit, base, head, status, verdict):
    sides = {side: overhead(ratio) for side, ratio in (("base", base), ("head", head)) if ratio}
    row = Measurement(id="parity::it", status="compared", parity=rule(**limit), overheads=sides)
    report = judge(Run(base="a" * 40, head="b" * 40, benchmarks=(row,)), Thresholds())
    (metric,) = report.benchmarks[0].metrics.values()
    assert (report.benchmarks[0].status, metric.verdict) == (status, verdict)
    assert (metric.base, metric.head) == (pytest.approx(base), pytest.approx(head))
    assert (report.conclusion == "fail") == (verdict == "worse")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ('baseline = "a"\ntime = "5%"', "compares 'a' with itself"),
        ('baseline = "b"', "needs a limit"),
        ('baseline = "b"\ntime = 1.1', "write 10%, 1.5x or 5ms"),
        ('baseline = "b"\ntiem = "5%"', "did you mean time"),
        ('time = "5%"', "parity.baseline"),
    ],
)
def test_a_bad_rule_is_a_config_error(fields, words):
    with pytest.raises(DrPerfError, match=words):
        load_config({"drperf.toml": f'[[parity]]\nbenchmark = "a"\n{fields}'.encode()}.get)


@pytest.mark.parametrize(
    ("benchmark_name", "words"),
    [("test_trianer", "did you mean test_trainer"), ("test_", "matches 3"), ("_loop", "itself")],
)
def test_a_rule_must_name_two_benchmarks(benchmark_name, words):
    ids = ["a.py::test_trainer", "a.py::test_trainer_2", "a.py::test_loop"]
    assert resolve(rule(benchmark="test_trainer", time="5%"), ids, partial_suite=False)
    with pytest.raises(DrPerfError, match=words):
        resolve(rule(benchmark=benchmark_name, time="5%"), ids, partial_suite=False)


def subject(*statuses, workload="head", **limits):
    rows = (Measurement(id=f"row {s}", status=s, workload=workload) for s in statuses)
    return Rule("parity::it", rule(**limits or {"time": "50%"}), rows=tuple(rows))


@pytest.mark.parametrize(("workload", "bases_files"), [("head", "head"), ("own", "base")])
def test_both_benchmarks_take_turns_in_heads_tree_and_then_in_bases(workload, bases_files):
    row, pairs = play(then=PASS, subject=subject("compared", workload=workload))
    assert list(dict.fromkeys(tuple(pair.lineup.parts.values()) for pair in pairs)) == [
        (("trainer", "head", "head"), ("loop", "head", "head")),
        (("trainer", "base", bases_files), ("loop", "base", bases_files)),
    ]
    assert (row.status, [len(side.time) for side in row.overheads.values()]) == ("compared", [3, 3])


@pytest.mark.parametrize(
    ("benchmarks", "status"),
    [("new_failure", "skipped"), ("skipped", "skipped"), ("removed", "unmeasured")],
)
def test_a_rule_is_not_run_if_one_of_its_benchmarks_was_not(benchmarks, status):
    assert play(subject=subject("compared", benchmarks))[0].status == status


@pytest.mark.parametrize(
    ("side", "benchmarks", "status"),
    [
        ("head", "added", "unmeasured"),
        ("base", "compared", "unmeasured"),
        ("base", "added", "compared"),
    ],
)
def test_a_rule_needs_both_sides_unless_its_benchmark_is_new(side, benchmarks, status):
    def answer(pair):
        return failed("head") if pair.lineup.head.code == side else PASS(pair)

    row, pairs = play(then=answer, subject=subject(benchmarks))
    assert (row.status, [pair.own_processes for pair in pairs[-2:]]) == (status, [False, True])


@pytest.mark.parametrize(
    ("metric", "status"), [("gpu_memory", "skipped"), ("memory", "unmeasured")]
)
def test_a_rule_with_no_figure_is_excused_only_on_the_gpu(metric, status):
    row, _ = play(then=passes(memory=(0, 0)), subject=subject("compared", **{metric: "5%"}))
    assert (row.status, row.note) == (status, f"There is no figure for {metric}.")


def test_a_rule_is_measured_on_both_sides_and_shown(tmp_path):
    config = """
        [[parity]]
        benchmark = "time_trainer"
        baseline = "time_loop"
        time = "3x"
        memory = "20MiB"
    """
    suite = """
        import lib
        def time_loop(): sum(range(5000))
        def time_trainer(): [sum(range(5000)) for _ in range(lib.STEPS)]
    """
    base = {"drperf.toml": config, "lib.py": "STEPS = 1", "benchmarks/it.py": suite}
    repo = make_repo(tmp_path / "repo", base, {"lib.py": "STEPS = 10"})
    outcome = compare(repo, "--threshold", "5000%")
    metrics = outcome.rows["time_trainer against time_loop"]["metrics"]
    time, memory = metrics["time_overhead"], metrics["memory_overhead"]
    assert (outcome.status, time["verdict"], memory["verdict"]) == (1, "worse", "unchanged")
    assert time["base"] < 3 < time["head"]
    comment = (outcome.out / "comment.md").read_text()
    assert "1 broken parity rule" in comment
    assert "Base keeps it" in comment
