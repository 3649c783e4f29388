"""Comparing records of `torch.compile`, and weighing them against a trace."""

import pytest

from drperf.explain.compiled import CompileChanges, compare_compiled
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import Compiled, CompileEvent
from drperf.judge.cautions import worth_a_caution
from drperf.measure.plan.attempts import Profile
from drperf.measure.plan.compiling import with_compile_changes
from drperf.measure.plan.history import Collected, History
from drperf.measure.plan.outcomes import Measured, Pace, Profiled
from drperf.model import Explanation, Metric, Place
from in_process import first_pair
from projects import write

CODE = """\
def step(x):
    size = 8
    return model(x[:size])
def model(x):
    x = x.sin()
    return x.item()
fast = torch.compile(step, mode="reduce-overhead")
"""


def event(kind, line=None, **fields):
    lines = [("a.py", line)] if line else []
    return CompileEvent(**{"kind": kind, "entry": ("a.py", 4), "lines": lines} | fields)


GRAPH, BREAK, REST = event("graph", operations=2), event("break", 6, reason="item"), event("other")


@pytest.fixture
def compare(tmp_path):
    def compare(base, head, edit=("", ""), earlier=((), ())):
        write(tmp_path, {"base/a.py": CODE, "head/a.py": CODE.replace(*edit)})
        sources = Sources(tmp_path / "base", tmp_path / "head", ["a.py"])
        # torch compiles the rest of a function anew after each break.
        records = (
            Compiled(own=[*own, *(REST for e in own if e.kind == "break")], others=others)
            for own, others in zip((base, head), earlier, strict=True)
        )
        return compare_compiled(sources, *records)

    return compare


def named(changes):
    return [(place.kind, place.line) for place, *_ in changes.findings]


def test_a_break_that_has_moved_or_been_reworded_is_not_new(compare):
    moved = event("break", 3, reason="item")
    assert named(compare([GRAPH, BREAK], [GRAPH, moved], ("x.item()", "(x + 1).item()"))) == []


def test_of_two_breaks_with_one_reason_the_one_on_a_new_line_is_named(compare):
    new = event("break", 5, reason="item")
    changes = compare([GRAPH, BREAK], [GRAPH, BREAK, new, BREAK], ("x.sin()", "x * x.item()"))
    assert named(changes) == [("graph_break", 5)]
    assert (changes.counts[0].base, changes.counts[0].head) == (1, 2)


def test_a_guard_with_no_line_is_put_down_to_the_caller_whose_edit_reaches_it(compare):
    again = event("recompilation", callers=[("a.py", 3)], reason="size mismatch", seconds=2)
    changes = compare([GRAPH], [GRAPH, again, again], ("size = 8", "size = len(x) // 2"))
    assert named(changes) == [("recompilation", 3)]
    assert changes.findings[0].place.compile_time == 4


def test_cuda_graphs_that_go_without_a_word_are_put_down_to_the_edited_setting(compare):
    recorded = event("cuda_graphs", count=2)
    changes = compare([GRAPH, recorded], [GRAPH], ("reduce-overhead", "default"))
    assert named(changes) == [("cuda_graphs", 7)]
    assert changes.findings[0].place.changed == "function"
    assert named(compare([GRAPH, recorded], [GRAPH, event("cuda_graphs")])) == []


@pytest.mark.parametrize(("kernels", "expected"), [(5, [("kernels", 5)]), (1, [])])
def test_any_change_in_the_number_of_kernels_is_counted(compare, kernels, expected):
    base, head = ([GRAPH, event("kernels", count=count)] for count in (2, kernels))
    changes = compare(base, head, ("x.sin()", "x.cumsum(0)"))
    assert [(c.name, c.base, c.head) for c in changes.counts] == [("generated kernels", 2, kernels)]
    assert named(changes) == expected


def test_a_mended_break_is_no_finding(compare):
    inner = event("graph", entry=("a.py", 1), operations=2)
    whole, edit = event("graph", operations=4), ('head")', 'head", fullgraph=True)')
    assert named(compare([GRAPH, inner, BREAK], [whole], edit)) == []


def test_fewer_breaks_for_another_reason_are_no_finding(compare):
    one = event("break", 6, reason="tolist")
    assert named(compare([GRAPH, BREAK, event("break", 5, reason="item")], [GRAPH, one])) == []


def test_a_second_break_on_one_line_or_by_another_way_to_it_is_new(compare):
    for again in ({"column": 9}, {"lines": (("a.py", 3), ("a.py", 6))}):
        changes = compare([GRAPH, BREAK], [GRAPH, BREAK, BREAK.model_copy(update=again)])
        assert named(changes) == [("graph_break", 6)]


