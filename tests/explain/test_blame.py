"""Sharing out a slowdown, on made-up traces."""

import random

import pytest

from drperf.explain.slowdown import blame_slowdown
from drperf.explain.sources import Key, Sources
from drperf.explain.traces import TracedFunction, Traces
from drperf.model import Metric
from projects import write

BASE = {
    "a.py": "def outer():\n    inner()\n",
    "b.py": "def inner():\n    leaf()\n",
    "c.py": "def leaf():\n    pass\n",
}
EDITED_OUTER = {"a.py": "def outer():\n    inner(2)\n"}
EDITED_INNER = {"b.py": "def inner():\n    leaf(2)\n"}


def chain(*levels):
    """Each level is a file, its calls and its own seconds, and calls the next."""
    root = TracedFunction(parent=0, file="", line=0, called_at=0, calls=1, lines={})
    return [root] + [
        TracedFunction(parent=i, file=file, line=1, called_at=2, calls=calls, lines={2: seconds})
        for i, (file, calls, seconds) in enumerate(levels)
    ]


def traces(own, threads=None):
    return Traces(own=own, threads=threads or chain(), processes=chain())


def three_files(tmp_path, changes):
    write(tmp_path / "base", BASE)
    write(tmp_path / "head", BASE)
    write(tmp_path / "head", changes)
    return Sources(tmp_path / "base", tmp_path / "head", list(changes))


def blamed(tmp_path, changes, *heads, measured=9):
    base = traces(chain(("a.py", 1, 1), ("b.py", 1, 1), ("c.py", 1, 1)))
    rounds = [(base, traces(chain(*head))) for head in heads]
    time = Metric(unit="s", base=3, head=3 + measured)
    return blame_slowdown(three_files(tmp_path, changes), rounds, time)


def places(*args):
    return [(place.file, place.changed) for place in blamed(*args).places]


def test_more_calls_are_the_callers_doing_even_if_the_callee_was_edited(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 10, 10), ("c.py", 10, 10)]
    assert places(tmp_path, EDITED_OUTER | EDITED_INNER, head) == [("a.py", "function")]


def test_a_dearer_callee_is_not_its_edited_callers_doing(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 1, 10), ("c.py", 1, 1)]
    assert places(tmp_path, EDITED_OUTER | EDITED_INNER, head) == [("b.py", "function")]


def test_a_function_is_matched_in_a_renamed_file(tmp_path):
    changes = {"c.py": None, "d.py": 'def leaf() -> None:\n    """Moved."""\n    pass\n'}
    head = [("a.py", 1, 10), ("b.py", 1, 1), ("d.py", 1, 1)]
    assert places(tmp_path, changes | EDITED_OUTER, head) == [("a.py", "function")]


def test_unchanged_code_that_takes_the_cost_is_marked_as_unchanged(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 1, 1), ("c.py", 1, 10)]
    assert places(tmp_path, EDITED_OUTER, head) == [("c.py", "nothing")]


@pytest.mark.parametrize(
    "heads",
    [
        [[("a.py", 1, 1.2), ("b.py", 1, 1), ("c.py", 1, 1)]],
        [[("a.py", 1, seconds), ("b.py", 1, 1), ("c.py", 1, 1)] for seconds in (9, 9, 0.5, 9, 0.5)],
    ],
    ids=["the trace shows little of the slowdown", "the rounds disagree"],
)
def test_no_place_is_named_without_a_clear_cause(tmp_path, heads):
    assert places(tmp_path, EDITED_OUTER, *heads) == []


def sources(tmp_path, base, head):
    write(tmp_path, {"base/a.py": base, "head/a.py": head})
    return Sources(tmp_path / "base", tmp_path / "head", ["a.py"])


def test_a_lost_cache_is_not_blamed_on_an_edited_caller(tmp_path):
    base = "@cache\ndef table(): ...\ndef run():\n    return table()\n"
    head = "def table(): ...\n\ndef run():\n    return table()[:]\n"
    root = TracedFunction(parent=0, file="", line=0, called_at=0, calls=1, lines={})
    run = TracedFunction(parent=0, file="a.py", line=3, called_at=0, calls=1, lines={4: 1})
    table = TracedFunction(parent=1, file="a.py", line=1, called_at=4, calls=1, lines={1: 9})
    rounds = [(traces([root, run]), traces([root, run, table]))]
    found = blame_slowdown(sources(tmp_path, base, head), rounds, Metric(unit="s", base=1, head=10))
    assert [place.function for place in found.places] == ["table"]


def test_types_and_the_names_of_locals_are_no_change(tmp_path):
    base = "async def f(n):\n    a = g(n)\n    return a\n"
    head = "async def f(n: int) -> int:\n    total: int = g(n)\n    return total\n"
    assert sources(tmp_path, base, head).changed(Key("a.py", "f")) == "nothing"


def test_functions_with_one_name_are_told_apart(tmp_path):
    found = sources(tmp_path, "def _(): f()\ndef _(): g()\n", "def _(): f()\ndef _(): h()\n")
    assert [found.changed(found.key("head", "a.py", line)) for line in (1, 2)] == [
        "file",
        "function",
    ]


