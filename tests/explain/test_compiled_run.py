"""Changes to compiled code, with real torch: what the workers record, and what a report says."""

from dataclasses import replace

import pytest

from drperf.github.display.texts import CheckMessage
from drperf.judge import judge
from drperf.measure.plan import row_so_far
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.history import Collected, History
from drperf.measure.plan.outcomes import Pace
from drperf.model import Metric, Run, Settings
from drperf.report.markdown import PullContext, render_comment
from in_process import NO_DEADLINE, executor, first_pair
from projects import make_repo

pytestmark = pytest.mark.xdist_group("compiled")

MARK = "  # culprit"
MODULE = """\
import torch
def helper(x):
    return x.cos()
@torch.compile(backend="eager")
def run(x, step):
    for _ in range(2):
        x = x.sin()
    return helper(x)
"""
RETURN = "    return helper(x)\n"
# By name: the kind of cause, and what the change replaces.
CHANGES = {
    "branch": ("graph_break", RETURN, f"    if x.sum() > 99:{MARK}\n        x = -x\n{RETURN}"),
    "inlined": ("graph_break", "x.cos()", f"x.cos() * x.max().item(){MARK}"),
    "loop": ("graph_break", "sin()\n", f"sin()\n        print(end=''){MARK}\n"),
    "disabled": ("graph_break", "def helper", f"@torch.compiler.disable{MARK}\ndef helper"),
    "guard": ("recompilation", RETURN, f"    x = x + len(step[:1] * 2){MARK}\n{RETURN}"),
    "limit": ("eager_fallback", RETURN, f"    x = x + len(step[:1] * 2){MARK}\n{RETURN}"),
    "removed": (
        "eager_fallback",
        '@torch.compile(backend="eager")\ndef run(x, step):',
        f"def run(x, step):{MARK}",
    ),
    "cpu": ("cuda_graphs", '"eager")', f'"cudagraphs"){MARK}'),
    "heavier": (
        None,
        "    return x.cos()",
        f"    x = x.repeat(999).sort().values{MARK}\n    return x.cos()",
    ),
    "innocent": (None, "x.cos()", "torch.cos(x)"),
}
SUITE = """
import itertools, torch, {modules}
x, few, many = torch.rand(64), itertools.cycle("abc"), itertools.cycle("abcdefghij")
"""
PULL = PullContext(7, "main", "https://example.invalid/o/r")


def head_of(name):
    _, old, new = CHANGES[name]
    return '"""Every line moves."""\n' + MODULE.replace(old, new)


def culprit(name):
    return f"{name}.py", head_of(name).partition(MARK)[0].count("\n") + 1


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """A report from one short pair of each benchmark, and the profiles of two of them."""
    suite = SUITE.format(modules=", ".join(CHANGES))
    for name in CHANGES:
        suite += f"def time_{name}(): {name}.run(x, next({'many' if name == 'limit' else 'few'}))\n"
    base = {f"{name}.py": MODULE for name in CHANGES} | {"bench/it.py": suite}
    head = {f"{name}.py": head_of(name) for name in CHANGES}
    repo = make_repo(tmp_path_factory.mktemp("compiled") / "repo", base, head)
    histories, profiles = {}, {}
    with executor(repo) as running:
        for name in CHANGES:
            pair = replace(first_pair(f"bench/it.py::time_{name}"), long=False, brief=True)
            histories[name] = History(Collected(pair.name)).then(
                pair, running.run(pair, NO_DEADLINE)
            )
        for name in ("branch", "heavier"):
            pair, outcome = histories[name].steps[0]
            time = Metric(unit="s", base=outcome.time.base[0], head=outcome.time.base[0] + 0.001)
            profile = Profile(pair.name, pair.lineup, "time", time, ("bench/it.py",), Pace(calls=1))
            profiles[name] = running.run(profile, NO_DEADLINE)
            histories[name] = histories[name].then(profile, profiles[name])
    rows = [row_so_far(each, first_pair(each.name)) for each in histories.values()]
    run = Run(base="a" * 40, head="b" * 40, benchmarks=rows, settings=Settings())
    return (
        dict(zip(CHANGES, judge(run, run.settings.thresholds).benchmarks, strict=True)),
        profiles,
        run,
    )


@pytest.mark.parametrize("name", [name for name in CHANGES if name != "innocent"])
def test_the_first_cause_has_the_right_kind_and_line(found, name):
    place = found[0][name].explanation.places[0]
    assert (place.kind, place.file, place.line) == (CHANGES[name][0], *culprit(name))


def test_an_edit_that_compiles_to_the_same_is_not_mentioned(found):
    assert (found[0]["innocent"].explanation, found[0]["innocent"].cautions) == (None, ())


def test_torchs_reasons_and_the_counts_are_given(found):
    why = {name: row.explanation for name, row in found[0].items()}
    assert why["branch"].places[0].reason == "Data-dependent branching"
    assert "cpu device" in why["cpu"].places[0].reason
    assert "`run` runs uncompiled" in why["loop"].places[0].remark
    assert "recompile limit, so each new case runs uncompiled" in why["limit"].places[0].remark
    (guard,) = why["guard"].places
    assert guard.reason.startswith("step == '") and guard.compile_time > 0
    counts = {count.name: (count.base, count.head) for count in why["guard"].counts}
    assert counts == {"compiled graphs": (1, 3), "recompilations": (0, 2)}


def test_profiling_compiles_nothing(found):
    """Its workers' record runs to their end, and is that of the workers that were timed."""
    rows, profiles, _ = found
    timed = [count for count in rows["branch"].explanation.counts if not count.per_call]
    assert list(profiles["branch"].compile_changes.counts) == timed
    assert [(count.base, count.head) for count in timed] == [(0, 1), (1, 2)]
    assert any("run (branch.py)" in stack.frames for stack in profiles["branch"].stacks)
    assert profiles["heavier"].explanation.ran_changed_code
    assert profiles["heavier"].compile_changes == ((), ())  # its workers had profiled the other


@pytest.mark.parametrize("name", ["branch", "guard", "limit", "cpu"])
@pytest.mark.parametrize(("verdict", "level"), [("worse", "warning"), ("unchanged", "notice")])
def test_each_kind_is_in_the_comment_and_on_its_line_of_the_diff(found, name, verdict, level):
    (row,) = (row for row in found[2].benchmarks if row.id.endswith(name))
    slower = 3 if verdict == "worse" else 1
    sample = row.time[0].model_copy(update={"base": (1.0,) * 8, "head": (float(slower),) * 8})
    row = row.model_copy(update={"time": (sample,) * 8, "memory": (), "costs": {}})
    report = judge(found[2].model_copy(update={"benchmarks": (row,)}), Settings().thresholds)
    assert report.conclusion == ("fail" if verdict == "worse" else "pass")
    visible = render_comment(report, PULL).partition("<details>")[0]
    assert "{}:{}".format(*culprit(name)) in visible
    assert visible.count(row.explanation.places[0].title) == 1
    (mark,) = CheckMessage.of_report(report, PULL).annotations
    assert (mark["path"], mark["start_line"], mark["annotation_level"]) == (*culprit(name), level)
    assert row.explanation.places[0].reason in mark["message"]