def test_a_break_that_another_benchmark_has_lost_hides_no_new_one(compare):
    mended = event("break", 2, reason="item", entry=("a.py", 1))
    assert named(compare([GRAPH], [GRAPH, BREAK], earlier=([mended], []))) == [("graph_break", 6)]


def test_a_break_at_a_functions_very_end_adds_no_frame_and_is_still_new(tmp_path):
    write(tmp_path, {"a.py": CODE})
    records = Compiled(own=[GRAPH]), Compiled(own=[GRAPH, BREAK])
    changes = compare_compiled(Sources(tmp_path, tmp_path, []), *records)
    assert named(changes) == [("graph_break", 6)]


def test_only_a_function_that_is_still_there_and_still_not_compiled_falls_back(compare):
    outer = event("graph", entry=("a.py", 1), operations=2)
    assert named(compare([outer], [outer], ("step", "train_step"))) == []
    assert named(compare([GRAPH], [outer], ("reduce-overhead", "default"))) == []
    assert named(compare([outer], [], earlier=([], [outer]))) == []  # now on import
    removed = ('torch.compile(step, mode="reduce-overhead")', "step")
    assert named(compare([outer, GRAPH], [GRAPH], removed)) == [("eager_fallback", 7)]


def test_a_later_parameter_gets_a_caution_for_recompiling_but_none_for_an_old_break(compare):
    before = [GRAPH, BREAK, REST]
    changes = compare([], [event("recompilation"), BREAK], earlier=(before, before))
    assert [place.kind for place in worth_a_caution(explained([changes]))] == ["recompilation"]


@pytest.mark.parametrize(
    "edit",
    [
        ("    size = 8", '    """Use torch.compile(step)."""\n    size = 8'),
        ("reduce-", "max-autotune"),
    ],
)
def test_a_break_is_not_put_down_to_words_or_to_a_setting_that_cannot_cause_it(compare, edit):
    line = 6 + edit[1].count("\n")
    assert named(compare([GRAPH], [GRAPH, event("break", line)], edit)) == [("graph_break", line)]


def explained(pairs, *traced, ran=None):
    pair = first_pair("it")
    history = History(Collected("it"))
    for changes in pairs:
        history = history.then(pair, Measured({}, compile_changes=changes))
    why = Explanation(places=traced) if traced else None
    if why:
        profile = Profile("it", pair.lineup, "time", Metric(unit="s", base=1, head=2), None, Pace())
        history = history.then(profile, Profiled(why, ran=ran, inside=traced))
    return with_compile_changes(why, history)


def elsewhere(share):
    facts = {"file": "b.py", "line": 9, "function": "other", "changed": "function"}
    return Place(metric="time", added=share, share=share, **facts)


def test_what_only_some_pairs_met_is_left_out(compare):
    chance = compare([GRAPH], [GRAPH, event("recompilation", 5)])
    assert explained([chance, CompileChanges(), CompileChanges()]) is None
    assert explained([chance, chance, CompileChanges()]).places[0].kind == "recompilation"


@pytest.mark.parametrize(("share", "order"), [(0.9, [9, 6]), (0.2, [6, 9])])
def test_a_break_comes_first_unless_a_line_explains_most_of_the_slowdown(compare, share, order):
    why = explained([compare([GRAPH], [GRAPH, BREAK])], elsewhere(share))
    assert [place.line for place in why.places] == order


def test_what_torch_adds_to_the_calling_line_is_not_an_edited_callers_doing(compare):
    changes = compare([GRAPH], [GRAPH, event("recompilation", 5, callers=[("a.py", 3)])])
    caller = elsewhere(1).model_copy(update={"file": "a.py", "line": 2, "function": "step"})
    for added, lines in ((1e-5, [5]), (1e-3, [2, 5])):
        why = explained([changes], caller.model_copy(update={"added": added}))
        assert [place.line for place in why.places] == lines


def test_a_dear_line_in_the_same_function_comes_before_a_cheap_break(compare):
    changes = compare([GRAPH], [GRAPH, BREAK])
    for line, expected in ((4, [(4, 0.9), (6, 0.1)]), (5, [(6, 1)])):
        dear = elsewhere(0.9).model_copy(update={"file": "a.py", "line": line, "function": "model"})
        assert [(p.line, round(p.share, 2)) for p in explained([changes], dear).places] == expected


def test_a_break_in_a_function_that_the_benchmark_never_runs_is_not_its_cause(compare):
    why = explained([compare([GRAPH], [GRAPH, BREAK])], elsewhere(0.3), ran={Key("b.py", "other")})
    assert [place.line for place in why.places] == [9]


def test_a_break_in_code_that_base_never_compiled_is_worth_no_caution(compare):
    assert worth_a_caution(explained([compare([], [GRAPH, BREAK])])) == ()
    assert worth_a_caution(explained([compare([GRAPH], [GRAPH, BREAK])]))