def test_a_change_reaches_only_the_lines_that_use_what_it_assigns(tmp_path):
    code = "def f():\n    size = {}\n    a = make(size)\n    b = make(10)\n"
    found = sources(tmp_path, code.format(1), code.format(2))
    assert [found.is_affected(Key("a.py", "f"), line) for line in (2, 3, 4)] == [True, True, False]


def slower(stacks):
    """The innermost functions that are coloured, and those that take longer."""
    coloured = [stack.frames[-1].split()[0] for stack in stacks if stack.added > 0]
    return coloured, [stack.frames[-1].split()[0] for stack in stacks if stack.head > stack.base]


def test_noise_and_the_tracers_own_cost_make_no_neighbour_slower(tmp_path):
    """The tracer triples the neighbours' time, and each process and round has its noise."""
    sources = three_files(tmp_path, EDITED_INNER)
    for seed in range(200):
        draw = random.Random(seed).lognormvariate

        def process(inner, draw=draw):
            levels = [
                (file, time * draw(0, 0.02)) for file, time in zip(BASE, (3, inner, 3), strict=True)
            ]
            return [
                traces(chain(*((f, 1, t * draw(0, 0.05)) for f, t in levels))) for _ in range(9)
            ]

        rounds = list(zip(process(1), process(2), strict=True))
        stacks = blame_slowdown(sources, rounds, Metric(unit="s", base=3, head=4)).stacks
        assert slower(stacks) == (["inner"], ["inner"]), seed
        assert sum(stack.head for stack in stacks) == pytest.approx(4, rel=0.15)


def test_a_function_that_is_called_more_takes_longer_but_its_caller_is_coloured(tmp_path):
    head = [("a.py", 1, 1), ("b.py", 1, 1), ("c.py", 10, 10)]
    assert slower(blamed(tmp_path, EDITED_INNER, head).stacks) == (["inner"], ["leaf"])


def test_several_unchanged_functions_that_all_grow_are_all_coloured(tmp_path):
    head = [("a.py", 1, 4), ("b.py", 1, 4), ("c.py", 1, 4)]
    coloured, _ = slower(blamed(tmp_path, {}, *[head] * 5).stacks)
    assert sorted(coloured) == ["inner", "leaf", "outer"]


def timed(file, work, waits=0):
    root, function = chain((file, 1, work + waits))
    return [root, function.model_copy(update={"waits": {2: waits}})]


@pytest.mark.parametrize(
    ("caller", "helper", "expected"),
    [
        ((1, 20), (20, 0), [("b.py", True)]),
        ((1, 20), (10, 10), [("b.py", True)]),
        ((1, 20), (50, 0), [("b.py", True)]),
        ((11, 10), (40, 0), [("a.py", False)]),
        ((1, 20), (10.2, 0), [("a.py", False)]),
    ],
    ids=[
        "an edited line that waits for more work",
        "a new wait in the helper",
        "four helpers that share the work",
        "more work that nobody waits for",
        "a new wait in the caller",
    ],
)
def test_a_helper_is_blamed_for_what_the_caller_waits_for(tmp_path, caller, helper, expected):
    base = traces(timed("a.py", 1, 10), timed("b.py", 10))
    head = traces(timed("a.py", *caller), timed("b.py", *helper))
    sources, time = (
        three_files(tmp_path, EDITED_OUTER | EDITED_INNER),
        Metric(unit="s", base=11, head=21),
    )
    found = blame_slowdown(sources, [(base, head)], time, had_helpers=True)
    assert [(place.file, bool(place.remark)) for place in found.places] == expected
    assert found.places[0].added == pytest.approx(10)
    assert found.places[0].function in slower(found.stacks)[0]


def test_beside_an_idle_thread_unchanged_work_is_named_and_a_helpers_noise_is_grey(tmp_path):
    base, head = (
        traces(timed("a.py", 1), timed("b.py", 1)),
        traces(timed("a.py", 5), timed("b.py", 2)),
    )
    time = Metric(unit="s", base=1, head=5)
    found = blame_slowdown(three_files(tmp_path, {}), [(base, head)], time, had_helpers=True)
    assert [place.function for place in found.places] == ["outer"]
    assert slower(found.stacks) == (["outer"], ["outer"])


def test_a_helpers_wait_counts_where_an_edit_reaches_it(tmp_path):
    code = "def read():\n    delay = {}\n    sleep(delay)\n    queue.get()\n"

    def waiting(on_sleep, on_queue):
        root, function = chain(("a.py", 1, 0))
        waits = {3: on_sleep, 4: on_queue}
        return traces(chain(), [root, function.model_copy(update={"lines": waits, "waits": waits})])

    edited, time = (
        sources(tmp_path, code.format(1), code.format(5)),
        Metric(unit="s", base=1, head=5),
    )
    for head, expected in ((waiting(5, 1), [2]), (waiting(1, 5), [])):
        found = blame_slowdown(edited, [(waiting(1, 1), head)], time, had_helpers=True)
        assert [place.line for place in found.places] == expected
